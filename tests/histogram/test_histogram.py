"""Histograms and bin counts, against numpy."""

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
from tests.support.histograms import check_histogram, comparable, numpy_edges, rows_of
from torch_gpuops import bincount, bincount2d, histogram, histogram_edges
from torch_gpuops._methods import forcing


@st.composite
def selections(draw, shape):
    """`dim`, and the shape of a tensor that broadcasts."""
    dim = draw(st.none() | st.lists(st.sampled_from(range(len(shape))), unique=True)) if shape else None
    trailing = shape[draw(st.integers(0, len(shape))) :]
    return dim, [draw(st.sampled_from([size, 1])) for size in trailing]


@given(seeds, st.sampled_from(DTYPES), shapes(0, 5, 6), layouts, st.integers(1, 40), st.data())
def test_any_shape_dtype_and_layout(device, seed, dtype, shape, layout, bins, data):
    torch.manual_seed(seed)
    dim, smaller = data.draw(selections(shape))
    bounds = data.draw(st.sampled_from([None, (-20, 50.5), (3, 3), (0, 1)]))
    mask = data.draw(st.sampled_from([None, random_bits(smaller, torch.bool)]))
    weight = data.draw(st.sampled_from([None, random_values(smaller, data.draw(st.sampled_from(DTYPES)))]))
    check_histogram(random_values(shape, dtype), device, bins, bounds, dim, mask, weight, layout)


@pytest.mark.parametrize("dtype", DTYPES)
def test_long_rows(device, dtype):
    for length in around(4096 // dtype.itemsize, 65_536 // dtype.itemsize):
        check_histogram(random_values([length], dtype), device, 100, (-50, 77), layout="offset")
    input = random_values([3, 100_003], dtype)
    check_histogram(input, device, dim=[1])
    check_histogram(input, device, 33, dim=[1], mask=torch.rand(100_003) < 0.7)
    check_histogram(input, device, 33, dim=[1], weight=torch.rand(3, 100_003))


@pytest.mark.parametrize("bins", [1, 2048, 16_000, 58_112, 58_113, 65_536, 116_224, 116_225, 1_000_000])
@pytest.mark.parametrize("dtype", [torch.int16, torch.float32])
def test_bin_counts_around_each_kind_of_table(device, bins, dtype):
    check_histogram(random_values([300_000], dtype, 10_000), device, bins, (-9000, 9000.5))


@pytest.mark.parametrize("ids", [[6], [7], [6, 7], [65_534, 65_535]])
def test_counters_of_16_bits_that_wrap(device, ids):
    input = torch.tensor(ids, dtype=torch.int32, device=device).repeat(20_000_000 // len(ids))
    counts = bincount(input, 65_536)
    assert counts[ids].tolist() == [20_000_000 // len(ids)] * len(ids)
    assert counts.sum().item() == 20_000_000


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
@pytest.mark.parametrize("bounds", [(-3, 5), (-60_000.0, 60_000.0)])
def test_every_16_bit_pattern_many_times(device, dtype, bounds):
    patterns = torch.arange(-32_768, 32_768).short().view(dtype)
    repeats = 700 if device == "cuda" else 40
    values = comparable(patterns)
    expected, _ = np.histogram(values[np.isfinite(values)], numpy_edges(values, dtype, 2048, bounds))
    for method in ("histogram.patterns", "histogram.wide_counters"):
        with forcing(method):
            counts = histogram(patterns.to(device).repeat(repeats), 2048, *bounds)
        np.testing.assert_array_equal(as_numpy(counts), expected * repeats)


@pytest.mark.parametrize("channels", [2, 3, 4, 5, 64])
@pytest.mark.parametrize("dtype", [torch.uint8, torch.bfloat16, torch.float32])
def test_channels_last_batches(device, channels, dtype):
    pixels = random_values([2, 61, 3001 // channels, channels], dtype)
    check_histogram(pixels, device, dim=[1, 2], layout="offset")
    check_histogram(pixels, device, 50, (0, 90), dim=[0, 1, 2])
    check_histogram(pixels.permute(0, 3, 1, 2), device, 50, (0, 90), dim=[0, 2, 3])


@pytest.mark.parametrize("dtype", [torch.uint8, torch.float32])
def test_many_short_runs(device, dtype):
    points = random_values([2, 40_001, 4], dtype)
    expected = np.histogram(as_numpy(points[..., :3]), 25, (0, 100))[0]
    np.testing.assert_array_equal(as_numpy(histogram(points.to(device)[..., :3], 25, 0, 100)), expected)
    check_histogram(points, device, 25, dim=[1, 2], mask=torch.rand(40_001, 1) < 0.5)


def test_more_rows_than_a_grid_has(device):
    images = torch.randint(8, [70_000, 4, 4], dtype=torch.uint8)
    expected = torch.nn.functional.one_hot(images.long(), 8).sum((1, 2))
    assert_same_bits(histogram(images.to(device), 8, 0, 8, dim=(1, 2)), expected)
    assert_same_bits(histogram(images.float().to(device), 8, 0, 8, dim=(1, 2)), expected)


@pytest.mark.parametrize("dtype", [torch.uint8, torch.int32])
def test_thousands_of_long_rows(device, dtype):
    ids = torch.randint(100, [2200, 4099], dtype=dtype)
    expected = torch.zeros(2200, 100, dtype=torch.int64).scatter_add_(
        1, ids.long(), torch.ones_like(ids).long()
    )
    assert_same_bits(bincount(ids.to(device), 100, dim=1), expected)


@given(
    st.sampled_from([np.float32, np.float64]),
    st.integers(1, 3000),
    st.floats(-1e4, 1e4),
    st.floats(1e-3, 1e5),
)
def test_edges_and_their_neighbours_fall_as_in_numpy(device, dtype, bins, low, width):
    edges = np.linspace(low, low + width, bins + 1).astype(dtype)
    values = np.concatenate([edges, np.nextafter(edges, dtype(np.inf)), np.nextafter(edges, dtype(-np.inf))])
    counts = histogram(torch.from_numpy(values).to(device), bins, low, low + width)
    np.testing.assert_array_equal(as_numpy(counts), np.histogram(values, edges)[0])


@pytest.mark.parametrize("dtype", FLOATS)
def test_nans_and_infinities_are_dropped(device, dtype):
    input = random_values([2, 20_000], dtype)
    input[0, ::3], input[0, 1::7], input[0, 2::11], input[1] = np.nan, np.inf, -np.inf, np.nan
    check_histogram(input, device, dim=[1])
    check_histogram(input[:, :50], device, dim=[1])


@pytest.mark.parametrize(("dtype", "count"), [(torch.float32, 20_000_000), (torch.float16, 3000)])
def test_counters_do_not_saturate(device, dtype, count):
    assert histogram(torch.full([count], 0.25, dtype=dtype, device=device), 2, 0, 1).tolist() == [count, 0]


def test_bin_arithmetic(device):
    for n in range(1, 301):
        assert histogram(torch.arange(n, dtype=torch.float32, device=device), n, 0, n).tolist() == [1] * n
    assert histogram(torch.arange(10, device=device), 4, 0, 10).tolist() == [3, 2, 3, 2]
    assert (
        histogram(torch.tensor(0.75, dtype=torch.bfloat16, device=device), 1000, 0, 1).argmax().item() == 750
    )


@pytest.mark.parametrize(
    ("values", "dtype", "bounds"),
    [
        ([-30_000, -1, 0, 30_000], torch.int16, (-32_768, 32_767)),
        ([-3e38, -1e38, 1e38, 3e38], torch.float32, ()),
        ([-1.2e308, -4e307, 4e307, 1.2e308], torch.float64, ()),
    ],
)
@pytest.mark.parametrize("repeats", [1, 5000])
def test_ranges_whose_width_overflows(device, values, dtype, bounds, repeats):
    input = torch.tensor(values, dtype=dtype, device=device).repeat(repeats)
    assert histogram(input, 4, *bounds).tolist() == [repeats] * 4


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64, torch.int64])
def test_a_range_lost_to_rounding(device, dtype):
    assert histogram(torch.full([3], 1e17, dtype=dtype, device=device)).sum().item() == 3


def test_one_bound_given(device):
    input = torch.tensor([1.0, 2, 3, 9], device=device)
    assert histogram_edges(input, 2, min=-1).tolist() == [-1, 4, 9]
    assert histogram_edges(input, 2, max=3).tolist() == [1, 2, 3]
    assert histogram(input, 2, min=20).tolist() == [0, 0]


def test_bytes_need_no_arguments(device):
    input = torch.tensor([0, 7, 7, 255], dtype=torch.uint8, device=device)
    assert_same_bits(torch.ops.gpuops.histogram(input), torch.bincount(input.cpu(), minlength=256))


@pytest.mark.parametrize("length", [50, 50_000])
def test_uneven_edges(device, length):
    input, edges = torch.randn(3, length), torch.tensor([-np.inf, -1, -1, 0.1, 0.11, 2, 50])
    expected = np.stack([np.histogram(row, edges)[0] for row in input])
    np.testing.assert_array_equal(as_numpy(histogram(input.to(device), edges.to(device), dim=1)), expected)


def test_thirty_million_bins(device):
    assert (bincount(torch.arange(30_000_000, dtype=torch.int32, device=device), 30_000_000) == 1).all()


@given(seeds, st.sampled_from([torch.bool, *INTEGERS]), shapes(), layouts, st.integers(0, 70), st.data())
def test_bincounts(device, seed, dtype, shape, layout, size, data):
    torch.manual_seed(seed)
    dim, smaller = data.draw(selections(shape))
    tensors = (
        random_values(shape, dtype),
        random_values(shape, torch.int16, 4),
        random_bits(smaller, torch.bool),
    )
    (ids, kept), (cols, _), (masks, _) = (rows_of(as_numpy(t).astype(np.int64), shape, dim) for t in tensors)
    singles, pairs = np.zeros([len(ids), size], np.int64), np.zeros([len(ids), size, 3], np.int64)
    for (row, index), id in np.ndenumerate(ids):
        if masks[row, index] and 0 <= id < size:
            singles[row, id] += 1
            if 0 <= cols[row, index] < 3:
                pairs[row, id, cols[row, index]] += 1
    ids, cols, mask = (laid_out(tensor, layout, device) for tensor in tensors)
    assert_same_bits(bincount(ids, size, dim=dim, mask=mask), torch.from_numpy(singles).view(*kept, size))
    matrix = bincount2d(ids, cols, (size, 3), dim=dim, mask=mask)
    assert_same_bits(matrix, torch.from_numpy(pairs).view(*kept, size, 3))


@pytest.mark.parametrize("dtype", INTEGERS)
@pytest.mark.parametrize("size", [19, 300])
def test_long_rows_of_ids_with_ignored_ones(device, dtype, size):
    ids = torch.cat([random_bits([50_000], dtype), random_values([50_000], dtype, 25)])
    cols = torch.randint(-1, size, [100_000])
    is_valid = (as_numpy(ids).astype(np.float64) >= 0) & (as_numpy(ids).astype(np.float64) < size)
    rows, columns = as_numpy(ids)[is_valid].astype(np.int64), cols.numpy()[is_valid]
    np.testing.assert_array_equal(as_numpy(bincount(ids.to(device), size)), np.bincount(rows, minlength=size))
    expected = np.bincount((rows * size + columns)[columns >= 0], minlength=size**2).reshape(size, size)
    np.testing.assert_array_equal(as_numpy(bincount2d(ids.to(device), cols.to(device), size)), expected)


@pytest.mark.parametrize("size", [5, 100_000])
def test_weighted_sums_repeat_in_deterministic_mode(device, size):
    ids, weight = (
        torch.randint(size, [300_000]),
        torch.randn(300_000).double() * 10 ** (torch.rand(300_000) * 9),
    )
    torch.use_deterministic_algorithms(True)
    try:
        first, *others = (bincount(ids.to(device), size, weight=weight.to(device)) for _ in range(3))
    finally:
        torch.use_deterministic_algorithms(False)
    for other in others:
        assert_same_bits(other, first)
    errors = np.abs(as_numpy(first) - np.bincount(ids, weight, size))
    assert (errors <= 1e-12 * np.bincount(ids, weight.abs(), size)).all()


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda x: histogram(x, 0), ValueError, "histogram: bins must be from 1 to 1073741824, got 0"),
        (lambda x: histogram(x, 4, 2, 1), ValueError, "min must be at most max, got 2 and 1"),
        (lambda x: histogram(x, 4, np.nan, 1), ValueError, "min must be finite"),
        (lambda x: histogram(x, dim=(0, -1)), ValueError, "dim must name each dimension once"),
        (lambda x: histogram(x, mask=x[1:] > 0), ValueError, r"mask must broadcast to \[4\], got \[3\]"),
        (lambda x: histogram(x, x[:1]), ValueError, "edges must have from 2"),
        (lambda x: histogram(x, x, min=0), ValueError, "give either edges, or bins, min and max"),
        (lambda x: bincount(x, 4), TypeError, "ids must be an integer type or bool, got float32"),
        (lambda x: bincount2d(x.int(), x[1:].int(), 4), ValueError, "cols must have the shape of rows"),
    ],
)
def test_bad_arguments(device, call, error, message):
    with pytest.raises(error, match=message):
        call(torch.arange(4.0, device=device))
