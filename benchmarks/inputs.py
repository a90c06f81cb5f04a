"""Inputs that several rows share."""

import functools
import math
from collections.abc import Iterator

import skimage.data
import torch
from torch import Tensor


def random_bytes(count: int, ands: int = 1, device: str = "cuda") -> Tensor:
    """The AND of `ands` uniform draws: 1 is uniform, 3 is skewed towards zero bits, and 0 is constant."""
    result = torch.full([count], 255, dtype=torch.uint8, device=device)
    for _ in range(ands):
        result &= torch.randint(256, [count], dtype=torch.uint8, device=device)
    return result


def awkward_rows(noise: Tensor) -> Iterator[tuple[str, Tensor]]:
    """Named inputs like `noise`, float32 or bfloat16, that mislead a sample or crowd its threshold."""
    yield "constant", torch.ones_like(noise)
    yield "rising", noise.sort().values
    yield "falling", noise.sort(descending=True).values
    yield "90% -inf", noise.masked_fill(torch.rand_like(noise) < 0.9, -math.inf)
    bits = torch.ones_like(noise).view({2: torch.int16, 4: torch.int32}[noise.element_size()])
    yield "within 100 ulps", bits.add_(torch.randint_like(bits, 100)).view(noise.dtype)
    # A sample whose stride is a multiple of the period sees only the large values, or none of them.
    for period, phase in ((16, 0), (128, 127), (1024, 0)):
        periodic = noise.clone()
        periodic[..., phase::period] += 10 * noise.std()
        yield f"period {period:,}", periodic


def _offsets(lengths: Tensor, count: int) -> Tensor:
    """int32 offsets of as many of `lengths` as cover `count` elements, the last cut short."""
    ends = lengths.long().cumsum(0)
    return torch.cat([ends.new_zeros(1), ends[ends < count], ends.new_full([1], count)]).int()


def even_offsets(count: int, mean: int, device: str = "cuda") -> Tensor:
    """Offsets of segments whose lengths are uniform from 0 to twice `mean`."""
    return _offsets(torch.randint(2 * mean + 1, [2 * count // mean + 16], device=device), count)


def power_law_offsets(count: int, longest: int = 2**20, device: str = "cuda") -> Tensor:
    """Offsets of segments of which one in n is at least n long: each octave holds as many elements."""
    return _offsets((1 / torch.rand(count // 4 + 16, device=device)).clamp(max=longest), count)


def ragged_offsets(count: int, device: str = "cuda") -> Iterator[tuple[str, Tensor]]:
    """Named offsets that cover `count` elements."""
    yield "mean length 32", even_offsets(count, 32, device)
    yield "mean length 1,000", even_offsets(count, 1000, device)
    yield "power law to 2^20", power_law_offsets(count, device=device)


@functools.cache
def _photo(name: str, height: int, width: int) -> Tensor:
    pixels = torch.from_numpy(getattr(skimage.data, name)()).permute(2, 0, 1)[None].float()
    resized = torch.nn.functional.interpolate(pixels, (height, width), mode="bicubic")
    return resized[0].round().clamp(0, 255).byte().contiguous()


def photo(height: int = 1080, width: int = 1920, device: str = "cuda", name: str = "astronaut") -> Tensor:
    """A real photo from scikit-image, resized: uint8 `[3, height, width]`, planar."""
    return _photo(name, height, width).to(device, copy=True)
