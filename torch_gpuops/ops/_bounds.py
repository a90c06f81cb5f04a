"""Which overload a call asks for, when an argument may be a number or a tensor."""

from typing import Any

import numpy as np
from torch import Tensor
from torch.compiler import is_dynamo_compiling

Bound = float | Tensor | None
_PLAIN = frozenset({int, float, type(None)})


def are_edges(bins: Any) -> bool:
    return isinstance(bins, Tensor | list | tuple) or (isinstance(bins, np.ndarray) and bins.ndim > 0)


def need_tensors(min: Any, max: Any) -> bool:
    """Numbers that change from call to call become inputs of a compiled graph only as tensors."""
    if is_dynamo_compiling():
        from torch.fx.experimental.symbolic_shapes import has_static_value

        if any(type(bound) in (float, int) and not has_static_value(bound) for bound in (min, max)):
            return True
    if type(min) in _PLAIN and type(max) in _PLAIN:  # Asking whether something is a tensor takes longer.
        return False
    return are_edges(min) or are_edges(max)
