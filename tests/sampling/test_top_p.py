"""top_k_top_p, against a sort and a running sum in float64."""

from math import inf, nan

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from tests.support import FLOATS, INTEGERS, LAYOUTS, around, assert_same_bits, layouts, seeds, shapes
from tests.support.sampling import check_top_k_top_p
from tests.support.selection import KINDS, rows_of
from torch_gpuops import top_k_top_p

every_float = pytest.mark.parametrize("dtype", FLOATS, ids=str)
USUAL = [(50, None), (None, 0.9), (50, 0.9)]


def kept(logits, k=None, p=None):
    return (top_k_top_p(logits, k, p) != -inf).nonzero().flatten().tolist()


@given(seeds, st.sampled_from(FLOATS), shapes(max_dims=3, longest=4), layouts, st.data())
def test_any_shape_dtype_and_layout(device, seed, dtype, rows, layout, data):
    torch.manual_seed(seed)
    length = data.draw(st.integers(1, 300))
    logits = (torch.randn(*rows, length) * data.draw(st.sampled_from([0.01, 1, 30]))).to(dtype)
    k_shape, p_shape = (data.draw(st.sampled_from([[], rows, [*rows, 1], rows[1:]])) for _ in range(2))
    k, p = torch.randint(-2, length + 3, k_shape), (torch.rand(p_shape) * 1.2 - 0.1).relu()
    check_top_k_top_p(logits, device, [(k, p), (k, None), (None, p), (None, None)], layout=layout)


@given(seeds, st.sampled_from(FLOATS), st.sampled_from(list(KINDS)), layouts)
def test_long_rows_of_any_length(device, seed, dtype, kind, layout):
    torch.manual_seed(seed)
    length = int(2 ** (8 + 8.5 * torch.rand(())))
    k, p = int(length ** torch.rand(())), torch.rand(()).item()
    logits = rows_of([kind], length, dtype, 1 + seed % 3)
    check_top_k_top_p(logits, device, [(k, p), (None, p)], layout=layout)


@every_float
def test_every_finite_bit_pattern(device, dtype):
    for length in (9, 3000, 50_001):
        logits = rows_of(["any bits"], length, dtype, 2).nan_to_num(0)
        check_top_k_top_p(logits, device, USUAL, layout="offset")


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64], ids=str)
def test_lengths_and_k_around_each_threshold(device, dtype):
    for length in around(2, 32, 256, 1024, 4096, 8192, 32_768):
        check_top_k_top_p(torch.randn(2, length, dtype=dtype), device, USUAL)
    settings = [(k, p) for k in around(1, 2048, 4096, 8192, 30_000) for p in (None, 0.99)]
    check_top_k_top_p(torch.randn(1, 30_000, dtype=dtype), device, settings)


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float32], ids=str)
def test_awkward_rows_of_a_vocabularys_length(device, dtype):
    check_top_k_top_p(rows_of(KINDS, 131_072, dtype), device, [*USUAL, (20_000, 0.999)])


def test_many_small_masses_add_up_in_a_long_row(device):
    """Each is under 2^-22 of the greatest's, and together they are a third of all."""
    logits = torch.rand((1 << 21) + 5) - 15.8
    logits[77] = 0
    check_top_k_top_p(logits, device, [(None, 0.6), (None, 0.9), (2_000_000, 0.9)])


@pytest.mark.parametrize("shape", [(70_000, 8), (1200, 300), (300, 4200)], ids=str)
def test_many_rows_with_their_own_settings_on_either_device(device, shape):
    logits, k, p = torch.randn(shape).half(), torch.randint(shape[1], shape[:1]), torch.rand(shape[0])
    check_top_k_top_p(logits, device, [(k, p)])
    on_device = top_k_top_p(logits.to(device), k.to(device), p.to(device))
    assert_same_bits(top_k_top_p(logits.to(device), k, p), on_device)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_long_rows_in_any_layout(device, layout):
    check_top_k_top_p(3 * torch.randn(2, 2, 20_001), device, USUAL, layout=layout)


@pytest.mark.parametrize("length", [200, 50_257, 151_936, 262_144])
def test_a_row_keeps_the_same_tokens_in_any_batch(device, length):
    """Flat logits put many tokens within the tolerance of p, where any change in a sum would show."""
    row = (torch.randn(length) / 10).to(device)
    for k, p in [(None, 0.9), (length // 3, 0.5), (40, 0.7)]:
        alone = top_k_top_p(row, k, p)
        for rows in (3, 16, 40, 64, 300) if device == "cuda" else (3, 9):
            batch = torch.randn(rows, length, device=device)
            batch[-1] = row
            assert_same_bits(top_k_top_p(batch, k, p)[-1], alone)


@every_float
def test_p_at_the_edges(device, dtype):
    def logits(*masses):
        return torch.tensor(masses, dtype=torch.float64).log().to(device, dtype)

    assert kept(logits(1, 1e-10, 1e-10), p=1) == [0, 1, 2]
    assert kept(logits(0.5, 0.25, 0.125, 0.125), p=0.76) == [0, 1, 2]
    assert kept(logits(1, 1, 1, 1), p=0.5) == [0, 1]
    assert kept(logits(0.4, 0.3, 0.2, 0.1), k=2, p=0.55) == [0]  # p is a share of what k keeps.
    # The host refuses a p below 0 or NaN, so only a GPU's tensor can hold one.
    negative, not_a_number = (
        [torch.tensor(p, device=device) for p in ps if device == "cuda"] for ps in [(-1, -inf), (nan,)]
    )
    for p in (0, 1e-300, *negative):
        assert kept(logits(0.2, 0.7, 0.1), p=p) == [1]
    for p in (2, inf, *not_a_number):
        assert kept(logits(0.2, 0.7, 0.1), p=p) == [0, 1, 2]


@every_float
def test_a_greatest_that_is_not_finite_shares_all_the_mass_with_its_equals(device, dtype):
    def logits(*values):
        return torch.tensor(values, dtype=dtype, device=device)

    assert kept(logits(1e4, inf, 2e4, -3e4), p=0.9) == [1]
    assert kept(logits(1e4, inf, 2e4, -3e4), p=1) == [0, 1, 2, 3]
    assert kept(logits(1e4, inf, 2e4, -3e4), k=2) == [1, 2]
    assert kept(logits(inf, 5, inf, inf, inf), p=0.9) == [0, 2, 3, 4]
    assert kept(logits(inf, 5, inf, inf, inf), p=0.5) == [0, 2]
    assert kept(logits(inf, 5, inf, inf, inf), k=2, p=0.5) == [0]
    assert kept(logits(inf, nan, 5, -nan), p=0.9) == [1, 3]
    assert kept(logits(-inf, -inf), p=0.9) == []


def test_zeros_of_both_signs_tie_and_keep_their_bits(device):
    check_top_k_top_p(torch.tensor([-0.0, 0.0]).repeat(2, 10_000), device, [(3, None), (None, 0.3)])


@pytest.mark.parametrize("dtype", INTEGERS, ids=str)
def test_k_of_any_integer_dtype(device, dtype):
    limits = torch.iinfo(dtype)
    k = torch.tensor([limits.min, 3, limits.max], dtype=dtype)
    check_top_k_top_p(torch.randn(3, 300), device, [(k, None)], layout="every other")


def test_k_and_p_may_be_numpy_numbers(device):
    assert kept(torch.zeros(9, device=device), np.int32(4), np.float32(0.5)) == [0, 1]


def test_0_dim_and_empty_inputs(device):
    assert top_k_top_p(torch.tensor(2.0, device=device), 1, 0.5).tolist() == 2
    for shape in [(0, 5), (5, 0)]:
        k = torch.ones(shape[0], dtype=torch.int32, device=device)
        assert top_k_top_p(torch.empty(shape, device=device), k, 0.5).shape == shape


@pytest.mark.parametrize("mask", [-1e9, torch.finfo(torch.float32).min])
def test_finite_masks_and_outliers_stretch_the_range(device, mask):
    logits = torch.randn(3, 20_000) * torch.tensor([[1], [1e-4], [1e3]])
    logits[:, 5000:], logits[1, 77] = mask, 3
    check_top_k_top_p(logits, device, [*USUAL, (4000, 0.999), (12_000, None)])


def test_few_values_and_regular_spacings(device):
    """The copies of the greatest logit may fill k or fall short. Large logits may all meet in one thread."""
    ulps = torch.randint(3, [2, 40_000], dtype=torch.int32)
    ulps[1].clamp_(max=1)[::2000] = 2
    spaced = torch.randn(3, 40_000)
    for row, spacing in zip(spaced, (16, 128, 1024), strict=True):
        row[spacing - 1 :: spacing] += 10
    logits = torch.cat([(torch.ones(1).view(torch.int32) + ulps).view(torch.float32), spaced])
    for_each_row = [torch.full([len(logits)], k) for k in (20, 21, 50, 300)]
    check_top_k_top_p(logits, device, [(k, p) for k in for_each_row for p in (None, 0.9)])


def test_p_at_each_edge_between_sparse_tokens(device):
    """The estimated masses err by up to a percent, so here a guess often falls on the wrong token."""
    logits = torch.rand(5000) - 25
    logits[torch.randperm(5000)[:6]] = falling = torch.tensor([0, -1.003, -2.011, -3.5, -5.007, -6.6])
    edges = falling.double().softmax(-1).cumsum(-1)[:5]
    p = torch.cat([edges - 3e-5, edges + 3e-5])
    counts = top_k_top_p(logits.to(device).expand(10, -1), p=p).isfinite().sum(-1)
    assert counts.tolist() == [1, 2, 3, 4, 5, 2, 3, 4, 5, 6]


def test_subnormals_stay_apart_when_torch_flushes_them():
    logits = torch.arange(-3000, 3000).mul(2.0**-149).where(torch.arange(6000) % 3 != 0, 0)
    expected = [top_k_top_p(logits, k) for k in (10, 2500)]
    torch.set_flush_denormal(True)
    try:
        actual = [top_k_top_p(logits, k) for k in (10, 2500)]
    finally:
        torch.set_flush_denormal(False)
    for one, other, k in zip(actual, expected, (10, 2500), strict=True):
        assert_same_bits(one, other)
        assert one.isfinite().sum() == k


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64], ids=str)
def test_k_reaches_past_many_nans(device, dtype):
    """A guess that overlooked the NaNs would take thousands of rounds over so many octaves."""
    logits = (torch.randn(2, 20_000) * torch.rand(2, 20_000).mul(200).sub(100).exp2()).to(dtype)
    logits[:, ::2] = nan
    check_top_k_top_p(logits, device, [(10_001, None), (10_040, None), (15_000, None)])
