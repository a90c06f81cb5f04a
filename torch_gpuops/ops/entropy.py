"""Local entropy."""

import math
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from .._arguments import (
    REALS,
    Arguments,
    require,
    require_between,
    require_bounds,
    require_dtype,
    require_mask,
)
from .._dimensions import Broadcast, Last, Shared
from .._registry import Operator

__all__ = ["local_entropy"]


def _window_rank(arguments: Arguments) -> int:
    footprint = arguments["footprint"]
    return max(len(arguments["kernel_size"]), 2) if footprint is None else footprint.dim()


_local_entropy = Operator(
    "entropy",
    "local_entropy(Tensor input, int[2] kernel_size=5, *, Tensor? footprint=None, Tensor? mask=None, "
    "int? bins=None, float? min=None, float? max=None) -> Tensor",
    Last(_window_rank),
    footprint=Shared(),
    mask=Broadcast(),
    may_be_on_host=("footprint",),
    differentiable=("input",),
)


def local_entropy(
    input: Tensor,
    kernel_size: int | Sequence[int] = 5,
    *,
    footprint: Tensor | None = None,
    mask: Tensor | None = None,
    bins: int | None = None,
    min: float | None = None,
    max: float | None = None,
) -> Tensor:
    """The Shannon entropy, in bits, of the window around each element. Windows are cropped at the borders.

    Args:
        input: `[..., H, W]`, or `[..., D, H, W]` for a 3-D window. Leading dimensions are batches.
        kernel_size: The box: one size, `(height, width)`, or `(depth, height, width)`.
        footprint: A 2-D or 3-D window in place of the box; nonzero is inside. On the CPU or `input`'s device.
        mask: Bool, broadcast to `input`. False elements are left out of every window.
        bins: With `min` and `max`, the bins of `histogram`, taken over each image. With none of the three,
            8- and 16-bit integers get a bin for each value, and other dtypes get 256 bins.
        min: The first bin's lower edge.
        max: The last bin's upper edge.

    Returns:
        float32, contiguous, in `input`'s shape.
    """
    return _local_entropy.call(
        input, kernel_size, footprint=footprint, mask=mask, bins=bins, min=min, max=max
    )


@_local_entropy.fake
def _(
    input: Tensor, kernel_size: Sequence[int] = (5, 5), *, footprint: Tensor | None = None, **options: Any
) -> Tensor:
    name = "local_entropy"
    require_dtype(name, "input", input.dtype, *REALS)
    argument, sizes = (
        ("kernel_size", [*kernel_size]) if footprint is None else ("footprint", [*footprint.shape])
    )
    if footprint is None and len(sizes) == 1:
        sizes *= 2
    require(name, len(sizes) in (2, 3), lambda: f"{argument} must be 2-D or 3-D, got sizes {sizes}")
    if all(isinstance(size, int) for size in sizes):
        accepted = "span from 1 to 65535 elements, as 255 x 255 does"
        require(
            name,
            min(sizes) > 0 and math.prod(sizes) < 2**16,
            lambda: f"{argument} must {accepted}, got sizes {sizes}",
        )
    if footprint is not None:
        require_dtype(name, "footprint", footprint.dtype, *REALS)
    require(
        name,
        input.dim() >= len(sizes),
        lambda: f"input must have at least {len(sizes)} dimensions, got {input.dim()}",
    )
    if options.get("bins") is not None:
        require_between(name, "bins", options["bins"], 1, 2**20)
    require_bounds(name, input.dtype, options.get("min"), options.get("max"))
    require_mask(name, options.get("mask"), input.shape)
    return input.new_empty(input.shape, dtype=torch.float32)
