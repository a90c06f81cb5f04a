"""ragged_sort and lexsort, against numpy.lexsort."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.distributions import DISTRIBUTIONS
from tests.support import (
    DTYPES,
    around,
    assert_same_bits,
    bits_of,
    laid_out,
    layouts,
    random_bits,
    random_values,
    seeds,
)
from tests.support.sorts import check_ragged, offsets_of, ranks
from torch_gpuops import group_by, lexsort, ragged_sort

INDEX_DTYPES = [torch.int32, torch.int64]


@given(seeds, st.sampled_from(DTYPES), st.integers(0, 400), layouts, st.booleans(), st.data())
def test_any_segments_dtype_and_layout(device, seed, dtype, count, layout, descending, data):
    torch.manual_seed(seed)
    keys = data.draw(st.sampled_from([random_bits, random_values]))([count], dtype)
    offsets = sorted(data.draw(st.lists(st.integers(0, count), max_size=20)))
    offset_dtype, index_dtype = (data.draw(st.sampled_from(INDEX_DTYPES)) for _ in range(2))
    check_ragged(keys, torch.tensor(offsets, dtype=offset_dtype), device, descending, index_dtype, layout)


@pytest.mark.parametrize("dtype", [torch.uint8, torch.bfloat16, torch.float32, torch.int64], ids=str)
def test_segments_of_every_size_in_one_call(device, dtype):
    lengths = torch.tensor([0, 0, 3, *around(*(2**power for power in range(16)), 48, 96), 140_001])
    if device == "cuda":
        lengths = torch.cat([lengths, torch.tensor([2**20, 3, 0])])
    offsets = offsets_of(lengths[torch.randperm(len(lengths))].tolist(), first=5)
    keys = random_bits([offsets[-1] + 7], dtype)
    check_ragged(keys, offsets, device)
    check_ragged(keys, offsets.int(), device, descending=True, index_dtype=torch.int32)


@pytest.mark.parametrize("kind", DISTRIBUTIONS)
@pytest.mark.parametrize("dtype", [torch.float32, torch.int64], ids=str)
def test_each_distribution_in_segments_of_a_power_law(device, kind, dtype):
    lengths = (1 / torch.rand(30_000 if device == "cuda" else 3000)).clamp(max=100_000).long()
    offsets = offsets_of([*lengths.tolist(), 40_000])
    check_ragged(DISTRIBUTIONS[kind](int(offsets[-1]), dtype, "cpu"), offsets, device)


@pytest.mark.parametrize("longest", [1, 4, 64, 2000])
def test_many_segments(device, longest):
    offsets = offsets_of(torch.randint(longest + 1, [300_000 // longest]).tolist())
    check_ragged(random_values([offsets[-1]], torch.float32), offsets, device)


@pytest.mark.parametrize(
    "offsets", [[], [0], [70_000], [0, 100_000], [40_000, 60_000], [9] * 70_000], ids=len
)
def test_keys_outside_the_segments_stay(device, offsets):
    check_ragged(random_bits([100_000], torch.float32), torch.tensor(offsets, dtype=torch.int64), device)


WRONG_OFFSETS = {
    "falling": lambda count: torch.arange(count, -1, -37),
    "shuffled": lambda count: torch.randint(count, [500]),
    "everything, again and again": lambda count: torch.tensor([0, count]).repeat(3000),
    "outside": lambda count: torch.tensor([-(2**63), -1, 5, count + 1, 2**63 - 1]),
    "any bits": lambda count: random_bits([5000], torch.int32),
}


@pytest.mark.parametrize("kind", WRONG_OFFSETS)
@pytest.mark.parametrize("count", [100, 200_000])
def test_wrong_offsets_harm_nothing(device, kind, count):
    keys = random_bits([count], torch.float32)
    on_device = keys.to(device)
    offsets = WRONG_OFFSETS[kind](count).to(device)
    if device == "cpu":
        with pytest.raises(ValueError, match="offsets must"):
            ragged_sort(on_device, offsets)
    else:
        assert [result.cpu().shape for result in ragged_sort(on_device, offsets)] == [keys.shape] * 2
    assert_same_bits(on_device, keys)
    check_ragged(keys, torch.tensor([0, 7, count]), device)


@pytest.mark.parametrize("index_dtype", INDEX_DTYPES, ids=str)
def test_the_offsets_of_group_by_serve_as_they_are(device, index_dtype):
    ids, scores = torch.randint(50, [5000]), torch.randn(5000)
    order, _, offsets = group_by(ids.to(device), 50, index_dtype=index_dtype)
    _, within_groups = ragged_sort(scores.to(device)[order], offsets)
    np.testing.assert_array_equal(order[within_groups].cpu(), np.lexsort([scores.numpy(), ids.numpy()]))


def check_lexsort(keys, descending, device, layout="contiguous"):
    expected = np.lexsort(
        [ranks(key, flag) for key, flag in zip(keys, descending or [False] * len(keys), strict=True)]
    )
    on_device = [laid_out(key, layout, device) for key in keys]
    assert_same_bits(lexsort(on_device, descending), torch.from_numpy(expected))
    for after, before in zip(on_device, keys, strict=True):
        assert_same_bits(after, before)


def with_ties(count, dtype, distinct):
    """So that every key gets to decide. Floats include zeros and NaNs of both signs."""
    pool = random_bits([distinct], dtype)
    if dtype.is_floating_point:
        pool = torch.cat([pool, torch.tensor([0.0, -0.0, np.nan, -np.nan, np.inf], dtype=dtype)])
    return bits_of(pool)[torch.randint(len(pool), [count])].view(dtype)


@given(seeds, st.lists(st.tuples(st.sampled_from(DTYPES), st.booleans()), min_size=1, max_size=6), st.data())
def test_lexsort_of_any_keys(device, seed, orders, data):
    torch.manual_seed(seed)
    count = data.draw(st.sampled_from([0, 1, 30, 3000]))
    keys = [with_ties(count, dtype, 3) for dtype, _ in orders]
    descending = data.draw(st.sampled_from([[], [flag for _, flag in orders]]))
    check_lexsort(keys, descending, device, data.draw(layouts))


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_lexsort_orders_every_bit_pattern_in_each_place_of_a_word(device, dtype):
    key, other = random_bits([5000], dtype), with_ties(5000, torch.int8, 2)
    for descending in ([False, True], [True, False]):
        check_lexsort([key, other], descending, device)
        check_lexsort([other, key], descending, device)


@pytest.mark.parametrize(
    "dtypes",
    [
        [torch.bool, torch.uint8],
        [torch.int16] * 3,
        [torch.float32, torch.int32],
        [torch.int64, torch.int64],
        [torch.float16, torch.float64, torch.int8, torch.float32],
        [torch.bool] * 19,
    ],
    ids=lambda dtypes: "+".join(str(dtype.itemsize) for dtype in dtypes),
)
def test_lexsort_of_many_elements(device, dtypes):
    count = 1_200_001 // len(dtypes) * 2 if device == "cuda" else 70_001
    check_lexsort([with_ties(count, dtype, 40) for dtype in dtypes], [], device)


def test_lexsort_takes_any_nonzero_byte_as_true(device):
    flags = torch.tensor([2, 0, 255, 1], dtype=torch.uint8, device=device).view(torch.bool)
    assert lexsort([torch.tensor([3, 9, 2, 1], dtype=torch.int8, device=device), flags]).tolist() == [
        1,
        3,
        2,
        0,
    ]


def test_lexsort_needs_a_key():
    with pytest.raises(ValueError, match="keys must be at least one tensor, got none"):
        lexsort([])
