"""Median and rank filters."""

import math
from collections.abc import Sequence

from torch import Tensor

from .._dispatch.checks import REALS, require, require_between, require_dtype
from .._dispatch.dimensions import Last, Shared
from .._dispatch.registry import Operator
from ._windows import checked_window, window_dimensions

__all__ = ["median_filter", "rank_filter"]

_WINDOW = 'int[2] kernel_size=3, *, Tensor? footprint=None, str padding_mode="reflect"'


def _define(schema: str) -> Operator:
    return Operator(
        "rank",
        schema,
        Last(window_dimensions),
        footprint=Shared(),
        may_be_on_host=("footprint",),
        differentiable=("input",),
    )


_median_filter = _define(f"median_filter(Tensor input, {_WINDOW}) -> Tensor")
_rank_filter = _define(f"rank_filter(Tensor input, int rank, {_WINDOW}) -> Tensor")


def median_filter(
    input: Tensor,
    kernel_size: int | Sequence[int] = 3,
    *,
    footprint: Tensor | None = None,
    padding_mode: str = "reflect",
) -> Tensor:
    """The median of the window around each element: rank `n // 2` of its `n` elements. NaN is greatest.

    Args:
        input: `[..., H, W]`, or `[..., D, H, W]` for a 3-D window. Leading dimensions are batches.
        kernel_size: The box: one size, `(height, width)`, or `(depth, height, width)`.
        footprint: A 2-D or 3-D window in place of the box; nonzero is inside. On the CPU or `input`'s device.
        padding_mode: `"reflect"` mirrors about the border element; `"replicate"` repeats it.

    Returns:
        Contiguous, in `input`'s shape and dtype.
    """
    return _median_filter.call(input, kernel_size, footprint=footprint, padding_mode=padding_mode)


def rank_filter(
    input: Tensor,
    rank: int,
    kernel_size: int | Sequence[int] = 3,
    *,
    footprint: Tensor | None = None,
    padding_mode: str = "reflect",
) -> Tensor:
    """The element of some rank in the window around each element. The other arguments are `median_filter`'s.

    Args:
        rank: 0 is the least, and -1 the greatest. A footprint on a GPU is not read by the host, so there a
            rank beyond its number of elements is no error, and gives the nearest rank.
    """
    return _rank_filter.call(input, rank, kernel_size, footprint=footprint, padding_mode=padding_mode)


def _filtered(
    name: str,
    input: Tensor,
    rank: int,
    kernel_size: Sequence[int],
    footprint: Tensor | None,
    padding_mode: str,
) -> Tensor:
    require_dtype(name, "input", input.dtype, *REALS)
    size = math.prod(checked_window(name, input, kernel_size, footprint))
    is_known = padding_mode in ("reflect", "replicate")
    require(name, is_known, lambda: f"padding_mode must be 'reflect' or 'replicate', got '{padding_mode}'")
    if isinstance(size, int):
        require_between(name, "rank", rank, -size, size - 1)
    return input.new_empty(input.shape)


@_median_filter.fake
def _(
    input: Tensor,
    kernel_size: Sequence[int] = (3, 3),
    *,
    footprint: Tensor | None = None,
    padding_mode: str = "reflect",
) -> Tensor:
    return _filtered("median_filter", input, 0, kernel_size, footprint, padding_mode)


@_rank_filter.fake
def _(
    input: Tensor,
    rank: int,
    kernel_size: Sequence[int] = (3, 3),
    *,
    footprint: Tensor | None = None,
    padding_mode: str = "reflect",
) -> Tensor:
    return _filtered("rank_filter", input, rank, kernel_size, footprint, padding_mode)
