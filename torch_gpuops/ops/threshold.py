"""Otsu's threshold, from our histograms and prefix sums."""

import torch
from torch import Tensor

from .._dispatch.gradients import without_gradient
from ._images import check_images
from .histogram import histogram, histogram_edges
from .scan import prefix_sum
from .sort import radix_sort_keys

__all__ = ["threshold_otsu"]

_FLOAT_BINS = 256  # As in scikit-image.


def threshold_otsu(input: Tensor, *, ndim: int = 2) -> Tensor:
    """The level of each image that best parts dark from bright, as in scikit-image.

    The foreground is `input > level[..., None, None]`. An image of one value gives that value.

    Args:
        input: Any real dtype. Every level of an integer image is tried. Floats are counted in 256 bins over
            the image's own range, without NaN and the infinities, and give the centre of a bin.
        ndim: The last 2 or 3 dimensions are the image, and the others are batches.

    Returns:
        The batch's shape, in `input`'s dtype, or in float32 for 16-bit floats. An image with no finite sample
        gives NaN.
    """
    check_images("threshold_otsu", "input", input, ndim)
    if any(side == 0 for side in input.shape[-ndim:]):
        raise ValueError(
            f"gpuops.threshold_otsu: input must have a pixel in each image, got {[*input.shape]}"
        )
    pixels = input.flatten(-ndim)
    if not input.is_floating_point():
        return (_by_counting(pixels) if _has_few_levels(pixels) else _by_sorting(pixels)).to(input.dtype)
    if torch.compiler.is_compiling():  # In a graph, the edges of the bins refuse a backward pass.
        return _of_floats(pixels)
    return without_gradient("threshold_otsu", _of_floats(pixels.detach()), input)


def _has_few_levels(pixels: Tensor) -> bool:
    """A count of every level must not outweigh the image. A compiled graph serves all sizes in one way."""
    if pixels.itemsize == 2:
        return torch.compiler.is_compiling() or pixels.shape[-1] >= 1 << 16
    return pixels.itemsize == 1


def _by_counting(pixels: Tensor) -> Tensor:
    levels = 1 << 8 * pixels.itemsize
    least = -levels // 2 if pixels.dtype.is_signed else 0
    counts = histogram(pixels, levels, least, least + levels, dim=-1)
    return _best_bin(counts).squeeze(-1) + least


def _by_sorting(pixels: Tensor) -> Tensor:
    levels = radix_sort_keys(pixels).long()
    # Heights above the least level fit float64 even where the levels do not. They may wrap around in int64.
    heights = (levels - levels[..., :1]).double()
    heights = heights.where(heights >= 0, heights + 2.0**64)
    dark = torch.ones_like(levels).cumsum(-1)
    best = _best_split(dark, prefix_sum(heights), levels != torch.cat([levels[..., 1:], levels[..., :1]], -1))
    return levels.gather(-1, best).squeeze(-1)


def _of_floats(pixels: Tensor) -> Tensor:
    edges = histogram_edges(pixels, _FLOAT_BINS, dim=-1)
    counts = histogram(pixels, _FLOAT_BINS, edges[..., 0], edges[..., -1], dim=-1)
    best = _best_bin(counts)
    low, high = (edges.gather(-1, index).squeeze(-1) for index in (best, best + 1))
    centre = low / 2 + high / 2
    centre = centre.where(centre < high, low)  # A bin of one float has no centre, and `high` is bright.
    # The range of an image of one value is widened, which loses that value. A given first edge prevents that.
    greatest = histogram_edges(pixels, 1, torch.finfo(edges.dtype).min, dim=-1)[..., -1]
    occupied = (counts > 0).sum(-1)
    return centre.where(occupied > 1, greatest).where(occupied > 0, torch.nan)


def _best_bin(counts: Tensor) -> Tensor:
    """The bins are even, so their numbers can stand for their levels."""
    sums = prefix_sum(counts * (torch.ones_like(counts).cumsum(-1) - 1))
    return _best_split(prefix_sum(counts), sums.double(), counts > 0)


def _best_split(dark: Tensor, dark_sum: Tensor, is_level: Tensor) -> Tensor:
    """The first position after which a split has the greatest variance between its two classes.

    `dark` and `dark_sum` are the running count and sum of the samples, in rising order.
    """
    bright, bright_sum = dark[..., -1:] - dark, dark_sum[..., -1:] - dark_sum
    # scikit-image rounds this product to float32. Among 16-bit levels, that decides which one is best.
    weight = dark.float() * bright.float()
    variance = weight * (dark_sum / dark - bright_sum / bright).square()
    return variance.nan_to_num().where(is_level, -1).argmax(-1, keepdim=True)
