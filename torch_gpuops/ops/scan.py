"""Prefix sums."""

import torch
from torch import Tensor

from .._dispatch.checks import REAL_DTYPES, REALS, require, require_dtype, wrap_dim
from .._dispatch.dimensions import Along, Flattened
from .._dispatch.registry import Operator

__all__ = ["prefix_sum", "ragged_prefix_sum"]

_prefix_sum = Operator(
    "scan",
    "prefix_sum(Tensor input, int dim=-1, *, bool exclusive=False, ScalarType? dtype=None, "
    "bool reverse=False) -> Tensor",
    Along("dim"),
)
_ragged_prefix_sum = Operator(
    "scan",
    "ragged_prefix_sum(Tensor input, Tensor offsets, *, bool exclusive=False, bool reverse=False, "
    "ScalarType? dtype=None) -> Tensor",
    Flattened(),
)


@_prefix_sum.inlined  # Short rows take one launch, in torch too, so the call is what counts.
def prefix_sum(
    input: Tensor,
    dim: int = -1,
    *,
    exclusive: bool = False,
    dtype: torch.dtype | None = None,
    reverse: bool = False,
) -> Tensor:
    """Running sums along `dim`, with the same bits on every run.

    If no element is negative, no sum is less than the one before it, and a zero leaves the sum as it is.

    Args:
        input: Any real dtype.
        dim: The dimension to sum along.
        exclusive: Leave each element out of its own sum, so that the first sum is 0.
        dtype: The result's dtype, to which `input` is converted first. As in `torch.cumsum`, the default is
            int64 for integers and bools. 16-bit floats add in float32 or wider, and round once.
        reverse: Sum from the last element to the first, as the gradient of a prefix sum does.
    """
    return _prefix_sum.call(input, dim, exclusive=exclusive, dtype=dtype, reverse=reverse)


@_prefix_sum.fake
def _(
    input: Tensor,
    dim: int = -1,
    *,
    exclusive: bool = False,
    dtype: torch.dtype | None = None,
    reverse: bool = False,
) -> Tensor:
    wrap_dim("prefix_sum", dim, input.dim())
    return _empty_sums("prefix_sum", input, dtype)


def ragged_prefix_sum(
    input: Tensor,
    offsets: Tensor,
    *,
    exclusive: bool = False,
    reverse: bool = False,
    dtype: torch.dtype | None = None,
) -> Tensor:
    """`prefix_sum` along dimension 0 that starts afresh in each segment.

    Args:
        input: Any real dtype, with any trailing dimensions.
        offsets: 1-D int32 or int64. Segment i is `input[offsets[i] : offsets[i + 1]]`, and may be empty.
            Each element before the first offset or after the last is a segment of its own. Offsets that
            fall, or lie outside the input, give unspecified sums.
        exclusive: Leave each element out of its own sum, so that a segment's first sum is 0.
        reverse: Sum each segment from its last element to its first.
        dtype: The result's dtype, as in `prefix_sum`.
    """
    return _ragged_prefix_sum.call(input, offsets, exclusive=exclusive, reverse=reverse, dtype=dtype)


@_ragged_prefix_sum.fake
def _(
    input: Tensor,
    offsets: Tensor,
    *,
    exclusive: bool = False,
    reverse: bool = False,
    dtype: torch.dtype | None = None,
) -> Tensor:
    name = "ragged_prefix_sum"
    require(name, input.dim() > 0, lambda: "input must be at least 1-D, got shape []")
    require_dtype(name, "offsets", offsets.dtype, [torch.int32, torch.int64], "int32 or int64")
    require(name, offsets.dim() == 1, lambda: f"offsets must be 1-D, got shape {[*offsets.shape]}")
    return _empty_sums(name, input, dtype)


def _empty_sums(name: str, input: Tensor, dtype: torch.dtype | None) -> Tensor:
    dtype = dtype or (input.dtype if input.is_floating_point() else torch.int64)
    require_dtype(name, "input", input.dtype, *REALS)
    require_dtype(name, "dtype", dtype, *REALS)
    require_dtype(name, "dtype", dtype, REAL_DTYPES[1:], "an integer or floating-point type")
    return input.new_empty(input.shape, dtype=dtype)
