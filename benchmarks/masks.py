"""Bool images and volumes for labelling and distances: blobs, and the patterns that slow other methods."""

from collections.abc import Iterator, Sequence

import torch
import torch.nn.functional as F
from torch import Tensor


def blobs(shape: Sequence[int], device: str = "cuda", across: int = 32) -> Tensor:
    """Smooth shapes, about `across` pixels wide, that cover half of the image."""
    coarse = torch.randn([1, 1, *(side // across + 2 for side in shape)], device=device)
    return F.interpolate(coarse, shape, mode="bicubic" if len(shape) == 2 else "trilinear")[0, 0] > 0


def _coordinates(shape: Sequence[int], device: str) -> tuple[Tensor, ...]:
    axes = [torch.arange(side, dtype=torch.int32, device=device) for side in shape]
    return torch.meshgrid(axes, indexing="ij")


def spiral(shape: Sequence[int], device: str = "cuda") -> Tensor:
    """One path, a pixel wide, that winds from the border to the centre of each plane."""
    height, width = shape[-2:]
    y, x = _coordinates((height, width), device)
    ring = torch.minimum(torch.minimum(y, height - 1 - y), torch.minimum(x, width - 1 - x))
    # Every other ring is set. Each is cut open below its top left corner, and led into the next one there.
    return ((ring % 2 == 0) ^ ((x == ring) & (y == ring + 1))).expand(*shape).contiguous()


def checkerboard(shape: Sequence[int], device: str = "cuda") -> Tensor:
    first, *others = _coordinates(shape, device)
    return sum(others, first) % 2 == 0


def specks(shape: Sequence[int], device: str = "cuda", count: int = 5) -> Tensor:
    """All pixels are false, but for `count` at random."""
    mask = torch.zeros(*shape, dtype=torch.bool, device=device)
    mask.view(-1)[torch.randint(mask.numel(), [count], device=device)] = True
    return mask


def awkward_masks(shape: Sequence[int], device: str = "cuda") -> Iterator[tuple[str, Tensor]]:
    yield "noise", torch.rand(*shape, device=device) < 0.5
    yield "spiral", spiral(shape, device)
    yield "checkerboard", checkerboard(shape, device)
    yield "nearly empty", specks(shape, device)
    yield "nearly full", ~specks(shape, device)
