"""Cleaning and measuring regions. These functions are made of the operators, and never wait for the host."""

import math
import operator
from typing import Any, NamedTuple

import torch
from torch import Tensor

from .._dispatch.checks import require_between
from ._images import check_images, check_real, dtype_of
from .histogram import bincount
from .reduce import ragged_reduce
from .regions import label
from .sort import group_by

__all__ = ["RegionStats", "fill_holes", "largest_region", "region_stats", "remove_small_regions"]

_MOST_GROUPS = 1 << 30  # This is the limit of `bincount` and `group_by`.
# torch.where does not take these unsigned types.
_SIGNED = {torch.uint16: torch.int16, torch.uint32: torch.int32, torch.uint64: torch.int64}


class RegionStats(NamedTuple):
    """The results of `region_stats`. After the batch dimensions, row i is of label i + 1.

    Attributes:
        area: The number of pixels, as int64.
        centroid: The mean of the pixels' coordinates, as `ndim` float64 numbers.
        box: The least coordinates, and then the greatest plus 1, as `2 * ndim` int64 numbers.
        mean: The mean intensity, which is float64 for integers. It is None with no intensity, as are the
            next two.
        min: The least intensity, in its own dtype.
        max: The greatest intensity.
    """

    area: Tensor
    centroid: Tensor
    box: Tensor
    mean: Tensor | None = None
    min: Tensor | None = None
    max: Tensor | None = None


def fill_holes(mask: Tensor, *, ndim: int = 2) -> Tensor:
    """Sets the zeros that no path of zeros joins to the border, as `scipy.ndimage.binary_fill_holes` does.

    Args:
        mask: Any real dtype, where nonzero is true. The last `ndim` dimensions are the image.
        ndim: 2 for images, or 3 for volumes.

    Returns:
        bool, in `mask`'s shape.
    """
    check_images("fill_holes", "mask", mask, ndim)
    shape = [*mask.shape[:-ndim], _table_size("fill_holes", mask, ndim, is_bool=True)]
    background = mask == 0
    labels, _ = label(background, ndim=ndim)
    sides = [side for dim in range(-ndim, 0) for side in _ends(labels, dim)]
    on_border = torch.cat([side.flatten(-ndim) for side in sides], -1).long()
    # Label 0 is the mask itself, which stays set even where it lies on the border.
    is_set = background.new_ones(shape).scatter(-1, on_border, on_border == 0)
    return _for_each_pixel(is_set, labels, ndim)


def remove_small_regions(mask: Tensor, min_size: int, connectivity: int = 1, *, ndim: int = 2) -> Tensor:
    """Sets the regions of fewer than `min_size` pixels to zero, and keeps the other pixels as they are.

    The regions are those of `label`, and so are the other arguments.
    """
    min_size = _as_int("remove_small_regions", "min_size", min_size)
    labels, areas = _labels_and_areas("remove_small_regions", mask, connectivity, ndim)
    return _keep(mask, _for_each_pixel(areas >= min_size, labels, ndim))


def largest_region(mask: Tensor, connectivity: int = 1, *, ndim: int = 2) -> Tensor:
    """Keeps the largest region of each image, or the first of several, and sets the others to zero.

    The regions are those of `label`, and so are the other arguments.
    """
    labels, areas = _labels_and_areas("largest_region", mask, connectivity, ndim)
    largest = areas[..., 1:].argmax(-1).int() + 1
    return _keep(mask, labels == largest[(..., *[None] * ndim)])


def region_stats(labels: Tensor, size: int, intensity: Tensor | None = None, *, ndim: int = 2) -> RegionStats:
    """Measures the regions of each image, with the same bits on every run.

    Args:
        labels: Integers or bool, such as those of `label`. The last `ndim` dimensions are the image.
        size: The number of rows for each image. Labels outside 1 to `size` are left out. A label that does
            not occur gets a row of zeros.
        intensity: Any real dtype, in the shape of `labels`, and perhaps with channels after that.
        ndim: 2 for images, or 3 for volumes.
    """
    name = "region_stats"
    check_images(name, "labels", labels, ndim)
    if labels.is_floating_point():
        raise TypeError(f"gpuops.{name}: labels must be an integer type or bool, got {dtype_of(labels)}")
    size = _as_int(name, "size", size)
    batch, image = labels.shape[:-ndim], labels.shape[-ndim:]
    images = math.prod(batch)
    require_between(name, "size", size, 0, _MOST_GROUPS)
    require_between(name, "size times the number of images", size * images, 0, _MOST_GROUPS)
    if intensity is not None:
        _check_intensity(name, intensity, labels)

    # One sort of the pixels by region serves all the reductions.
    order, area, offsets = group_by(_rows_of(labels.reshape(images, math.prod(image)), size), images * size)

    def reduced(pixels: Tensor, op: str, dtype: torch.dtype | None = None) -> Tensor:
        rows = pixels.flatten(0, labels.dim() - 1)
        result = ragged_reduce(rows, offsets, op, gather=order, fill=0, dtype=dtype)
        return result.reshape(*batch, size, *rows.shape[1:])

    axes = [torch.arange(side, dtype=torch.int32, device=labels.device) for side in image]
    coordinates = torch.stack([axis.expand(labels.shape) for axis in torch.meshgrid(axes, indexing="ij")], -1)
    area = area.reshape(*batch, size)
    box = torch.cat([reduced(coordinates, "min"), reduced(coordinates, "max") + (area > 0)[..., None]], -1)
    of_intensity = [] if intensity is None else [reduced(intensity, op) for op in ("mean", "min", "max")]
    return RegionStats(area, reduced(coordinates, "mean"), box.long(), *of_intensity)


def _rows_of(labels: Tensor, size: int) -> Tensor:
    """Each pixel's row among those of all images, or -1 if its label is left out."""
    labels = labels if labels.dtype == torch.int32 else labels.long()
    first_rows = torch.arange(labels.shape[0], dtype=labels.dtype, device=labels.device)[:, None] * size
    return torch.where((labels > 0) & (labels <= size), labels + (first_rows - 1), -1)


def _ends(tensor: Tensor, dim: int) -> list[Tensor]:
    """The first and the last slice along `dim`, which are empty if the tensor is."""
    after = [slice(None)] * (-dim - 1)
    return [tensor[(..., end, *after)] for end in (slice(1), slice(-1, None))]


def _table_size(name: str, mask: Tensor, ndim: int, *, is_bool: bool) -> int:
    """A table has a row for every label that there could be, since only the device knows how many there are.

    In a bool image, two neighbours cannot lie in different regions.
    """
    pixels, pixels_per_row = math.prod(mask.shape[-ndim:]), 2 if is_bool else 1
    limit = (_MOST_GROUPS - 2) * pixels_per_row
    if isinstance(pixels, int) and pixels > limit:
        raise ValueError(f"gpuops.{name}: mask must be images of at most {limit} pixels each, got {pixels}")
    return pixels // pixels_per_row + 2


def _labels_and_areas(name: str, mask: Tensor, connectivity: int, ndim: int) -> tuple[Tensor, Tensor]:
    """The labels, and each image's number of pixels with each label, from 0 on."""
    check_images(name, "mask", mask, ndim)
    require_between(name, "connectivity", connectivity, 1, ndim)
    size = _table_size(name, mask, ndim, is_bool=mask.dtype == torch.bool)
    labels, _ = label(mask, connectivity, ndim=ndim)
    return labels, bincount(labels.flatten(-ndim), size, dim=-1)


def _for_each_pixel(table: Tensor, labels: Tensor, ndim: int) -> Tensor:
    return table.gather(-1, labels.flatten(-ndim)).view(labels.shape)


def _keep(mask: Tensor, is_kept: Tensor) -> Tensor:
    if mask.dtype in _SIGNED:
        return _keep(mask.view(_SIGNED[mask.dtype]), is_kept).view(mask.dtype)
    return mask & is_kept if mask.dtype == torch.bool else torch.where(is_kept, mask, 0)


def _as_int(name: str, argument: str, value: Any) -> int:
    """numpy's integers serve, and so does a tensor of one integer, such as a count of `label`."""
    if isinstance(value, (int, torch.SymInt)):
        return value  # type: ignore[return-value]
    try:
        return operator.index(value)
    except TypeError:
        raise TypeError(f"gpuops.{name}: {argument} must be an int, got {type(value).__name__}") from None


def _check_intensity(name: str, intensity: Tensor, labels: Tensor) -> None:
    check_real(name, "intensity", intensity)
    if intensity.shape[: labels.dim()] != labels.shape:
        text = f"intensity must start with the shape of labels, {[*labels.shape]}, got {[*intensity.shape]}"
        raise ValueError(f"gpuops.{name}: {text}")
    if intensity.device != labels.device:
        text = f"intensity must be on the same device as labels ({labels.device}), got {intensity.device}"
        raise ValueError(f"gpuops.{name}: {text}")
