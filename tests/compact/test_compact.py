"""Compaction, against boolean indexing and numpy."""

import operator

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
    bits_of,
    laid_out,
    layouts,
    random_bits,
    random_values,
    seeds,
    shapes,
)
from tests.support.compaction import (
    WIDTHS,
    check_expansion,
    check_nonzero,
    check_result,
    indexed,
    sizes,
)
from torch_gpuops import compact, compact_if, compact_indices, expand_counts, nonzero

OPS = ["lt", "le", "gt", "ge", "eq", "ne"]
COMPARABLE = [dtype for dtype in DTYPES if dtype not in (torch.uint16, torch.uint32, torch.uint64)]


@given(seeds, st.sampled_from(DTYPES), shapes(0, 3), shapes(0, 2, 5), layouts, sizes, st.integers(0, 1))
def test_compact_any_shape_dtype_and_layout(device, seed, dtype, leading, trailing, layout, size, fill):
    torch.manual_seed(seed)
    input, mask = random_bits(leading + trailing, dtype), random_bits(leading, torch.bool)
    on_device = laid_out(mask, layout, device)
    result = compact(laid_out(input, layout, device), on_device, size=size, fill=fill)
    check_result(*result, indexed(input, mask), size, fill)
    check_result(*compact_indices(on_device, size=size), mask.flatten().nonzero()[:, 0], size, -1)


@pytest.mark.parametrize("dtype", WIDTHS)
@pytest.mark.parametrize("fraction", [0, 0.03, 0.5, 1])
def test_lengths_around_each_tile(device, dtype, fraction):
    tile = 22_528 // dtype.itemsize
    for length in [*around(512, 2048, tile, 4 * tile, 65_536), 2_000_003 * (4 if device == "cuda" else 1)]:
        mask = torch.rand(length) < fraction
        input = torch.where(mask, torch.randint(1, 128, [length]), 0).to(dtype)
        layout = "offset" if length % 2 else "contiguous"
        data, flags, kept = laid_out(input, layout, device), laid_out(mask, layout, device), input[mask]
        size = [None, length // 3, length + 100][length % 3]
        check_result(*compact(data, flags, size=size, fill=7), kept, size, 7)
        check_result(*compact_if(data, "gt", 0, size=size, fill=7), kept, size, 7)
        check_result(*compact_indices(flags, size=size, fill=-5), mask.nonzero()[:, 0], size, -5)
        queue, count = compact_if(data, "gt", 0, stable=False)
        assert count.item() == len(kept)
        np.testing.assert_array_equal(np.sort(as_numpy(queue)), np.sort(kept.numpy()))


@pytest.mark.parametrize(("rows", "width"), [(70_000, 3), (3000, 768), (1500, 33), (5, 100_001)])
@pytest.mark.parametrize("dtype", [torch.uint8, torch.float32])
def test_whole_rows_move(device, rows, width, dtype):
    input, mask = random_bits([rows, width], dtype), torch.arange(rows) * 7 % 11 < 5
    for size in (None, rows // 4, rows):
        result = compact(input.to(device), mask.to(device), size=size, fill=3)
        check_result(*result, indexed(input, mask), size, 3)


@pytest.mark.parametrize("size", [None, 100, 5000])
def test_a_list_shares_one_mask(device, size):
    mask = torch.rand(30, 100) < 0.3
    inputs = [
        random_bits([30, 100, *rest], dtype)
        for rest, dtype in zip([[], [3], [0], [2, 2]], WIDTHS, strict=True)
    ]
    results, count = compact([input.to(device) for input in inputs], mask.to(device), size=size, fill=1)
    for result, input in zip(results, inputs, strict=True):
        check_result(result, count, indexed(input, mask), size, 1)
    assert compact([], mask.to(device))[1].item() == mask.sum()


@pytest.mark.parametrize("repeats", [1, 10_000])
def test_any_nonzero_byte_is_true(device, repeats):
    flags = torch.tensor([2, 0, 255, 0, 1], dtype=torch.uint8).repeat(repeats)
    mask, positions = flags.to(device).view(torch.bool), flags.nonzero()[:, 0]
    check_result(*compact_indices(mask), positions)
    check_result(*compact(torch.arange(len(mask), device=device), mask), positions)
    assert compact_if(mask, "eq", True)[1].item() == 3 * repeats
    assert_same_bits(expand_counts(mask)[0], positions)


@pytest.mark.parametrize("dtype", COMPARABLE)
@pytest.mark.parametrize("op", OPS)
def test_compact_if_keeps_what_torch_would(device, dtype, op):
    specials = (
        torch.tensor([0.0, -0.0, 0.1, 2.5, 3, np.inf, -np.inf, np.nan]) if dtype in FLOATS else torch.zeros(1)
    )
    input = torch.cat([random_bits([3000], dtype), random_values([3000], dtype, 5), specials.to(dtype)])
    for value in (0, -0.0, 3, -3 if dtype.is_signed else 1, 2.5, 0.1, True, 127, np.inf, -np.inf, np.nan):
        kept = indexed(input, getattr(torch, op)(input, value))
        check_result(*compact_if(input.to(device), op, value), kept)
        check_result(*compact_if(input.to(device), op, torch.tensor(np.array(value), device=device)), kept)


@pytest.mark.parametrize("dtype", [torch.bool, *INTEGERS])
def test_compact_if_compares_the_true_values_of_integers(device, dtype):
    low, high = (0, 1) if dtype == torch.bool else (torch.iinfo(dtype).min, torch.iinfo(dtype).max)
    edges = {
        sign * 2**bits + step
        for sign in (-1, 1)
        for bits in (0, 7, 8, 24, 32, 53, 63, 64)
        for step in (-1, 0, 1)
    }
    elements = sorted({low, high, *(edge for edge in edges if low <= edge <= high)})
    input = torch.tensor(elements, dtype=dtype, device=device)
    tests = {op: getattr(operator, op) for op in OPS}
    bit_tests = {"any_bits": operator.and_, "no_bits": lambda x, value: not x & value}
    for value in [
        *(edge for edge in edges if -(2**63) <= edge < 2**64),
        -0.5,
        2.0**24,
        2.0**63,
        -(2.0**63),
        1e300,
    ]:
        held = torch.tensor(np.array(value), device=device) if value < 2**63 else value
        for op, test in (tests if isinstance(value, float) else tests | bit_tests).items():
            for constant in (value, held):
                assert compact_if(input, op, constant)[0].tolist() == [x for x in elements if test(x, value)]


@pytest.mark.parametrize("dtype", FLOATS[:3])
@pytest.mark.parametrize("op", OPS)
def test_a_finite_constant_never_becomes_infinite(device, dtype, op):
    input = torch.tensor([-np.inf, torch.finfo(dtype).min, 0, torch.finfo(dtype).max, np.inf], dtype=dtype)
    for value in (1e300, -1e300):
        check_result(
            *compact_if(input.to(device), op, value), input[getattr(torch, op)(input.double(), value)]
        )


@pytest.mark.parametrize("dtype", [torch.int8, torch.int16, torch.int32, torch.int64])
def test_keeping_the_odd_ones(device, dtype):
    input = random_bits([50_001], dtype)
    check_result(*compact_if(input.to(device), "any_bits", 1), input[input % 2 == 1])
    check_result(*compact_if(input.to(device), "no_bits", 6, size=99), input[input & 6 == 0], 99)


def test_numbers_and_masks_of_other_types(device):
    input = torch.arange(4.0, device=device)
    for value in (
        np.float32(1.5),
        np.float64(1.5),
        np.int8(1),
        np.array(1.5),
        input.mean(),
        torch.tensor(1.5),
    ):
        assert compact_if(input, "gt", value)[0].tolist() == [2, 3]
    for mask in ([False, True, True, False], np.array([False, True, True, False])):
        assert compact(input, mask)[0].tolist() == compact((input,), mask)[0][0].tolist() == [1, 2]


def test_a_compiled_function_sees_each_new_number(device):
    compiled = torch.compile(lambda x, s: compact_if(x + s, "gt", 2 * s, size=4), fullgraph=True)
    input = torch.tensor([1.0, 2, 3, 4], device=device)
    for step in range(12):
        shifted = input.cpu() + (s := step / 2 + 0.5)
        check_result(*compiled(input, s), shifted[shifted > 2 * s], 4)


def test_deterministic_mode_keeps_the_order(device):
    input = torch.arange(1_000_000, device=device)
    torch.use_deterministic_algorithms(True)
    try:
        result = compact_if(input, "any_bits", 1, stable=False)
    finally:
        torch.use_deterministic_algorithms(False)
    check_result(*result, torch.arange(1, 1_000_000, 2))


def test_a_view_is_not_copied(device):
    row, mask = torch.rand(1, 1024), torch.arange(10**6) % 400_000 == 0
    result = compact(row.to(device)[None].expand(10**6, 1024, 1024), mask.to(device))  # 4 TB.
    check_result(*result, row.expand(3, 1024, 1024))


@given(seeds, st.sampled_from(WIDTHS), shapes(1, 5, 6), sizes, st.data())
def test_any_view(device, seed, dtype, shape, size, data):
    torch.manual_seed(seed)
    order, rows = data.draw(st.permutations(range(len(shape)))), data.draw(st.integers(0, len(shape)))
    cuts = tuple(slice(data.draw(st.integers(0, 1)), None, data.draw(st.integers(1, 2))) for _ in shape)
    whole = random_bits([*shape, 8], dtype)
    input, on_device = (tensor[cuts].permute(*order, -1) for tensor in (whole, whole.to(device)))
    mask = random_bits(input.shape[:rows], torch.bool)
    check_result(*compact(on_device, mask.to(device), size=size, fill=1), indexed(input, mask), size, 1)


def test_a_view_of_many_dimensions(device):
    input, mask = random_bits([2] * 11, torch.int16), torch.tensor([False, True])
    result = compact(laid_out(input, "reversed dims", device), mask.to(device))
    check_result(*result, input[mask])


@given(seeds, st.sampled_from(DTYPES), shapes(), layouts, sizes)
def test_nonzero_of_any_shape_dtype_and_layout(device, seed, dtype, shape, layout, size):
    torch.manual_seed(seed)
    input = random_values(shape, dtype, 2)
    input = input.round() if dtype in FLOATS else input  # With zeros of both signs.
    check_nonzero(input, laid_out(input, layout, device), size)


@pytest.mark.parametrize("shape", [[100_003], [1001, 99], [3, 1, 70_001], [7, 11, 13, 5, 17]])
@pytest.mark.parametrize("dtype", [*WIDTHS, torch.float16])
def test_nonzero_of_many_tiles(device, shape, dtype):
    input = (bits_of(random_bits(shape, dtype)) * (torch.rand(shape) < 0.4)).view(dtype)
    for layout, size in [("contiguous", None), ("offset", 5000), ("contiguous", 300_000)]:
        check_nonzero(input, laid_out(input, layout, device), size)


@pytest.mark.parametrize("dtype", [torch.uint16, torch.uint32, torch.uint64])
def test_compact_if_on_wide_unsigned_integers(device, dtype):
    input, middle = random_bits([5000], dtype), torch.iinfo(dtype).max // 3
    check_result(
        *compact_if(input.to(device), "ge", middle), torch.from_numpy(input.numpy()[input.numpy() >= middle])
    )


@given(seeds, st.sampled_from(COMPARABLE), shapes(), layouts, st.sampled_from(OPS), sizes)
def test_compact_if_any_shape_and_layout(device, seed, dtype, shape, layout, op, size):
    torch.manual_seed(seed)
    input = random_values(shape, dtype, 4)
    result = compact_if(laid_out(input, layout, device), op, 1, size=size, fill=1)
    check_result(*result, input[getattr(torch, op)(input, 1)], size, 1)


@pytest.mark.parametrize("size", [1000, 80_000])
def test_a_queue_of_fixed_size_holds_distinct_kept_elements(device, size):
    queue, count = compact_if(
        torch.arange(100_000, device=device), "lt", 60_000, size=size, fill=-1, stable=False
    )
    kept = queue[:60_000].cpu()
    assert count.item() == 60_000
    assert len(kept.unique()) == len(kept) and kept.min() >= 0 and kept.max() < 60_000
    assert (queue[60_000:] == -1).all()


@given(seeds, st.sampled_from([torch.bool, *INTEGERS]), shapes(0, 3), layouts, sizes)
def test_expand_counts(device, seed, dtype, shape, layout, size):
    torch.manual_seed(seed)
    counts = random_values(shape, dtype, 6)
    check_expansion(counts, laid_out(counts, layout, device), size)


@pytest.mark.parametrize("dtype", [torch.int8, torch.int32, torch.int64])
def test_expand_counts_of_many_items(device, dtype):
    for length in around(64, 512, 2048, 16_384, 100_000):
        counts = random_values([length], dtype, 5)
        check_expansion(counts, laid_out(counts, "offset", device), [None, length, 3 * length][length % 3])


def test_expand_counts_with_long_gaps_and_huge_counts(device):
    counts = torch.zeros(300_000, dtype=torch.int32)
    counts[[5, 6, 150_000, -1]] = torch.tensor([1_000_000, 1, 513, 70_000], dtype=torch.int32)
    check_expansion(counts, counts.to(device))


def test_counts_whose_sum_overflows_are_safe(device):
    owners, ranks, count = expand_counts(torch.tensor([2, *[2**62] * 9000], device=device), size=4)
    assert (owners.tolist(), ranks.tolist(), count.item()) == ([0, 0, 1, 1], [0, 1, 0, 1], 2**63 - 1)


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda x: compact(x, x), TypeError, "compact: mask must be bool, got uint8"),
        (lambda x: compact(x, x[1:] > 0), ValueError, "mask must have the shape of the leading dimensions"),
        (lambda x: compact(x, x > 0, size=-1), ValueError, "size must be None or at least 0, got -1"),
        (lambda x: compact(x, x > 0, size=9, fill=300), ValueError, "fill must fit uint8, got 300"),
        (
            lambda x: compact_if(x, ">", 0),
            ValueError,
            "op must be lt, le, gt, ge, eq, ne, any_bits or no_bits, got '>'",
        ),
        (lambda x: compact_if(x, "gt", 1j), TypeError, "value must be a real number"),
        (lambda x: compact_if(x, "gt", x), ValueError, "value must be a number or a 0-dim tensor"),
        (lambda x: compact_if(x, "any_bits", 1.0), TypeError, "value must be an integer for a test of bits"),
        (lambda x: compact_if(x / 2, "no_bits", 1), TypeError, "input must be an integer type or bool for"),
        (lambda x: nonzero(x.view(4, *[1] * 64)), ValueError, "at most 64 dimensions, got 65"),
        (lambda x: compact_indices(x), TypeError, "mask must be bool, got uint8"),
        (lambda x: expand_counts(x.float()), TypeError, "counts must be an integer type"),
    ],
)
def test_bad_arguments(device, call, error, message):
    with pytest.raises(error, match=message):
        call(torch.arange(4, dtype=torch.uint8, device=device))
