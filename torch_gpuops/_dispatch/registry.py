"""Declares an operator: its schema, its rules, and a stub that loads the native kernel on the first call."""

import functools
from collections.abc import Callable, Sequence
from typing import Any, TypeVar, cast

import torch

from .._torch_private import JaggedTensor, forget_kernels, is_dynamo_imported, register_vmap, schema_arguments
from . import batching
from .calling import caller_of
from .checks import Arguments, named_tensors
from .dimensions import Dims, Lineup, SameShape

_Function = TypeVar("_Function", bound=Callable[..., Any])

_library = torch.library.Library("gpuops", "DEF")
FAMILIES: dict[str, list["Operator"]] = {}


class Operator:
    """One overload in `torch.ops.gpuops`. Its typed function calls `call`.

    Args:
        family: The folder in `csrc/` that has its kernels.
        schema: The first argument is a tensor, or a list of them.
        dims: The dimensions of the first tensor that it works along.
        may_be_on_host: The tensors that may stay on the CPU, wherever the others are.
        differentiable: The tensors whose gradient a user could expect, and is warned about. By default all.
        lineups: How each further tensor lines up with the first.
    """

    def __init__(
        self,
        family: str,
        schema: str,
        dims: Dims,
        /,
        *,
        may_be_on_host: tuple[str, ...] = (),
        differentiable: tuple[str, ...] | None = None,
        **lineups: Lineup,
    ) -> None:
        self.name, _, overload_name = schema.partition("(")[0].partition(".")
        _library.define(schema, tags=(torch.Tag.pt2_compliant_tag,))
        self.overload: Any = getattr(getattr(torch.ops.gpuops, self.name), overload_name or "default")
        self.call = caller_of(self.name, self.overload, differentiable, may_be_on_host)
        self._defaults = {
            argument.name: argument.default_value for argument in schema_arguments(self.overload)
        }
        self.family, self.dims, self._may_be_on_host = family, dims, may_be_on_host
        self.lineups = {next(iter(self._defaults)): SameShape(), **lineups}
        FAMILIES.setdefault(family, []).append(self)

        register_vmap(_library, self.overload, functools.partial(batching.rule, self), self.by_name)
        _library.impl(self.overload, torch.library.fallthrough_kernel, "Autograd")
        # A kernel for CPU or CUDA outranks these keys, so once its library is loaded the stub is out of the
        # way. It still gets the tensors that no kernel takes, and refuses them.
        for key in ("CompositeExplicitAutograd", "NestedTensorCPU", "NestedTensorCUDA"):
            _library.impl(self.overload, self._stub, key)
        torch.library.register_torch_dispatch(self.overload, JaggedTensor, self._refuse_jagged, lib=_library)

    def fake(self, kernel: _Function) -> _Function:
        """Registers the function that gives the outputs' shapes, strides and dtypes."""

        @functools.wraps(kernel)
        def checked(*args: Any, **kwargs: Any) -> Any:
            # One meta tensor brings a call here. Beside a real input, it would get uninitialised results.
            self._require_one_device(self.by_name(args, kwargs))
            return kernel(*args, **kwargs)

        torch.library.register_fake(self.overload, checked, lib=_library)
        return kernel

    def inlined(self, function: _Function) -> _Function:
        """Saves a Python frame, for a typed function that only hands the schema's parameters to `call`."""
        return cast(_Function, functools.wraps(function)(self.call))

    def by_name(self, args: Sequence[Any], kwargs: Arguments) -> Arguments:
        """All arguments, in the schema's order. The dispatcher leaves out those that have their default."""
        return self._defaults | dict(zip(self._defaults, args, strict=False)) | kwargs

    def _stub(self, *args: Any, **kwargs: Any) -> Any:
        if is_dynamo_imported():  # It must not trace the build.
            return torch.compiler.disable(self._load_and_call)(*args, **kwargs)
        return self._load_and_call(*args, **kwargs)

    def _load_and_call(self, *args: Any, **kwargs: Any) -> Any:
        # Not at the top, where they would slow the import of the package.
        from .. import _finish_import, _methods
        from .._jit import cache
        from .._jit.recipe import CSRC

        _finish_import()
        arguments = self.by_name(args, kwargs)
        for name, tensor in named_tensors(arguments):
            self._require_supported(name, tensor)
        _methods.attach(cache.load(CSRC / self.family, self._require_one_device(arguments).type))
        forget_kernels(self.overload)
        return self.overload(*args, **kwargs)

    def _refuse_jagged(self, _: type, overload: Any, types: Any, args: Any, kwargs: Arguments) -> None:
        name = next(name for name, tensor in named_tensors(self.by_name(args, kwargs)) if tensor.is_nested)
        cure = "Pass its values(), and give its offsets() to an operator for ragged rows"
        raise TypeError(self._message(f"{name} must be a dense tensor, got a jagged one. {cure}"))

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
        return f"gpuops.{self.name}: {text}"
