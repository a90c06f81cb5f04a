"""The native peers, built only if a run calls one."""

import functools
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch

from torch_gpuops import BuildError, load_extension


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
