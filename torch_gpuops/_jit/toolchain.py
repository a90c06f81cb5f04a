"""Finds the compilers, and decides which GPU architectures to compile for."""

import os
import re
import shlex
import shutil
import subprocess
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import torch

OLDEST_ARCHITECTURE = 75
_PREBUILD = "or copy in a cache that `python -m torch_gpuops build` filled, and set TORCH_GPUOPS_CACHE to it"


class BuildError(RuntimeError):
    """A native library could not be built or cached. The message names the cure."""


@dataclass(frozen=True)
class CudaToolkit:
    nvcc: Path
    home: Path
    version: str


def find_cxx() -> Path:
    name = (shlex.split(os.environ.get("CXX", "")) or ["c++"])[0]
    found = shutil.which(name)
    if found is None:
        raise BuildError(
            f"torch_gpuops needs a C++20 compiler, and `{name}` was not found. Install g++ 11 or later "
            f"(`apt install g++`), or set CXX to your compiler, {_PREBUILD}."
        )
    return Path(found)


def find_cuda() -> CudaToolkit:
    if torch.version.cuda is None:
        raise BuildError(f"torch {torch.__version__} has no CUDA support. Install a CUDA build of torch.")
    major = torch.version.cuda.split(".")[0]
    homes = [os.environ.get("CUDA_HOME"), os.environ.get("CUDA_PATH")]
    candidates = [*(f"{home}/bin/nvcc" for home in homes if home), "nvcc", "/usr/local/cuda/bin/nvcc"]
    toolkits = [_inspect(Path(nvcc)) for nvcc in map(shutil.which, candidates) if nvcc]
    for toolkit in toolkits:
        if toolkit.version.split(".")[0] == major:
            return toolkit
    found = f"{toolkits[0].nvcc} is version {toolkits[0].version}" if toolkits else "it was not found"
    raise BuildError(
        f"torch_gpuops needs nvcc {major}.x to match this torch, and {found}. Install the CUDA {major} "
        f"toolkit (`conda install -c conda-forge cuda-nvcc={major}`), or set CUDA_HOME to it, {_PREBUILD}."
    )


def _inspect(nvcc: Path) -> CudaToolkit:
    # nvcc may be a wrapper script, so its path says nothing about the toolkit's. It knows, though.
    steps = _output(nvcc, "--dryrun", "-x", "cu", "-E", os.devnull)
    top = re.search(r"^#\$ TOP=(.+)$", steps, re.MULTILINE)
    version = re.search(r"release (\d+\.\d+)", _output(nvcc, "--version"))
    home = Path(top[1]) if top else nvcc.parent.parent
    return CudaToolkit(nvcc, home.resolve(), version[1] if version else "unknown")


def _output(program: Path, *arguments: str) -> str:
    run = subprocess.run([program, *arguments], stdout=subprocess.PIPE, stderr=subprocess.STDOUT, check=False)
    return run.stdout.decode(errors="replace")


def parse_architectures(names: Iterable[str]) -> tuple[str, ...]:
    """Turns "9.0", "90" and "sm_90" into "sm_90". "compute_75" asks for PTX, which the driver compiles."""
    parsed = set()
    for name in re.findall(r"[^\s,;]+", " ".join(names)):
        match = re.fullmatch(r"(sm_|compute_)?(\d{1,2})\.?(\d)", name)
        if match is None or int(match[2] + match[3]) < OLDEST_ARCHITECTURE:
            raise BuildError(
                f"torch_gpuops cannot build for the architecture {name!r}. "
                f"Name sm_{OLDEST_ARCHITECTURE} or later, as in 90, 9.0, sm_90 or compute_90."
            )
        parsed.add(f"{match[1] or 'sm_'}{match[2]}{match[3]}")
    return tuple(sorted(parsed))


def default_architectures() -> tuple[str, ...]:
    """Those in TORCH_GPUOPS_ARCH, or else those of the visible GPUs."""
    if requested := parse_architectures([os.environ.get("TORCH_GPUOPS_ARCH", "")]):
        return requested
    capabilities = {torch.cuda.get_device_capability(index) for index in range(torch.cuda.device_count())}
    # An old display card beside the compute cards must not stop the build.
    usable = [capability for capability in capabilities if capability >= divmod(OLDEST_ARCHITECTURE, 10)]
    return parse_architectures(f"{major}.{minor}" for major, minor in usable or capabilities)


def gencode_flags(toolkit: CudaToolkit, architectures: tuple[str, ...]) -> list[str]:
    if not architectures:
        raise BuildError(
            "torch_gpuops sees no GPU to build for. Name one, as in TORCH_GPUOPS_ARCH=90 or "
            "`python -m torch_gpuops build --arch 90`."
        )
    known = [int(number) for number in re.findall(r"compute_(\d+)", _output(toolkit.nvcc, "--list-gpu-arch"))]
    flags = set()
    for architecture in architectures:
        number = int(architecture.split("_")[1])
        if known and number > max(known):  # A GPU newer than the toolkit runs the newest PTX.
            number, architecture = max(known), f"compute_{max(known)}"
        flags.add(f"-gencode=arch=compute_{number},code={architecture}")
    return sorted(flags)
