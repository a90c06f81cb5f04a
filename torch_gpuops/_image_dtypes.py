"""Lets the transforms apply an operator to images of a dtype that it does not take, and keep that dtype."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

# torchvision takes these too, and the operators that average samples do not.
_OTHER_INTEGERS = (torch.bool, torch.int8, torch.int32, torch.int64, torch.uint32, torch.uint64)


def in_any_dtype(average: Callable[..., Tensor], image: Tensor, *arguments: Any) -> Tensor:
    """Calls an operator that averages samples, in float64 if it does not take their dtype."""
    if image.dtype not in _OTHER_INTEGERS:
        return average(image, *arguments)
    return _rounded(average(image.double(), *arguments), image.dtype)


def _rounded(values: Tensor, dtype: torch.dtype) -> Tensor:
    if dtype.itemsize == 8:  # As a float64, the greatest of these integers is out of their range.
        values = values.clamp(max=float(torch.iinfo(dtype).max) * (1 - 2**-53))
    return values.round().to(dtype)


def rescaled(image: Tensor, dtype: torch.dtype) -> Tensor:
    """White stays white, and integers are rounded to nearest. Floats must be in [0, 1]."""
    if image.dtype == dtype:
        return image
    fractions = image if image.is_floating_point() else image.float() / torch.iinfo(image.dtype).max
    if dtype.is_floating_point:
        return fractions.to(dtype)
    return _rounded((fractions.double() if dtype.itemsize > 2 else fractions) * torch.iinfo(dtype).max, dtype)


def on_visible_pixels(function: Callable[[Tensor], Tensor], colors: Tensor, alpha: Tensor) -> Tensor:
    """Calls a function of floats with NaN for the transparent pixels, which it then does not count."""
    is_visible = alpha > 0
    result = function(rescaled(colors, torch.float32).where(is_visible, torch.nan))
    return rescaled(result.nan_to_num(), colors.dtype).where(is_visible, colors)
