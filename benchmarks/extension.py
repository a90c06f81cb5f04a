"""Builds native peers: as torch operators, when a run first calls one, or as a plain C library."""

import ctypes
import functools
import hashlib
import os
import subprocess
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch

from torch_gpuops import BuildError, load_extension
from torch_gpuops._jit import toolchain

OUT = Path(__file__).parent.parent / "out"


@dataclass
class Extension:
    """Its attributes are the operators that a folder's `op.cpp` defines in `torch.ops.<namespace>`."""

    folder: Path
    namespace: str
    device: str = "cuda"

    def _load(self) -> None:
        load_extension(self.folder, self.device)

    @functools.cached_property
    def _failure(self) -> str | None:
        """Remembered, or every case would wait for the compiler to fail again."""
        try:
            self._load()
        except BuildError as error:
            return str(error)
        return None

    def __getattr__(self, name: str) -> Callable[..., Any]:
        @functools.cache
        def operator() -> Any:
            if failure := self._failure:
                raise BuildError(failure)
            return getattr(getattr(torch.ops, self.namespace), name)

        self.__dict__[name] = lambda *arguments: operator()(*arguments)
        return self.__dict__[name]


def plain_library(
    source: Path,
    flags: Sequence[str],
    own_headers: Sequence[Path] = (),
    released_headers: Sequence[Path] = (),
    release: str = "",
    architectures: tuple[str, ...] = (),
) -> ctypes.CDLL:
    """Builds a `.cu` once, by default for the GPUs that are here, and keeps the library in `out/`.

    A change to the source, or to a header beside it or in `own_headers`, builds it again.
    The folders of `released_headers` are too large to read for that, and `release` stands for them.
    """
    architectures = architectures or toolchain.default_architectures()
    headers = (path for folder in (source.parent, *own_headers) for path in sorted(folder.rglob("*.*h")))
    files = [path.read_bytes() for path in (source, *headers)]
    key = hashlib.sha256(repr((files, flags, release, architectures)).encode()).hexdigest()[:16]
    library = OUT / "libraries" / f"{source.stem}-{key}.so"
    if not library.exists():
        library.parent.mkdir(parents=True, exist_ok=True)
        unfinished = library.with_suffix(f".{os.getpid()}")
        includes = [f"-I{folder}" for folder in (*own_headers, *released_headers)]
        _compile(source, unfinished, [*flags, *includes], architectures)
        unfinished.rename(library)
    return ctypes.CDLL(str(library))


def _compile(source: Path, output: Path, flags: list[str], architectures: tuple[str, ...]) -> None:
    toolkit = toolchain.find_cuda()
    targets = toolchain.gencode_flags(toolkit, architectures)
    # Toolkits from pip and conda keep their libraries in lib, where nvcc may not look.
    paths = [*toolkit.include_flags(), f"-L{toolkit.home / 'lib'}", str(source), "-o", str(output)]
    command = [str(toolkit.nvcc), "-O3", "-shared", "-Xcompiler=-fPIC", *targets, *paths, *flags]
    run = subprocess.run(command, capture_output=True, text=True, check=False)
    if run.returncode != 0:
        raise BuildError(f"could not build {source}:\n{run.stdout}{run.stderr}")
