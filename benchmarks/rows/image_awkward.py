"""The image operators on shapes and arguments far from a photo's, beside torch or a friendly input."""

from collections.abc import Callable, Iterator
from functools import partial

import cv2
import torch
import torch.nn.functional as F
from torch import Tensor

import torch_gpuops

from ..case import FRIENDLY, Case, row
from ..inputs import photo


def _within(expected: Tensor, tolerance: float) -> Callable[[Tensor], bool]:
    return lambda result: bool((result.double() - expected.double()).abs().max() <= tolerance)


def _blur_in_torch(images: Tensor, size: int, sigmas: Tensor) -> Tensor:
    """`sigmas` is `[N, 1]`, or `[1, 1]` for all."""
    taps = (-0.5 * ((torch.arange(size, device="cuda") - size // 2) / sigmas) ** 2).softmax(-1)
    taps = taps.repeat_interleave(images.shape[1], 0)
    planes = F.pad(images.float(), [size // 2] * 4, "reflect")
    planes = planes if len(sigmas) == 1 else planes.flatten(0, 1)
    for kernel in (taps[:, None, :, None], taps[:, None, None]):
        planes = F.conv2d(planes, kernel, groups=len(taps))
    blurred = planes.reshape(images.shape)
    return blurred if images.is_floating_point() else blurred.round().to(images.dtype)


def _blurs() -> Iterator[Case]:
    def case(what: str, images: Tensor, size: int, sigmas: Tensor | None = None) -> Case:
        usual = torch.full((1, 1), 0.15 * size + 0.35, device="cuda")
        theirs = partial(_blur_in_torch, images, size, usual if sigmas is None else sigmas)
        return Case(
            f"gaussian_blur {size}x{size}, {what}",
            partial(torch_gpuops.gaussian_blur, images, size, sigmas),
            _within(theirs(), 2e-3 if images.is_floating_point() else 1),
            {"torch": theirs},
        )

    yield case("float32 feature maps [256, 512, 7, 7]", torch.rand(256, 512, 7, 7, device="cuda"), 3)
    photos = photo().expand(4, -1, -1, -1).contiguous(memory_format=torch.channels_last)
    yield case("4 x 1080p RGB uint8, channels-last", photos, 67)
    crops, sigmas = torch.rand(256, 3, 224, 224, device="cuda"), 0.1 + 1.9 * torch.rand(256, 1, device="cuda")
    yield case("float32 [256, 3, 224, 224], a sigma for each image", crops, 23, sigmas)


def _equalize_in_torch(images: Tensor, black: int, white: int) -> Tensor:
    planes = images.int().clamp_(black, white).flatten(-2)
    below = torch.searchsorted(planes.sort().values, planes, out_int32=True)
    spread = below / below.amax(-1, keepdim=True) * (white - black) + black
    return spread.round_().to(images.dtype).view_as(images)


def _tones() -> Iterator[Case]:
    patches = torch.randint(65536, (4096, 1, 32, 32), device="cuda").to(torch.uint16)
    yield Case(
        "equalize, uint16 [4096, 1, 32, 32]; friendly: as one plane",
        partial(torch_gpuops.equalize, patches),
        _within(_equalize_in_torch(patches, 0, 65535), 1),
        {FRIENDLY: partial(torch_gpuops.equalize, patches.view(1, -1, 32))},
    )
    slices = (photo(512, 512)[:1].short() * 16 - 1100).repeat(64, 1, 1, 1)
    slices += torch.randint_like(slices, 16)
    yield Case(
        "equalize, 64 x 512x512 int16, from -1024 to 3071",
        partial(torch_gpuops.equalize, slices, min=-1024, max=3071),
        _within(_equalize_in_torch(slices, -1024, 3071), 1),
        {"torch": partial(_equalize_in_torch, slices, -1024, 3071)},
    )
    gray = photo(4096, 4096)[:1].contiguous()
    yield Case(
        "clahe, one tile of 4096x4096 uint8; friendly: 16x16 tiles",
        partial(torch_gpuops.clahe, gray, 2.0, 1),
        _within(torch.from_numpy(cv2.createCLAHE(2.0, (1, 1)).apply(gray[0].cpu().numpy())).cuda(), 1),
        {FRIENDLY: partial(torch_gpuops.clahe, gray, 2.0, 16)},
    )
    scenes = torch.randn(4, 3, 1080, 1920, device="cuda").exp()
    scenes[..., :540, :] = 0
    coarse = partial(torch_gpuops.tone_map, scenes, 4096)
    for bins in (8192, 65536):
        yield Case(
            f"tone_map, {bins} bins, 4 x 1080p RGB float32, half black; friendly: 4096 bins",
            partial(torch_gpuops.tone_map, scenes, bins),
            lambda result: bool((result - coarse()).abs().mean() < 2e-3),
            {FRIENDLY: coarse},
        )


def _match_by_torchs_fft(image: Tensor, template: Tensor) -> Tensor:
    side = template.shape[-1]
    padded = F.pad(image.double(), [side // 2] * 4, "replicate")
    pattern = template.double() - template.double().mean()

    def correlate(values: Tensor, kernel: Tensor) -> Tensor:
        spectrum = torch.fft.rfft2(values) * torch.fft.rfft2(kernel, values.shape[-2:]).conj()
        return torch.fft.irfft2(spectrum, values.shape[-2:])[:, : image.shape[1], : image.shape[2]]

    ones = torch.ones_like(pattern)
    variance = correlate(padded**2, ones) - correlate(padded, ones) ** 2 / side**2
    return correlate(padded, pattern) * (variance * (pattern**2).sum()).rsqrt()


@row("image/awkward")
def _awkward_images() -> Iterator[Case]:
    yield from _blurs()
    yield from _tones()
    image = torch.rand(1, 1080, 1920, device="cuda")
    template = image[:, :201, :201].clone()
    yield Case(
        "match_template 201x201, 1080p grey float32; torch: by FFT",
        partial(torch_gpuops.match_template, image, template),
        _within(_match_by_torchs_fft(image, template), 1e-5),
        {"torch": partial(_match_by_torchs_fft, image, template)},
    )
