"""Registers a declaration with torch: its schema, its rules, and a stub that loads the kernel."""

import functools
from collections.abc import Callable
from typing import Any

import torch

from .._torch_private import (
    JaggedTensor,
    forget_kernels,
    hidden_from_dynamo,
    register_vmap,
    specialize_floats,
)
from . import batching
from .arguments import Arguments, first_tensor, named_tensors
from .calling import caller_of
from .declaration import TRACED_NAMESPACE, Operator
from .gradients import call_with_gradient

FAMILIES: dict[str, list[Operator]] = {}
_library = torch.library.Library("gpuops", "DEF")
_traced_library = torch.library.Library(TRACED_NAMESPACE, "FRAGMENT")
_TAGS = (torch.Tag.pt2_compliant_tag,)


def register(operator: Operator) -> Callable[..., Any]:
    """Returns what the typed function calls, with every argument of the schema by position."""
    _library.define(operator.schema, tags=_TAGS)
    overload = operator.overload
    FAMILIES.setdefault(operator.family, []).append(operator)

    torch.library.register_fake(overload, functools.partial(_fake, operator), lib=_library)
    register_vmap(_library, overload, functools.partial(batching.rule, operator), operator.by_name)
    _library.impl(overload, torch.library.fallthrough_kernel, "Autograd")
    # A kernel for CPU or CUDA outranks these keys, so once its library is loaded the stub is out of the way.
    # It still gets the tensors that no kernel takes, and refuses them.
    for key in ("CompositeExplicitAutograd", "NestedTensorCPU", "NestedTensorCUDA"):
        _library.impl(overload, functools.partial(_stub, operator), key)
    refuse_jagged = functools.partial(_refuse_jagged, operator)
    torch.library.register_torch_dispatch(overload, JaggedTensor, refuse_jagged, lib=_library)

    if operator.gradient is not None:
        _traced_library.define(operator.schema, tags=_TAGS)
        twin = operator.overload_in(TRACED_NAMESPACE)
        # The second key comes before the transforms of `torch.func`, which must see the `autograd.Function`.
        for key in ("CompositeImplicitAutograd", "FuncTorchDynamicLayerFrontMode"):
            _traced_library.impl(twin, functools.partial(call_with_gradient, operator), key)
    return caller_of(operator)


def _fake(operator: Operator, /, *args: Any, **kwargs: Any) -> Any:
    arguments = operator.by_name(args, kwargs)
    # One meta tensor brings a call here. Beside a real input, it would get uninitialised results.
    _require_one_device(operator, arguments)
    if operator.float_names:
        specialize_floats(first_tensor(arguments), [arguments[name] for name in operator.float_names])
    return operator.fake(**arguments)


def _stub(operator: Operator, /, *args: Any, **kwargs: Any) -> Any:
    return hidden_from_dynamo(_load_and_call)(operator, args, kwargs)


def _load_and_call(operator: Operator, args: tuple[Any, ...], kwargs: Arguments) -> Any:
    # This is not imported at the top, where it would slow the import of the package.
    from .. import _finish_import, _libraries

    _finish_import()
    arguments = operator.by_name(args, kwargs)
    for name, tensor in named_tensors(arguments):
        _require_supported(operator, name, tensor)
    _libraries.load_family(operator.family, _require_one_device(operator, arguments).type)
    forget_kernels(operator.overload)
    return operator.overload(*args, **kwargs)


def _refuse_jagged(
    operator: Operator, _: type, overload: Any, types: Any, args: Any, kwargs: Arguments
) -> None:
    name = next(name for name, tensor in named_tensors(operator.by_name(args, kwargs)) if tensor.is_nested)
    cure = "Pass its values(), and give its offsets() to an operator for ragged rows"
    raise TypeError(f"gpuops.{operator.name}: {name} must be a dense tensor, got a jagged one. {cure}")


def _require_supported(operator: Operator, name: str, tensor: torch.Tensor) -> None:
    if tensor.is_nested or tensor.is_quantized or tensor.layout != torch.strided:
        kind = "a nested one" if tensor.is_nested else tensor.dtype if tensor.is_quantized else tensor.layout
        raise TypeError(f"gpuops.{operator.name}: {name} must be a dense, unquantized tensor, got {kind}")
    if tensor.device.type not in ("cpu", "cuda"):
        raise ValueError(f"gpuops.{operator.name}: {name} must be on cpu or cuda, got {tensor.device}")


def _require_one_device(operator: Operator, arguments: Arguments) -> torch.device:
    (first, device), *others = ((name, tensor.device) for name, tensor in named_tensors(arguments))
    for name, other in others:
        if other != device and not (other.type == "cpu" and name in operator.may_be_on_host):
            text = f"{name} must be on the same device as {first} ({device}), got {other}"
            raise ValueError(f"gpuops.{operator.name}: {text}")
    return device
