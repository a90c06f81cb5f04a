"""Selection from rows that rise or fall, or nearly do. The CPU makes guesses about such rows."""

import numpy as np
import pytest
import torch

from tests.support.selection import check_kthvalue, check_topk
from torch_gpuops import quantile


def nearly_sorted(rows, length, disorder, copies, dtype):
    """Each element is up to `disorder` places from where sorting puts it, and has about `copies` equals."""
    return ((torch.arange(length) + disorder * torch.rand(rows, length)) // copies).to(dtype)


@pytest.mark.parametrize("dtype", [torch.float32, torch.int64], ids=str)
@pytest.mark.parametrize("copies", [1, 7])
@pytest.mark.parametrize(
    ("rows", "length", "disorder"),
    [(3, 200, 0), (3, 200, 9), (3, 8192, 0), (2, 9000, 300), (1, 140_000, 9000)],
)
def test_rows_that_nearly_rise_or_fall(device, rows, length, disorder, copies, dtype):
    rising, levels = nearly_sorted(rows, length, disorder, copies, dtype), [0, 0.37, 1]
    for input in (rising, rising.flip(1)):
        check_topk(input, device, [16, 70, min(length // 8, 2048), length // 2])
        check_kthvalue(input, device, [1, 5, length // 2, length - 3, length])
        expected = np.quantile(input.numpy(), levels, axis=1, method="higher")
        actual = quantile(input.to(device), levels, 1, interpolation="higher")
        np.testing.assert_array_equal(actual.cpu(), expected)


@pytest.mark.parametrize("dtype", [torch.float16, torch.int64], ids=str)
@pytest.mark.parametrize("length", [9, 32, 33, 64, 100])
def test_short_rows_that_fall_beside_others(device, length, dtype):
    falling = nearly_sorted(40, length, 2, 3, dtype).flip(1)
    falling[1::5] = torch.randint(3, [8, length])
    for input, dim in [(falling, 1), (falling.T.contiguous(), 0)]:
        for largest in (False, True):
            check_topk(input, device, [8, min(length, 24)], dim, largest)
        check_kthvalue(input, device, [8, length // 2, length], dim)
