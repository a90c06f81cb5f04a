"""What the typed functions take beyond torch's types: a list or an array for a tensor, a tensor for a list.

Outside Dynamo, a call comes here only once torch has refused its arguments, so the usual one pays nothing.
"""

import re
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from .checks import Arguments

_REFUSAL = re.compile(r"Expected a value of type '(.+?)' for argument '(\w+)' but instead found type '(.+?)'")


class ArgumentTypeError(TypeError, RuntimeError):
    """Also a RuntimeError, which is what `torch.ops` raises."""


def is_refusal(error: RuntimeError) -> bool:
    return _REFUSAL.search(str(error)) is not None


def call_or_explain(operator_name: str, call: Callable[[Arguments], Any], arguments: Arguments) -> Any:
    try:
        return call(arguments)
    except RuntimeError as error:
        if not (refusal := _REFUSAL.search(str(error))):
            raise
    accepted, argument, given = refusal.groups()
    raise ArgumentTypeError(f"gpuops.{operator_name}: {argument} must be {accepted}, got {given}")


def call_converted(
    overload: Any,
    tensors: tuple[str, ...],
    lists: tuple[str, ...],
    on_host: tuple[str, ...],
    arguments: Arguments,
) -> Any:
    """`tensors` and `lists` name the arguments of each type. The first argument says where the others go."""
    bare = [name for name in lists if isinstance(arguments[name], Tensor)]
    converted = {name: [value] if name in bare else value for name, value in arguments.items()}
    first, *others = converted
    leader = (
        converted[first][0]
        if first in lists and _is_list(converted[first]) and converted[first]
        else converted[first]
    )
    if isinstance(leader, Tensor):
        for name in others:
            device = torch.device("cpu") if name in on_host else leader.device
            if name in tensors:
                converted[name] = _as_tensor(converted[name], device)
            elif name in lists and _is_list(converted[name]):
                converted[name] = [_as_tensor(item, device) for item in converted[name]]
    results = overload(**converted)
    if bare and isinstance(results, tuple):
        return tuple(result[0] if isinstance(result, list) else result for result in results)
    return results


def pinned(number: Any) -> Any:
    """Makes Dynamo compile anew for each value of a float, or else Inductor may keep an old one."""
    from torch.fx.experimental.symbolic_shapes import guard_scalar  # Dynamo has imported it; it is slow to.

    if _is_list(number):
        return [pinned(item) for item in number]
    return guard_scalar(number) if type(number) is float else number


def _is_list(value: Any) -> bool:
    return isinstance(value, list | tuple)


def _as_tensor(value: Any, device: torch.device) -> Any:
    if value is None or isinstance(value, Tensor):
        return value
    if _is_list(value):
        tensor = torch.tensor(value, device=device)
        # Python's floats have 64 bits, and an edge must not move.
        return (
            torch.tensor(value, dtype=torch.float64, device=device) if tensor.is_floating_point() else tensor
        )
    if hasattr(value, "ndim"):  # An array, perhaps read-only or reversed. Dynamo's admits to no `copy`.
        return torch.as_tensor(value.copy() if hasattr(value, "copy") else value, device="cpu").to(device)
    return value
