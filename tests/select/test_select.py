"""topk and kthvalue, against a stable sort on the CPU."""

from math import inf, nan

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from tests.support import (
    DTYPES,
    FLOATS,
    INTEGERS,
    LAYOUTS,
    around,
    assert_same_bits,
    layouts,
    random_bits,
    random_values,
    seeds,
    shapes,
)
from tests.support.selection import KINDS, check_kthvalue, check_topk, rows_of
from torch_gpuops import kthvalue, topk

WIDTHS = [torch.uint8, torch.bfloat16, torch.float32, torch.int64]
draws = st.sampled_from([random_bits, random_values])


@given(seeds, st.sampled_from(DTYPES), shapes(1), layouts, st.data())
def test_any_shape_dtype_and_layout(device, seed, dtype, shape, layout, data):
    torch.manual_seed(seed)
    dim = data.draw(st.integers(-len(shape), len(shape) - 1))
    length = shape[dim] = data.draw(st.sampled_from([shape[dim], 40, 300]))
    input, k = data.draw(draws)(shape, dtype), data.draw(st.integers(0, length))
    largest, is_sorted, keepdim, has_lengths, is_narrow = (data.draw(st.booleans()) for _ in range(5))
    options = {"sorted": is_sorted, "index_dtype": torch.int32 if is_narrow else None}
    if has_lengths:
        options["lengths"] = torch.randint(-2, length + 3, input.movedim(dim, -1).shape[:-1])
    check_topk(input, device, [k], dim, largest, layout=layout, **options)
    if k > 0:
        check_kthvalue(input, device, [k], dim, keepdim, layout=layout)


@given(seeds, st.sampled_from(DTYPES), st.sampled_from(list(KINDS)), layouts, st.booleans())
def test_long_rows_of_any_length_and_k(device, seed, dtype, kind, layout, largest):
    torch.manual_seed(seed)
    length = int(2 ** (8 + 8.5 * torch.rand(())))
    k, rank = int(length ** torch.rand(())), int(length * torch.rand(())) + 1
    input = rows_of([kind], length, dtype, 1 + seed % 3)
    check_topk(input, device, [k], largest=largest, layout=layout)
    check_kthvalue(input, device, [rank], layout=layout)


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_every_bit_pattern(device, dtype):
    for rows, length in [(37, 20), (9, 250), (3, 3000), (1, 70_001)]:
        input = random_bits([rows, length], dtype)
        for largest in (False, True):
            check_topk(input, device, [1, 13, length // 3], largest=largest, layout="offset")
        check_kthvalue(input, device, [1, 2, length // 2, length - 1, length], layout="offset")


def test_any_nonzero_byte_is_true(device):
    input = torch.tensor([0, 2, 0, 255, 1], dtype=torch.uint8, device=device).view(torch.bool)
    assert topk(input, 4).indices.tolist() == [1, 3, 4, 0]
    assert kthvalue(input, 4).indices.item() == 3


@pytest.mark.parametrize("dtype", WIDTHS, ids=str)
def test_lengths_around_each_threshold(device, dtype):
    for length in around(2, 16, 32, 64, 256, 1024, 4096, 8192, 32_768, 100_000):
        input = rows_of(["normal", "any bits"], length, dtype, 17 if length < 2000 else 1)
        check_topk(input, device, {min(k, length) for k in (1, 8, 50)})
        check_kthvalue(input, device, {1, length // 2 + 1, length})


@pytest.mark.parametrize("dtype", WIDTHS, ids=str)
def test_k_around_each_threshold(device, dtype):
    for length in (256, 4097, 40_000):
        ks = [k for k in (0, *around(2, 32, 64, 256, 1024, 2048, 4096, length)) if k <= length]
        input = rows_of(["normal", "any bits"], length, dtype, 9 if length == 256 else 2)
        check_topk(input, device, ks)
        check_topk(input, device, ks[::3], largest=False, sorted=False, index_dtype=torch.int32)


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float32, torch.float64], ids=str)
def test_awkward_rows_of_a_vocabularys_length(device, dtype):
    input = rows_of(KINDS, 131_072, dtype)
    check_topk(input, device, [50, 2048, 20_000])
    check_kthvalue(input, device, [1, 50_000, 131_000])


@pytest.mark.parametrize("kind", KINDS)
def test_one_long_awkward_row(device, kind):
    input = rows_of([kind], (1 << 21) + 3 if device == "cuda" else 300_001, torch.float32)[0]
    check_topk(input, device, [1, 1024, 70_000])
    check_kthvalue(input, device, [7, len(input) // 2, len(input)])


@pytest.mark.parametrize("shape", [(70_000, 8), (1 << 20, 2), (1200, 300), (300, 4200)], ids=str)
def test_many_rows(device, shape):
    input = random_values(shape, torch.float16)
    check_topk(input, device, [2])
    check_kthvalue(input, device, [2])


@pytest.mark.parametrize("dtype", WIDTHS, ids=str)
def test_every_misalignment(device, dtype):
    storage = random_values([2 * 9001 + 16], dtype).to(device)
    for offset in range(16 // dtype.itemsize):
        input = storage[offset:][: 2 * 9001].view(2, -1)
        values, indices = input.cpu().sort(stable=True)
        assert_same_bits(topk(input, 40, largest=False).indices, indices[:, :40])
        assert_same_bits(kthvalue(input, 4000).values, values[:, 3999])


@pytest.mark.parametrize("layout", LAYOUTS)
def test_long_columns_and_middle_dimensions(device, layout):
    for shape, dim in [((9000, 19), 0), ((2, 5000, 3), 1), ((5, 70, 67), 1), ((40_000, 2), 0)]:
        input = random_values(shape, torch.float32)
        lengths = torch.randint(shape[dim], input.movedim(dim, -1).shape[:-1])
        check_topk(input, device, [3, shape[dim] // 2], dim, layout=layout, lengths=lengths)
        check_kthvalue(input, device, [shape[dim] // 3], dim, layout=layout)


def test_more_dimensions_than_a_view_of_rows_has(device):
    input = random_values([2, 3, 2, 9, 2, 3, 2], torch.int16)
    check_topk(input, device, [4], 3, layout="reversed dims")
    check_kthvalue(input, device, [4], 3, layout="reversed dims")


def test_expanded_rows_and_columns(device):
    row = torch.tensor([3.0, 9, 1], device=device)
    assert topk(row.expand(50, 3), 2).indices.tolist() == [[1, 0]] * 50
    assert topk(row.expand(50_000, 3), 2, 0).indices.tolist() == [[0] * 3, [1] * 3]
    assert kthvalue(row.expand(50_000, 3), 40_000, 0).indices.tolist() == [39_999] * 3


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_short_rows_are_padded_with_the_worst_value(device, dtype):
    for length, ks in [(12, [5, 12]), (9000, [5, 100, 5000])]:
        input = rows_of(["normal", "mostly least", "any bits"], length, dtype, 9)
        lengths = torch.tensor([0, 1, 4, 5, 6, length // 2, length, length + 1, -3])
        for largest in (False, True):
            check_topk(input, device, ks, largest=largest, lengths=lengths, sorted=largest)


@pytest.mark.parametrize("dtype", INTEGERS, ids=str)
def test_lengths_of_any_integer_dtype_are_clamped(device, dtype):
    limits = torch.iinfo(dtype)
    lengths = torch.tensor([limits.min, 3, limits.max], dtype=dtype)
    check_topk(torch.randn(3, 300), device, [5], lengths=lengths, layout="every other")


def test_lengths_broadcast(device):
    for lengths in (torch.tensor(3), torch.tensor([[2], [9]]), torch.tensor([1, 0, 7])):
        check_topk(torch.randn(2, 3, 8), device, [4], lengths=lengths)


def test_ties_keep_their_order_at_any_batch_size(device):
    assert topk(torch.tensor([7, 1, 7, 7, 0], device=device), 2).indices.tolist() == [0, 2]
    for rows in (1, 2, 33, 300):
        assert topk(torch.zeros(rows, 5000, device=device), 3).indices.tolist() == [[0, 1, 2]] * rows


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
def test_infinities_nans_and_zeros(device, dtype):
    for row, expected in [
        ([-inf, 2, -inf, -inf], [1, 0, 2]),
        ([1, nan, inf, -nan], [1, 3, 2]),
        ([-1, -0.0, 0.0, -0.0], [1, 2, 3]),
    ]:
        input = torch.tensor(row, dtype=dtype)
        values, indices = topk(input.to(device), 3)
        assert indices.tolist() == expected
        assert_same_bits(values, input[expected])
    zeros = torch.tensor([0.0, -0.0], dtype=dtype).repeat(2, 10_000)
    check_topk(zeros, device, [5, 300])
    check_kthvalue(zeros, device, [1, 2, 15_002])


@pytest.mark.parametrize("rows", [1, 33])
def test_neighbouring_floats_do_not_overflow_the_candidates(device, rows):
    rising = 1 + torch.arange(20_000) * 2.0**-23
    for row in (rising, rising.flip(0), rising[torch.randperm(20_000)]):
        indices = topk(row.repeat(rows, 1).to(device), 2048).indices
        assert_same_bits(indices, row.argsort(descending=True)[:2048].expand(rows, -1))


def test_0_dim_and_empty_inputs(device):
    scalar = torch.tensor(2.5, device=device)
    for dim in (0, -1):
        for values, indices in (
            topk(scalar, 1, dim),
            kthvalue(scalar, 1, dim),
            kthvalue(scalar, 1, dim, True),
        ):
            assert (values.tolist(), indices.tolist()) == (2.5, 0)
    assert topk(scalar, 1, lengths=torch.tensor(0, device=device)).indices.tolist() == -1
    assert topk(scalar, 0).values.shape == (0,)
    assert topk(torch.empty(3, 0, device=device), 0).values.shape == (3, 0)
    assert kthvalue(torch.empty(0, 5, device=device), 5).values.shape == (0,)
    with pytest.raises(ValueError, match="kthvalue: k must be from 1 to 0, got 1"):
        kthvalue(torch.empty(3, 0, device=device), 1)


def test_the_results_are_torchs_named_tuples(device):
    input = torch.randn(5, device=device)
    assert type(topk(input, 2)) is type(torch.topk(input, 2))
    assert type(kthvalue(input, 2)) is type(torch.kthvalue(input, 2))


def test_deterministic_mode_sorts(device):
    input = torch.randn(3, 20_000, device=device)
    torch._C._set_deterministic_algorithms(True)
    try:
        results = [topk(input, k, sorted=False) for k in (20, 5000)]
    finally:
        torch._C._set_deterministic_algorithms(False)
    for values, indices in results:
        assert_same_bits(indices, topk(input, values.shape[1]).indices)


def test_int32_indices_are_refused_for_a_row_too_long(device):
    with pytest.raises(ValueError, match="index_dtype must be int64 for rows of 2147483649, got int32"):
        topk(torch.zeros((), device=device).expand(2**31 + 1), 1, index_dtype=torch.int32)


@pytest.mark.parametrize(
    "dtype", [torch.uint8, torch.int16, torch.bfloat16, torch.int32, torch.int64], ids=str
)
@pytest.mark.parametrize(
    "values", [[7], [7, 8, 9], [0, 1, 120], list(range(0, 120, 10))], ids=lambda values: str(values[:3])
)
def test_many_copies_of_a_few_values(device, dtype, values):
    """Close ones are told apart by position, and those far apart crowd the bins of the sort on chip."""
    input = torch.tensor(values, dtype=dtype)[torch.randint(len(values), [3, 4001])]
    if dtype.itemsize > 1:
        input[0, 5] = 30_000
    for largest in (False, True):
        check_topk(input, device, [40, 700, 2500], largest=largest)
