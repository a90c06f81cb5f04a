"""Erosion and dilation, and the opening and closing that are made of them."""

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

from .._dispatch.declaration import Backward, Operator
from .._dispatch.dimensions import Last, SameShape, Shared
from .._dispatch.registry import register
from ._indexing import gather, scatter
from ._windows import sizes_of, window_dimensions
from .histogram import bincount
from .scan import prefix_sum
from .sort import radix_sort

__all__ = ["closing", "dilation", "erosion", "opening"]

# On a GPU, each element searches a small window for the results that are its copies. In a larger window, and
# on the CPU, a weighted histogram adds the gradients up sooner.
_LARGEST_SEARCHED_BOX = 27


def erosion(
    input: Tensor,
    kernel_size: int | Sequence[int] = 3,
    *,
    footprint: Tensor | None = None,
    mirror: bool = False,
) -> Tensor:
    """The least element of the window around each element. What lies outside the image is ignored.

    Args:
        input: `[..., H, W]`, or `[..., D, H, W]` for a 3-D window, in any real dtype. NaN is greatest.
        kernel_size: The box: one size, `(height, width)`, or `(depth, height, width)`.
        footprint: A 2-D or 3-D window in place of the box; nonzero is inside. On the CPU or `input`'s device.
        mirror: Mirror the window about its centre, which is at `(size - 1) // 2` as in scikit-image.

    Returns:
        Contiguous, in `input`'s shape and dtype.
    """
    return _erosion(input, kernel_size, footprint, mirror)


def dilation(
    input: Tensor,
    kernel_size: int | Sequence[int] = 3,
    *,
    footprint: Tensor | None = None,
    mirror: bool = False,
) -> Tensor:
    """The greatest element of the window around each element. The arguments are `erosion`'s."""
    return _dilation(input, kernel_size, footprint, mirror)


def opening(
    input: Tensor, kernel_size: int | Sequence[int] = 3, *, footprint: Tensor | None = None
) -> Tensor:
    """Removes the bright details that the window does not fit into. No element grows.

    It is an `erosion`, and then a `dilation` by the mirrored window.
    """
    return _dilation(_erosion(input, kernel_size, footprint, False), kernel_size, footprint, True)


def closing(
    input: Tensor, kernel_size: int | Sequence[int] = 3, *, footprint: Tensor | None = None
) -> Tensor:
    """Fills the dark details that the window does not fit into. No element shrinks.

    It is a `dilation`, and then an `erosion` by the mirrored window.
    """
    return _erosion(_dilation(input, kernel_size, footprint, False), kernel_size, footprint, True)


def _backward(
    is_dilation: bool,
    gradient: Tensor,
    input: Tensor,
    kernel_size: int | Sequence[int],
    footprint: Tensor | None,
    mirror: bool,
    **_: Any,
) -> Tensor:
    """Each result is a copy of one element of its image, its *source*, which gets the result's gradient."""
    if gradient.numel() == 0:
        return gradient
    box = sizes_of(kernel_size) if footprint is None else list(footprint.shape)
    first = input.dim() - len(box)
    keys = input.detach()
    if input.dtype == torch.float64 and not _is_too_large(input.shape[first:]):  # The binding refuses that.
        keys = _ranks(keys.flatten(first), is_dilation).view(input.shape)
    sources = _sources(keys, is_dilation, kernel_size, footprint, mirror)
    if gradient.is_cuda and math.prod(box) <= _LARGEST_SEARCHED_BOX:
        return _sum_to_sources(gradient, sources, box, mirror)
    ids = sources.flatten(first)
    return bincount(ids, ids.shape[-1], dim=-1, weight=gradient.flatten(first)).view(input.shape)


def _gather_from_sources(gradient: Tensor, sources: Tensor, kernel_size: Sequence[int], **_: Any) -> Tensor:
    first = gradient.dim() - len(kernel_size)
    return gather(gradient.flatten(first), sources.flatten(first), first, False).view(gradient.shape)


def _is_too_large(image: torch.Size) -> bool:
    """A symbolic size is left to the kernel: a guard on it would refuse an export for any size."""
    return isinstance(size := math.prod(image), int) and size > 1 << 30


def _ranks(rows: Tensor, is_dilation: bool) -> Tensor:
    """The search for sources takes keys of up to 32 bits. Of tied elements, the first gets the best rank."""
    order = radix_sort(rows, descending=is_dilation, index_dtype=torch.int32)[1]
    ranks = prefix_sum(torch.ones_like(order), dtype=torch.int32)  # Inductor makes a cumsum of ones int64.
    return scatter(-ranks if is_dilation else ranks, order, rows.dim() - 1, rows.shape[-1], True)


def _register(head: str, backward: Callable[..., Tensor] | None) -> Callable[..., Any]:
    return register(
        Operator(
            "morphology",
            f"{head}, int[2] kernel_size=3, *, Tensor? footprint=None, bool mirror=False) -> Tensor",
            Last(window_dimensions),
            fake=lambda input, **_: input.new_empty(input.shape, dtype=None if backward else torch.int32),
            gradient=Backward(input=backward, saves=("input", "footprint")) if backward else None,
            lineups={"footprint": Shared()},
            may_be_on_host=("footprint",),
        )
    )


_erosion = _register("erosion(Tensor input", functools.partial(_backward, False))
_dilation = _register("dilation(Tensor input", functools.partial(_backward, True))
_sources = _register("_morphology_sources(Tensor input, bool is_dilation", None)
_sum_to_sources = register(
    Operator(
        "morphology",
        "_sum_to_sources(Tensor input, Tensor sources, int[] kernel_size, bool mirror) -> Tensor",
        Last(lambda arguments: len(arguments["kernel_size"])),
        fake=lambda input, **_: input.new_empty(input.shape),
        gradient=Backward(input=_gather_from_sources, saves=("sources",)),
        lineups={"sources": SameShape()},
    )
)
