"""The extremes of rows, and cumulative counts."""

import numpy as np
import pytest
import torch
from numpy.testing import assert_array_equal as assert_equal

from tests.support import around
from tests.support.probes import on_a_gpu


@on_a_gpu
@pytest.mark.parametrize("run_length", [1, 5, 64])
def test_extremes_of_rows_that_share_warps(run, run_length):
    values = torch.randn(1024)
    values[::7], values[3::11] = torch.nan, -torch.inf
    rows = torch.randint(3, [1024]).repeat_interleave(run_length)[:1024]
    rows[-3:] = torch.arange(3)
    (ranges,) = run("extremes", [values, rows], [(4, 2)], 1024, 4, dtype=torch.float64)
    finite = [values[(rows == row) & values.isfinite()] for row in range(3)]
    assert ranges.tolist() == [[row.min().item(), row.max().item()] for row in finite] + [[0, 1]]


@on_a_gpu
@pytest.mark.parametrize("bins", [1, *around(256), 1000, 1024])
def test_cumulative_counts(run, bins):
    counts = torch.randint(3, [bins]).index_fill(0, torch.tensor(bins // 2), 2)
    below, bins_of_ranks = run("cumulative", [counts], [bins, int(counts.sum())], bins)
    assert_equal(below, counts.cumsum(0) - counts)
    assert_equal(bins_of_ranks, np.repeat(np.arange(bins), counts))
