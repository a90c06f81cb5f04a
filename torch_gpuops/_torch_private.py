"""Every private API of torch that the package uses, each with the reason why no public one serves.

`tests/project/test_torch_private.py` names any that a release of torch has dropped.
"""

import functools
import sys
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any, cast

from torch import SymBool, SymFloat, SymInt, Tensor, _check_value, compiler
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
from torch._ops import OpOverload
from torch.autograd import forward_ad
from torch.autograd.forward_ad import _set_fwd_grad_enabled
from torch.library import Library

# These have no public names.
from torch.nested._internal.nested_tensor import NestedTensor as JaggedTensor
from torch.utils._pytree import tree_map, tree_map_only

__all__ = [
    "INDUCTOR",
    "InductorHooks",
    "JaggedTensor",
    "all_reduce",
    "are_transforms_active",
    "check_value",
    "example_of",
    "forget_kernels",
    "hidden_from_dynamo",
    "is_forward_mode_on",
    "is_overload",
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


def is_overload(target: object) -> bool:
    """The class of `torch.ops.aten.add.Tensor` has no public name."""
    return isinstance(target, OpOverload)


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


def _is_dynamo_imported() -> bool:
    """The public functions of `torch.compiler` would import it, which takes a second."""
    return "torch._dynamo" in sys.modules


def hidden_from_dynamo(function: Callable[..., Any]) -> Callable[..., Any]:
    """A first call may come from compiled code, and Dynamo must not trace the build that it starts."""
    return compiler.disable(function) if _is_dynamo_imported() else function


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
    if shape_env is None or not _is_dynamo_imported():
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


def example_of(size: int | SymInt, otherwise: int) -> int:
    """A size in the call that is being compiled, unless it depends on data. `int` would add a guard."""
    hint = size if isinstance(size, int) else size.node.hint
    return otherwise if hint is None else cast(int, hint)


# Inductor imports this module before it compiles a graph, or looks for one in its caches.
INDUCTOR = "torch._inductor.compile_fx"


class InductorHooks:
    """Adds a pass over joint graphs. Making one raises ImportError if this torch lacks a hook.

    The setting `joint_custom_post_pass` cannot serve. It is the program's own to set, and in newer releases
    each thread has its own.
    """

    def __init__(self) -> None:
        from torch._inductor.codegen.common import custom_backend_passes
        from torch._inductor.custom_graph_pass import CustomGraphModulePass
        from torch._inductor.fx_passes.joint_graph import pass_patterns
        from torch._inductor.virtualized import V

        class Hook(CustomGraphModulePass):
            """Inductor runs `apply` as one of its patterns, and hashes `uuid` as that of a device's pass."""

            def __init__(self, rewrite: Callable[[Any], int], key: str) -> None:
                self.rewrite, self.key = rewrite, key

            def apply(self, graph: Any) -> int:
                # A package of AOTInductor must run without this process, and without Python.
                return 0 if V.aot_compilation else self.rewrite(graph)

            def uuid(self) -> str:
                return self.key

            def __call__(self, module: Any) -> None:
                """No device has our name, so Inductor never calls this."""

        self._hook_class = Hook
        self._patterns: list[Any] = pass_patterns
        self._by_device = custom_backend_passes

    def add_pass(self, rewrite: Callable[[Any], int], key: str) -> None:
        """`rewrite` changes a graph, and returns the number of changes. `key` tells the caches of it."""
        self._by_device["torch_gpuops"] = hook = self._hook_class(rewrite, key)
        self._patterns.append(hook)

    def remove_pass(self) -> None:
        if hook := self._by_device.pop("torch_gpuops", None):
            self._patterns.remove(hook)
