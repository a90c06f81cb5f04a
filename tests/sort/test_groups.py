"""group_by, against numpy."""

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from tests.support import (
    INTEGERS,
    around,
    layouts,
    random_values,
    seeds,
    shapes,
)
from tests.support.sorts import check_groups
from torch_gpuops import group_by


@given(seeds, st.sampled_from([torch.bool, *INTEGERS]), shapes(), st.integers(0, 120), layouts)
def test_group_by(device, seed, dtype, shape, size, layout):
    torch.manual_seed(seed)
    check_groups(random_values(shape, dtype), size, device, layout)


@pytest.mark.parametrize("size", [1, 8, *around(256, 1024), 1_000_000])
def test_group_by_of_many_ids(device, size):
    for count in (*around(1024), 65_536, 2**18, 2**18 + 1, *([3_000_000] if device == "cuda" else [])):
        check_groups(torch.randint(-2, size + 2, [count]), size, device)


@pytest.mark.parametrize("size", [300_000, 5_000_003])
def test_group_by_into_mostly_empty_groups(device, size):
    check_groups(torch.randint(-2, size + 2, [20_000]), size, device)
    check_groups(torch.tensor([0, size // 2, size - 1, size]).repeat(5000), size, device)


def test_int32_must_hold_the_last_offset(device):
    with pytest.raises(ValueError, match="index_dtype must be int64 to hold 2147483648"):
        group_by(torch.zeros((), dtype=torch.uint8, device=device).expand(2**31), 1, index_dtype=torch.int32)
