"""Gradients at sizes where 32-bit offsets fail. Each family has a `test_huge.py` of its own."""

import pytest
import torch

import torch_gpuops as ops

pytestmark = pytest.mark.huge


def test_gradients():
    length = 2**32 + 5
    values = torch.zeros(length, dtype=torch.bfloat16, device="cuda")
    values[-2:] = torch.tensor([1.0, 2.0])
    values.requires_grad_()
    weights = values.new_tensor([3, 5])
    for kept, expected in [
        (ops.topk(values, 2).values, [5, 3]),
        (ops.compact_if(values, "gt", 0)[0], [3, 5]),
    ]:
        (gradient,) = torch.autograd.grad(kept, values, weights)
        assert gradient[-2:].tolist() == expected and not gradient[:-2].any()
    del gradient, kept
    sums = ops.histogram(values.detach(), 2, 0, 2, weight=values)
    (gradient,) = torch.autograd.grad(sums, values, weights.double())
    assert gradient[-2:].tolist() == [5, 5] and gradient[:-2].eq(3).all()
