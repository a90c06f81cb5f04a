"""Boxes as detectors make them, in an image of 1,000 x 1,000, and torchvision's suppression of them."""

import torch
from torch import Tensor

_SIDE = 1000


def scattered(count: int, device: str) -> Tensor:
    """The sides are from 10 to 110. Most of a few thousand such boxes are kept."""
    corners = _SIDE * torch.rand(count, 2, device=device)
    return torch.cat([corners, corners + 10 + 100 * torch.rand_like(corners)], 1)


def clustered(count: int, device: str) -> Tensor:
    """A hundred objects, each found many times."""
    found = scattered(100, device)[torch.randint(100, [count], device=device)]
    return found + 0.08 * (found[:, 2:] - found[:, :2]).repeat(1, 2) * torch.randn_like(found)


KINDS = {"scattered": scattered, "clustered": clustered}


def nms_of_each_group(boxes: Tensor, scores: Tensor, groups: Tensor, threshold: float) -> Tensor:
    """This is exact, where `batched_nms` may round the coordinates as it moves the groups apart."""
    from torchvision.ops import nms

    is_kept = torch.zeros_like(groups, dtype=torch.bool)
    for members in groups.argsort(stable=True).split(groups.unique(return_counts=True)[1].tolist()):
        is_kept[members[nms(boxes[members], scores[members], threshold)]] = True
    order = scores.argsort(descending=True, stable=True)
    return order[is_kept[order]]
