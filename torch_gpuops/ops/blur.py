"""The image operators that average samples, and so have gradients: grayscale and Gaussian blur."""

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from .._dispatch.declaration import Backward, Operator
from .._dispatch.dimensions import PerRow
from .._dispatch.registry import register
from . import _blur_backward
from ._images import IMAGE, empty_like, is_channels_last, is_matrix

__all__ = ["gaussian_blur", "rgb_to_grayscale"]


def rgb_to_grayscale(image: Tensor, num_output_channels: int = 1) -> Tensor:
    """0.299 R + 0.587 G + 0.114 B. Alpha is ignored, and a single channel is copied.

    Args:
        image: `[..., C, H, W]`, with 1, 3 or 4 channels.
        num_output_channels: 1, or 3 for the same grey in each.
    """
    if num_output_channels not in (1, 3):
        text = f"num_output_channels must be 1 or 3, got {num_output_channels!r}"
        raise ValueError(f"gpuops.rgb_to_grayscale: {text}")
    gray = _rgb_to_grayscale(image)
    if num_output_channels == 1:
        return gray
    if is_channels_last(image):
        return torch.stack([gray.squeeze(-3)] * 3, -1).movedim(-1, -3)
    return torch.cat([gray] * 3, -3)


def gaussian_blur(
    image: Tensor,
    kernel_size: int | Sequence[int],
    sigma: float | Sequence[float] | Tensor | None = None,
    padding_mode: str = "reflect",
) -> Tensor:
    """Blurs each channel, or each volume. The kernel may be larger than the image.

    Args:
        image: `[..., C, H, W]` or `[H, W]`. For a kernel of three sizes, `[..., D, H, W]`.
        kernel_size: One odd size, or `(x, y)` as in torchvision, or `(x, y, z)` for volumes.
        sigma: One standard deviation, or one for each size. By default `0.15 * kernel_size + 0.35`. A tensor
            broadcasts to `[..., 2]`, or to `[..., 3]` for volumes, so `[N, 1]` gives each of N images its
            own. A 0 there means no blur.
        padding_mode: What lies before `a b c`: `"reflect"` is `c b`, `"symmetric"` is `b a`, `"replicate"` is
            `a a`, and `"constant"` is zeros.
    """
    if is_matrix(image) and not (isinstance(kernel_size, Sequence) and len(kernel_size) == 3):
        return gaussian_blur(image[None], kernel_size, sigma, padding_mode)[0]
    if sigma is None or isinstance(sigma, (list, tuple)):
        return _gaussian_blur(image, kernel_size, sigma, padding_mode)
    if isinstance(sigma, Tensor) or (isinstance(sigma, np.ndarray) and sigma.ndim > 0):
        return _blur_by_tensor(image, kernel_size, sigma, padding_mode)
    return _gaussian_blur(image, kernel_size, [sigma], padding_mode)


def _grayscale_backward(gradient: Tensor, shape: torch.Size, **_: Any) -> Tensor:
    if shape[-3] == 1:
        return gradient
    alpha = [torch.zeros_like(gradient)] if shape[-3] == 4 else []
    return torch.cat([gradient * 0.299, gradient * 0.587, gradient * 0.114, *alpha], -3)


_image_backward = functools.partial(_blur_backward.of_image, gaussian_blur)
_sigma_backward = functools.partial(_blur_backward.of_sigma, gaussian_blur)

_rgb_to_grayscale = register(
    Operator(
        "image",
        "rgb_to_grayscale(Tensor image) -> Tensor",
        IMAGE,
        fake=lambda image: image.new_empty([*image.shape[:-3], 1, *image.shape[-2:]]),
        gradient=Backward(image=_grayscale_backward),
    )
)
_gaussian_blur = register(
    Operator(
        "image",
        'gaussian_blur(Tensor image, int[2] kernel_size, float[]? sigma=None, str padding_mode="reflect") '
        "-> Tensor",
        IMAGE,
        fake=lambda image, **_: empty_like(image),
        gradient=Backward(image=_image_backward),
    )
)
_blur_by_tensor = register(
    Operator(
        "image",
        "gaussian_blur.tensor_sigma(Tensor image, int[2] kernel_size, Tensor sigma, "
        'str padding_mode="reflect") -> Tensor',
        IMAGE,
        fake=lambda image, **_: empty_like(image),
        gradient=Backward(image=_image_backward, sigma=_sigma_backward, saves=("image", "sigma")),
        lineups={"sigma": PerRow(trailing=1)},
        may_be_on_host=("sigma",),
    )
)
