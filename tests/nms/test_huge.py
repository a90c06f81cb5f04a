"""Boxes that have over 2^32 coordinates in all."""

import pytest
import torch

from tests.support.huge import is_arange
from torch_gpuops import nms

pytestmark = pytest.mark.huge


def test_the_first_of_each_group_of_equal_boxes_is_kept():
    count, members = 2**30 + 64, 64
    boxes = torch.tensor([0, 0, 9, 9], dtype=torch.uint8, device="cuda").repeat(count, 1)
    scores = torch.zeros(count, dtype=torch.uint8, device="cuda")
    groups = torch.arange(count, dtype=torch.int32, device="cuda").floor_divide_(members)
    indices, kept = nms(boxes, scores, 0.5, groups=groups, size=count // members)
    assert kept == count // members
    assert is_arange(indices, step=members)
