"""The family `entropy` at sizes where 32-bit offsets and counters fail."""

import pytest
import torch

import torch_gpuops as ops

pytestmark = pytest.mark.huge


@pytest.mark.parametrize(("side", "bins"), [(5, 16), (3, 256)])
def test_local_entropy(side, bins):
    tile = torch.randint(256, [64, 65_600], dtype=torch.uint8, device="cuda")
    result = ops.local_entropy(tile.repeat(1024, 1), side, bins=bins)
    assert result.numel() > 2**32
    expected = ops.local_entropy(tile.repeat(2, 1).cpu(), side, bins=bins)[-100:]
    torch.testing.assert_close(result[-100:].cpu(), expected, rtol=0, atol=1e-5)
