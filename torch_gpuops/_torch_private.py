"""Every private API of torch that the package uses, each with the reason why no public one serves.

`tests/test_torch_private.py` names any that a release of torch has dropped.
"""

import sys
from collections.abc import Callable
from typing import Any, TypeVar

from torch import SymBool, Tensor, _check_value
from torch._C import DispatchKey, _dispatch_tls_is_dispatch_key_excluded
from torch._functorch.autograd_function import custom_function_call_vmap_helper
from torch._functorch.pyfunctorch import retrieve_current_functorch_interpreter
from torch.library import Library

# These have no public names.
from torch.nested._internal.nested_tensor import NestedTensor as JaggedTensor
from torch.utils._pytree import tree_map, tree_map_only

__all__ = [
    "JaggedTensor",
    "all_reduce_max",
    "check_value",
    "forget_kernels",
    "is_below_autograd",
    "is_dynamo_imported",
    "register_vmap",
    "run_while_tracing",
    "schema_arguments",
    "tree_map",
    "tree_map_only",
    "unwrapped",
]

_Function = TypeVar("_Function", bound=Callable[..., Any])


def schema_arguments(overload: Any) -> list[Any]:
    """An operator's schema has no public accessor."""
    return overload._schema.arguments


def unwrapped(overload: Any) -> Callable[..., Any]:
    """All that an overload does is call this, which is a Python frame nearer. Dynamo cannot trace it."""
    return overload._op


def check_value(holds: bool | SymBool, message: Callable[[], str]) -> None:
    """Raises ValueError. Unlike an `if`, it leaves a size that depends on data to be checked at run time."""
    _check_value(holds, message)


def forget_kernels(overload: Any) -> None:
    """Tracers use a dispatcher in Python, which would go on calling a kernel that has been outranked."""
    overload._dispatch_cache.clear()


def is_dynamo_imported() -> bool:
    """The public functions of `torch.compiler` would import it, which takes a second."""
    return "torch._dynamo" in sys.modules


def is_below_autograd() -> bool:
    """Whether this runs inside a kernel, whose gradient is the affair of that kernel's operator."""
    return _dispatch_tls_is_dispatch_key_excluded(DispatchKey.AutogradFunctionality)


def run_while_tracing(function: _Function) -> _Function:
    """All that `torch.compiler.assume_constant_result` does, but for importing Dynamo."""
    function._dynamo_marked_constant = True  # type: ignore[attr-defined]
    return function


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


def all_reduce_max(tensor: Tensor, mesh: Any, axis: int) -> Tensor:
    """The functional collective, which DTensor itself uses so that it can be traced."""
    from torch.distributed._functional_collectives import all_reduce, wait_tensor

    return wait_tensor(all_reduce(tensor, "max", (mesh, axis)))
