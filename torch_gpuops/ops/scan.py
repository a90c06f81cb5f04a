"""Prefix sums."""

from typing import Any

import torch
from torch import Tensor

from .._dispatch.declaration import Backward, Operator
from .._dispatch.dimensions import Along, Flattened
from .._dispatch.registry import register
from ._offsets import check_offsets

__all__ = ["prefix_sum", "ragged_prefix_sum"]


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
    return _prefix_sum(input, dim, exclusive, dtype, reverse)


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
            fall, or lie outside the input, are an error, or give unspecified sums if they are on a GPU.
        exclusive: Leave each element out of its own sum, so that a segment's first sum is 0.
        reverse: Sum each segment from its last element to its first.
        dtype: The result's dtype, as in `prefix_sum`.
    """
    return _ragged_prefix_sum(input, offsets, exclusive, reverse, dtype)


def _fake_sums(input: Tensor, dtype: torch.dtype | None, **_: Any) -> Tensor:
    return input.new_empty(input.shape, dtype=dtype or (None if input.is_floating_point() else torch.int64))


# An element is in all the sums after it, so its gradient is the sum of theirs, taken from the other end.
def _backward(gradient: Tensor, dim: int, exclusive: bool, reverse: bool, **_: Any) -> Tensor:
    return prefix_sum(gradient, dim, exclusive=exclusive, reverse=not reverse)


def _ragged_backward(gradient: Tensor, offsets: Tensor, exclusive: bool, reverse: bool, **_: Any) -> Tensor:
    return ragged_prefix_sum(gradient, offsets, exclusive=exclusive, reverse=not reverse)


_prefix_sum = register(
    Operator(
        "scan",
        "prefix_sum(Tensor input, int dim=-1, *, bool exclusive=False, ScalarType? dtype=None, "
        "bool reverse=False) -> Tensor",
        Along("dim"),
        fake=_fake_sums,
        gradient=Backward(input=_backward),
    )
)
_ragged_prefix_sum = register(
    Operator(
        "scan",
        "ragged_prefix_sum(Tensor input, Tensor offsets, *, bool exclusive=False, bool reverse=False, "
        "ScalarType? dtype=None) -> Tensor",
        Flattened(),
        fake=_fake_sums,
        gradient=Backward(input=_ragged_backward, saves=("offsets",)),
        checks_before_upload={"offsets": check_offsets},
    )
)
