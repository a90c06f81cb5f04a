"""A small check for each method of the family `search`. See `tests/support/methods.py`."""

import torch

from tests.support import random_values
from tests.support.methods import CPU, CUDA, forced
from tests.support.searches import check_members, check_positions, in_order, with_some_of


@forced(CUDA, "searchsorted.in_place", "searchsorted.shared_rows", "searchsorted.tree")
@forced(CUDA, "searchsorted.nodes.narrow", "searchsorted.nodes.wide", beside=("searchsorted.tree",))
def positions(device):
    for dtype in (torch.float32, torch.int64):
        row, values = in_order(random_values([2, 3001], dtype)), random_values([2, 5003], dtype)
        check_positions(device, row, values)
        check_positions(device, row, in_order(values))


@forced(CPU, "isin.bitmap", "isin.hash_table")
@forced(CUDA, "isin.shared_set", "isin.global_set")
@forced(CUDA, "isin.insertion.by_parts", "isin.insertion.at_once", beside=("isin.global_set",))
def members(device):
    for dtype in (torch.int8, torch.int64, torch.float32):
        test = random_values([70], dtype)
        check_members(device, with_some_of(random_values([5003], dtype), test), test)
