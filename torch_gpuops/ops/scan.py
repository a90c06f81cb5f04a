"""Prefix sum."""

import torch
from torch import Tensor

from .._arguments import wrap_dim
from .._dimensions import Along
from .._registry import Operator

__all__ = ["prefix_sum"]

_prefix_sum = Operator(
    "scan",
    "prefix_sum(Tensor input, int dim=-1, *, bool exclusive=False, ScalarType? dtype=None) -> Tensor",
    Along("dim"),
)


@_prefix_sum.inlined  # Short rows take one launch, in torch too, so the call is what counts.
def prefix_sum(
    input: Tensor, dim: int = -1, *, exclusive: bool = False, dtype: torch.dtype | None = None
) -> Tensor:
    """Running sums along `dim`, with the same bits on every run.

    Args:
        input: Any real dtype.
        dim: The dimension to sum along.
        exclusive: Leave each element out of its own sum, so that the result starts with 0.
        dtype: The result's dtype, to which `input` is converted first. As in `torch.cumsum`, the default is
            int64 for integers and bools. 16-bit floats add in float32 or wider, and round once.
    """
    return _prefix_sum.call(input, dim, exclusive=exclusive, dtype=dtype)


@_prefix_sum.fake
def _(input: Tensor, dim: int = -1, *, exclusive: bool = False, dtype: torch.dtype | None = None) -> Tensor:
    wrap_dim("prefix_sum", dim, input.dim())
    promoted = input.dtype if input.is_floating_point() else torch.int64
    return input.new_empty(input.shape, dtype=dtype or promoted)
