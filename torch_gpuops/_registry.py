"""Defines an operator: its schema, and a stub that loads the native kernel on the first call."""

import functools
import sys
from collections.abc import Callable
from typing import Any, TypeVar

import torch

from . import _batching, _methods
from ._arguments import Arguments, by_name, name_of, named_tensors
from ._jit import cache
from ._jit.recipe import CSRC

_Function = TypeVar("_Function", bound=Callable[..., Any])

_library = torch.library.Library("gpuops", "DEF")
FAMILIES: dict[str, list["Operator"]] = {}


class Operator:
    """One overload in `torch.ops.gpuops`, whose kernels are in `csrc/<family>`.

    `may_be_on_host` names the tensors that may stay on the CPU, wherever the others are.
    """

    def __init__(self, family: str, schema: str, may_be_on_host: tuple[str, ...] = ()) -> None:
        self.family = family
        self.name = schema.partition("(")[0]
        self._may_be_on_host = may_be_on_host
        FAMILIES.setdefault(family, []).append(self)
        _library.define(schema, tags=(torch.Tag.pt2_compliant_tag,))
        packet, _, overload = self.name.partition(".")
        self.overload: Any = getattr(getattr(torch.ops.gpuops, packet), overload or "default")
        # All that `overload` does is call this, which is a Python frame nearer. Dynamo cannot trace it.
        self.unwrapped: Any = self.overload._op
        _library.impl(self.name, torch.library.fallthrough_kernel, "Autograd")
        # A kernel for CPU or CUDA outranks these keys, so once its library is loaded the stub is out of the
        # way. It still gets the tensors that no kernel takes, and refuses them.
        for key in ("CompositeExplicitAutograd", "NestedTensorCPU", "NestedTensorCUDA"):
            _library.impl(self.name, self._stub, key)

    def fake(self, kernel: _Function) -> _Function:
        """Registers the function that gives the outputs' shapes, strides and dtypes."""

        @functools.wraps(kernel)
        def checked(*args: Any, **kwargs: Any) -> Any:
            # One meta tensor brings a call here. Beside a real input, it would get uninitialised results.
            self._require_one_device(by_name(self.overload, args, kwargs))
            return kernel(*args, **kwargs)

        torch.library.register_fake(f"gpuops::{self.name}", checked, lib=_library)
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
        arguments = by_name(self.overload, args, kwargs)
        for name, tensor in named_tensors(arguments):
            self._require_supported(name, tensor)
        _methods.attach(cache.load(CSRC / self.family, self._require_one_device(arguments).type))
        return self.overload(*args, **kwargs)

    def _require_supported(self, name: str, tensor: torch.Tensor) -> None:
        if tensor.is_nested or tensor.is_quantized or tensor.layout != torch.strided:
            kind = (
                "a nested one" if tensor.is_nested else tensor.dtype if tensor.is_quantized else tensor.layout
            )
            raise TypeError(self._message(f"{name} must be a dense, unquantized tensor, got {kind}"))
        if tensor.device.type not in ("cpu", "cuda"):
            raise ValueError(self._message(f"{name} must be on cpu or cuda, got {tensor.device}"))

    def _require_one_device(self, arguments: Arguments) -> torch.device:
        (first, device), *others = ((name, tensor.device) for name, tensor in named_tensors(arguments))
        for name, other in others:
            if other != device and not (other.type == "cpu" and name in self._may_be_on_host):
                text = f"{name} must be on the same device as {first} ({device}), got {other}"
                raise ValueError(self._message(text))
        return device

    def _message(self, text: str) -> str:
        return f"gpuops.{name_of(self.overload)}: {text}"
