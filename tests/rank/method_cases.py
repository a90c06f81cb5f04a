"""A small check for each method of the family `rank`. See `tests/support/methods.py`."""

import torch

from tests.support import (
    random_bits,
    rank_filters,
)
from tests.support.methods import BOTH, CUDA, forced


@forced(CUDA, "rank_filter.patches.in_registers", "rank_filter.patches.staged")
def medians_of_nine(device):
    for dtype in (torch.uint8, torch.float16, torch.float32):
        rank_filters.check(random_bits([2, 37, 48], dtype), device, [3, 3])


@forced(BOTH, *rank_filters.METHODS)
@forced(
    CUDA, "rank_filter.tables.on_chip", "rank_filter.tables.in_memory", beside=["rank_filter.ranks_in_tiles"]
)
def a_small_median(device):
    for dtype in (torch.int8, torch.float16, torch.float32):
        rank_filters.check(random_bits([3, 41, 67], dtype), device, [5, 5])
