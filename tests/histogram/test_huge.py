"""The family `histogram` at sizes where 32-bit offsets and counters fail."""

import pytest
import torch

import torch_gpuops as ops
from tests.support.huge import LENGTHS, PERIOD, occurrences, pattern

pytestmark = pytest.mark.huge


@pytest.mark.parametrize("length", LENGTHS)
def test_histogram(length):
    assert ops.histogram(torch.full([length], 7, dtype=torch.uint8, device="cuda"))[7].item() == length
    values = pattern(length)
    assert ops.bincount(values, PERIOD).tolist() == occurrences(length)
    assert ops.histogram(values.half(), PERIOD).tolist() == occurrences(length)
    assert ops.histogram(values.float(), PERIOD, 0, PERIOD).tolist() == occurrences(length)
    assert ops.bincount2d(values, values, PERIOD).diagonal().tolist() == occurrences(length)
