"""The family `sort` at sizes where 32-bit offsets and counters fail."""

import pytest
import torch

import torch_gpuops as ops
from tests.support.huge import LENGTHS, PERIOD, occurrences, pattern
from torch_gpuops._methods import forcing

pytestmark = pytest.mark.huge


@pytest.mark.parametrize("length", LENGTHS)
def test_sort(length):
    values, counts = pattern(length), occurrences(length)
    keys, order = ops.radix_sort(values)
    for value, (group, positions) in enumerate(zip(keys.split(counts), order.split(counts), strict=True)):
        assert (group == value).all()
        assert positions.equal(torch.arange(value, length, PERIOD, device="cuda"))
    del keys, order, group, positions
    keys = ops.radix_sort_keys(values.short().mul_(100))
    assert all((group == 100 * value).all() for value, group in enumerate(keys.split(counts)))


def test_ragged_sort():
    length, edge = LENGTHS[-1], 2**32 - 1000
    values = pattern(length)
    offsets = torch.tensor([5, 3000, 3000, 2**20, edge, length - 1], device="cuda")
    keys, order = ops.ragged_sort(values, offsets)
    for start, end in ((0, 1), (5, 3000), (3000, 2**20), (edge, length - 1), (length - 1, length)):
        rising, within = values[start:end].sort(stable=True)
        assert keys[start:end].equal(rising) and order[start:end].equal(within + start)
    zeros = torch.arange(-(-(2**20) // PERIOD) * PERIOD, edge, PERIOD, device="cuda")
    assert order[2**20 :][: len(zeros)].equal(zeros)
    assert (keys[2**20 + 1 : edge] >= keys[2**20 : edge - 1]).all()


def test_lexsort():
    length = LENGTHS[2]
    values = pattern(length)
    order = ops.lexsort([values % 16, values // 16])
    for value, positions in enumerate(order.split(occurrences(length))):
        assert positions.equal(torch.arange(value, length, PERIOD, device="cuda"))


@pytest.mark.parametrize(
    ("method", "row"),
    [("sort.packed_rows", 1000), ("sort.interpolated_rows", 5000), ("sort.long.sampled", 2**20)],
)
def test_sort_of_many_rows(method, row):
    some = torch.randn(7, row, device="cuda")
    with forcing(method) as taken:
        keys = ops.radix_sort_keys(some.repeat(2**32 // some.numel() + 2, 1))
    assert method in taken and keys.numel() > 2**32
    assert (keys.view(-1, *some.shape) == some.sort().values).all()


def test_sort_that_finishes_on_chip():
    # An odd factor spreads the positions evenly, and its inverse brings them back.
    length, factor = 2**31 + 5, 0x1E3779B97F4A7C15
    inverse = (pow(factor, -1, 2**64) + 2**63) % 2**64 - 2**63
    keys = ops.radix_sort_keys(torch.arange(length, device="cuda").mul_(factor))
    assert (keys[1:] > keys[:-1]).all()
    assert [bound.item() for bound in keys.mul_(inverse).aminmax()] == [0, length - 1]
