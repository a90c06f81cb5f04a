"""Prefix sums, against numpy."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from tests.support import (
    DTYPES,
    FLOATS,
    INTEGERS,
    around,
    as_numpy,
    assert_same_bits,
    laid_out,
    layouts,
    random_bits,
    random_values,
    seeds,
    shapes,
)
from tests.support.scans import (
    check_rising,
    check_sums,
    weights,
)
from torch_gpuops import prefix_sum


@given(seeds, st.sampled_from(DTYPES), shapes(), layouts, st.booleans(), st.data())
def test_any_shape_dtype_and_layout(device, seed, dtype, shape, layout, exclusive, data):
    torch.manual_seed(seed)
    rank = max(len(shape), 1)
    input = random_values(shape, dtype)
    result_dtype = data.draw(st.sampled_from([None, None, torch.int32, *FLOATS]))
    dim = data.draw(st.integers(-rank, rank - 1))
    check_sums(input, laid_out(input, layout, device), dim, exclusive, result_dtype, data.draw(st.booleans()))


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("reverse", [False, True])
def test_lengths_around_each_strategy_and_tile(device, dtype, reverse):
    tile = 22_528 // dtype.itemsize
    for length in [*around(32, 256, 1024, 2048, tile, 4 * tile, 32_768), 20 * tile + 5]:
        input = random_values([length], dtype, 3)
        on_device = laid_out(input, "offset" if length % 2 else "contiguous", device)
        check_sums(input, on_device, exclusive=length % 4 < 2, reverse=reverse)


@pytest.mark.parametrize("dtype", [torch.bool, torch.bfloat16, torch.float32, torch.int64])
@pytest.mark.parametrize("exclusive", [False, True])
def test_rows_that_share_a_block(device, dtype, exclusive):
    for length in (1, 2, 3, 16, 17, *around(32, 256), 700):
        for rows in (5, *around(32, 256, 1024)):
            input = random_values([rows, length], dtype, 3)
            check_sums(input, input.to(device), -1, exclusive, reverse=rows % 2 == 1)


@pytest.mark.parametrize("dtype", [torch.uint8, torch.float32, torch.float64])
def test_columns_around_each_change_of_method(device, dtype):
    # In the longest, it is the sums of the pieces that outgrow a block.
    for length in around(16, 256, 1024, 2048, 2048 * 256 // dtype.itemsize):
        input = random_values([length, 3], dtype, 3)
        check_sums(input, input.to(device), 0)


@pytest.mark.parametrize("rows", [2, *around(264)])
@pytest.mark.parametrize("length", [2049, 5633, 22_525, 22_529])
def test_rows_that_get_a_block_each(device, rows, length):
    input = random_values([rows, length], torch.float32, 3)
    check_sums(input, input.to(device), -1, reverse=rows % 2 == 1)


@pytest.mark.parametrize("dtype", INTEGERS)
def test_integers_wrap(device, dtype):
    input = random_bits([3, 50_001], dtype)
    for dim in (0, 1):
        check_sums(input, input.to(device), dim, dtype=dtype)
        check_sums(input, input.to(device), dim)


@pytest.mark.parametrize(
    ("shape", "dim"),
    [
        *[((70_000, 3), 1), ((2500, 2100), 1), ((8, 131_072), 1), ((301, 9001), 1), ((5_000_001,), 0)],
        *[((300_000, 3), 0), ((3, 300_000), 0), ((70_000, 2, 5), 1), ((5, 3000, 33), 1)],
        *[((700, 200, 2), 1), ((600, 1001, 3), 1), ((9, 77, 7), 1), ((700, 2500), 0), ((40_000, 9), 0)],
    ],
)
@pytest.mark.parametrize("dtype", [torch.uint8, torch.int32, torch.float32])
def test_rows_and_columns(device, shape, dim, dtype):
    input = random_values(shape, dtype)
    check_sums(input, input.to(device), dim, exclusive=dtype == torch.int32)
    check_sums(input, input.to(device), dim, exclusive=dtype != torch.int32, reverse=True)


@pytest.mark.parametrize("layout", ["reversed dims", "every other"])
@pytest.mark.parametrize("shape", [(200_001,), (3, 70_000), (300, 1100), (20, 50, 70)])
def test_large_views(device, layout, shape):
    input = random_values(shape, torch.float32)
    for dim in range(len(shape)):
        check_sums(input, laid_out(input, layout, device), dim, reverse=dim % 2 == 0)


@pytest.mark.parametrize(
    ("shape", "dim"),
    [
        *[((2000, 29), 1), ((100, 1500), 1), ((3, 70_001), 1), ((1_700_001,), 0)],
        *[((40, 500, 3), 1), ((5, 9000), 0), ((250, 300), 0), ((100_000, 3), 0), ((5000, 40), 0)],
    ],
)
@pytest.mark.parametrize("dtype", FLOATS)
def test_sums_never_fall_and_zeros_add_nothing(device, shape, dim, dtype):
    for exclusive, reverse in [(False, False), (True, True)]:
        check_rising(weights(shape, dtype), device, dim, exclusive, reverse)


def test_probabilities_add_up_to_something_that_can_be_searched(device):
    check_rising((3 * torch.randn(16, 131_072)).softmax(-1), device, -1)
    tenths = torch.full([65_537], 0.1, dtype=torch.float64)
    tenths[[32_768, -1]] = 0
    check_rising(tenths, device, 0)


@pytest.mark.parametrize("length", [8, 500, 100_000])
def test_large_values_that_cancel_leave_earlier_sums_alone(device, length):
    input = torch.rand(length)
    input[length // 2], input[length // 2 + 1] = 1e12, -1e12
    check_sums(input, input.to(device))
    columns = input[:, None].repeat(1, 20)
    check_sums(columns, columns.to(device), 0)


@pytest.mark.parametrize("shape", [(300_001,), (100_000, 3), (3000, 600)])
def test_the_number_of_threads_changes_no_bit(shape, set_threads):
    input = torch.randn(shape, dtype=torch.float64)
    results = [set_threads(threads) or prefix_sum(input, 0) for threads in (1, 2, 5)]
    for result in results[1:]:
        assert_same_bits(result, results[0])


@pytest.mark.parametrize(("shape", "dim"), [((5000,), 0), ((5000, 3), 0), ((3, 5000), 1)])
def test_half_floats_add_in_float32(device, shape, dim):
    sums = prefix_sum(torch.ones(shape, dtype=torch.float16, device=device), dim)
    assert (sums.select(dim, -1) == 5000).all()


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.float32], ids=str)
@pytest.mark.parametrize(
    "shape",
    [
        (40_001, 1, 1),
        (3001, 2, 1),
        (3001, 3, 1),
        (301, 17, 5),
        (9, 256, 1),
        (2, 5, 1301),
        (1, 250_001, 1),
        (1, 70_001, 3),
    ],
    ids=str,
)
def test_tiny_lines_wide_bands_and_shared_lines(device, shape, dtype):
    """Sums of small integers are exact before their one rounding."""
    input = torch.randint(-3, 4, shape)
    for layout, reverse in [("contiguous", False), ("contiguous", True), ("every other", False)]:
        exact = input.flip(1).cumsum(1).flip(1) if reverse else input.cumsum(1)
        sums = prefix_sum(laid_out(input.to(dtype), layout, device), 1, exclusive=reverse, reverse=reverse)
        assert torch.equal(sums.cpu(), (exact - input * reverse).to(dtype))


def test_a_long_float32_sum_does_not_stall(device):
    assert prefix_sum(torch.ones(20_000_000, device=device))[-1].item() == 20_000_000


@pytest.mark.parametrize("length", [3, 500, 100_000])
def test_exclusive_sums_are_not_made_by_subtraction(device, length):
    input = torch.zeros(length, device=device)
    input[-3:] = torch.tensor([1, 1e9, 1])
    assert prefix_sum(input, exclusive=True)[-3:].tolist() == [0, 1, 1e9]
    assert prefix_sum(input[:, None].repeat(1, 2), 0, exclusive=True)[-3:, 1].tolist() == [0, 1, 1e9]


@pytest.mark.parametrize("length", [3, 500, 100_000])
def test_negative_zeros_add_up_to_a_positive_one(device, length):
    input = torch.full([length], -0.0)
    assert_same_bits(prefix_sum(input.to(device)), input.cumsum(0))


@pytest.mark.parametrize("length", [8, 40, 100_000])
def test_infinities_and_nans_reach_only_later_sums(device, length):
    input = torch.ones(length)
    input[length // 4], input[length // 2] = np.inf, -np.inf
    np.testing.assert_array_equal(as_numpy(prefix_sum(input.to(device))), input.cumsum(0).numpy())


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
def test_floats_have_the_same_bits_on_every_run_and_at_any_address(device, dtype):
    input = torch.randn(6_000_000, dtype=dtype)
    first = prefix_sum(input.to(device))
    for layout in ("contiguous", "offset", "contiguous"):
        assert_same_bits(prefix_sum(laid_out(input, layout, device)), first)


def test_any_nonzero_byte_counts_once(device):
    flags = torch.tensor([2, 0, 255, 0, 1], dtype=torch.uint8, device=device)
    assert prefix_sum(flags.view(torch.bool)).tolist() == [1, 1, 2, 2, 3]
    assert prefix_sum(flags.repeat(10_000).view(torch.bool))[-1].item() == 30_000


def test_bad_arguments(device):
    input = torch.ones(3, device=device)
    with pytest.raises(IndexError, match=r"prefix_sum: dim must be in \[-1, 0\], got 2"):
        prefix_sum(input, 2)
    with pytest.raises(TypeError, match="dim must be an int, got float"):
        prefix_sum(input, -1.0)
    with pytest.raises(TypeError, match="dtype must be an integer or floating-point type, got bool"):
        prefix_sum(input, dtype=torch.bool)
