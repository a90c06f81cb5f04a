"""A small check for each method of the family `compact`. See `tests/support/methods.py`."""

import torch

import torch_gpuops
from tests.support import (
    compaction,
    random_values,
)
from tests.support.methods import BOTH, CUDA, forced


@forced(CUDA, "compact_if.unordered", "compact_if.in_order")
def a_queue(device):
    for dtype in (torch.int8, torch.float32):
        values = random_values([30_001], dtype)
        kept, count = torch_gpuops.compact_if(values.to(device), "gt", 3, stable=False)
        compaction.check_result(kept.sort().values, count, values[values > 3].sort().values)


@forced(BOTH, "compact.by_group", "compact.by_position")
def kept_rows(device):
    for dtype, width in [(torch.uint8, 1), (torch.int16, 1501), (torch.float32, 4)]:
        values, mask = random_values([700, width], dtype), torch.rand(700) < 0.5
        result = torch_gpuops.compact(values.to(device), mask.to(device), size=400)
        compaction.check_result(*result, values[mask], 400)
        compaction.check_nonzero(values, values.to(device), 400)
