"""Image operators.

Images are `[..., C, H, W]`: uint8, uint16, or floats in [0, 1]. A result is channels-last if its input is,
and contiguous otherwise.
"""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from .._dimensions import Broadcast, Last, Shared
from .._registry import Operator

__all__ = [
    "clahe",
    "equalize",
    "gaussian_blur",
    "match_template",
    "remove_red_eye",
    "rgb_to_grayscale",
    "tone_map",
]

_IMAGE = Last(3)

_rgb_to_grayscale = Operator("image", "rgb_to_grayscale(Tensor image) -> Tensor", _IMAGE)
_gaussian_blur = Operator(
    "image",
    'gaussian_blur(Tensor image, int[2] kernel_size, float[]? sigma=None, str padding_mode="reflect") '
    "-> Tensor",
    _IMAGE,
)
_equalize = Operator(
    "image", "equalize(Tensor image, *, Tensor? mask=None) -> Tensor", _IMAGE, mask=Broadcast()
)
_clahe = Operator("image", "clahe(Tensor image, float clip_limit=2.0, int[2] grid=8) -> Tensor", _IMAGE)
_tone_map = Operator("image", "tone_map(Tensor image, int bins=1024) -> Tensor", _IMAGE)
_match_template = Operator(
    "image", "match_template(Tensor image, Tensor template) -> Tensor", _IMAGE, template=Shared()
)
_remove_red_eye = Operator(
    "image",
    "remove_red_eye(Tensor image, Tensor template, int candidates=40, int radius=9, float min_score=0.1) "
    "-> Tensor",
    _IMAGE,
    template=Shared(),
)


def rgb_to_grayscale(image: Tensor) -> Tensor:
    """0.299 R + 0.587 G + 0.114 B, as one channel. Alpha is ignored, and a single channel is copied."""
    return _rgb_to_grayscale.call(image)


@_rgb_to_grayscale.fake
def _(image: Tensor) -> Tensor:
    _require_image("rgb_to_grayscale", image.shape)
    return image.new_empty([*image.shape[:-3], 1, *image.shape[-2:]])


def gaussian_blur(
    image: Tensor,
    kernel_size: int | Sequence[int],
    sigma: float | Sequence[float] | None = None,
    padding_mode: str = "reflect",
) -> Tensor:
    """Blurs each channel. The kernel may be larger than the image.

    Args:
        image: `[..., C, H, W]`.
        kernel_size: One odd size, or `(x, y)` as in torchvision.
        sigma: One standard deviation, or `(x, y)`. By default `0.15 * kernel_size + 0.35`.
        padding_mode: `"reflect"` mirrors about the border pixel; `"replicate"` repeats it.
    """
    sigmas = sigma if sigma is None or isinstance(sigma, Sequence) else [sigma]
    return _gaussian_blur.call(image, kernel_size, sigmas, padding_mode)


@_gaussian_blur.fake
def _(image: Tensor, *options: Any) -> Tensor:
    return _empty_like("gaussian_blur", image)


def equalize(image: Tensor, *, mask: Tensor | None = None) -> Tensor:
    """Flattens the histogram of each channel of each image.

    Args:
        image: uint8 gives torchvision's result, and floats pass through 256 levels as they do there. uint16
            keeps all 65,536 levels.
        mask: Bool, broadcast to `image`. Only true pixels are counted; all pixels are mapped.
    """
    return _equalize.call(image, mask=mask)


@_equalize.fake
def _(image: Tensor, *, mask: Tensor | None = None) -> Tensor:
    return _empty_like("equalize", image)


def clahe(image: Tensor, clip_limit: float = 2.0, grid: int | Sequence[int] = 8) -> Tensor:
    """Contrast-limited adaptive histogram equalization of each channel, as in OpenCV.

    Args:
        image: `[..., C, H, W]`. Floats pass through 256 levels.
        clip_limit: The most that a bin may hold, in multiples of the mean bin; 0 for no limit.
        grid: The number of tiles: one for both axes, or `(rows, columns)`.
    """
    return _clahe.call(image, clip_limit, grid)


@_clahe.fake
def _(image: Tensor, *options: Any) -> Tensor:
    return _empty_like("clahe", image)


def tone_map(image: Tensor, bins: int = 1024) -> Tensor:
    """Maps linear HDR radiance to float32 in [0, 1], by equalizing each image's log luminance.

    Args:
        image: Floats, with one or three channels. Negative and NaN samples count as 0, and a pixel with an
            infinite one becomes white.
        bins: Of the histogram of log luminance.
    """
    return _tone_map.call(image, bins)


@_tone_map.fake
def _(image: Tensor, bins: int = 1024) -> Tensor:
    return _empty_like("tone_map", image, torch.float32)


def match_template(image: Tensor, template: Tensor) -> Tensor:
    """The zero-mean normalised cross-correlation of each channel with a template centred on each pixel.

    Args:
        image: `[..., C, H, W]`. Its borders are replicated.
        template: `[C, h, w]`, of any real dtype, on the same device. Its centre is `(h // 2, w // 2)`.

    Returns:
        float32 in [-1, 1], in `image`'s shape; 0 where the window or the template is flat.
    """
    return _match_template.call(image, template)


@_match_template.fake
def _(image: Tensor, template: Tensor) -> Tensor:
    return _empty_like("match_template", image, torch.float32)


def remove_red_eye(
    image: Tensor, template: Tensor, candidates: int = 40, radius: int = 9, min_score: float = 0.1
) -> Tensor:
    """Finds the pixels that best match a red eye, and around them lowers R to (G + B) / 2.

    Args:
        image: `[..., 3, H, W]`.
        template: A red eye, `[3, h, w]`, at about the size that eyes have in the image.
        candidates: How many of each image's best pixels may become centres.
        radius: The rows and columns repainted on each side of a centre.
        min_score: The least score of a centre: the product of the channels' matches, each at least 0.
    """
    return _remove_red_eye.call(image, template, candidates, radius, min_score)


@_remove_red_eye.fake
def _(image: Tensor, *options: Any) -> Tensor:
    return _empty_like("remove_red_eye", image)


def _require_image(name: str, shape: Sequence[int]) -> None:
    if len(shape) < 3:
        raise ValueError(f"gpuops.{name}: image must have the shape [..., C, H, W], got {list(shape)}")


def _empty_like(name: str, image: Tensor, dtype: torch.dtype | None = None) -> Tensor:
    _require_image(name, image.shape)
    order = list(range(image.dim()))
    if image.shape[-3] > 1 and 0 < image.stride(-3) < image.stride(-1):
        order.append(order.pop(-3))
    return torch.empty_permuted(image.shape, order, dtype=dtype or image.dtype, device=image.device)
