"""Builds native peers: as torch operators, when a run first calls one, or as a plain C library."""

import functools
import subprocess
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch

from torch_gpuops import BuildError, load_extension
from torch_gpuops._jit import toolchain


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


def build_plain_library(
    source: Path, output: Path, flags: Iterable[str], architectures: tuple[str, ...]
) -> None:
    toolkit = toolchain.find_cuda()
    targets = toolchain.gencode_flags(toolkit, architectures)
    # Toolkits from pip and conda keep their libraries in lib, where nvcc may not look.
    paths = [*toolkit.include_flags(), f"-L{toolkit.home / 'lib'}", str(source), "-o", str(output)]
    command = [str(toolkit.nvcc), "-O3", "-shared", "-Xcompiler=-fPIC", *targets, *paths, *flags]
    run = subprocess.run(command, capture_output=True, text=True, check=False)
    if run.returncode != 0:
        raise BuildError(f"could not build {source}:\n{run.stdout}{run.stderr}")
