"""Medical and microscopy images, and augmenting a batch of photos."""

import math
from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor
from torch.nn.functional import avg_pool3d, conv2d, pad

import torch_gpuops as gpuops

from .job import Job, Recipe, Scale, within

_LEVELS_OF_12_BITS = 4096
_BLUR_SIZE = 23


def _ct_window(scale: Scale) -> Job:
    air, shares = -1024, [0.005, 0.995]
    volume = (300 * torch.randn(scale(256), scale(512), scale(512)) + 100).clamp(air, 3071).short()
    ranks = torch.tensor([int(share * (volume.numel() - 1)) for share in shares])

    def by_counting() -> Tensor:
        return torch.searchsorted((volume.flatten() - air).bincount().cumsum(0), ranks, right=True) + air

    def ours() -> Tensor:
        counts = gpuops.histogram(volume, _LEVELS_OF_12_BITS, air, air + _LEVELS_OF_12_BITS)
        return torch.searchsorted(gpuops.prefix_sum(counts), ranks, right=True) + air

    plain = {"sort": lambda: volume.flatten().sort().values[ranks], "bincount": by_counting}
    return Job("the 0.5 and 99.5 percentiles of an int16 CT volume [256, 512, 512]", plain, ours)


def _otsu(scale: Scale) -> Job:
    pixels = scale(1024) ** 2
    is_bright = torch.arange(pixels) % 3 == 0
    images = (20 * torch.randn(scale(64), pixels) + 70 + 90 * is_bright).clamp(0, 255).byte()
    levels, first_bins = torch.arange(256), 256 * torch.arange(len(images))[:, None]

    def thresholds(counts: Tensor) -> Tensor:
        counts = counts.double()
        below, moment = counts.cumsum(1), (counts * levels).cumsum(1)
        total = below[:, -1:]
        variance_between = (moment[:, -1:] * below - moment * total) ** 2 / (below * (total - below))
        return variance_between.nan_to_num(0, 0).argmax(1)

    def all_at_once() -> Tensor:
        return thresholds((images + first_bins).flatten().bincount(minlength=256 * len(images)).view(-1, 256))

    def one_by_one() -> Tensor:
        return thresholds(torch.stack([image.histc(256, 0, 256) for image in images.float()]))

    return Job(
        "Otsu's threshold of each of 64 uint8 images of 1024²",
        {"bincount": all_at_once, "histc": one_by_one},
        lambda: thresholds(gpuops.histogram(images, dim=1)),
    )


def _denoise(scale: Scale, size: int) -> Job:
    images = torch.randint(256, [scale(4), scale(2048), scale(2048)], dtype=torch.uint8)

    def windows() -> Tensor:
        return pad(images, [size // 2] * 4, "reflect").unfold(1, size, 1).unfold(2, size, 1).flatten(3)

    return Job(
        f"{size}x{size} median filter of 4 uint8 images of 2048²",
        {"unfold": lambda: windows().median(-1).values},
        lambda: gpuops.median_filter(images, size),
    )


def _match_histograms(scale: Scale) -> Job:
    image, reference = (
        (torch.rand(scale(4096) ** 2) ** power * (_LEVELS_OF_12_BITS - 1)).short() for power in (2, 0.5)
    )

    def matched(cumulative_counts: Callable[[Tensor], Tensor]) -> Tensor:
        levels = torch.searchsorted(cumulative_counts(reference), cumulative_counts(image))
        return levels.short().index_select(0, image.int())

    return Job(
        "match the histogram of a 12-bit image of 4096² to another's",
        {"bincount": lambda: matched(lambda x: x.bincount(minlength=_LEVELS_OF_12_BITS).cumsum(0))},
        lambda: matched(lambda x: gpuops.prefix_sum(gpuops.bincount(x, _LEVELS_OF_12_BITS))),
    )


def _texture(scale: Scale) -> Job:
    levels = torch.arange(32).view(-1, 1, 1, 1)
    volume = torch.randint(len(levels), [scale(128), scale(256), scale(256)], dtype=torch.uint8)

    def plain() -> Tensor:
        shares = pad((volume == levels).float(), [2] * 6)
        for window in ((5, 1, 1), (1, 5, 1), (1, 1, 5)):
            shares = avg_pool3d(shares, window, 1)
        return torch.special.entr(shares / shares.sum(0)).sum(0) / math.log(2)

    return Job(
        "5x5x5 entropy of a volume [128, 256, 256] of 32 levels",
        {"avg_pool3d": plain},
        lambda: gpuops.local_entropy(volume, (5, 5, 5), bins=len(levels), max=len(levels)),
        within(1e-3),
    )


def _augment(scale: Scale, has_many_sigmas: bool) -> Job:
    photos, radius = torch.rand(scale(256), 3, scale(224), scale(224)), _BLUR_SIZE // 2
    sigmas = 0.1 + 1.9 * torch.rand(len(photos)) if has_many_sigmas else torch.full([len(photos)], 1.5)
    sigma = sigmas[:, None] if has_many_sigmas else 1.5
    distances = torch.arange(-radius, radius + 1) / sigmas[:, None]
    taps = (-0.5 * distances**2).softmax(1).repeat_interleave(3, 0)

    def plain() -> Tensor:
        channels = pad(photos, [radius] * 4, "reflect").flatten(0, 1)[None]
        across = conv2d(channels, taps[:, None, None], groups=len(taps))
        return conv2d(across, taps[:, None, :, None], groups=len(taps)).view_as(photos)

    how = "a sigma for each" if has_many_sigmas else "one sigma"
    work = f"{_BLUR_SIZE}x{_BLUR_SIZE} blur of 256 float32 photos of 224², with {how}"
    return Job(work, {"conv2d": plain}, lambda: gpuops.gaussian_blur(photos, _BLUR_SIZE, sigma), within(3e-3))


JOBS: list[Recipe] = [
    _ct_window,
    _otsu,
    partial(_denoise, size=3),
    partial(_denoise, size=7),
    _match_histograms,
    _texture,
    partial(_augment, has_many_sigmas=False),
    partial(_augment, has_many_sigmas=True),
]
