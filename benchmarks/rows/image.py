"""The image operators, beside torchvision, kornia and OpenCV."""

import importlib.util
import io
from collections.abc import Callable, Iterator
from functools import partial
from types import ModuleType
from typing import Any

import cv2
import numpy as np
import PIL.Image
import skimage.feature
import torch
from torch import Tensor
from torch.utils.data import DataLoader
from torchvision.transforms import v2
from torchvision.transforms.v2 import functional as tv

import torch_gpuops
from torch_gpuops import transforms

from ..case import Call, Case, row
from ..inputs import photo
from ..timing import CPU_THREADS

_FORMATS = {"planar": torch.contiguous_format, "channels-last": torch.channels_last}
_Operation = Callable[[Tensor], Tensor]


def _batches(count: int = 64, device: str = "cuda") -> Iterator[tuple[str, Tensor]]:
    """Full-HD photos, each shifted differently, in both memory formats."""
    one = photo(device=device)
    batch = torch.stack([one.roll((13 * index, 29 * index), (1, 2)) for index in range(count)])
    for name, memory_format in _FORMATS.items():
        yield name, batch.contiguous(memory_format=memory_format)


def _agrees(batch: Tensor, oracle: _Operation, tolerance: float) -> Callable[[Tensor], bool]:
    """Checks the first and last images against an oracle on the CPU."""

    def is_right(result: Tensor) -> bool:
        errors = (result[end].cpu().double() - oracle(batch[end].cpu()).double() for end in (0, -1))
        return all(error.abs().max() <= tolerance for error in errors)

    return is_right


def _opencv_by_plane(function: Callable[[np.ndarray], np.ndarray], image: Tensor) -> Tensor:
    return torch.from_numpy(np.stack([function(plane) for plane in image.contiguous().numpy()]))


def _opencv_clahe(image: Tensor) -> Tensor:
    return _opencv_by_plane(cv2.createCLAHE(2.0, (8, 8)).apply, image)


def _beside_torchvision(
    work: str, ours: _Operation, theirs: _Operation, tolerance: int, reads: int = 1
) -> Iterator[Case]:
    for layout, batch in _batches():
        yield Case(
            f"{work}, 64 x 1080p RGB uint8, {layout}",
            partial(ours, batch),
            _agrees(batch, theirs, tolerance),
            {"torchvision": partial(theirs, batch)},
            read=reads * batch.nbytes,
            written=len(batch) * ours(batch[0]).nbytes,
        )


@row("image/equalize")
def _equalize() -> Iterator[Case]:
    return _beside_torchvision("equalize", torch_gpuops.equalize, tv.equalize, 0, reads=2)


@row("image/grayscale")
def _grayscale() -> Iterator[Case]:
    ours, theirs = torch_gpuops.rgb_to_grayscale, tv.rgb_to_grayscale
    return _beside_torchvision("rgb_to_grayscale", ours, theirs, 1)


@row("image/blur")
def _blur() -> Iterator[Case]:
    ours, theirs = (
        partial(blur, kernel_size=[9, 9]) for blur in (torch_gpuops.gaussian_blur, tv.gaussian_blur)
    )
    return _beside_torchvision("gaussian_blur 9x9", ours, theirs, 1)


def _kornia_clahe(batch: Tensor) -> dict[str, Call]:
    if not importlib.util.find_spec("kornia"):
        return {}
    from kornia.enhance import equalize_clahe

    floats = (batch / 255).contiguous()  # It takes nothing else, and the conversion is not timed.
    return {"kornia": lambda: [equalize_clahe(part, 2.0, (8, 8)) for part in floats.split(8)]}


def _tone_map_in_torch(scenes: Tensor, bins: int = 1024) -> Tensor:
    red, green, blue = scenes.split(1, -3)
    luminance = 0.2126 * red + 0.7152 * green + 0.0722 * blue
    brightness = (luminance + 1e-4).log10().flatten(-3)
    low, high = brightness.aminmax(dim=-1, keepdim=True)
    bin_of = ((brightness - low) * (bins / (high - low))).long().clamp_(max=bins - 1)
    counts = scenes.new_zeros(*low.shape[:-1], bins).scatter_add_(-1, bin_of, torch.ones_like(brightness))
    below = counts.cumsum(-1) - counts
    wanted = (below / below[..., -1:]).gather(-1, bin_of).view_as(luminance)
    return (scenes * (wanted / luminance).nan_to_num_(0)).clamp_(0, 1)


@row("image/clahe-and-tone-map")
def _clahe_and_tone_map() -> Iterator[Case]:
    for layout, batch in _batches():
        yield Case(
            f"clahe, 64 x 1080p RGB uint8, {layout}",
            partial(torch_gpuops.clahe, batch),
            _agrees(batch, _opencv_clahe, 1),
            _kornia_clahe(batch),
            read=2 * batch.nbytes,
            written=batch.nbytes,
        )
    for layout, batch in _batches(16):
        scenes = (batch / 255) ** 2.2 * torch.logspace(-1, 3, batch.shape[-1], device="cuda")
        # A pixel on an edge may fall in either bin, so the mean error is what shows a wrong result.
        expected = _tone_map_in_torch(scenes.double())
        yield Case(
            f"tone_map, 16 x 1080p RGB float32, {layout}",
            partial(torch_gpuops.tone_map, scenes),
            partial(lambda expected, result: bool((result - expected).abs().mean() < 1e-5), expected),
            {"torch": partial(_tone_map_in_torch, scenes)},
            read=3 * scenes.nbytes,
            written=scenes.nbytes,
        )


def _match_in_torch(image: Tensor, template: Tensor) -> Tensor:
    channels, height, width = template.shape
    padded = torch.nn.functional.pad(image.float(), [width // 2] * 2 + [height // 2] * 2, "replicate")
    pattern = template.float() - template.float().mean((1, 2), keepdim=True)
    covariance = torch.nn.functional.conv2d(padded, pattern[:, None], groups=channels)
    mean, square = (torch.nn.functional.avg_pool2d(x, (height, width), 1) for x in (padded, padded**2))
    return covariance * ((square - mean**2) * height * width * (pattern**2).sum((1, 2), keepdim=True)).rsqrt()


def _match_case(device: str) -> tuple[Tensor, Tensor, Callable[[Tensor], bool]]:
    # With a camera's noise, because scikit-image's own result is unreliable where a photo is flat.
    image = photo(device=device) // 2 + torch.randint(4, (3, 1080, 1920), dtype=torch.uint8, device=device)
    template = image[:, 200:233, 750:783].contiguous()

    def is_right(result: Tensor) -> bool:
        plane, pattern = image[-1].double().cpu().numpy(), template[-1].double().cpu().numpy()
        expected = skimage.feature.match_template(plane, pattern, pad_input=True, mode="edge")
        return bool(np.abs(result[-1].cpu().numpy() - expected).max() < 1e-3)

    return image, template, is_right


@row("image/match-template")
def _template() -> Iterator[Case]:
    image, template, is_right = _match_case("cuda")
    yield Case(
        "match_template 33x33, 1080p RGB uint8",
        partial(torch_gpuops.match_template, image, template),
        is_right,
        {"torch": partial(_match_in_torch, image, template)},
    )


def _cpu_cases(layout: str, batch: Tensor) -> Iterator[Case]:
    image = batch[0]
    # OpenCV gets the arrays that suit it best, and splitting or joining channels is not timed.
    planes, pixels = image.contiguous().numpy(), image.permute(1, 2, 0).contiguous().numpy()
    opencv_clahe = cv2.createCLAHE(2.0, (8, 8))

    def case(work: str, ours: _Operation, theirs: _Operation, tolerance: int, opencv: Call) -> Case:
        return Case(
            f"{work}, 1080p RGB uint8, {layout}",
            partial(ours, batch),
            _agrees(batch, theirs, tolerance),
            ({} if theirs is _opencv_clahe else {"torchvision": partial(theirs, batch)}) | {"OpenCV": opencv},
        )

    ours, theirs = (
        partial(blur, kernel_size=[9, 9]) for blur in (torch_gpuops.gaussian_blur, tv.gaussian_blur)
    )
    yield case("gaussian_blur 9x9", ours, theirs, 1, lambda: cv2.GaussianBlur(pixels, (9, 9), 1.7))
    yield case("equalize", torch_gpuops.equalize, tv.equalize, 0, lambda: list(map(cv2.equalizeHist, planes)))
    yield case("clahe", torch_gpuops.clahe, _opencv_clahe, 1, lambda: list(map(opencv_clahe.apply, planes)))
    to_gray = partial(cv2.cvtColor, pixels, cv2.COLOR_RGB2GRAY)
    yield case("rgb_to_grayscale", torch_gpuops.rgb_to_grayscale, tv.rgb_to_grayscale, 1, to_gray)


@row("image/one-photo", "cpu")
def _cpu_images() -> Iterator[Case]:
    cv2.setNumThreads(CPU_THREADS)
    for layout, batch in _batches(1, "cpu"):
        yield from _cpu_cases(layout, batch)
    image, template, is_right = _match_case("cpu")
    pairs = list(zip(image.numpy(), template.numpy(), strict=True))
    yield Case(
        "match_template 33x33, 1080p RGB uint8",
        partial(torch_gpuops.match_template, image, template),
        is_right,
        {"OpenCV": lambda: [cv2.matchTemplate(*pair, cv2.TM_CCOEFF_NORMED) for pair in pairs]},
    )


def _decode(jpeg: bytes) -> Tensor:
    return tv.pil_to_tensor(PIL.Image.open(io.BytesIO(jpeg)))


def _collate(pipeline: v2.Compose, jpegs: list[bytes]) -> Tensor:
    return torch.stack([pipeline(_decode(jpeg)) for jpeg in jpegs])


def _epoch(jpegs: Any, library: ModuleType, side: int) -> Call:
    """The same loader, but for the module that two of its transforms come from."""
    steps = [v2.Resize(side), v2.CenterCrop(side), library.RandomEqualize(1), library.GaussianBlur(9, 1.7)]
    collate = partial(_collate, v2.Compose(steps))
    loader = DataLoader(jpegs, 10, collate_fn=collate, num_workers=CPU_THREADS, persistent_workers=True)
    return lambda: list(loader)


def _same_batches(oracle: Call, batches: list[Tensor]) -> bool:
    pairs = zip(batches, oracle(), strict=True)
    return all((ours.short() - theirs).abs().max() <= 1 for ours, theirs in pairs)


@row("image/data-loader", "cpu")
def _loader() -> Iterator[Case]:
    for height, width, side in ((375, 500, 224), (768, 1024, 512)):
        files = [io.BytesIO() for _ in range(100)]
        for index, file in enumerate(files):
            tv.to_pil_image(photo(height, width, "cpu").roll(5 * index, 2)).save(file, "JPEG", quality=90)
        ours, theirs = (_epoch([file.getvalue() for file in files], each, side) for each in (transforms, v2))
        yield Case(
            f"DataLoader, 100 JPEGs of {width}x{height}: decode, resize to {side}, equalize, blur 9x9",
            ours,
            partial(_same_batches, theirs),
            {"torchvision": theirs},
        )
