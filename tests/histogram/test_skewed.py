"""Counts and sums of data in which a few bins get most of the samples."""

import numpy as np
import pytest
import torch

from tests.support import as_numpy
from tests.support.histograms import check_skewed, skewed_ids
from torch_gpuops import bincount, bincount2d, histogram
from torch_gpuops._methods import forcing


@pytest.mark.parametrize("kind", ["zipf", "sorted", "late"])
@pytest.mark.parametrize("size", [50, 20_000, 1_000_000])
def test_skewed_ids(device, kind, size):
    check_skewed(device, kind, 400_003, size)
    check_skewed(device, kind, 30_001, size, torch.int32, "offset")


@pytest.mark.parametrize("shape", [(40, 9), (3, 30_000)])
@pytest.mark.parametrize("dim", [0, 1])
def test_rows_with_more_bins_than_fit_on_chip(device, shape, dim):
    ids, size = skewed_ids("zipf", shape[0] * shape[1], 200_000).view(shape), 200_000
    given = (ids if dim else ids.T.contiguous()).to(device)
    expected = np.stack([np.bincount(row, None, size) for row in ids])
    np.testing.assert_array_equal(as_numpy(bincount(given, size, dim=dim)), expected)
    np.testing.assert_array_equal(
        as_numpy(bincount(given, size, dim=dim, weight=torch.full(given.shape, 2.0, device=device))),
        2 * expected,
    )


@pytest.mark.parametrize("size", [(4, 7), (600, 500)])
def test_weighted_pairs(device, size):
    rows, cols = skewed_ids("zipf", 50_000, size[0] + 2), torch.randint(-1, size[1], [50_000])
    weight = torch.randint(9, [50_000]) / 4
    edges = [np.arange(side + 1) - 0.5 for side in size]
    expected, *_ = np.histogram2d(rows.numpy(), cols.numpy(), edges, weights=weight.double().numpy())
    sums = bincount2d(rows.to(device), cols.to(device), size, weight=weight.to(device))
    np.testing.assert_array_equal(as_numpy(sums), expected, strict=True)


@pytest.mark.parametrize("values", [[-65_504], [65_504], [-60_000, 60_000], [60_000, -np.inf]])
@pytest.mark.parametrize("method", ["histogram.patterns", "histogram.packed_counters"])
def test_large_16_bit_floats_many_times(device, values, method):
    """On a GPU, both methods have 16-bit counters, which wrap."""
    repeats = 40_000_000 if device == "cuda" else 70_000
    input = torch.tensor(values, dtype=torch.float16, device=device).repeat(repeats)
    expected = (
        np.histogram([value for value in values if np.isfinite(value)], 4, (-65_504, 65_504))[0] * repeats
    )
    with forcing(method):
        np.testing.assert_array_equal(as_numpy(histogram(input, 4, -65_504, 65_504)), expected)


@pytest.mark.parametrize("bins", [1, 7, 8, 500])
@pytest.mark.parametrize("common", [[0], [3], [-1], [0, 500], [1, 2, 250], [5, np.nan, 6, 7]])
def test_a_few_common_values_that_come_and_go(device, bins, common):
    length = 40_037
    repeated = torch.tensor(common, dtype=torch.float32)[torch.randint(len(common), [length])]
    is_common = torch.rand(length) < torch.linspace(0, 9, length).sin().abs() * 1.2
    input, weight = repeated.where(is_common, torch.rand(length) * 501), torch.randint(9, [length]) / 4
    for options in ({}, {"weight": weight}):
        expected, _ = np.histogram(input.numpy(), bins, (0, 500), weights=weight.numpy() if options else None)
        counts = histogram(input.to(device), bins, 0, 500, **{k: v.to(device) for k, v in options.items()})
        np.testing.assert_array_equal(as_numpy(counts), expected)
