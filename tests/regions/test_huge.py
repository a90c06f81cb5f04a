"""The family `regions` at sizes where 32-bit offsets and counters fail."""

import pytest
import torch

import torch_gpuops as g
from benchmarks.masks import blobs

pytestmark = pytest.mark.huge


@pytest.mark.parametrize("shape", [[3, 1001, 1003], [3, 65, 127, 129]], ids=str)
def test_a_batch_past_32_bits(shape):
    few, ndim = torch.stack([blobs(shape[1:], across=8) for _ in range(shape[0])]), len(shape) - 1
    many = few.expand(2**32 // few.numel() + 2, *shape)
    for function in (g.label, lambda masks, ndim: [g.distance_transform(masks, ndim=ndim)]):
        for whole, part in zip(function(many, ndim=ndim), function(few, ndim=ndim), strict=True):
            assert all(piece.equal(part.expand_as(piece)) for piece in whole.split(256))
        del whole


def test_the_largest_image_that_has_labels():
    height, width = 2**15 - 1, 2**16 + 2  # These are 2^31 - 2 pixels.
    stripes = (torch.arange(width, device="cuda") % 2 == 0).expand(height, width).contiguous()
    stripes[-2] = False
    labels, count = g.label(stripes, 2)
    first = (torch.arange(width, device="cuda") // 2 + 1).int() * stripes[0]
    assert count == width and labels[:-2].equal(first.expand(height - 2, -1))
    assert labels[-1].equal(first + width // 2 * stripes[0])


def test_distances_in_one_image_past_32_bits():
    side = 2**16 + 5
    image = torch.ones(side, side, dtype=torch.bool, device="cuda")
    image[-1, -2] = False
    distances = g.distance_transform(image)
    across = (torch.arange(side, device="cuda") - (side - 2)).double()
    for row in (0, 1, 2**15, 2**16, side - 1):
        assert distances[row].equal((across**2 + (side - 1 - row) ** 2).sqrt().float())
