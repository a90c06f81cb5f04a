"""The sorts on the kinds of key that programs hold, against numpy's stable sort."""

import numpy as np
import pytest
import torch

from benchmarks.distributions import DISTRIBUTIONS
from tests.support import assert_same_bits, random_bits
from tests.support.sorts import WIDE_KEYS
from torch_gpuops import radix_sort, radix_sort_keys, radix_sort_pairs


def check_against_numpy(keys, device, descending=False):
    array = keys.numpy()
    if descending:
        array = -array if keys.is_floating_point() else ~array
    order = torch.from_numpy(np.argsort(array, kind="stable"))
    expected, payload = keys.gather(-1, order), random_bits(keys.shape, torch.int32)
    on_device = keys.to(device)
    values, indices = radix_sort(on_device, descending=descending)
    assert_same_bits(indices, order)
    assert_same_bits(values, expected)
    assert_same_bits(radix_sort_keys(on_device, descending=descending), expected)
    values, (moved,) = radix_sort_pairs(on_device, [payload.to(device)], descending=descending)
    assert_same_bits(values, expected)
    assert_same_bits(moved, payload.gather(-1, order))


def check_each_shape(make, device):
    """Rows that fit a block, several longer ones, and one that fills a GPU."""
    for rows, length in ((9, 1000), (3, 30_011), (1, 2_100_001 if device == "cuda" else 140_001)):
        check_against_numpy(make(rows * length).view(rows, length), device, descending=rows == 3)


@pytest.mark.parametrize("kind", DISTRIBUTIONS)
@pytest.mark.parametrize("dtype", [torch.int32, torch.float32, torch.int64, torch.float64], ids=str)
def test_each_distribution(device, kind, dtype):
    check_each_shape(lambda count: DISTRIBUTIONS[kind](count, dtype, "cpu"), device)


@pytest.mark.parametrize("kind", WIDE_KEYS)
def test_int64_keys_whose_bytes_go_together(device, kind):
    check_each_shape(WIDE_KEYS[kind], device)
