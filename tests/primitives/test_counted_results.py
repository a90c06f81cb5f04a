"""The parts of results whose length depends on the data."""

import numpy as np
import pytest
import torch
from numpy.testing import assert_array_equal as assert_equal

from tests.support import around
from tests.support.probes import on_a_gpu


@on_a_gpu
@pytest.mark.parametrize("count", [0, 7, 50, 51])
def test_padding(run, count):
    (rows,) = run("pad_rows", [], [(50, 3)], 50, 3, count, dtype=torch.int16)
    assert rows.tolist() == [[0 if row < count else -1] * 3 for row in range(50)]


@on_a_gpu
@pytest.mark.parametrize("length", [1, *around(128), 200_001])
def test_group_offsets(run, length):
    values = torch.randint(99, [length], dtype=torch.int32)
    starts, total = run("group_offsets", [values], [-(-length // 128), ()], length)
    sums = np.concatenate([[0], np.cumsum(values.numpy() % 3 == 2)])
    assert_equal(starts, sums[:-1:128])
    assert total == sums[-1]


def test_counted_results(probes, device):
    like = torch.zeros(1, dtype=torch.int16, device=device)
    assert probes.counted(like, 7, None, 0) == [7, 0, 0]
    assert probes.counted(like, 7, 3, 0x0102) == [3, 0x0102010201020102, 0x0102010201020102]
    with pytest.raises(ValueError, match="size must be None or at least 0, got -1"):
        probes.counted(like, 7, -1, 0)
