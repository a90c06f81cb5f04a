"""Finds the compilers, and decides which GPU architectures to compile for."""

import os
import platform
import re
import shlex
import shutil
import subprocess
import sys
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import torch

from . import capabilities

OLDEST_ARCHITECTURE = 75
_DEFAULT_TOOLKIT = "/usr/local/cuda"
_PREBUILD = "or install a wheel that `make wheel` has built for this torch and GPU"


class BuildError(RuntimeError):
    """A native library could not be built or cached. The message names the cure."""


@dataclass(frozen=True)
class CudaToolkit:
    nvcc: Path
    home: Path
    version: str
    # pip may have put the toolkit's other wheels elsewhere, such as beside a system-wide torch.
    parts: tuple[Path, ...] = ()

    def include_flags(self) -> list[str]:
        """For every call of nvcc.

        glibc 2.41 added sinpi and cospi, and 2.42 rsqrt. Older toolkits declare them too, without noexcept,
        and nvcc forgives that only in a system header.
        """
        folders = [home / "include" for home in (self.home, *self.parts) if home != Path("/usr")]
        return [word for folder in folders for word in ("-isystem", str(folder))]

    def runtime(self) -> Path | None:
        name = f"libcudart.so.{_major(self.version)}"
        return next(filter(Path.exists, (folder / "lib" / name for folder in (self.home, *self.parts))), None)


@dataclass(frozen=True)
class NvccCandidate:
    """An nvcc in one of the places that we search: either its toolkit, or why it cannot serve."""

    place: str
    nvcc: Path | None
    toolkit: CudaToolkit | None = None
    flaw: str = ""

    def __str__(self) -> str:
        verdict = self.flaw or "comes later in the search"
        return f"{self.place}: {self.nvcc} {verdict}" if self.nvcc else f"{self.place}: {verdict}"


def core_count() -> int:
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else 1


def find_cxx() -> Path:
    if sys.platform != "linux":
        raise BuildError(f"torch_gpuops cannot build its kernels on {platform.system()}. Run it on Linux.")
    name = _cxx_command()[0]
    found = shutil.which(name)
    if found is None:
        raise BuildError(
            f"torch_gpuops needs a C++20 compiler, and `{name}` was not found. Install g++ 11 or later "
            f"(`apt install g++`), or set CXX to your compiler, {_PREBUILD}."
        )
    return Path(found)


def command_in(variable: str) -> list[str]:
    """The words of CXX or CC. A program's path is one word even without quotes, which conda leaves out."""
    text = os.environ.get(variable, "")
    if shutil.which(text):
        return [text]
    try:
        return shlex.split(text)
    except ValueError:  # A quote is not closed, so the text is the path of a program that is missing.
        return [text]


def _cxx_command() -> list[str]:
    return command_in("CXX") or ["c++"]


def cxx_runtime_flags() -> list[str | Path]:
    """Linker flags for a compiler whose libstdc++ is newer than this process's, as conda's may be.

    The library then uses the process's, and carries a private copy of only the functions that it lacks.
    """
    shared, static = (
        Path(_output(*_cxx_command(), f"-print-file-name=libstdc++.{suffix}").strip())
        for suffix in ("so", "a")
    )
    loaded = re.search(
        r"/.*/libstdc\+\+\.so\.6\.0\.(\d+)$", os.fsdecode(Path("/proc/self/maps").read_bytes()), re.MULTILINE
    )
    offered = re.search(r"\.so\.6\.0\.(\d+)$", os.path.realpath(shared))
    if loaded and offered and int(offered[1]) > int(loaded[1]) and static.is_absolute():
        return [Path(loaded[0]), "-static-libstdc++", "-Wl,--exclude-libs,libstdc++.a"]
    return []


def find_cuda() -> CudaToolkit:
    passed_over = []
    for candidate in nvcc_candidates():
        if candidate.toolkit:
            return candidate.toolkit
        passed_over.append(f"\n  {candidate}")
    version = str(torch.version.cuda)
    if int(_major(version)) >= 13:
        # Unless nvvm and crt are named, some releases take their newest versions, which ptxas cannot follow.
        install = f"`pip install 'cuda-toolkit[nvcc,nvvm,crt,cccl]=={version}.*'`, as our `cuda` extra does"
    else:
        install = f"`conda install -c conda-forge cuda-nvcc={version}` (pip has nvcc only from CUDA 13)"
    raise BuildError(
        f"torch_gpuops needs nvcc {_major(version)}.x to match this torch. Run {install}, or set CUDA_HOME "
        f"to a toolkit, {_PREBUILD}.{''.join(passed_over)}"
    )


def wants_pip_nvcc() -> bool:
    """Whether there is a GPU to build for, and no toolkit. The Makefile then installs the `cuda` extra."""
    has_target = torch.version.cuda and (torch.cuda.is_available() or os.environ.get("TORCH_GPUOPS_ARCH"))
    return bool(has_target) and not any(candidate.toolkit for candidate in nvcc_candidates())


def nvcc_candidates() -> Iterator[NvccCandidate]:
    """In the order of preference."""
    if torch.version.hip:
        raise BuildError(
            f"torch {torch.__version__} is built for ROCm, and torch_gpuops has no kernels for AMD GPUs. "
            "Its operators work on CPU tensors: pass `tensor.cpu()`."
        )
    if torch.version.cuda is None:
        raise BuildError(f"torch {torch.__version__} has no CUDA support. Install a CUDA build of torch.")
    major = _major(torch.version.cuda)
    wheels = _unique(Path(entry, "nvidia", f"cu{major}").resolve() for entry in sys.path)
    wheels = [folder for folder in wheels if folder.is_dir()]
    variables = ["CUDA_HOME", *(["CUDA_PATH"] if os.environ.get("CUDA_PATH") else [])]
    places = {name: [Path(home, "bin")] if (home := os.environ.get(name)) else [] for name in variables}
    places["PATH"] = _unique(map(Path, os.get_exec_path()))
    places["pip"] = [folder / "bin" for folder in wheels]
    places[_DEFAULT_TOOLKIT] = [Path(_DEFAULT_TOOLKIT, "bin")]
    for place, folders in places.items():
        programs = [(folder / "nvcc").absolute() for folder in folders if shutil.which(folder / "nvcc")]
        if not programs:
            yield NvccCandidate(
                place, None, flaw="not set" if place in variables and not folders else "has no nvcc"
            )
        for nvcc in programs:
            yield _inspect(place, nvcc, major, wheels)


def _inspect(place: str, nvcc: Path, major: str, wheels: list[Path]) -> NvccCandidate:
    release = re.search(r"release (\d+\.\d+)", _output(nvcc, "--version"))
    if release is None:
        return NvccCandidate(place, nvcc, flaw="does not run")
    version = release[1]
    if _major(version) != major:
        return NvccCandidate(
            place, nvcc, flaw=f"is version {version}, and torch has CUDA {torch.version.cuda}"
        )
    # nvcc may be a wrapper script, so its path says nothing about the toolkit's. It knows, though.
    top = re.search(r"^#\$ TOP=(.+)$", _output(nvcc, "--dryrun", "-x", "cu", "-E", os.devnull), re.MULTILINE)
    home = (Path(top[1]) if top else nvcc.parent.parent).resolve()
    # ptxas cannot read what a newer nvvm writes, and pip installs such a pair if it is asked for nvcc alone.
    for record in home.parent.parent.glob("nvidia_nvvm-*.dist-info"):
        if not (nvvm := record.stem.partition("-")[2]).startswith(f"{version}."):
            return NvccCandidate(place, nvcc, flaw=f"is version {version}, but its nvidia-nvvm is {nvvm}")
    parts = [folder for folder in wheels if folder != home] if home in wheels else []
    return NvccCandidate(place, nvcc, CudaToolkit(nvcc, home, version, tuple(parts)))


def _major(version: str) -> str:
    return version.partition(".")[0]


def _unique(paths: Iterable[Path]) -> list[Path]:
    return list(dict.fromkeys(paths))


def _output(*command: str | Path) -> str:
    try:
        run = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, check=False)
    except OSError:  # Such as a program for another processor.
        return ""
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
    if torch.version.hip:  # ROCm presents AMD's GPUs as CUDA devices.
        return ()
    return _architectures_of({*map(torch.cuda.get_device_capability, range(torch.cuda.device_count()))})


def architectures_without_starting_cuda() -> tuple[str, ...]:
    """The same. Once CUDA has started, a program can no longer choose its GPUs, or fork."""
    if torch.cuda.is_initialized() or os.environ.get("TORCH_GPUOPS_ARCH"):
        return default_architectures()
    if len(installed := capabilities.of_all_gpus()) == 1:
        return _architectures_of(installed)
    printed = _output(sys.executable, "-I", "-S", capabilities.__file__)
    found = re.findall(r"^(\d+) (\d+)$", printed, re.MULTILINE)
    return _architectures_of({(int(major), int(minor)) for major, minor in found})


def _architectures_of(gpus: set[tuple[int, int]]) -> tuple[str, ...]:
    # An old display card beside the compute cards must not stop the build.
    usable = [capability for capability in gpus if capability >= divmod(OLDEST_ARCHITECTURE, 10)]
    return parse_architectures(f"{major}.{minor}" for major, minor in usable or gpus)


def runs_on(built: set[str], gpu: str) -> bool:
    """A GPU runs the code of its own architecture, that of an older one of its generation, and older PTX."""
    if not gpu.startswith("sm_"):
        return gpu in built
    number = int(gpu.removeprefix("sm_"))
    generation = {f"sm_{older}" for older in range(number // 10 * 10, number + 1)}
    return not built.isdisjoint(generation | {f"compute_{older}" for older in range(number + 1)})


def gencode_flags(toolkit: CudaToolkit, architectures: tuple[str, ...]) -> list[str]:
    if not architectures:
        raise BuildError(
            "torch_gpuops sees no GPU to build for. Name one, as in TORCH_GPUOPS_ARCH=90 or "
            "`python -m torch_gpuops build --arch 90`."
        )
    known = [int(number) for number in re.findall(r"compute_(\d+)", _output(toolkit.nvcc, "--list-gpu-arch"))]
    targets = {_nearest_target(architecture, known) for architecture in architectures}
    return sorted(f"-gencode=arch=compute_{target.partition('_')[2]},code={target}" for target in targets)


def _nearest_target(architecture: str, known: list[int]) -> str:
    """A GPU that nvcc does not know runs the code of its generation's first GPU, or else any older PTX."""
    kind, _, digits = architecture.partition("_")
    number = int(digits)
    firsts = [first for first in known if first < number and first % 10 == 0]
    if number in known or not firsts:
        return architecture
    return f"{kind if number - max(firsts) < 10 else 'compute'}_{max(firsts)}"
