"""Non-maximum suppression. `size` and `count` work as they do in `compact`."""

from typing import Any, NamedTuple

import torch
from torch import Tensor

from .._dispatch.declaration import Operator
from .._dispatch.dimensions import Flattened
from .._dispatch.registry import register
from ._counted import fake_count, fake_rows

__all__ = ["KeptBoxes", "nms"]


class KeptBoxes(NamedTuple):
    """The results of `nms`. Both are int64.

    Attributes:
        indices: The kept boxes, in falling order of score. Padded with -1.
        count: The true number of kept boxes, 0-dim.
    """

    indices: Tensor
    count: Tensor  # type: ignore[assignment]


def nms(
    boxes: Tensor,
    scores: Tensor,
    iou_threshold: float,
    *,
    groups: Tensor | None = None,
    size: int | None = None,
) -> KeptBoxes:
    """Keeps each box unless a kept box with a better score overlaps it, as `torchvision.ops.nms` does.

    Args:
        boxes: `[n, 4]` of any real dtype. A row is `x1, y1, x2, y2`.
        scores: `[n]` of any real dtype. Of tied scores, the one with the lower index is the better.
        iou_threshold: Two boxes overlap if their intersection is more than this share of their union.
        groups: `[n]` integers of any value, such as classes. A box suppresses only boxes of its own group.
        size: The number of indices to return, without waiting for the device. By default, as many as there
            are.
    """
    indices, count = _nms(boxes, scores, iou_threshold, groups, size)
    return KeptBoxes(indices, count)


def _fake(boxes: Tensor, size: int | None, **_: Any) -> tuple[Tensor, Tensor]:
    return boxes.new_empty([fake_rows("nms", size)], dtype=torch.int64), fake_count(boxes)


_nms = register(
    Operator(
        "nms",
        "nms(Tensor boxes, Tensor scores, float iou_threshold, *, Tensor? groups=None, SymInt? size=None) "
        "-> (Tensor, Tensor)",
        Flattened(size="size"),
        fake=_fake,
        gradient=None,
    )
)
