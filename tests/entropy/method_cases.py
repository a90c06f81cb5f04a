"""A small check for each method of the family `entropy`. See `tests/support/methods.py`."""

import numpy as np
import torch

import torch_gpuops
from tests.support import (
    entropy,
)
from tests.support.methods import CUDA, forced


@forced(CUDA, "entropy.in_registers", "entropy.by_threads", "entropy.by_warps")
@forced(
    CUDA,
    "window.tables.by_label",
    "window.tables.shared_if_they_fit",
    "window.tables.global",
    beside=["entropy.by_warps"],
)
def a_small_box(device):
    levels = torch.randint(16, [41, 67], dtype=torch.uint8)
    expected = entropy.by_definition(levels.numpy().astype(int), np.ones([5, 5]))
    entropy.assert_close(torch_gpuops.local_entropy(levels.to(device), 5, bins=16, max=16), expected)
