"""Local entropy."""

from collections.abc import Sequence

import torch
from torch import Tensor

from .._dispatch.declaration import Operator, Undefined
from .._dispatch.dimensions import Broadcast, Last, Shared
from .._dispatch.registry import register
from ._windows import window_dimensions

__all__ = ["local_entropy"]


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
    return _local_entropy(input, kernel_size, footprint, mask, bins, min, max)


_local_entropy = register(
    Operator(
        "entropy",
        "local_entropy(Tensor input, int[2] kernel_size=5, *, Tensor? footprint=None, Tensor? mask=None, "
        "int? bins=None, float? min=None, float? max=None) -> Tensor",
        Last(window_dimensions),
        fake=lambda input, **_: input.new_empty(input.shape, dtype=torch.float32),
        gradient=Undefined("input"),
        lineups={"footprint": Shared(), "mask": Broadcast()},
        may_be_on_host=("footprint",),
    )
)
