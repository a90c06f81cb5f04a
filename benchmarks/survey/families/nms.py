"""Draws calls of `nms`, and of torchvision's."""

from functools import partial

import torch
from torch import Tensor

from ...boxes import KINDS, nms_of_each_group
from ..draw import WIDE_FLOATS, Draw
from ..torch_calls import TORCH_CALLS, TorchCall
from ..twins import Operator, Twins, twins


def _detections(draw: Draw) -> tuple[Tensor, Tensor, float]:
    """torchvision's time grows with the square of the number of boxes, so there are few."""
    (most,) = draw.shape(ranks=[1], greatest_exponent=15 if draw.device == "cuda" else 13)
    count = draw.scale("boxes", 1, most)
    scores = draw.values([count], WIDE_FLOATS)
    boxes = KINDS[draw.choice("", list(KINDS))](count, draw.device).to(scores.dtype)
    return draw.laid_out(boxes), scores, draw.choice("iou_threshold", [0.1, 0.3, 0.5, 0.7, 0.9])


@twins
def _nms(operator: Operator, draw: Draw) -> Twins:
    import torchvision

    boxes, scores, threshold = _detections(draw)
    ours = partial(operator, boxes, scores, threshold)
    if not draw.flag("in groups"):
        theirs = partial(torchvision.ops.nms, boxes, scores, threshold)
        return Twins(ours, theirs, lambda result, kept: result.indices.equal(kept))
    groups = torch.randint(draw.scale("groups", 2, 100), scores.shape, device=draw.device)
    return Twins(
        partial(ours, groups=groups),
        partial(torchvision.ops.batched_nms, boxes, scores, groups, threshold),
        lambda result, _: result.indices.equal(nms_of_each_group(boxes, scores, groups, threshold)),
    )


def _torchvisions_call(draw: Draw) -> TorchCall:
    import torchvision

    return TorchCall(partial(torchvision.ops.nms, *_detections(draw)))


TORCH_CALLS["nms"] = _torchvisions_call
