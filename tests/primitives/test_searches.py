"""The searches of sorted data: three by a thread, and on a GPU one by a warp."""

import numpy as np
import pytest
import torch
from numpy.testing import assert_array_equal as assert_equal

from tests.support import around


@pytest.mark.parametrize("length", [0, 1, 2, *around(8, 16, 32, 64, 1024), 100_001])
def test_searches(run, device, length):
    values = torch.randint(length // 2 + 1, [length]).sort().values
    keys = torch.cat(
        [torch.randint(length // 2 + 1, [50]), values[:1], values[-1:], torch.tensor([-1, length])]
    )
    (found,) = run("search", [values, keys], [(len(keys), 4 if device == "cuda" else 3)], length, len(keys))
    for by_one_search in found.T:
        assert_equal(by_one_search, np.searchsorted(values.numpy(), keys.numpy(), "right"))
