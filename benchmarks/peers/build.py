"""The native peers. The package's own builder compiles and caches each, when a run first calls it.

They differ only in how Python calls them. An `Extension` has torch operators, so that it and our families pay
the same for a call. A `PlainLibrary` has C functions, and is one source with its authors' flags, so one that
fails to build takes no other with it.
"""

import ctypes
import functools
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import torch

from torch_gpuops import BuildError, load_extension
from torch_gpuops._jit import cache
from torch_gpuops._jit.recipe import Flag, Recipe, parse_flags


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


@dataclass(frozen=True, kw_only=True)
class PlainLibrary(Recipe):
    """The source `<stem>.cu` of a folder.

    The folders of `released_headers` are too large to read for changes, so a flag must name their version.
    """

    stem: str
    flags: tuple[str, ...]
    released_headers: tuple[Path, ...] = ()

    links_torch = False

    @property
    def name(self) -> str:
        return f"{self.folder.name}_{self.stem}_cuda"

    def sources(self) -> list[Path]:
        return [self.folder / f"{self.stem}.cu"]

    def _nvcc_flags(self) -> list[Flag]:
        return parse_flags(["-O3", *self.flags])

    def nvcc_flags(self) -> list[str | Path]:
        includes: list[str | Path] = []
        for folder in self.released_headers:
            includes += ["-I", folder.absolute()]
        return super().nvcc_flags() + includes

    def load(self, architectures: tuple[str, ...] = ()) -> ctypes.CDLL:
        """By default it is built for the GPUs that are here."""
        (library,) = cache.load(replace(self, architectures=architectures))
        return ctypes.CDLL(str(library))
