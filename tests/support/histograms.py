"""Checks of histograms against numpy."""

import math

import numpy as np
import torch

from tests.support import (
    as_numpy,
    laid_out,
)
from torch_gpuops import bincount, histogram, histogram_edges


def comparable(tensor):
    """The values in the type in which they meet the edges."""
    is_narrow = tensor.is_floating_point() and tensor.dtype != torch.float64
    return as_numpy(tensor).astype(np.float32 if is_narrow else np.float64)


def rows_of(array, shape, dim):
    counted = range(len(shape)) if dim is None else [one % len(shape) for one in dim]
    kept = [size for index, size in enumerate(shape) if index not in counted]
    moved = np.moveaxis(np.broadcast_to(array, shape), counted, range(len(kept), len(shape)))
    return moved.reshape(math.prod(kept), math.prod(shape[index] for index in counted)), kept


def numpy_edges(values, dtype, bins, bounds):
    if bounds is None and dtype.itemsize == 1:
        bounds = (-128, 128) if dtype == torch.int8 else (0, min(bins, 256) if dtype == torch.bool else 256)
    finite = values[np.isfinite(values)].astype(np.float64)
    low, high = bounds or ((finite.min(), finite.max()) if len(finite) else (0, 1))
    low, high = (low - 0.5, high + 0.5) if low == high else (low, high)
    return np.linspace(float(low), float(high), bins + 1).astype(values.dtype)


def check_histogram(
    input, device, bins=256, bounds=None, dim=None, mask=None, weight=None, layout="contiguous"
):
    values, kept = rows_of(comparable(input), input.shape, dim)
    masks, _ = rows_of(True if mask is None else mask.numpy(), input.shape, dim)
    weights, _ = rows_of(1.0 if weight is None else as_numpy(weight.double()), input.shape, dim)
    edges, counts = np.empty([len(values), bins + 1], values.dtype), np.zeros([len(values), bins])
    for row, (samples, is_kept) in enumerate(zip(values, masks, strict=True)):
        edges[row] = numpy_edges(samples[is_kept], input.dtype, bins, bounds)
        is_inside = is_kept & (samples >= edges[row, 0]) & (samples <= edges[row, -1])
        found = np.searchsorted(edges[row, :-1], samples[is_inside], side="right") - 1
        counts[row] = np.bincount(found, weights[row, is_inside], bins)

    input, mask, weight = (t if t is None else laid_out(t, layout, device) for t in (input, mask, weight))
    own_edges = histogram_edges(input, bins, *bounds or (), dim=dim, mask=mask)
    np.testing.assert_array_equal(as_numpy(own_edges), edges.reshape(*kept, bins + 1), strict=True)
    for result in (
        histogram(input, bins, *bounds or (), dim=dim, mask=mask, weight=weight),
        histogram(input, own_edges, dim=dim, mask=mask, weight=weight),
    ):
        assert result.dtype == (torch.int64 if weight is None else torch.float64)
        np.testing.assert_allclose(as_numpy(result), counts.reshape(*kept, bins), rtol=1e-12, atol=1e-8)


def skewed_ids(kind, length, size):
    zipf = (size ** torch.rand(length, dtype=torch.float64)).long() - 1
    if kind == "late":  # Common only once a cache is full of others.
        return torch.randint(size, [length]).masked_fill(torch.arange(length) % 20_000 > 12_000, size - 1)
    return zipf.sort().values if kind == "sorted" else zipf


def check_skewed(device, kind, length, size, dtype=torch.int64, layout="contiguous"):
    """Weights are quarters, so their sums are exact."""
    ids, weight, mask = (
        skewed_ids(kind, length, size),
        torch.randint(-4, 9, [length]) / 4,
        torch.rand(length) < 0.8,
    )
    own_ids = ids.to(device, dtype)
    own_weight, own_mask = (laid_out(tensor, layout, device) for tensor in (weight, mask))
    for options, expected in [
        ({}, np.bincount(ids, None, size)),
        ({"mask": own_mask}, np.bincount(ids[mask], None, size)),
        ({"weight": own_weight}, np.bincount(ids, weight, size)),
        ({"weight": own_weight.double(), "mask": own_mask}, np.bincount(ids[mask], weight[mask], size)),
    ]:
        np.testing.assert_array_equal(as_numpy(bincount(own_ids, size, **options)), expected)
        np.testing.assert_array_equal(
            as_numpy(histogram(own_ids.float(), size, 0, size, **options)), expected
        )
