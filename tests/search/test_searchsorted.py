"""`searchsorted` against numpy, and against Python's exact comparisons where the dtypes differ."""

import math

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

import torch_gpuops
from tests.support import DTYPES, LAYOUTS, around, layouts, random_bits, random_values, seeds, shapes
from tests.support.searches import check_positions, edge_cases, in_order, positions_in, with_some_of

WIDE = [torch.float32, torch.int64]


def test_nans_come_last(device):
    row = torch.tensor([1, 4, math.nan], device=device)
    assert torch_gpuops.searchsorted(row, [5, math.nan]).tolist() == [2, 2]
    assert torch_gpuops.searchsorted(row, [5, math.nan], right=True).tolist() == [2, 3]


def test_integers_never_pass_through_floats(device):
    row = torch.tensor([2**60, 2**60 + 1, 2**60 + 2], dtype=torch.uint64, device=device)
    assert torch_gpuops.searchsorted(row, torch.tensor(2**60 + 2, device=device)).item() == 2


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_every_pair_of_dtypes(each_search, dtype):
    row = in_order(edge_cases(dtype).repeat(3))
    for other in DTYPES:
        each_search(check_positions, row, edge_cases(other))


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_every_bit_pattern(each_search, dtype):
    row = in_order(random_bits([5000], dtype))
    values = with_some_of(random_bits([7001], dtype), row)
    each_search(check_positions, row, values)
    each_search(check_positions, row, in_order(values))


def test_any_true_byte_is_one(each_search):
    def check(device):
        row = torch.tensor([0, 7, 1, 255], dtype=torch.uint8, device=device).view(torch.bool)
        assert torch_gpuops.searchsorted(row, row, right=True).tolist() == [1, 4, 4, 4]
        assert torch_gpuops.searchsorted(torch.arange(4, device=device), row).tolist() == [0, 1, 1, 1]

    each_search(check)


@pytest.mark.parametrize("dtype", WIDE, ids=str)
def test_lengths_around_nodes_tables_and_levels(each_search, dtype):
    """Each element is sought, and so is each gap, so every key of the tree decides some position."""
    tops = (2**15, 2**16, 2**17, 2**18) if dtype == torch.int64 else (2**17, 2**18)
    for length in [*range(35), *around(4096, 2**14), *(top + step for top in tops for step in (0, 9, 17))]:
        values = torch.randperm(2 * length + 2) - 1

        def check(device, length=length, values=values):
            row, sought = (2 * torch.arange(length, device=device)).to(dtype), values.to(device)
            assert torch_gpuops.searchsorted(row, sought.to(dtype)).equal((sought + 1) // 2)

        each_search(check)


@pytest.mark.parametrize("dtype", WIDE, ids=str)
def test_a_row_of_several_levels(each_search, dtype):
    def check(device):
        length = 5_000_003 if device == "cuda" else 300_007
        row, values = (
            torch.arange(length + 1, device=device) // 3,
            torch.randint(length // 3, [50_001], device=device),
        )
        for start in (0, 1):  # The second row is not aligned.
            positions = torch_gpuops.searchsorted(row.to(dtype)[start:], values.to(dtype), right=True)
            assert positions.equal(3 * values + 3 - start)

    each_search(check)


@pytest.mark.parametrize("dtype", WIDE, ids=str)
@pytest.mark.parametrize("count", [1, 2049, 9000, 40_001])
def test_values_that_are_sorted_or_only_seem_so(each_search, dtype, count):
    row = in_order(random_values([2, 30_001], dtype, 10_000))
    rising = in_order(random_values([2, count], dtype, 11_000))
    spiked = rising.clone()
    spiked[:, 1000::2999] = -rising[:, 1000::2999]
    for values in (rising, rising.flip(-1), spiked, torch.zeros_like(rising)):
        each_search(check_positions, row, values)


@pytest.mark.parametrize("rows, length, count", [(700, 33, 1), (300, 128, 192), (3, 9001, 17), (40, 1, 600)])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_row_for_each_row(each_search, rows, length, count, layout):
    sorted = in_order(random_values([rows, length], torch.float32))
    each_search(
        check_positions, sorted, with_some_of(random_values([rows, count], torch.float32), sorted), layout
    )


def test_an_expanded_row_is_not_copied(device):
    row, values = torch.arange(2**16, device=device), torch.randint(2**16, [2**20], device=device)
    assert torch_gpuops.searchsorted(row.expand(2**20, -1), values).equal(values)


@pytest.mark.parametrize("dtype", WIDE, ids=str)
def test_a_row_that_is_not_sorted_gives_positions_inside_it(each_search, dtype):
    def check(device, row, values):
        positions = torch_gpuops.searchsorted(row.to(device), values.to(device))
        assert positions.min() >= 0 and positions.max() <= len(row)

    for length in (17, 1000, 4096, 150_001):
        row, values = random_bits([length], dtype), random_bits([9000], dtype)
        for unsorted in (row, in_order(row).flip(0)):
            each_search(check, unsorted, values)
            each_search(check, unsorted, in_order(values))


def test_int32_positions_are_refused_for_a_longer_row(device):
    row = torch.zeros(1, device=device).expand(2**31)
    with pytest.raises(ValueError, match="index_dtype must be int64 for rows of 2147483648"):
        torch_gpuops.searchsorted(row, [1.0], index_dtype=torch.int32)


@pytest.mark.parametrize("in_dims", [(0, None), (None, 0), (0, 0)], ids=str)
@pytest.mark.parametrize("shape", [(), (5,), (2, 5)], ids=str)
def test_vmap_over_one_row_takes_values_of_any_shape(device, in_dims, shape):
    tensors = in_order(torch.randn(4, 9)), torch.randn(4, *shape)
    given = [t if dim == 0 else t[0] for t, dim in zip(tensors, in_dims, strict=True)]
    expected = positions_in(*(one.expand_as(t) for one, t in zip(given, tensors, strict=True)))
    found = torch.vmap(torch_gpuops.searchsorted, in_dims)(*(one.to(device) for one in given))
    assert found.cpu().equal(expected)


@settings(max_examples=60)
@given(
    seed=seeds,
    rows=shapes(0, 2, 4),
    length=st.integers(0, 70),
    trailing=shapes(0, 2),
    dtypes=st.tuples(*[st.sampled_from(DTYPES)] * 2),
    layout=layouts,
)
def test_any_shape(device, seed, rows, length, trailing, dtypes, layout):
    torch.manual_seed(seed)
    sorted = in_order(random_values([*rows, length], dtypes[0], 20))
    check_positions(device, sorted, random_values([*rows, *trailing], dtypes[1], 25), layout)
