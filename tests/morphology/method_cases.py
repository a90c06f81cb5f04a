"""A small check for each method of the family `morphology`. See `tests/support/methods.py`."""

import torch

from tests.support import random_bits
from tests.support.methods import CUDA, forced
from tests.support.morphology import check

WIDTHS = (torch.int8, torch.bfloat16, torch.float32, torch.int64)


@forced(CUDA, "morphology.box.tiles", "morphology.box.lines")
def boxes(device):
    for dtype in WIDTHS:
        check(random_bits([2, 67, 270], dtype), device, [4, 9])
        check(random_bits([5, 3, 2], dtype), device, [9, 2])


@forced(CUDA, "morphology.middles.by_recursion", "morphology.middles.read", beside=["morphology.box.lines"])
def long_boxes(device):
    for dtype in WIDTHS:
        check(random_bits([2, 67, 400], dtype), device, [17, 150])
