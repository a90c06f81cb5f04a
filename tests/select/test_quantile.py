"""quantile, against numpy."""

from math import inf, nan

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from tests.support import (
    DTYPES,
    FLOATS,
    LAYOUTS,
    around,
    assert_same_bits,
    layouts,
    random_bits,
    random_values,
    seeds,
    shapes,
)
from tests.support.selection import INTERPOLATIONS, KINDS, check_quantile, check_quantile_elements, rows_of
from torch_gpuops import quantile

FEW, MANY = [0.9, 0.001, 0.5], [1, 0, *np.linspace(0.999, 0.01, 19).tolist()]
levels = st.floats(0, 1) | st.sampled_from([0, 0.25, 0.5, 1])


@given(seeds, st.sampled_from(DTYPES), shapes(longest=7), layouts, st.data())
def test_any_shape_dtype_layout_and_dims(device, seed, dtype, shape, layout, data):
    torch.manual_seed(seed)
    input = data.draw(st.sampled_from([random_bits, random_values]))(shape, dtype)
    dims = st.lists(st.integers(-len(shape), -1), unique=True) if shape else st.none()
    mask_shape = [data.draw(st.sampled_from([1, size])) for size in shape[seed % 2 :]]
    check_quantile(
        input,
        device,
        data.draw(levels | st.lists(levels, max_size=6)),
        data.draw(st.none() | dims),
        data.draw(st.booleans()),
        layout=layout,
        interpolation=data.draw(st.sampled_from(INTERPOLATIONS)),
        mask=torch.rand(mask_shape) < 0.7 if data.draw(st.booleans()) else None,
        ignore_nan=data.draw(st.booleans()),
    )


@given(seeds, st.sampled_from(DTYPES), st.sampled_from(list(KINDS)), layouts, st.sampled_from(INTERPOLATIONS))
def test_long_rows_of_any_length(device, seed, dtype, kind, layout, interpolation):
    torch.manual_seed(seed)
    length = int(2 ** (8 + 9 * torch.rand(())))
    input, q = rows_of([kind], length, dtype, 1 + seed % 3), torch.rand(1 + seed % 5) ** 3
    mask = torch.rand(length) < torch.rand(()) if seed % 2 else None
    check_quantile(input, device, q, layout=layout, interpolation=interpolation, mask=mask, ignore_nan=True)


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_every_bit_pattern_and_interpolation(device, dtype):
    for rows, length in [(17, 9), (3, 200), (2, 3000), (1, 50_001)]:
        input = random_bits([rows, length], dtype)
        for q, interpolation in zip([FEW, MANY, FEW, FEW, FEW], INTERPOLATIONS, strict=True):
            check_quantile(input, device, q, layout="offset", interpolation=interpolation, ignore_nan=True)
        check_quantile(input, device, FEW)


@pytest.mark.parametrize("dtype", [torch.int8, torch.float32, torch.float64], ids=str)
def test_lengths_around_each_threshold(device, dtype):
    for length in around(2, 32, 64, 256, 1024, 4096, 8192, 32_768, 100_000):
        check_quantile(random_values([17 if length < 2000 else 1, length], dtype), device, [0, 0.3, 1])


@pytest.mark.parametrize("length", [20, 5000, 120_000])
def test_any_number_of_quantiles_from_either_device(device, length):
    input = random_values([2, length], torch.float32)
    for count in (0, 1, 4, 5, 8, 9, 1000):
        q = torch.rand(count, dtype=torch.float64)
        check_quantile(input, device, q, layout="every other")
        check_quantile(input, device, q.tolist())


@pytest.mark.parametrize("kind", KINDS)
def test_one_long_awkward_row(device, kind):
    input = rows_of([kind], (1 << 21) + 3 if device == "cuda" else 300_001, torch.float32)
    check_quantile(input, device, [0, 0.0001, 0.5, 0.9], None)


@pytest.mark.parametrize("length", [10, 1000, 120_000])
def test_neighbours_on_both_sides_of_a_run_of_ties(device, length):
    input = (torch.randperm(length) >= length // 2).float().expand(9 if length == 10 else 2, -1)
    assert quantile(input.to(device), 0.5, 1).unique().tolist() == [0.5]


@pytest.mark.parametrize("shape", [(70_000, 8), (1 << 20, 2), (1200, 300), (300, 4200)], ids=str)
def test_many_rows(device, shape):
    check_quantile(random_values(shape, torch.float16), device, [0.2, 0.7])


@pytest.mark.parametrize("layout", LAYOUTS)
def test_channels_of_a_batch_with_a_mask(device, layout):
    for shape in [(3, 9, 2, 2), (4, 3, 20, 21), (5, 2, 150, 151)]:
        input, mask = random_values(shape, torch.bfloat16), torch.rand(shape[0], 1, *shape[2:]) < 0.6
        for q in (FEW, MANY):
            check_quantile(input, device, q, (0, 2, 3), layout=layout, mask=mask)
        check_quantile(input, device, FEW, (0, 3), True, layout=layout)


@pytest.mark.parametrize("length", [6, 3000, 120_000])
def test_nans_and_rows_with_nothing_shown(device, length):
    input, mask = torch.randn(10, length), torch.ones(10, length, dtype=torch.bool)
    input[0] = input[1, -1] = input[2, 1:] = input[3, 2] = nan
    mask[3, 2] = mask[4] = mask[5, :-1] = False
    for q, ignore_nan in [(FEW, False), (FEW, True), (MANY, False), (MANY, True)]:
        check_quantile(input, device, q, mask=mask, ignore_nan=ignore_nan)


def test_ranks_are_not_worked_out_in_a_narrow_float(device):
    input = torch.zeros(2**24 + 4, device=device)
    input[-1] = 1
    assert quantile(input, torch.tensor(1.0, device=device)).item() == 1
    half = {"dtype": torch.float16, "device": device}
    assert quantile(torch.ones(70_000, **half), torch.tensor(0.5, **half)).item() == 1


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
def test_infinite_huge_and_zero_neighbours(device, dtype):
    most = torch.finfo(dtype).max
    for row, expected in [
        ([1, inf], [1, inf, inf, inf]),
        ([-inf, 1], [-inf, -inf, -inf, 1]),
        ([inf, inf], [inf] * 4),
        ([-inf, inf], [-inf, nan, nan, inf]),
        ([most, -most], [-most, -most / 2, 0, most]),
        ([-0.0, -0.0], [0] * 4),
    ]:
        actual = quantile(torch.tensor(row, dtype=dtype, device=device), [0, 0.25, 0.5, 1]).cpu()
        wanted = torch.tensor(expected, dtype=dtype)
        torch.testing.assert_close(actual, wanted, rtol=1e-15, atol=0, equal_nan=True)
        assert not actual[actual == 0].signbit().any()


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16], ids=str)
def test_the_result_is_rounded_once(device, dtype):
    """By way of float32, a little over half a step would become a tie, and go to the even side."""
    above = 1 + torch.finfo(dtype).eps
    input = torch.tensor([1, above], dtype=dtype, device=device)
    assert quantile(input, [0.5, 0.5 + 1e-9]).tolist() == [1, above]


@pytest.mark.parametrize("length", [5, 3000, 120_000])
def test_a_q_outside_the_range_is_refused_on_the_host_and_gives_nan_on_a_gpu(device, length):
    input = torch.ones(9, length, device=device)
    for q in ([-1e-9, 0.5, nan], [1.001, 1, inf, -inf, 2, -1, 1e30, nan, 7]):
        with pytest.raises(ValueError, match="q must be from 0 to 1"):
            quantile(input, torch.tensor(q), 1)
        if device == "cuda":
            is_nan = quantile(input, torch.tensor(q, device=device), 1).isnan()
            assert is_nan.tolist() == [[index != 1] * 9 for index in range(len(q))]


def test_q_may_be_any_number_or_array(device):
    input = torch.arange(5, device=device)
    for q in (1, np.float32(1), torch.tensor(1), torch.tensor(1, dtype=torch.bfloat16, device=device)):
        assert quantile(input, q).tolist() == 4
    for q in ((0.25, 1), np.array([0.25, 1])):
        assert quantile(input, q).tolist() == [1, 4]


def test_0_dim_and_empty_inputs(device):
    for dim in (None, 0, -1, [0]):
        for keepdim in (False, True):
            assert quantile(torch.tensor(3, device=device), 0.4, dim, keepdim).tolist() == 3
    for q in (FEW, MANY):
        for rows in (1, 20):
            result = quantile(torch.empty(rows, 0, device=device), q, 1)
            assert_same_bits(result, torch.full([len(q), rows], nan))


@pytest.mark.parametrize("interpolation", INTERPOLATIONS)
def test_it_agrees_with_torch(device, interpolation):
    input, q = torch.randn(4, 101, 3, dtype=torch.float64), torch.tensor([0.125, 0.375, 0.9]).double()
    for dim, keepdim in [(None, False), (None, True), (1, True), (-1, False)]:
        actual = quantile(input.to(device), q, dim, keepdim, interpolation=interpolation)
        expected = torch.quantile(input, q, dim, keepdim, interpolation=interpolation)
        torch.testing.assert_close(actual.cpu(), expected)


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
@pytest.mark.parametrize("q", [FEW, MANY], ids=["few", "many"])
def test_elements_keep_the_signs_of_their_zeros(device, dtype, q):
    for rows, length in [(17, 1), (17, 9), (3, 3000), (2, 300_001)]:
        input = rows_of(["normal", "any bits", "rising"], length, dtype, rows)
        for ignore_nan in (False, True):
            check_quantile_elements(input, device, q, ignore_nan=ignore_nan)


def test_elements_need_floats_one_dimension_and_no_interpolation(device):
    elements, q = torch.ops.gpuops._quantile_elements, torch.tensor(0.5)
    input = torch.ones(2, 3, device=device)
    with pytest.raises(TypeError, match="a float type"):
        elements(input.int(), q, [1], "lower", False)
    with pytest.raises(ValueError, match="one dimension"):
        elements(input, q, [0, 1], "lower", False)
    with pytest.raises(ValueError, match="pick one element"):
        elements(input, q, [1], "linear", False)
