"""Builds the native peers, each when a run first calls it.

A folder with an `op.cpp` is an `Extension`. It is built and called as our own families are, so both sides pay
the same for a call. A source that needs flags of its own, or a device link, is a `PlainLibrary` with C entry
points. It has no torch in it, and one that fails to build takes no other with it.
"""

import ctypes
import functools
import hashlib
import os
import subprocess
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch

from torch_gpuops import BuildError, load_extension
from torch_gpuops._jit import toolchain

OUT = Path(__file__).parents[2] / "out"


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
        """The error is remembered, or every case would wait for the compiler to fail again."""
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


@dataclass(frozen=True)
class PlainLibrary:
    """One `.cu`, which is built once and kept in `out/`.

    A change to the source, or to a header beside it or in `own_headers`, builds it again. The folders of
    `released_headers` are too large to read for changes, so their version, `release`, stands for them.
    """

    source: Path
    flags: tuple[str, ...]
    own_headers: tuple[Path, ...] = ()
    released_headers: tuple[Path, ...] = ()
    release: str = ""

    def load(self, architectures: tuple[str, ...] = ()) -> ctypes.CDLL:
        """By default it is built for the GPUs that are here."""
        architectures = architectures or toolchain.default_architectures()
        library = OUT / "libraries" / f"{self.source.stem}-{self._key(architectures)}.so"
        if not library.exists():
            library.parent.mkdir(parents=True, exist_ok=True)
            unfinished = library.with_suffix(f".{os.getpid()}")
            includes = [f"-I{folder}" for folder in (*self.own_headers, *self.released_headers)]
            _compile(self.source, unfinished, [*self.flags, *includes], architectures)
            unfinished.rename(library)
        return ctypes.CDLL(str(library))

    def _key(self, architectures: tuple[str, ...]) -> str:
        folders = (self.source.parent, *self.own_headers)
        headers = (path for folder in folders for path in sorted(folder.rglob("*.*h")))
        files = [path.read_bytes() for path in (self.source, *headers)]
        return hashlib.sha256(repr((files, self.flags, self.release, architectures)).encode()).hexdigest()[
            :16
        ]


def _compile(source: Path, output: Path, flags: list[str], architectures: tuple[str, ...]) -> None:
    toolkit = toolchain.find_cuda()
    targets = toolchain.gencode_flags(toolkit, architectures)
    # Toolkits from pip and conda keep their libraries in lib, where nvcc may not look.
    paths = [*toolkit.include_flags(), f"-L{toolkit.home / 'lib'}", str(source), "-o", str(output)]
    command = [str(toolkit.nvcc), "-O3", "-shared", "-Xcompiler=-fPIC", *targets, *paths, *flags]
    run = subprocess.run(command, capture_output=True, text=True, check=False)
    if run.returncode != 0:
        raise BuildError(f"could not build {source}:\n{run.stdout}{run.stderr}")
