"""What torch's own samples leave out of the scans behind `accelerate`."""

import math

import pytest
import torch

import torch_gpuops
from tests.support import assert_same_bits, random_values
from tests.support.accelerate import called, check, serving


@pytest.mark.parametrize("name", ["cummax", "cummin"])
@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float32, torch.float64], ids=str)
def test_ties_zeros_and_nans_get_torchs_indices(device, name, dtype):
    input = (random_values([60, 70], dtype, 3).round() * torch.rand(60, 1).round()).to(device, dtype)
    input[torch.rand(60, 70) < 0.02] = math.nan
    for dim in (0, 1):
        assert check(device, lambda dim=dim: getattr(input, name)(dim)) == {name: (1, 0)}
    zeros = torch.tensor([0.0, -0.0, 0.0, -0.0], dtype=dtype, device=device)
    with serving(device):
        assert_same_bits(getattr(zeros, name)(0).values, zeros)


@pytest.mark.parametrize("dtype", [torch.uint8, torch.int32, torch.int64, torch.float64], ids=str)
@pytest.mark.parametrize("given", [torch.bool, torch.int16, torch.float32], ids=str)
def test_cumprod_converts_first_and_wraps(device, given, dtype):
    input = (2 * torch.randint(3, (4, 18)) + 1.5).to(device, given)
    assert check(device, lambda: input.cumprod(1, dtype=dtype)) == {"cumprod": (1, 0)}


@pytest.mark.parametrize("name", ["cumprod", "cummax", "cummin", "logcumsumexp"])
def test_a_call_that_is_left_to_torch_counts_once(device, name):
    with torch_gpuops.accelerate(device, only=name) as handle:
        getattr(torch.ones((), device=device), name)(0)
    assert called(handle) == {name: (0, 1)}
