"""A small check for each method of the family `regions`. See `tests/support/methods.py`."""

import torch

from tests.support.methods import CUDA, forced
from tests.support.regions import check_distances


@forced(CUDA, "distance.in_shared", "distance.in_global")
def lines_of_several_segments(device):
    volumes = torch.rand(2, 5, 70, 131) > 0.001
    check_distances(volumes, device)
    check_distances(volumes, device, 3, [2.0, 0.5, 0.7])
