"""Connected regions and distances, in images and volumes."""

from collections.abc import Sequence
from numbers import Real
from typing import Any

import torch
from torch import Tensor

from .._dispatch.declaration import Operator, Undefined
from .._dispatch.dimensions import Last
from .._dispatch.registry import register

__all__ = ["distance_transform", "label"]


def label(input: Tensor, connectivity: int = 1, *, ndim: int = 2) -> tuple[Tensor, Tensor]:
    """Numbers the connected regions of each image, as `skimage.measure.label` does.

    Neighbours that have one nonzero value are joined. Regions are numbered from 1, in the order of their
    first pixels, and zeros get the label 0.

    Args:
        input: Any real dtype, `[..., H, W]` or `[..., D, H, W]`. Leading dimensions are batches.
        connectivity: In how many coordinates neighbours may differ by 1, from 1 to `ndim`. An image's pixel
            then has 4 or 8 neighbours, and a volume's has 6, 18 or 26.
        ndim: 2 for images, or 3 for volumes.

    Returns:
        The int32 labels, in `input`'s shape, and the int64 number of regions in each image.
    """
    return _label(input, connectivity, ndim)


def distance_transform(
    input: Tensor, *, ndim: int = 2, spacing: float | Sequence[float] | None = None
) -> Tensor:
    """Each pixel's exact Euclidean distance to the nearest zero, as in scipy's `distance_transform_edt`.

    Args:
        input: Any real dtype, `[..., H, W]` or `[..., D, H, W]`. Leading dimensions are batches.
        ndim: 2 for images, or 3 for volumes.
        spacing: The distance between neighbours along each of the last `ndim` dimensions, or one for all.
            By default it is 1.

    Returns:
        float32, contiguous, in `input`'s shape. An image with no zero gives inf.
    """
    if isinstance(spacing, Real):
        return _distance_transform(input, ndim, [spacing] * (3 if ndim == 3 else 2))
    return _distance_transform(input, ndim, spacing)


def _fake_labels(input: Tensor, ndim: int, **_: Any) -> tuple[Tensor, Tensor]:
    counts = input.new_empty(input.shape[:-ndim], dtype=torch.int64)
    return input.new_empty(input.shape, dtype=torch.int32), counts


_IMAGE = Last(lambda arguments: arguments["ndim"])

_label = register(
    Operator(
        "regions",
        "label(Tensor input, int connectivity=1, *, int ndim=2) -> (Tensor, Tensor)",
        _IMAGE,
        fake=_fake_labels,
        gradient=None,
    )
)
_distance_transform = register(
    Operator(
        "regions",
        "distance_transform(Tensor input, *, int ndim=2, float[]? spacing=None) -> Tensor",
        _IMAGE,
        fake=lambda input, **_: input.new_empty(input.shape, dtype=torch.float32),
        gradient=Undefined("input"),
    )
)
