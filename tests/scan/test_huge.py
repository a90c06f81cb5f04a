"""The family `scan` at sizes where 32-bit offsets and counters fail."""

import pytest
import torch

import torch_gpuops as ops
from tests.support.huge import LENGTHS, is_arange, pattern

pytestmark = pytest.mark.huge


@pytest.mark.parametrize("length", LENGTHS)
def test_prefix_sum(length):
    assert is_arange(ops.prefix_sum(torch.ones(length, dtype=torch.bool, device="cuda"), exclusive=True))


@pytest.mark.parametrize("trailing", [[], [2]])
def test_prefix_sums_in_reverse_and_ragged(trailing):
    length = LENGTHS[-1]
    ones = torch.ones([length, *trailing], dtype=torch.uint8, device="cuda")
    offsets = torch.tensor([0, 3, 3, length - 2, length], device="cuda")

    def counts_from_one(sums):  # They wrap.
        period = torch.arange(1, 257, device="cuda").byte()
        return sums.equal(period.repeat(len(sums) // 256 + 1)[: len(sums)])

    def last_column(sums):
        return sums.view(length, -1)[:, -1]

    assert counts_from_one(last_column(ops.prefix_sum(ones, 0, dtype=torch.uint8, reverse=True)).flip(0))
    sums = last_column(ops.ragged_prefix_sum(ones, offsets, dtype=torch.uint8))
    assert all(map(counts_from_one, sums.tensor_split(offsets.tolist())))
    sums = last_column(ops.ragged_prefix_sum(ones, offsets, dtype=torch.uint8, reverse=True))
    assert all(counts_from_one(part.flip(0)) for part in sums.tensor_split(offsets.tolist()))


def test_prefix_sum_along_the_middle():
    values = pattern(70_000 * 2 * 32_768).view(70_000, 2, 32_768)
    sums = ops.prefix_sum(values, 1, dtype=torch.uint8)
    assert sums[:, 0].equal(values[:, 0]) and sums[:, 1].equal(values[:, 0] + values[:, 1])
