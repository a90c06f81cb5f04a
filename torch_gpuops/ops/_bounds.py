"""Which overload of a histogram its bins and bounds ask for."""

from typing import Any

import torch
from torch import Tensor
from torch.compiler import is_compiling, is_dynamo_compiling

from .._dispatch.checks import NUMBER

Bound = float | Tensor | None
_PLAIN = (float, int, type(None))  # Asking whether something is a tensor takes longer.


def are_edges(bins: Any) -> bool:
    if isinstance(bins, torch.fx.Proxy):  # Its `ndim` is another one.
        return False
    return isinstance(bins, Tensor | list | tuple) or getattr(bins, "ndim", 0) > 0


def need_tensors(min: Any, max: Any) -> bool:
    """Numbers that change from call to call become inputs of a compiled graph only as tensors."""
    if is_dynamo_compiling():
        from torch.fx.experimental.symbolic_shapes import has_static_value

        if any(type(bound) in (float, int) and not has_static_value(bound) for bound in (min, max)):
            return True
    if type(min) in _PLAIN and type(max) in _PLAIN:
        return False
    return any(isinstance(bound, Tensor) or getattr(bound, "ndim", 0) > 0 for bound in (min, max))


def as_tensor(bound: Any, input: Tensor) -> Any:
    if not isinstance(bound, NUMBER):
        return bound
    if is_compiling():  # Only arithmetic makes a float that changes an input of the graph.
        return torch.ones((), dtype=torch.float64, device=input.device) * bound
    return torch.scalar_tensor(bound, dtype=torch.float64, device="cpu")
