"""A tensor as rows, for the backward pass of an operator that works over several dimensions."""

import math
from collections.abc import Sequence

from torch import Tensor

from .._dispatch.checks import wrap_dims


class Rows:
    """Merges the dimensions that `dim` names into the last one of a tensor of `shape`, and undoes that."""

    def __init__(self, shape: Sequence[int], dim: int | Sequence[int] | None) -> None:
        along = sorted(wrap_dims("backward", dim, len(shape)))
        kept = [one for one in range(len(shape)) if one not in along]
        self._shape, self._order = shape, kept + along
        self.kept_shape = [shape[one] for one in kept]
        self.length = math.prod([shape[one] for one in along])
        # A view takes a microsecond, and most calls are along the last dimension, which needs none.
        self._are_rows = along == [len(shape) - 1]

    def of(self, tensor: Tensor) -> Tensor:
        return (
            tensor if self._are_rows else tensor.permute(self._order).reshape(*self.kept_shape, self.length)
        )

    def undo(self, rows: Tensor) -> Tensor:
        if self._are_rows:
            return rows
        inverse = [self._order.index(one) for one in range(len(self._order))]
        return rows.reshape([self._shape[one] for one in self._order]).permute(inverse)
