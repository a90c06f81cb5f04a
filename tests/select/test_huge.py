"""The family `select` at sizes where 32-bit offsets and counters fail."""

import pytest
import torch

import torch_gpuops as ops
from tests.support.huge import LENGTHS, PERIOD, occurrences, pattern

pytestmark = pytest.mark.huge


@pytest.mark.parametrize("length", LENGTHS[2::2])
def test_topk(length):
    values = pattern(length)
    values[-2] = 255
    for k in (3, 5000):
        assert ops.topk(values, k).indices.tolist() == [
            length - 2,
            *range(PERIOD - 1, PERIOD * (k - 1), PERIOD),
        ]
    lengths = torch.tensor(length - 2, device="cuda")
    assert ops.topk(values, 1, lengths=lengths).indices.tolist() == [PERIOD - 1]


@pytest.mark.parametrize("length", LENGTHS[2::2])
def test_kthvalue(length):
    values, counts = pattern(length), occurrences(length)
    for value in (0, 130, PERIOD - 1):
        result = ops.kthvalue(values, sum(counts[: value + 1]))
        assert [one.item() for one in result] == [value, value + (counts[value] - 1) * PERIOD]
    assert ops.kthvalue(values.fill_(7), length - 1).indices.item() == length - 2


@pytest.mark.parametrize("length", LENGTHS[2::2])
def test_quantile(length):
    values = pattern(length)
    between_runs = (sum(occurrences(length)[: PERIOD - 1]) - 0.5) / (length - 1)
    quantiles = ops.quantile(values, [0, 0.5, between_runs, 1], interpolation="midpoint")
    assert quantiles.tolist() == [0, PERIOD // 2, PERIOD - 1.5, PERIOD - 1]
    assert ops.quantile(values, 0, mask=values > 0).item() == 1


def test_selection_from_a_million_rows():
    rows, length = 2**20 + 1, 4100
    values = torch.zeros(rows, length, dtype=torch.float16, device="cuda")
    each = torch.arange(rows, device="cuda")
    peaks = each % (length - 1) + 1
    values[each, peaks] = heights = (each % PERIOD + 20).half()
    assert ops.topk(values, 2).indices.equal(torch.stack([peaks, torch.zeros_like(peaks)], 1))
    assert ops.kthvalue(values, length).indices.equal(peaks)
    assert ops.quantile(values, 1, 1).equal(heights)
