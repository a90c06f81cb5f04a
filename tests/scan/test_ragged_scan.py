"""Prefix sums of ragged rows, against numpy's of each segment."""

from itertools import pairwise

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from tests.support import (
    DTYPES,
    FLOATS,
    around,
    assert_same_bits,
    laid_out,
    layouts,
    random_values,
    seeds,
    shapes,
)
from tests.support.ragged_scans import check_rising, check_sums, offsets_of, segment_sums
from tests.support.scans import weights
from torch_gpuops import ragged_prefix_sum

WAYS = [(False, False), (True, False), (False, True), (True, True)]


def test_elements_outside_all_segments_stand_alone(device):
    input = torch.tensor([9, 3, 1, 8, 5, 4, 2, 7], device=device)
    offsets = torch.tensor([1, 3, 3, 6], device=device)
    assert ragged_prefix_sum(input, offsets).tolist() == [9, 3, 4, 8, 13, 17, 2, 7]
    assert ragged_prefix_sum(input, offsets, reverse=True).tolist() == [9, 4, 1, 17, 9, 4, 2, 7]
    assert ragged_prefix_sum(input, offsets, exclusive=True).tolist() == [0, 0, 3, 0, 8, 13, 0, 0]
    for few in (offsets[:0], offsets[1:2]):
        assert ragged_prefix_sum(input, few).equal(input)
    assert ragged_prefix_sum(input, offsets[::3]).tolist() == [9, 3, 4, 12, 17, 21, 2, 7]


@given(seeds, st.sampled_from(DTYPES), shapes(0, 2, 4), layouts, st.sampled_from(WAYS), st.data())
def test_any_segments_dtype_and_layout(device, seed, dtype, trailing, layout, way, data):
    torch.manual_seed(seed)
    lengths = data.draw(st.lists(st.integers(0, 70), max_size=12))
    offsets = offsets_of(lengths, data.draw(st.integers(0, 40)))
    offsets = offsets.to(data.draw(st.sampled_from([torch.int32, torch.int64])))
    input = random_values([offsets[-1] + data.draw(st.integers(0, 40)), *trailing], dtype)
    result_dtype = data.draw(st.sampled_from([None, None, torch.int32, *FLOATS]))
    check_sums(input, laid_out(input, layout, device), offsets, *way, result_dtype)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("reverse", [False, True])
def test_cuts_around_each_chunk_and_tile(device, dtype, reverse):
    chunk = 2048 // dtype.itemsize
    offsets = torch.tensor([0, *around(32, chunk, 9 * chunk, 20 * chunk, 90 * chunk), 120 * chunk + 3])
    input = random_values([offsets[-1]], dtype, 3)
    mirrored = len(input) - offsets.flip(0)
    check_sums(input, laid_out(input, "offset", device), mirrored if reverse else offsets, reverse, reverse)


@pytest.mark.parametrize("trailing", [[], [3]])
@pytest.mark.parametrize("dtype", [torch.int32, torch.float32])
def test_empty_tiny_and_long_segments_in_one_call(device, dtype, trailing):
    lengths = [*[0, 3] * 500, 2**20, *[0] * 5000, 70_000, 1, 2**20 + 1, *torch.randint(3000, [100]).tolist()]
    offsets = offsets_of(lengths, 7)
    input = random_values([offsets[-1] + 9000, *trailing], dtype)
    for way in WAYS[1:3]:
        check_sums(input, input.to(device), offsets, *way)


@pytest.mark.parametrize("trailing", [[], [2], [600]])
@pytest.mark.parametrize("dtype", FLOATS)
def test_sums_never_fall_and_zeros_add_nothing(device, dtype, trailing):
    longest = 1000 if trailing == [600] else 100_000
    offsets = offsets_of([5, longest, *torch.randint(longest // 30, [30]).tolist(), *[2, 9] * 30], 3)
    for way in WAYS[::3]:
        check_rising(weights([offsets[-1] + 2, *trailing], dtype), device, offsets, *way)


@pytest.mark.parametrize("trailing", [[], [2]])
@pytest.mark.parametrize("poison", [1e30, np.inf, np.nan])
def test_a_segment_knows_nothing_of_its_neighbours(device, trailing, poison):
    offsets = offsets_of([3, 2, 40_001, 30_000, 1, 600, 9])
    input = torch.ones([offsets[-1], *trailing])
    for begin, end in list(pairwise(offsets))[::2]:
        input[begin:end] = poison
    for way in WAYS:
        sums = ragged_prefix_sum(input.to(device), offsets.to(device), exclusive=way[0], reverse=way[1]).cpu()
        assert sums[input == 1].equal(
            torch.from_numpy(segment_sums(input.numpy(), offsets, *way))[input == 1]
        )


@pytest.mark.parametrize("trailing", [[], [2]])
def test_no_sum_is_negative_zero(device, trailing):
    input = torch.full([30_000, *trailing], -0.0, device=device)
    offsets = offsets_of([1, 3, 508, 20_000, 7]).to(device)
    assert_same_bits(ragged_prefix_sum(input, offsets), torch.zeros_like(input))


def test_floats_have_the_same_bits_on_every_run_and_at_any_address(device):
    offsets = offsets_of([2_000_000, *torch.randint(20_000, [200]).tolist()])
    input = torch.randn(offsets[-1])
    first = ragged_prefix_sum(input.to(device), offsets.to(device))
    for layout in ("contiguous", "offset", "contiguous"):
        assert_same_bits(ragged_prefix_sum(laid_out(input, layout, device), offsets.to(device)), first)


@pytest.mark.parametrize("trailing", [[], [3]])
@pytest.mark.parametrize("dtype", [torch.int32, torch.int64])
@pytest.mark.cuda
def test_wrong_offsets_on_a_gpu_give_sums_of_nothing_but_the_input(dtype, trailing, device="cuda"):
    length, limits = 100_000, torch.iinfo(dtype)
    ones = torch.ones([3 * length, *trailing], dtype=torch.int32, device=device)
    ones[:length] = ones[-length:] = 10 * length
    for offsets in (
        [limits.min, limits.max],
        [limits.max, 5, limits.min],
        [length, 0],
        [-4, 70_000, 9, 2 * length],
    ):
        for among in ([], torch.randint(-length, 2 * length, [999]).tolist()):
            wrong = torch.tensor([offsets[0], *among, *offsets[1:]], dtype=dtype, device=device)
            for reverse in (False, True):
                sums = ragged_prefix_sum(ones[length:-length], wrong, reverse=reverse)
                assert sums.min() >= 1 and sums.max() <= length
