"""The family `cumulative` at sizes where 32-bit offsets and counters fail."""

import pytest
import torch

import torch_gpuops as ops
from tests.support.huge import LENGTHS

pytestmark = pytest.mark.huge
LENGTH = LENGTHS[-1]
CUT = LENGTH - 3  # It is past 2^32.


def is_step(tensor, at, before, after):
    return all(
        torch.stack(part.aminmax()).tolist() == [value] * 2
        for part, value in [(tensor[:at], before), (tensor[at:], after)]
    )


@pytest.mark.parametrize("trailing", [[], [2]])
def test_prefix_scans(trailing):
    input = torch.ones([LENGTH, *trailing], dtype=torch.float16, device="cuda")
    input[1], input[CUT] = 2, 3
    assert is_step(ops.prefix_scan(input, "prod", 0)[1:], CUT - 1, 2, 6)
    assert is_step(ops.prefix_scan(input, "max", 0, reverse=True), CUT + 1, 3, 1)
    sums = ops.prefix_scan(input, "logsumexp", 0)
    assert sums[[2**31, -1]].flatten().unique().tolist() == pytest.approx([22.487, 23.181], abs=0.01)
    del sums
    offsets = torch.tensor([1, CUT - 1, LENGTH], device="cuda")
    maxima = ops.ragged_prefix_scan(input, offsets, "max")
    assert is_step(maxima[1:CUT], CUT - 2, 2, 1) and is_step(maxima[CUT - 1 :], 1, 1, 3)


@pytest.mark.parametrize("trailing", [[], [2]])
def test_linear_recurrence(trailing):
    b = torch.zeros([LENGTH, *trailing], dtype=torch.float16, device="cuda")
    a = torch.ones([LENGTH, *[1] * len(trailing)], dtype=torch.float16, device="cuda")
    a[CUT], b[CUT] = 2, 1
    initial = torch.tensor(5.0, device="cuda")
    assert is_step(ops.linear_recurrence(a, b, 0, initial=initial), CUT, 5, 11)
    assert is_step(ops.linear_recurrence(a, b, 0, initial=initial, reverse=True), CUT + 1, 11, 5)


def test_positions_in_the_longest_row():
    input = torch.zeros(2**31 - 1, device="cuda")
    input[-3] = 1
    values, positions = torch.ops.gpuops._arg_scan(input, "max")
    assert is_step(values, len(input) - 3, 0, 1)
    assert positions[-4:].tolist() == [2**31 - 5, *[2**31 - 4] * 3]
