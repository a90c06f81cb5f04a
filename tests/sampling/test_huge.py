"""The family `sampling` at sizes where 32-bit offsets and counters fail."""

from math import inf

import pytest
import torch

import torch_gpuops as ops
from tests.support.huge import LENGTHS

pytestmark = pytest.mark.huge


@pytest.mark.parametrize("length", LENGTHS[2::2])
def test_top_k_top_p(length):
    logits = torch.zeros(length, dtype=torch.float16, device="cuda")
    logits[-1] = 1
    for k, p, zeros, slack in [
        (length - 2, None, length - 3, 0),
        (None, 0.75, length * 3 // 4, length // 10**5),
    ]:
        result, low, high = ops.top_k_top_p(logits, k, p), zeros - slack, zeros + slack
        assert [result[:low].min().item(), result[high:-1].max().item(), result[-1].item()] == [0, -inf, 1]


@pytest.mark.parametrize("length", LENGTHS[2::2])
def test_sample(length):
    logits = torch.zeros(length, dtype=torch.float16, device="cuda")
    assert ops.sample(logits, uniform=0.75).item() == length * 3 // 4
    logits[-1] = 1
    assert ops.sample(logits, temperature=0).item() == length - 1
    assert abs(ops.sample(logits, uniform=0.999).item() / length - 0.999) < 1e-5


def test_a_million_rows():
    rows, length = 2**20 + 1, 4100
    values = torch.zeros(rows, length, dtype=torch.float16, device="cuda")
    each = torch.arange(rows, device="cuda")
    peaks = each % length
    values[each, peaks] = heights = (each % 100 + 20).half()
    assert ops.sample(values, p=0.9).equal(peaks)
    result = ops.top_k_top_p(values, p=0.9)
    assert result[each, peaks].equal(heights)
    result[each, peaks] = -inf
    assert result.max().item() == -inf
