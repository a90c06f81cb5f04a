"""The sorts within a warp or a block."""

import numpy as np
import pytest
import torch
from numpy.testing import assert_array_equal as assert_equal

from tests.support.probes import on_a_gpu

pytestmark = on_a_gpu

COUNTS = [1, 2, 33, 256, 1000, 2048]


def with_copies(count, bits):
    """Random keys, of which most have a copy."""
    return torch.randint(2**bits, [count // 2 + 1])[torch.randint(count // 2 + 1, [count])]


@pytest.mark.parametrize("bits", [32, 62])
@pytest.mark.parametrize("width", [1, 2, 8, 32])
def test_each_group_of_lanes_sorts_its_registers(run, bits, width):
    keys = with_copies(256 * 8, bits).view(-1, width * 8)
    (result,) = run("warp_sort", [keys], [keys.shape], bits, width)
    assert_equal(result, np.sort(keys.numpy()))


@pytest.mark.parametrize("count", COUNTS)
@pytest.mark.parametrize("is_warp", [False, True])
def test_bitonic_sort_takes_any_count(run, count, is_warp):
    keys = with_copies(count, 62)
    (result,) = run("bitonic_sort", [keys], [count], count, is_warp)
    assert_equal(result, np.sort(keys.numpy()))


@pytest.mark.parametrize("count", COUNTS)
def test_ranking_by_counting_is_stable(run, count):
    keys = with_copies(count, 62)
    (order,) = run("rank_by_counting", [keys], [count], count)
    assert_equal(order, np.argsort(keys.numpy(), kind="stable"))


@pytest.mark.parametrize("count", COUNTS)
@pytest.mark.parametrize("scans_by_block", [False, True])
def test_block_radix_sort_is_stable(run, count, scans_by_block):
    # Bytes that never vary take no pass, and keys of all ones tie with the padding.
    for keys in (with_copies(count, 62), with_copies(count, 62) & 0xFF00FF0000, -torch.randint(2, [count])):
        (order,) = run("block_radix_sort", [keys], [count], count, scans_by_block)
        assert_equal(order, np.argsort(keys.numpy().view(np.uint64), kind="stable"))


@pytest.mark.parametrize(("count", "low", "high"), [(1, 0, 4096), (5000, 0, 4096), (65535, 4094, 4096)])
def test_bin_counters_give_each_key_a_slot_in_its_bin(run, count, low, high):
    bins = torch.randint(low, high, [count])
    slots, starts = run("bin_counters", [bins], [count, 4097], count)
    assert_equal(starts, [0, *np.bincount(bins.numpy(), minlength=4096).cumsum()])
    assert_equal(np.sort(slots), np.arange(count))
    assert_equal(np.sort(bins.numpy())[slots], bins.numpy())
