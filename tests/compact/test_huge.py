"""The family `compact` at sizes where 32-bit offsets and counters fail."""

import pytest
import torch

import torch_gpuops as ops
from tests.support.huge import LENGTHS, is_arange, pattern

pytestmark = pytest.mark.huge


@pytest.mark.parametrize("length", LENGTHS)
def test_compaction(length):
    mask = torch.zeros(length, dtype=torch.bool, device="cuda")
    mask[-1] = True
    assert ops.compact_indices(mask)[0].tolist() == [length - 1]
    assert ops.expand_counts(mask)[0].tolist() == [length - 1]
    values = pattern(length)
    mask.fill_(True)[0] = False
    assert ops.compact(values, mask)[0].equal(values[1:])
    assert ops.compact_if(values, "ge", 0)[0].equal(values)
    assert ops.compact_if(values, "ge", 0, size=1, stable=False)[1].item() == length
    assert is_arange(ops.compact_indices(mask)[0], 1)


def test_nonzero():
    values = torch.zeros(3, 2**31 + 5, dtype=torch.float16, device="cuda")
    values[1:, -2] = 1
    assert ops.nonzero(values)[0].tolist() == [[1, 2**31 + 3], [2, 2**31 + 3]]
    assert ops.compact(values.T, values[2] > 0)[0].tolist() == [[0, 1, 1]]


def test_expansion():
    owners, ranks, count = ops.expand_counts(torch.tensor([3, 2**31 + 5], device="cuda"))
    assert count.item() == 2**31 + 8
    assert is_arange(ranks[3:]) and is_arange(owners[3:], 1, 0)


def test_the_inverse():
    source = pattern(2**32 + 4)
    mask = torch.ones(2**32 + 5, dtype=torch.bool, device="cuda")
    mask[0] = False
    assert torch.ops.gpuops._uncompact(source, mask)[1:].equal(source)
    rows = source[: 2**32].view(-1, 2**11)
    assert torch.ops.gpuops._uncompact(rows, mask[: len(rows) + 1])[1:].equal(rows)
