"""Says what goes into a native library, and derives its cache key from that."""

import hashlib
import os
import platform
import shlex
from dataclasses import dataclass
from pathlib import Path

import torch

_PACKAGE = Path(__file__).resolve().parent.parent
# Installed, the sources are package data. In a checkout they lie beside the package.
CSRC = _PACKAGE / "csrc" if (_PACKAGE / "csrc").is_dir() else _PACKAGE.parent / "csrc"
SHARED_LAYERS = ("core", "device", "host", "binding")
_HEADERS = (".h", ".hh", ".hpp", ".hxx", ".inc", ".inl")

_CXX_FLAGS = (
    "-O3",
    "-std=c++20",
    "-fopenmp",  # at::parallel_for is inline, and uses one thread without it.
    "-ffp-contract=off",  # Bin edges must round as numpy's do.
    "-fno-trapping-math",  # Lets loops that compare floats vectorise.
    "-fno-math-errno",
    "-fvisibility=hidden",  # A family's CPU and CUDA libraries define the same functions.
)
_NVCC_FLAGS = ("-O3", "-std=c++20", "-Xcompiler=-fvisibility=hidden,-ffp-contract=off")


@dataclass(frozen=True)
class Recipe:
    """One folder of sources, built for one backend: `op.cpp`, with `cpu*.cpp` or with every `.cu`."""

    folder: Path
    backend: str
    architectures: tuple[str, ...] = ()

    @property
    def name(self) -> str:
        return f"{self.folder.name}_{self.backend}"

    def sources(self) -> list[Path]:
        # Our own families may have a folder for each operator. A user's subfolders are not ours to compile.
        find = self.folder.rglob if self.folder.parent == CSRC else self.folder.glob
        kernels = find("*.cu" if self.backend == "cuda" else "cpu*.cpp")
        return [self.folder / "op.cpp", *sorted(kernels)]

    def cxx_flags(self) -> list[str]:
        backend = ["-DGPUOPS_CUDA"] if self.backend == "cuda" else []
        return [*_CXX_FLAGS, *backend, *shlex.split(os.environ.get("TORCH_GPUOPS_CXXFLAGS", ""))]

    def nvcc_flags(self) -> list[str]:
        return [*_NVCC_FLAGS, *shlex.split(os.environ.get("TORCH_GPUOPS_NVCCFLAGS", ""))]

    def key(self) -> str:
        """Changes with anything that changes the binary, except the compiler: a warm cache needs none."""
        settings = [torch.__version__, torch.version.git_version, platform.machine(), self.cxx_flags()]
        digest = hashlib.sha256(repr(settings).encode())
        if self.backend == "cuda":
            digest.update(repr(self.nvcc_flags()).encode())
        folders = [self.folder, *(CSRC / layer for layer in SHARED_LAYERS)]
        suffixes = (*_HEADERS, ".cuh") if self.backend == "cuda" else _HEADERS
        files = (path for folder in folders for path in sorted(folder.rglob("*")))
        headers = [path for path in files if path.suffix in suffixes]
        for path in self.sources() + headers:
            digest.update(path.name.encode() + b"\0" + path.read_bytes() + b"\0")
        return digest.hexdigest()[:16]
