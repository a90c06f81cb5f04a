"""Says what goes into a native library, and derives its cache key from that."""

import hashlib
import os
import platform
import re
import shlex
from dataclasses import dataclass
from pathlib import Path

import torch

from .includes import read_with_includes

_PACKAGE = Path(__file__).resolve().parent.parent
# Installed, the sources are package data. In a checkout they lie beside the package.
CSRC = _PACKAGE / "csrc" if (_PACKAGE / "csrc").is_dir() else _PACKAGE.parent / "csrc"
SHARED_LAYERS = ("core", "device", "host", "binding")

_CXX_FLAGS = (
    "-O3",
    "-std=c++20",
    "-fopenmp",  # at::parallel_for is inline, and uses one thread without it.
    "-ffp-contract=off",  # Bin edges must round as numpy's do.
    "-fno-trapping-math",  # Lets loops that compare floats vectorise.
    "-fno-math-errno",
    "-fvisibility=hidden",  # A family's CPU and CUDA libraries define the same functions.
)
_NVCC_FLAGS = (
    "-O3",
    "-std=c++20",
    "-Xcompiler=-fvisibility=hidden,-ffp-contract=off",
    "-Xptxas=-v",  # Puts each kernel's registers and spills in the build's log.
)
_PATH_FLAG = re.compile(r"(-I|-iquote|-isystem|-idirafter|-include|--include-path|--pre-include)=?([^-].*)?")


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
        kernels = [*find("*.cu")] if self.backend == "cuda" else [*find("cpu*.cpp"), *find("cpu/*.cpp")]
        return [self.folder / "op.cpp", *sorted(kernels)]

    def cxx_flags(self) -> list[str | Path]:
        """The words of a command, without quotes. So are nvcc's."""
        backend = ["-DGPUOPS_CUDA"] if self.backend == "cuda" else []
        return [*_CXX_FLAGS, *backend, *_words_in("TORCH_GPUOPS_CXXFLAGS")]

    def nvcc_flags(self) -> list[str | Path]:
        return [*_NVCC_FLAGS, *_words_in("TORCH_GPUOPS_NVCCFLAGS")]

    def key(self) -> str:
        """Changes with anything that changes the binary, except the compiler: a warm cache needs none."""
        is_cuda = self.backend == "cuda"
        flags = [*_CXX_FLAGS, *_flags_in("TORCH_GPUOPS_CXXFLAGS")]
        if is_cuda:
            flags += [*_NVCC_FLAGS, *_flags_in("TORCH_GPUOPS_NVCCFLAGS")]
        # What a path leads to is in the key, and so the path itself need not be.
        options = [flag.option if isinstance(flag, _PathFlag) else flag for flag in flags]
        settings = [torch.__version__, torch.version.git_version, platform.machine(), options]
        digest = hashlib.sha256(repr(settings).encode())

        paths = [flag.path for flag in flags if isinstance(flag, _PathFlag)]
        search_path = [*(path for path in paths if path.is_dir()), CSRC]
        pre_included = [
            folder / path for path in paths for folder in search_path if (folder / path).is_file()
        ]
        layers = [CSRC / layer for layer in SHARED_LAYERS]
        files = read_with_includes(self.sources() + pre_included, search_path, self.folder, layers, is_cuda)
        for name, content in files:
            digest.update(os.fsencode(name) + b"\0" + content + b"\0")
        return digest.hexdigest()[:16]


# The library behind `accelerate`. It has no kernels, so the one that g++ builds serves every device.
OVERRIDES = Recipe(CSRC / "accelerate", "cpu")


@dataclass(frozen=True)
class _PathFlag:
    """A flag that names a header, or a folder of them."""

    option: str
    path: Path


def _words_in(variable: str) -> list[str | Path]:
    words: list[str | Path] = []
    for flag in _flags_in(variable):
        words += [flag.option, flag.path] if isinstance(flag, _PathFlag) else [flag]
    return words


def _flags_in(variable: str) -> list[str | _PathFlag]:
    flags: list[str | _PathFlag] = []
    words = iter(shlex.split(os.environ.get(variable, "")))
    for word in words:
        match = _PATH_FLAG.fullmatch(word)
        if match is None:
            flags.append(word)
            continue
        path = Path(match[2] or next(words, "")).expanduser()
        # The compiler runs in another folder.
        flags.append(_PathFlag(match[1], path.absolute() if path.exists() else path))
    return flags
