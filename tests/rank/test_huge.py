"""The family `rank` at sizes where 32-bit offsets and counters fail."""

import pytest
import torch

import torch_gpuops as ops

pytestmark = pytest.mark.huge


@pytest.mark.parametrize(
    ("side", "dtype"), [(3, torch.uint8), (4, torch.uint8), (11, torch.uint8), (11, torch.int16)]
)
def test_median_filter(side, dtype):
    tile = torch.randint(256, [64, 65_600], dtype=dtype, device="cuda")
    result = ops.median_filter(tile.repeat(1024, 1), side)
    assert result.numel() > 2**32
    assert result[-100:].cpu().equal(ops.median_filter(tile.repeat(2, 1).cpu(), side)[-100:])
