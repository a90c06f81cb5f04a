"""Erosion and dilation, and the opening and closing that are made of them."""

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

from .._dispatch.declaration import Composite, Operator
from .._dispatch.dimensions import Last, Shared
from .._dispatch.registry import register
from ._indexing import gather, scatter
from ._windows import window_dimensions
from .sort import radix_sort

__all__ = ["closing", "dilation", "erosion", "opening"]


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


def _from_sources(is_dilation: bool, input: Tensor, **window: Any) -> Tensor:
    """Each result is a copy of one element of its image, so a gather from there has the true gradient."""
    first = input.dim() - window_dimensions(window)
    keys = input.detach()
    # The binding refuses the shapes that these conditions leave out, before anything is sorted.
    if input.dtype == torch.float64 and first >= 0 and not _is_too_large(input.shape[first:]):
        keys = _ranks(keys.flatten(first), is_dilation).view(input.shape)
    sources = _sources(keys, is_dilation, window["kernel_size"], window["footprint"], window["mirror"])
    elements, sources = input.flatten(first), sources.flatten(first)
    results = gather(elements, sources, first, False)
    if window["footprint"] is not None:  # It may cover nothing of the image.
        results = results.where(sources < elements.shape[-1], -torch.inf if is_dilation else torch.inf)
    return results.view(input.shape)


def _is_too_large(image: torch.Size) -> bool:
    """A symbolic size is left to the kernel: a guard on it would refuse an export for any size."""
    return isinstance(size := math.prod(image), int) and size > 1 << 30


def _ranks(rows: Tensor, is_dilation: bool) -> Tensor:
    """The search for sources takes keys of up to 32 bits. Of tied elements, the first gets the best rank."""
    order = radix_sort(rows, descending=is_dilation, index_dtype=torch.int32)[1]
    ranks = torch.ones_like(order).cumsum(-1, dtype=torch.int32)
    return scatter(-ranks if is_dilation else ranks, order, rows.dim() - 1, rows.shape[-1], True)


def _register(head: str, gradient: Composite | None) -> Callable[..., Any]:
    return register(
        Operator(
            "morphology",
            f"{head}, int[2] kernel_size=3, *, Tensor? footprint=None, bool mirror=False) -> Tensor",
            Last(window_dimensions),
            fake=lambda input, **_: input.new_empty(input.shape, dtype=None if gradient else torch.int32),
            gradient=gradient,
            lineups={"footprint": Shared()},
            may_be_on_host=("footprint",),
        )
    )


_erosion = _register(
    "erosion(Tensor input", Composite(functools.partial(_from_sources, False), of=("input",))
)
_dilation = _register(
    "dilation(Tensor input", Composite(functools.partial(_from_sources, True), of=("input",))
)
_sources = _register("_morphology_sources(Tensor input, bool is_dilation", None)
