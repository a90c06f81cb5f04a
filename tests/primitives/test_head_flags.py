"""Head flags, from the offsets of ragged rows."""

import numpy as np
import pytest
import torch
from numpy.testing import assert_array_equal as assert_equal

from tests.support import around
from tests.support.probes import on_a_gpu


@on_a_gpu
@pytest.mark.parametrize("dtype", [torch.int32, torch.int64], ids=str)
@pytest.mark.parametrize("count", [0, *around(32, 128), 1000])
@pytest.mark.parametrize("longest", [2, 100])
def test_head_flags(run, dtype, count, longest):
    offsets = (40 + torch.randint(longest + 1, [count + 1]).cumsum(0)).to(dtype)
    elements = int(offsets[-1]) + 50
    numbers, words = (dtype.itemsize, count, elements), elements // 32 + 1
    expected = np.zeros(32 * words, np.uint8)
    expected[offsets.numpy()] = 1

    flags, visited = run("flags_and_visits", [offsets], [words, count + 1], *numbers, dtype=torch.int32)
    assert_equal(np.unpackbits(flags.view(np.uint8), bitorder="little"), expected)
    assert_equal(visited, offsets + 1)

    expected[: int(offsets[0])] = expected[int(offsets[-1]) :] = 1
    (flags,) = run("head_flags", [offsets], [words], *numbers, dtype=torch.int32)
    assert_equal(np.unpackbits(flags.view(np.uint8), bitorder="little"), expected)
