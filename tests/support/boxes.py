"""Boxes of several kinds, and the check of `nms` against torchvision on the same device."""

import torch
import torchvision

import torch_gpuops
from tests.support import assert_same_bits, random_bits


def scattered(count, side=300):
    corners = torch.rand(count, 2) * side
    return torch.cat([corners, corners + 1 + 60 * torch.rand(count, 2)], 1)


def clustered(count):
    """A few objects, each found many times."""
    return scattered(12)[torch.randint(12, [count])] + 3 * torch.randn(count, 4)


def whole(count):
    """Many pairs overlap by exactly a simple share. Some boxes are empty, or inside out."""
    corners = torch.randint(12, [count, 2])
    return torch.cat([corners, corners + torch.randint(-1, 11, [count, 2])], 1).float()


def special(count):
    """Any bits, and many infinities and NaNs."""
    odd = torch.tensor([float("nan"), float("inf"), float("-inf"), -0.0])[torch.randint(4, [count, 4])]
    boxes = torch.where(torch.rand(count, 1) < 0.3, random_bits([count, 4], torch.float32), whole(count))
    return torch.where(torch.rand(count, 4) < 0.1, odd, boxes)


KINDS = {
    "scattered": scattered,
    "clustered": clustered,
    "whole": whole,
    "tenths": lambda count: whole(count) * 0.1,  # The roundings decide those pairs.
    "subnormal areas": lambda count: whole(count) * 1.3e-23,
    "overflowing areas": lambda count: whole(count) * 2e18,
    "special": special,
}


def kept_by_torchvision(boxes, scores, threshold, groups=None):
    """It makes a call for each group. Ranks take the scores' place, so that any dtype will do."""
    order = scores.cpu().double().sort(descending=True, stable=True).indices.to(boxes.device)
    groups = torch.zeros_like(order) if groups is None else groups.long()[order]
    boxes, falling = boxes[order], torch.arange(len(order), 0, -1).to(boxes)
    is_kept = torch.zeros_like(order, dtype=torch.bool)
    for group in groups.unique():
        (members,) = torch.where(groups == group)
        is_kept[members[torchvision.ops.nms(boxes[members], falling[members], threshold)]] = True
    return order[is_kept]


def check_nms(device, boxes, scores, threshold, groups=None):
    boxes, scores, groups = (None if x is None else x.to(device) for x in (boxes, scores, groups))
    is_narrow = boxes.dtype == torch.float32 or boxes.element_size() < 4
    expected = kept_by_torchvision(boxes.float() if is_narrow else boxes.double(), scores, threshold, groups)
    indices, count = torch_gpuops.nms(boxes, scores, threshold, groups=groups)
    assert_same_bits(indices, expected)
    assert count == len(expected)
