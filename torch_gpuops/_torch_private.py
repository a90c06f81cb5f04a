"""Every private API of torch that the package uses, each with the reason why no public one serves.

`tests/project/test_torch_private.py` names any that a release of torch has dropped.
"""

import functools
import sys
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any

from torch import SymBool, SymFloat, Tensor, _check_value
from torch._C import _are_functorch_transforms_active as are_transforms_active
from torch._C import _dispatch_call_boxed
from torch._C._functorch import (
    _add_batch_dim,
    get_unwrapped,
    is_batchedtensor,
    is_functorch_wrapped_tensor,
    maybe_get_bdim,
    maybe_get_level,
)
from torch._functorch.autograd_function import custom_function_call_vmap_helper
from torch._functorch.pyfunctorch import retrieve_current_functorch_interpreter
from torch.autograd import forward_ad
from torch.autograd.forward_ad import _set_fwd_grad_enabled
from torch.library import Library

# These have no public names.
from torch.nested._internal.nested_tensor import NestedTensor as JaggedTensor
from torch.utils._pytree import tree_map, tree_map_only

__all__ = [
    "JaggedTensor",
    "all_reduce",
    "are_transforms_active",
    "check_value",
    "forget_kernels",
    "is_dynamo_imported",
    "is_forward_mode_on",
    "may_hide_gradients",
    "primal_of",
    "register_vmap",
    "requires_grad_at_any_level",
    "schema_arguments",
    "specialize_floats",
    "tree_map",
    "tree_map_only",
    "with_tangents",
    "without_torch_function",
]


def schema_arguments(overload: Any) -> list[Any]:
    """An operator's schema has no public accessor."""
    return overload._schema.arguments


def without_torch_function(overload: Any) -> Callable[..., Any]:
    """Calls the dispatcher as the overload would if no argument and no mode overrode `__torch_function__`."""
    return functools.partial(_dispatch_call_boxed, overload._handle)


def check_value(holds: bool | SymBool, message: Callable[[], str]) -> None:
    """Raises ValueError. Unlike an `if`, it leaves a size that depends on data to be checked at run time."""
    _check_value(holds, message)


def forget_kernels(overload: Any) -> None:
    """Tracers use a dispatcher in Python, which would go on calling a kernel that has been outranked."""
    overload._dispatch_cache.clear()


def is_dynamo_imported() -> bool:
    """The public functions of `torch.compiler` would import it, which takes a second."""
    return "torch._dynamo" in sys.modules


def is_forward_mode_on() -> bool:
    """A dual tensor does not require grad, and asking each tensor for its tangent takes a microsecond."""
    return forward_ad._current_level >= 0


def may_hide_gradients() -> bool:
    """Whether a tensor may need a derivative although it does not require grad."""
    return are_transforms_active() or forward_ad._current_level >= 0


def requires_grad_at_any_level(tensor: Tensor) -> bool:
    """Inside `vmap`, or a nested `grad`, a tensor hides that the one it wraps requires grad."""
    while not tensor.requires_grad and is_functorch_wrapped_tensor(tensor):
        tensor = get_unwrapped(tensor)
    return tensor.requires_grad


def with_tangents() -> AbstractContextManager[None]:
    """Forward mode is off inside a `jvp` method, which would drop the tangents of outer levels."""
    return _set_fwd_grad_enabled(True)


def primal_of(tensor: Tensor) -> Tensor:
    """The tensor without its tangent. `unpack_dual` has no rule for `vmap`."""
    if not is_batchedtensor(tensor):
        return forward_ad.unpack_dual(tensor).primal
    return _add_batch_dim(primal_of(get_unwrapped(tensor)), maybe_get_bdim(tensor), maybe_get_level(tensor))


def specialize_floats(fake: Tensor, numbers: list[Any]) -> None:
    """Makes Dynamo write the floats that an operator was given into the graph, as constants.

    A `float` argument cannot be an input of a compiled graph, so Dynamo compiles anew for each value. But if
    the same float also meets a tensor, it stays in the graph as a symbol. The graphs for all values then look
    alike, and Inductor's cache returns the code for an earlier one.
    """
    shape_env = getattr(getattr(fake, "fake_mode", None), "shape_env", None)
    if shape_env is None or not is_dynamo_imported():
        return
    from torch._dynamo.symbolic_convert import TensorifyState
    from torch.fx.experimental.symbolic_shapes import guard_scalar, has_free_unbacked_symbols
    from torch.utils._sympy.symbol import SymT, symbol_is_type

    for number in numbers:
        if isinstance(number, SymFloat) and not has_free_unbacked_symbols(number):
            guard_scalar(number)
    # By now torch has turned each symbol into its value, and left a guard that says so.
    for guard in shape_env.guards:
        if guard.expr.is_Equality:
            for symbol in guard.expr.free_symbols:
                if symbol_is_type(symbol, SymT.FLOAT):
                    TensorifyState.specialize(symbol.name)


def register_vmap(
    library: Library, overload: Any, rule: Callable[..., Any], by_name: Callable[..., dict[str, Any]]
) -> None:
    """`torch.library.register_vmap` refuses keyword-only tensors, such as `mask`.

    Here `rule(info, (in_dims,), arguments)` takes all arguments as one dict, `by_name(args, kwargs)`.
    """

    def kernel(*args: Any, **kwargs: Any) -> Any:
        interpreter: Any = retrieve_current_functorch_interpreter()
        arguments = by_name(args, kwargs)
        return custom_function_call_vmap_helper(interpreter, rule, lambda named: overload(**named), arguments)

    library.impl(overload, kernel, "FuncTorchBatched")


def all_reduce(tensor: Tensor, op: str, mesh: Any, axis: int) -> Tensor:
    """The functional collective, which DTensor itself uses so that it can be traced."""
    from torch.distributed._functional_collectives import all_reduce, wait_tensor

    return wait_tensor(all_reduce(tensor, op, (mesh, axis)))
