"""The sorts on the kinds of key that programs hold, against numpy's stable sort."""

import numpy as np
import pytest
import torch

from benchmarks.distributions import DISTRIBUTIONS
from torch_gpuops import radix_sort, radix_sort_keys, radix_sort_pairs

from .support import assert_same_bits, random_bits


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


def between(low, high, count):
    return torch.randint(low, high, [count])


def mostly_hashes(count, share, others):
    return torch.where(torch.rand(count) < share, others, random_bits([count], torch.int64))


WIDE_KEYS = {
    "both signs, 24 bits": lambda n: between(-(2**23), 2**23, n),
    "both signs, 32 bits": lambda n: between(-(2**31), 2**31, n),
    "both signs, 40 bits": lambda n: between(-(2**39), 2**39, n),
    "both extremes": lambda n: between(-50, 50, n) ^ (2**63 - 1),
    "top bytes shared": lambda n: between(0, 2**30, n) - 0x1234 * 2**48,
    "top two bytes equal": lambda n: between(0, 256, n) * 0x0101 << 48 | between(0, 2**48, n),
    "all bytes equal": lambda n: between(0, 256, n) * 0x0101010101010101,
    "two ids": lambda n: between(0, 2**10, n) << 32 | between(0, 2**20, n),
    "a cluster among hashes": lambda n: mostly_hashes(n, 0.3, between(0, 2**16, n)),
    "a sentinel among hashes": lambda n: mostly_hashes(n, 0.01, torch.tensor(-1)),
    "every magnitude": lambda n: random_bits([n], torch.int64) >> between(0, 64, n),
}


@pytest.mark.parametrize("kind", WIDE_KEYS)
def test_int64_keys_whose_bytes_go_together(device, kind):
    check_each_shape(WIDE_KEYS[kind], device)
