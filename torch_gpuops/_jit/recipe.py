"""Says what goes into a native library, and derives its cache key from that.

A family is two libraries for each backend. Its `Kernels` take most of the time to compile, and serve any
torch. Its `Binding` is short, and serves one torch. A user's extension is a plain `Recipe`: one library.
"""

import hashlib
import os
import platform
import re
import shlex
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

import torch

from .includes import read_with_includes

_PACKAGE = Path(__file__).resolve().parent.parent
# Installed, the sources are package data. In a checkout they lie beside the package.
CSRC = _PACKAGE / "csrc" if (_PACKAGE / "csrc").is_dir() else _PACKAGE.parent / "csrc"
# The libraries that `make wheel` puts into the package. Any other install has no such folder.
SHIPPED = _PACKAGE / "lib"
SHARED_LAYERS = ("core", "device", "host", "binding")

_CXX_FLAGS = (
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

    links_torch: ClassVar[bool] = True
    # A short loop that straddles two cache lines can make an operator 15% slower. Without alignment, any edit
    # elsewhere in a library decides which loops do.
    _optimization: ClassVar[tuple[str, ...]] = ("-O3", "-falign-loops=64")

    @property
    def name(self) -> str:
        return f"{self.folder.name}_{self.backend}"

    @property
    def has_gpu_code(self) -> bool:
        return self.backend == "cuda"

    def sources(self) -> list[Path]:
        kernels = self.folder.glob("*.cu" if self.backend == "cuda" else "cpu*.cpp")
        return [self.folder / "op.cpp", *sorted(kernels)]

    def cxx_flags(self) -> list[str | Path]:
        """The words of a command, without quotes. So are nvcc's."""
        backend = ["-DGPUOPS_CUDA"] if self.backend == "cuda" else []
        return [*backend, *_words_of(self._cxx_flags())]

    def nvcc_flags(self) -> list[str | Path]:
        return _words_of(self._nvcc_flags())

    def _cxx_flags(self) -> list["Flag"]:
        return [*self._optimization, *_CXX_FLAGS, *_flags_in("TORCH_GPUOPS_CXXFLAGS")]

    def _nvcc_flags(self) -> list["Flag"]:
        return [*_NVCC_FLAGS, *_flags_in("TORCH_GPUOPS_NVCCFLAGS")]

    def _runtime(self) -> list[str | None]:
        """What must be the same in the process that loads the library, beside the processor family."""
        if self.links_torch:
            return [torch.__version__, torch.version.git_version]
        # The library asks for libcudart.so.<major>, and gets the copy that torch has loaded. So the two share
        # their current device, their streams and their last error.
        return [str(torch.version.cuda).partition(".")[0]] if self.backend == "cuda" else []

    def key(self) -> str:
        """Changes with anything that changes the binary, except the compiler: a warm cache needs none."""
        is_cuda = self.backend == "cuda"
        flags = self._cxx_flags() + (self._nvcc_flags() if self.has_gpu_code else [])
        # What a path leads to is in the key, and so the path itself need not be.
        options = [flag.option if isinstance(flag, _PathFlag) else flag for flag in flags]
        digest = hashlib.sha256(repr([*self._runtime(), platform.machine(), options]).encode())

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


class Kernels(Recipe):
    """The sources in a family's `cpu/` or `cuda/`. `core/entry.h` says how callers reach them."""

    links_torch = False

    @property
    def name(self) -> str:
        return f"{super().name}_kernels"

    def sources(self) -> list[Path]:
        paths = (path for path in self.folder.rglob("*") if path.suffix in (".cpp", ".cu"))
        return sorted(path for path in paths if self.backend in path.relative_to(self.folder).parts)


class Binding(Recipe):
    """The sources at the top of a family's folder, which know torch and have no kernels."""

    # A binding has no loops that would gain from -O3, and a first call waits for it.
    _optimization = ("-O2",)

    @property
    def name(self) -> str:
        return f"{super().name}_binding"

    @property
    def has_gpu_code(self) -> bool:
        return False

    def sources(self) -> list[Path]:
        return sorted(self.folder.glob("*.cpp"))


def family_recipes(family: str, backend: str, architectures: tuple[str, ...] = ()) -> list[Recipe]:
    """The kernels, and then the binding."""
    folder = CSRC / family
    return [Kernels(folder, backend, architectures if backend == "cuda" else ()), Binding(folder, backend)]


# The library behind `accelerate`. It has no kernels, so the one that g++ builds serves every device.
OVERRIDES: Recipe = Binding(CSRC / "accelerate", "cpu")


@dataclass(frozen=True)
class _PathFlag:
    """A flag that names a header, or a folder of them."""

    option: str
    path: Path


Flag = str | _PathFlag


def parse_flags(words: Iterable[str]) -> list[Flag]:
    flags: list[Flag] = []
    words = iter(words)
    for word in words:
        match = _PATH_FLAG.fullmatch(word)
        if match is None:
            flags.append(word)
            continue
        path = Path(match[2] or next(words, "")).expanduser()
        # The compiler runs in another folder.
        flags.append(_PathFlag(match[1], path.absolute() if path.exists() else path))
    return flags


def _flags_in(variable: str) -> list[Flag]:
    return parse_flags(shlex.split(os.environ.get(variable, "")))


def _words_of(flags: list[Flag]) -> list[str | Path]:
    words: list[str | Path] = []
    for flag in flags:
        words += [flag.option, flag.path] if isinstance(flag, _PathFlag) else [flag]
    return words
