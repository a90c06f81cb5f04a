"""The family `morphology` at sizes where 32-bit offsets fail."""

import pytest
import torch

import torch_gpuops as ops

pytestmark = pytest.mark.huge


@pytest.mark.parametrize(
    "window",
    [{"kernel_size": 5}, {"kernel_size": (2, 3, 301)}, {"footprint": torch.eye(3)}],
    ids=["tiles", "lines", "footprint"],
)
def test_dilation(window):
    tile = torch.randint(256, [1, 64, 65_600], dtype=torch.uint8, device="cuda")
    tile *= torch.rand(tile.shape, device="cuda") < 0.01
    result = ops.dilation(tile.repeat(2, 1024, 1), **window)
    assert result[0].numel() > 2**32
    assert result[:, -100:].cpu().equal(ops.dilation(tile.repeat(2, 2, 1).cpu(), **window)[:, -100:])


def test_threshold_otsu():
    image = torch.zeros(65_600, 65_600, dtype=torch.uint8, device="cuda")
    image[-100:], image[-50:] = 10, 200
    assert ops.threshold_otsu(image).item() == 10
