""""""

import numpy as np
import torch

from tests.support import as_numpy
from torch_gpuops.nn import RunningHistogram

LEVELS = np.linspace(0, 1, 201)


def check_quantiles(running, batches, levels=LEVELS):
    """Channels are last in the batches."""
    values = torch.cat([batch.double().reshape(-1, running.channels or 1) for batch in batches])
    results = as_numpy(running.quantile(levels)).reshape(len(levels), -1)
    for column, result in zip(values.T, results.T, strict=True):
        expected = np.quantile(column[column.isfinite()].numpy(), levels, method="inverted_cdf")
        np.testing.assert_allclose(result, expected, rtol=0.01, atol=1e-39)  # Subnormals have no more.


def check_sketch(device):
    """Both kinds of sketch, of rows that end inside a vector."""
    for dtype in (torch.float16, torch.bfloat16, torch.float32, torch.float64):
        values = (torch.randn(3, 9_001) * torch.tensor([[1e-3], [1], [50]])).to(dtype)
        values[0].relu_()
        values[:, :4] = torch.tensor([60_000, -np.inf, np.nan, -0.0])
        for octaves in (512, 50):
            running = after([values, values], device, 64, 3, 0, octaves=octaves)
            check_quantiles(running, [values.T, values.T])
            check_counts(running.counts[1], running.edges[1], [values[1], values[1]])
            assert_same_state(running, after([values, values], "cpu", 64, 3, 0, octaves=octaves))


def after(batches, device, *arguments, **options):
    running = RunningHistogram(*arguments, **options).to(device)
    for batch in batches:
        running(batch.to(device))
    return running


def assert_same_state(actual, expected):
    torch.testing.assert_close(actual.state_dict(), expected.state_dict(), rtol=0, atol=0, check_device=False)


def check_counts(counts, edges, batches):
    values = np.concatenate([as_numpy(batch).astype(np.float64).ravel() for batch in batches])
    values, edges = values[np.isfinite(values)], as_numpy(edges)
    expected = np.bincount(np.searchsorted(edges, values, "right") - 1, minlength=len(counts))
    np.testing.assert_array_equal(as_numpy(counts), expected)
