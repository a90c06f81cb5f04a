"""Image operators.

Images are `[..., C, H, W]`: uint8, uint16, int16, or floats in [0, 1]. A result is channels-last if its input
is, and contiguous otherwise.
"""

import math
from collections.abc import Sequence

import torch
from torch import Tensor

from .._dispatch.checks import (
    FLOATS,
    REALS,
    require,
    require_between,
    require_broadcast,
    require_dtype,
    require_mask,
)
from .._dispatch.dimensions import Broadcast, Last, PerRow, Shared
from .._dispatch.registry import Operator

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
_SAMPLES = [torch.uint8, torch.uint16, torch.int16, *FLOATS[0]], f"uint8, uint16, int16, {FLOATS[1]}"
_BLACK_AND_WHITE = "float? min=None, float? max=None"

_rgb_to_grayscale = Operator("image", "rgb_to_grayscale(Tensor image) -> Tensor", _IMAGE)
_gaussian_blur = Operator(
    "image",
    'gaussian_blur(Tensor image, int[2] kernel_size, float[]? sigma=None, str padding_mode="reflect") '
    "-> Tensor",
    _IMAGE,
)
_blur_by_tensor = Operator(
    "image",
    'gaussian_blur.tensor_sigma(Tensor image, int[2] kernel_size, Tensor sigma, str padding_mode="reflect") '
    "-> Tensor",
    _IMAGE,
    sigma=PerRow(trailing=1),
    may_be_on_host=("sigma",),
)
_equalize = Operator(
    "image",
    f"equalize(Tensor image, *, Tensor? mask=None, {_BLACK_AND_WHITE}) -> Tensor",
    _IMAGE,
    mask=Broadcast(),
)
_clahe = Operator(
    "image",
    f"clahe(Tensor image, float clip_limit=2.0, int[2] grid=8, *, {_BLACK_AND_WHITE}, int? bins=None) "
    "-> Tensor",
    _IMAGE,
)
_tone_map = Operator("image", "tone_map(Tensor image, int bins=1024) -> Tensor", _IMAGE)
_match_template = Operator(
    "image", "match_template(Tensor image, Tensor template) -> Tensor", _IMAGE, template=Shared()
)
_remove_red_eye = Operator(
    "image",
    "remove_red_eye(Tensor image, Tensor template, int candidates=40, int radius=9, float min_score=0.1) "
    "-> Tensor",
    _IMAGE,
    differentiable=("image",),
    template=Shared(),
)


def rgb_to_grayscale(image: Tensor) -> Tensor:
    """0.299 R + 0.587 G + 0.114 B, as one channel. Alpha is ignored, and a single channel is copied."""
    return _rgb_to_grayscale.call(image)


@_rgb_to_grayscale.fake
def _(image: Tensor) -> Tensor:
    _require_image("rgb_to_grayscale", image)
    _require_channels("rgb_to_grayscale", image, (1, 3, 4), "1, 3 or 4")
    return image.new_empty([*image.shape[:-3], 1, *image.shape[-2:]])


def gaussian_blur(
    image: Tensor,
    kernel_size: int | Sequence[int],
    sigma: float | Sequence[float] | Tensor | None = None,
    padding_mode: str = "reflect",
) -> Tensor:
    """Blurs each channel. The kernel may be larger than the image.

    Args:
        image: `[..., C, H, W]`.
        kernel_size: One odd size, or `(x, y)` as in torchvision.
        sigma: One standard deviation, or `(x, y)`. By default `0.15 * kernel_size + 0.35`. A tensor
            broadcasts to `[..., 2]`, so `[N, 1]` gives each of N images its own. A 0 there means no blur.
        padding_mode: `"reflect"` mirrors about the border pixel; `"replicate"` repeats it.
    """
    is_number = isinstance(sigma, (int, float))  # Dynamo cannot look for a symbolic number's attributes.
    if not is_number and (isinstance(sigma, Tensor) or getattr(sigma, "ndim", 0) > 0):
        return _blur_by_tensor.call(image, kernel_size, sigma, padding_mode)
    sigmas = sigma if sigma is None or isinstance(sigma, Sequence) else [sigma]
    return _gaussian_blur.call(image, kernel_size, sigmas, padding_mode)


@_gaussian_blur.fake
def _(
    image: Tensor, kernel_size: list[int], sigma: list[float] | None = None, padding_mode: str = "reflect"
) -> Tensor:
    name = "gaussian_blur"
    _require_blur(kernel_size, padding_mode)
    if sigma is not None:
        _require_pair(name, "sigma", sigma)
        require(name, all(spread > 0 for spread in sigma), lambda: f"sigma must be positive, got {sigma}")
    return _empty_like(name, image)


@_blur_by_tensor.fake
def _(image: Tensor, kernel_size: list[int], sigma: Tensor, padding_mode: str = "reflect") -> Tensor:
    name = "gaussian_blur"
    result = _empty_like(name, image)
    _require_blur(kernel_size, padding_mode)
    require_dtype(name, "sigma", sigma.dtype, *REALS)
    require_broadcast(name, "sigma", sigma.shape, [*image.shape[:-3], 2])
    return result


def equalize(
    image: Tensor, *, mask: Tensor | None = None, min: float | None = None, max: float | None = None
) -> Tensor:
    """Flattens the histogram of each channel of each image.

    Args:
        image: uint8 gives torchvision's result, and floats pass through 256 levels as they do there. 16-bit
            integers keep all their levels.
        mask: Bool, broadcast to `image`. Only true pixels are counted; all pixels are mapped.
        min: Black, in and out. Darker samples count as it. By default the dtype's least, or 0 for floats.
        max: White, likewise. By default the dtype's greatest, or 1 for floats.
    """
    return _equalize.call(image, mask=mask, min=min, max=max)


@_equalize.fake
def _(
    image: Tensor, *, mask: Tensor | None = None, min: float | None = None, max: float | None = None
) -> Tensor:
    result = _empty_like("equalize", image)
    _require_black_and_white("equalize", image.dtype, min, max)
    require_mask("equalize", mask, image.shape)
    return result


def clahe(
    image: Tensor,
    clip_limit: float = 2.0,
    grid: int | Sequence[int] = 8,
    *,
    min: float | None = None,
    max: float | None = None,
    bins: int | None = None,
) -> Tensor:
    """Contrast-limited adaptive histogram equalization of each channel, as in OpenCV.

    Args:
        image: `[..., C, H, W]`. Floats pass through 256 levels.
        clip_limit: The most that a bin may hold, in multiples of the mean bin; 0 for no limit.
        grid: The number of tiles: one for both axes, or `(rows, columns)`.
        min: Black, in and out. Darker samples count as it. By default the dtype's least, or 0 for floats.
        max: White, likewise. By default the dtype's greatest, or 1 for floats.
        bins: Of a tile's histogram: 4,096 by default, and never more than the levels from black to white.
            Fewer suit small tiles, and 16-bit images that use few of their levels.
    """
    return _clahe.call(image, clip_limit, grid, min=min, max=max, bins=bins)


@_clahe.fake
def _(
    image: Tensor,
    clip_limit: float = 2.0,
    grid: Sequence[int] = (8, 8),
    *,
    min: float | None = None,
    max: float | None = None,
    bins: int | None = None,
) -> Tensor:
    result = _empty_like("clahe", image)
    require(
        "clahe",
        clip_limit >= 0,
        lambda: f"clip_limit must be positive, or 0 for no limit, got {clip_limit:g}",
    )
    _require_pair("clahe", "grid", grid)
    for side in grid:
        require_between("clahe", "grid", side, 1, 1024)
    _require_black_and_white("clahe", image.dtype, min, max)
    if bins is not None:
        require_between("clahe", "bins", bins, 2, 4096)
    return result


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
    require_dtype("tone_map", "image", image.dtype, *FLOATS)
    require_between("tone_map", "bins", bins, 1, 2**20)
    result = _empty_like("tone_map", image, torch.float32)
    _require_channels("tone_map", image, (1, 3), "1 or 3")
    return result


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
    result = _empty_like("match_template", image, torch.float32)
    _require_template("match_template", image, template)
    return result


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
def _(
    image: Tensor, template: Tensor, candidates: int = 40, radius: int = 9, min_score: float = 0.1
) -> Tensor:
    name = "remove_red_eye"
    result = _empty_like(name, image)
    _require_channels(name, image, (3,), "3")
    _require_template(name, image, template)
    require(name, candidates >= 0, lambda: f"candidates must be at least 0, got {candidates}")
    require(name, radius >= 0, lambda: f"radius must be at least 0, got {radius}")
    require(name, not math.isnan(min_score), lambda: "min_score must be a number, got nan")
    return result


def _require_image(name: str, image: Tensor) -> None:
    shape = list(image.shape)
    require_dtype(name, "image", image.dtype, *_SAMPLES)
    require(name, len(shape) >= 3, lambda: f"image must have the shape [..., C, H, W], got {shape}")
    fits = all(size <= 2**29 for size in shape[-3:] if isinstance(size, int))
    require(
        name, fits, lambda: f"image must have at most 2^29 channels, rows, and samples in a row, got {shape}"
    )


def _require_channels(name: str, image: Tensor, accepted: Sequence[int], in_words: str) -> None:
    holds = not isinstance(image.shape[-3], int) or image.shape[-3] in accepted
    require(name, holds, lambda: f"image must have {in_words} channels, got shape {list(image.shape)}")


def _require_pair(name: str, argument: str, values: Sequence[float]) -> None:
    require(name, len(values) in (1, 2), lambda: f"{argument} must have 1 or 2 entries, got {values}")


def _require_blur(kernel_size: list[int], padding_mode: str) -> None:
    name = "gaussian_blur"
    _require_pair(name, "kernel_size", kernel_size)
    are_odd = all(size % 2 == 1 and 0 < size < 2**15 for size in kernel_size)
    require(name, are_odd, lambda: f"kernel_size must be odd and from 1 to 32767, got {kernel_size}")
    is_known = padding_mode in ("reflect", "replicate")
    require(name, is_known, lambda: f"padding_mode must be 'reflect' or 'replicate', got '{padding_mode}'")


def _require_black_and_white(name: str, dtype: torch.dtype, min: float | None, max: float | None) -> None:
    least, greatest = (0, 1) if dtype.is_floating_point else (torch.iinfo(dtype).min, torch.iinfo(dtype).max)

    def require_sample(argument: str, value: float) -> None:
        require(name, math.isfinite(value), lambda: f"{argument} must be finite, got {value:g}")
        fits = dtype.is_floating_point or (least <= value <= greatest and value == int(value))
        require(
            name, fits, lambda: f"{argument} must be a whole number from {least} to {greatest}, got {value:g}"
        )

    black, white = least if min is None else min, greatest if max is None else max
    require_sample("min", black)
    require_sample("max", white)
    require(name, black < white, lambda: f"min must be less than max, got {black:g} and {white:g}")


def _require_template(name: str, image: Tensor, template: Tensor) -> None:
    require_dtype(name, "template", template.dtype, *REALS)
    channels, shape = image.shape[-3], list(template.shape)
    require(
        name,
        len(shape) == 3 and shape[0] == channels,
        lambda: f"template must have the shape [{channels}, h, w], got {shape}",
    )
    for side in shape[1:]:
        require_between(name, "the height and width of template", side, 1, 1024)


def _empty_like(name: str, image: Tensor, dtype: torch.dtype | None = None) -> Tensor:
    _require_image(name, image)
    order = list(range(image.dim()))
    if image.shape[-3] > 1 and 0 < image.stride(-3) < image.stride(-1):
        order.append(order.pop(-3))
    return torch.empty_permuted(image.shape, order, dtype=dtype or image.dtype, device=image.device)
