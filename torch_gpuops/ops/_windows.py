"""The `kernel_size` and `footprint` arguments of the operators that slide a window."""

import math
from collections.abc import Sequence

from torch import Tensor

from .._dispatch.checks import REALS, Arguments, require, require_dtype


def window_dimensions(arguments: Arguments) -> int:
    footprint = arguments["footprint"]
    return max(len(arguments["kernel_size"]), 2) if footprint is None else footprint.dim()


def checked_window(
    name: str, input: Tensor, kernel_size: Sequence[int], footprint: Tensor | None
) -> list[int]:
    """Returns the window's sizes."""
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
    return sizes
