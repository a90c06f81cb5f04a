"""Defines an operator: its schema, and a stub that loads the native kernel on the first call."""

import sys
from collections.abc import Callable, Iterator
from typing import Any, TypeVar

import torch

from . import _batching
from ._jit import cache
from ._jit.recipe import CSRC

_Function = TypeVar("_Function", bound=Callable[..., Any])

_library = torch.library.Library("gpuops", "DEF")
FAMILIES: dict[str, list["Operator"]] = {}


class Operator:
    """One overload in `torch.ops.gpuops`, whose kernels are in `csrc/<family>`."""

    def __init__(self, family: str, schema: str) -> None:
        self.family = family
        self.name = schema.partition("(")[0]
        FAMILIES.setdefault(family, []).append(self)
        _library.define(schema, tags=(torch.Tag.pt2_compliant_tag,))
        _library.impl(self.name, torch.library.fallthrough_kernel, "Autograd")
        # A kernel for CPU or CUDA outranks this key, so once its library is loaded the stub is out of the way.
        _library.impl(self.name, self._stub, "CompositeExplicitAutograd")

    @property
    def overload(self) -> Any:
        packet, _, overload = self.name.partition(".")
        return getattr(getattr(torch.ops.gpuops, packet), overload or "default")

    def fake(self, kernel: _Function) -> _Function:
        """Registers the function that gives the outputs' shapes, strides and dtypes."""
        torch.library.register_fake(f"gpuops::{self.name}", kernel, lib=_library)
        return kernel

    def vmap(self, rule: _batching.Rule, shared: tuple[str, ...] = ()) -> None:
        """Registers how to run on a batch. `shared` names tensors that the rule takes without a batch."""
        _library.impl(self.name, _batching.kernel(self.overload, rule, shared), "FuncTorchBatched")

    def _stub(self, *args: Any, **kwargs: Any) -> Any:
        # Dynamo must not trace the build. It takes a second to import, so it is only told if it is there.
        if "torch._dynamo" in sys.modules:
            return torch.compiler.disable(self._load_and_call)(*args, **kwargs)
        return self._load_and_call(*args, **kwargs)

    def _load_and_call(self, *args: Any, **kwargs: Any) -> Any:
        backend = "cpu"
        names = (argument.name for argument in self.overload._schema.arguments)
        for name, value in [*zip(names, args, strict=False), *kwargs.items()]:
            for tensor in _tensors_in(value):
                self._require_supported(name, tensor)
                backend = "cuda" if tensor.is_cuda else backend
        cache.load(CSRC / self.family, backend)
        return self.overload(*args, **kwargs)

    def _require_supported(self, name: str, tensor: torch.Tensor) -> None:
        if tensor.layout != torch.strided or tensor.is_quantized:
            kind = tensor.dtype if tensor.is_quantized else tensor.layout
            raise TypeError(f"gpuops.{self.name}: {name} must be a dense, unquantized tensor, got {kind}")
        if tensor.device.type not in ("cpu", "cuda"):
            raise ValueError(f"gpuops.{self.name}: {name} must be on cpu or cuda, got {tensor.device}")


def _tensors_in(value: Any) -> Iterator[torch.Tensor]:
    items = value if isinstance(value, list | tuple) else [value]
    return (item for item in items if isinstance(item, torch.Tensor))
