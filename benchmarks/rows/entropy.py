"""Local entropy, beside the best published kernel, torch and scikit-image."""

import math
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import skimage.data
import torch
from skimage.filters import rank
from skimage.morphology import disk
from torch import Tensor

from torch_gpuops import local_entropy

from .. import oracles
from ..case import FRIENDLY, Case, row
from ..inputs import photo
from ..peers.baselines import native

_TOLERANCE = 1e-5


def _noise(side: int, levels: int) -> Tensor:
    return torch.randint(levels, (side, side), dtype=torch.uint8, device="cuda")


def _case(work: str, image: Tensor, window: int | Tensor, levels: int) -> Case:
    bins: dict[str, Any] = {"bins": 16, "max": 16} if levels == 16 else {}
    if isinstance(window, int):
        ours, footprint = partial(local_entropy, image, window, **bins), torch.ones(window, window)
    else:
        ours, footprint = partial(local_entropy, image, footprint=window, **bins), window
    return Case(
        f"local_entropy {work}, {levels:,} levels",
        ours,
        lambda result: oracles.is_close(result, oracles.local_entropy(image, footprint, levels), _TOLERANCE),
        read=image.nbytes,
        written=4 * image.numel(),
    )


def _pooled_in_torch(image: Tensor) -> Tensor:
    one_hot = (image == torch.arange(16, dtype=torch.uint8, device=image.device)[:, None, None]).float()
    shares = torch.nn.functional.avg_pool2d(one_hot, 5, 1, 2, count_include_pad=False)
    return torch.special.entr(shares).sum(0) / math.log(2)


def _beside_per_pixel(work: str, image: Tensor) -> Case:
    case, per_pixel = _case(work, image, 5, 16), partial(native().per_pixel_entropy, image)
    return replace(
        case,
        is_right=lambda result: case.is_right(result) and oracles.is_close(result, per_pixel(), _TOLERANCE),
        peers={"per-pixel kernel": per_pixel},
    )


@row("entropy/5x5")
def _small_box() -> Iterator[Case]:
    image = _noise(8192, 16)
    case = _beside_per_pixel("8192², 5x5", image)
    case.peers["torch"] = partial(_pooled_in_torch, image)
    yield case


@row("entropy/disk")
def _disk() -> Iterator[Case]:
    yield _case("4096², disk(5)", _noise(4096, 256), torch.from_numpy(disk(5)), 256)


@row("entropy/31x31")
def _large_box() -> Iterator[Case]:
    yield _case("2048², 31x31", _noise(2048, 256), 31, 256)


@row("entropy/windows-and-photos")
def _other_inputs() -> Iterator[Case]:
    yield _beside_per_pixel("8191², 5x5", _noise(8191, 16))
    for side in (3, 7):
        yield _case(f"8192², {side}x{side}", _noise(8192, 16), side, 16)
    green = photo(4096, 4096)[1]
    yield _beside_per_pixel("of a 4096² photo, 5x5", green // 16)
    yield _case("of a 4096² photo, disk(5)", green, torch.from_numpy(disk(5)), 256)
    yield _case("2048², 9x9", _noise(2048, 256), 9, 256)
    yield _case("1024², 101x101", _noise(1024, 256), 101, 256)
    twelve_bits = 16 * photo(2048, 2048)[1].int() + _noise(2048, 16)
    yield _case("of a 2048² uint16 photo, 9x9", twelve_bits.to(torch.uint16), 9, 4096)


@row("entropy/awkward")
def _awkward_inputs() -> Iterator[Case]:
    def noise(low: int, high: int, dtype: torch.dtype, *shape: int) -> Tensor:
        return torch.randint(low, high, shape, device="cuda").to(dtype)

    def case(work: str, image: Tensor, window: Any, friendly: Tensor, its_window: Any, **bins: Any) -> Case:
        expected = local_entropy(image.cpu(), window, **bins).cuda()
        return Case(
            f"local_entropy {work}",
            partial(local_entropy, image, window, **bins),
            lambda result: oracles.is_close(result, expected, _TOLERANCE),
            {FRIENDLY: partial(local_entropy, friendly, its_window)},
        )

    twelve_bits, square = noise(0, 4096, torch.uint16, 1024, 1024), _noise(2048, 256)
    ct, full = noise(-1024, 3072, torch.int16, 1024, 1024), noise(0, 65536, torch.uint16, 1024, 1024)
    yield case("1024², 9x9, int16 from -1024 to 3071; friendly: 12 bits", ct, 9, twelve_bits, 9)
    for side in (9, 17):
        yield case(f"1024², {side}x{side}, 16 bits; friendly: 12", full, side, twelve_bits, side)
    ids, bins = noise(0, 1 << 20, torch.int32, 512, 512), {"bins": 1 << 20, "min": 0, "max": 1 << 20}
    yield case("512², 9x9, 2^20 bins; friendly: 1024², 12 bits", ids, 9, twelve_bits, 9, **bins)
    yield case("2048², 1x255; friendly: 255x1", square, (1, 255), square, (255, 1))
    yield case("[1, 2^22], 1x65; friendly: 2048², 65x1", square.view(1, -1), (1, 65), square, (65, 1))
    yield case("[65536, 8, 8], 5x5; friendly: 2048²", square.view(-1, 8, 8), 5, square, 5)


@row("entropy/disk", "cpu")
def _on_the_cpu() -> Iterator[Case]:
    image, footprint = skimage.data.camera(), disk(5)
    theirs = partial(rank.entropy, image, footprint)
    yield Case(
        "local_entropy of a 512² photo, disk(5)",
        partial(local_entropy, torch.from_numpy(image), footprint=torch.from_numpy(footprint)),
        lambda result: oracles.is_close(result, torch.from_numpy(theirs()), _TOLERANCE),
        {"scikit-image": theirs},
    )
