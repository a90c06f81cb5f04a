"""Inputs that several rows share."""

import functools

import skimage.data
import torch
from torch import Tensor


def random_bytes(count: int, ands: int = 1, device: str = "cuda") -> Tensor:
    """The AND of `ands` uniform draws: 1 is uniform, 3 is skewed towards zero bits, and 0 is constant."""
    result = torch.full([count], 255, dtype=torch.uint8, device=device)
    for _ in range(ands):
        result &= torch.randint(256, [count], dtype=torch.uint8, device=device)
    return result


@functools.cache
def _photo(name: str, height: int, width: int) -> Tensor:
    pixels = torch.from_numpy(getattr(skimage.data, name)()).permute(2, 0, 1)[None].float()
    resized = torch.nn.functional.interpolate(pixels, (height, width), mode="bicubic")
    return resized[0].round().clamp(0, 255).byte().contiguous()


def photo(height: int = 1080, width: int = 1920, device: str = "cuda", name: str = "astronaut") -> Tensor:
    """A real photo from scikit-image, resized: uint8 `[3, height, width]`, planar."""
    return _photo(name, height, width).to(device, copy=True)
