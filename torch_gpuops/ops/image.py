"""Image operators.

Images are `[..., C, H, W]`: uint8, uint16, int16, or floats of any range. A result is channels-last if its
input is, and contiguous otherwise.
"""

from collections.abc import Sequence

import torch
from torch import Tensor

from .._dispatch.declaration import Operator, Undefined
from .._dispatch.dimensions import Broadcast, Shared
from .._dispatch.registry import register
from ._images import IMAGE, empty_like, is_matrix

__all__ = ["clahe", "equalize", "match_template", "remove_red_eye", "tone_map"]


def equalize(
    image: Tensor, *, mask: Tensor | None = None, min: float | None = None, max: float | None = None
) -> Tensor:
    """Flattens the histogram of each channel of each image.

    Args:
        image: `[..., C, H, W]` or `[H, W]`, of integers or floats. uint8, and an 8-bit picture held in
            floats, give torchvision's result. Other images keep their levels. NaN is not counted, and stays.
        mask: Bool, broadcast to `image`. Only true pixels are counted; all pixels are mapped.
        min: Black, in and out. Darker samples count as it. By default 0, or the dtype's least for int16 and
            for an image with a negative integer. For floats that leave [0, 1] it is the image's least.
        max: White, likewise. By default the dtype's greatest, or 1 for floats, or the image's greatest for
            floats that leave [0, 1].
    """
    if is_matrix(image):
        return _equalize(image[None], mask, min, max)[0]
    return _equalize(image, mask, min, max)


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
        image: `[..., C, H, W]` or `[H, W]`, of integers or floats. An 8-bit picture in a wider dtype gets the
            uint8 result. Other images keep their levels. NaN is not counted, and stays.
        clip_limit: The most that a bin may hold, in multiples of the mean bin; 0 for no limit.
        grid: The number of tiles: one for both axes, or `(rows, columns)`.
        min: Black, in and out. Darker samples count as it. By default the image's least sample, or 0 for an
            8-bit picture and for floats in [0, 1] that span at least 1/16.
        max: White, likewise. By default the image's greatest sample, or the white that goes with that 0.
        bins: Of a tile's histogram: 256 by default, and for integers never more than the levels from black to
            white. More suit large tiles of an image with many levels.
    """
    if is_matrix(image):
        return _clahe(image[None], clip_limit, grid, min, max, bins)[0]
    return _clahe(image, clip_limit, grid, min, max, bins)


def tone_map(image: Tensor, bins: int = 1024) -> Tensor:
    """Maps linear HDR radiance to float32 in [0, 1], by equalizing each image's log luminance.

    Args:
        image: Floats, with one or three channels. Negative samples count as 0. A pixel with NaN or an
            infinity is not counted, and becomes NaN or white.
        bins: Of the histogram of log luminance.
    """
    return _tone_map(image, bins)


def match_template(image: Tensor, template: Tensor) -> Tensor:
    """The zero-mean normalised cross-correlation of each channel with a template centred on each pixel.

    Args:
        image: `[..., C, H, W]`. Its borders are replicated.
        template: `[C, h, w]`, of any real dtype, on the same device. Its centre is `(h // 2, w // 2)`.

    Returns:
        float32 in [-1, 1], in `image`'s shape. It is 0 where the window or the template is flat, and NaN
        where either holds NaN or an infinity.
    """
    return _match_template(image, template)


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
    return _remove_red_eye(image, template, candidates, radius, min_score)


_BLACK_AND_WHITE = "float? min=None, float? max=None"

_equalize = register(
    Operator(
        "image",
        f"equalize(Tensor image, *, Tensor? mask=None, {_BLACK_AND_WHITE}) -> Tensor",
        IMAGE,
        fake=lambda image, **_: empty_like(image),
        gradient=Undefined("image"),
        lineups={"mask": Broadcast()},
    )
)
_clahe = register(
    Operator(
        "image",
        f"clahe(Tensor image, float clip_limit=2.0, int[2] grid=8, *, {_BLACK_AND_WHITE}, int? bins=None) "
        "-> Tensor",
        IMAGE,
        fake=lambda image, **_: empty_like(image),
        gradient=Undefined("image"),
    )
)
_tone_map = register(
    Operator(
        "image",
        "tone_map(Tensor image, int bins=1024) -> Tensor",
        IMAGE,
        fake=lambda image, **_: empty_like(image, torch.float32),
        gradient=Undefined("image"),
    )
)
_match_template = register(
    Operator(
        "image",
        "match_template(Tensor image, Tensor template) -> Tensor",
        IMAGE,
        fake=lambda image, **_: empty_like(image, torch.float32),
        gradient=Undefined("image", "template"),
        lineups={"template": Shared()},
    )
)
_remove_red_eye = register(
    Operator(
        "image",
        "remove_red_eye(Tensor image, Tensor template, int candidates=40, int radius=9, float min_score=0.1) "
        "-> Tensor",
        IMAGE,
        fake=lambda image, **_: empty_like(image),
        gradient=Undefined("image"),
        lineups={"template": Shared()},
    )
)
