"""Median and rank filters."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

from .._dispatch.declaration import Composite, Operator
from .._dispatch.dimensions import Last, Shared
from .._dispatch.registry import register
from ._indexing import gather
from ._windows import window_dimensions

__all__ = ["median_filter", "rank_filter"]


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
        padding_mode: What lies before `a b c`: `"reflect"` is `c b`, `"symmetric"` is `b a`, `"replicate"` is
            `a a`, and `"constant"` is zeros.

    Returns:
        Contiguous, in `input`'s shape and dtype.
    """
    return _median_filter(input, kernel_size, footprint, padding_mode)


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
    return _rank_filter(input, rank, kernel_size, footprint, padding_mode)


def _from_sources(input: Tensor, rank: int | None = None, **window: Any) -> Tensor:
    """Each result is a copy of one element of its image, so a gather from there has the filter's gradient."""
    sources = _rank_sources(input, rank, window["kernel_size"], window["footprint"], window["padding_mode"])
    first = input.dim() - window_dimensions(window)
    return gather(input.flatten(first), sources.flatten(first), first, False).view(input.shape)


def _register(name: str, rank: str, dtype: torch.dtype | None = None) -> Callable[..., Any]:
    return register(
        Operator(
            "rank",
            f"{name}(Tensor input, {rank}int[2] kernel_size=3, *, Tensor? footprint=None, "
            'str padding_mode="reflect") -> Tensor',
            Last(window_dimensions),
            fake=lambda input, **_: input.new_empty(input.shape, dtype=dtype),
            gradient=None if dtype else Composite(_from_sources, of=("input",)),
            lineups={"footprint": Shared()},
            may_be_on_host=("footprint",),
        )
    )


_median_filter = _register("median_filter", "")
_rank_filter = _register("rank_filter", "int rank, ")
_rank_sources = _register("_rank_sources", "int? rank, ", torch.int32)
