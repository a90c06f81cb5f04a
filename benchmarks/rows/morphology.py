"""Erosion and dilation, beside torch's max pooling, CuPy and OpenCV, and Otsu's threshold."""

import importlib.util
from collections.abc import Iterator
from functools import partial

import cv2
import numpy as np
import skimage.filters
import torch
import torch.nn.functional as F
from skimage.morphology import ball, disk
from torch import Tensor

from torch_gpuops import dilation, erosion, threshold_otsu

from ..case import Call, Case, Peer, row
from ..inputs import photo

_SIDE = 4096
_LARGEST_POOLED = 51 * 51  # Pooling reads every element of each window.


def _cupy(image: Tensor, footprint: np.ndarray) -> dict[str, Call]:
    if importlib.util.find_spec("cupy") is None:
        return {}
    import cupy
    import cupyx.scipy.ndimage

    window = footprint[(None,) * (image.dim() - footprint.ndim)]
    options = {"size": window.shape} if window.all() else {"footprint": cupy.asarray(window)}
    call = partial(cupyx.scipy.ndimage.maximum_filter, cupy.asarray(image), mode="nearest", **options)
    return {"CuPy": Peer(call, clock="brief")}


def _pooled(image: Tensor, sizes: tuple[int, ...]) -> Tensor:
    pool = F.max_pool2d if len(sizes) == 2 else F.max_pool3d
    return pool(image[None], sizes, 1, [size // 2 for size in sizes])[0]


def _is_dilation_by_box(image: Tensor, sizes: tuple[int, ...], result: Tensor) -> bool:
    expected = image.float()
    for axis in range(len(sizes)):
        expected = _pooled(expected, tuple(size if at == axis else 1 for at, size in enumerate(sizes)))
    return expected.equal(result.float())


def _is_dilation_by_footprint(image: Tensor, footprint: np.ndarray, result: Tensor) -> bool:
    """The image has no negative element, so a border of zeros changes nothing."""
    padded = F.pad(image, [size // 2 for size in reversed(footprint.shape) for _ in "ab"])
    expected = torch.zeros_like(image)
    for offset in np.argwhere(footprint).tolist():
        shifted = padded[tuple(slice(at, at + size) for at, size in zip(offset, image.shape, strict=True))]
        torch.maximum(expected, shifted, out=expected)
    return expected.equal(result)


def _by_box(work: str, image: Tensor, *sizes: int, with_cupy: bool = False) -> Case:
    """CuPy compiles kernels for each window and dtype, which takes longer than all the timing."""
    peers = _cupy(image, np.ones(sizes, bool)) if with_cupy else {}
    if image.is_floating_point() and np.prod(sizes) <= _LARGEST_POOLED:
        peers["torch"] = Peer(partial(_pooled, image, sizes), clock="brief")
    return Case(
        f"dilation {'x'.join(map(str, sizes))}, {work}",
        partial(dilation, image, sizes),
        partial(_is_dilation_by_box, image, sizes),
        peers,
        read=image.nbytes,
        written=image.nbytes,
    )


def _by_footprint(work: str, image: Tensor, footprint: np.ndarray, with_cupy: bool = False) -> Case:
    return Case(
        f"dilation by {work}",
        partial(dilation, image, footprint=torch.from_numpy(footprint).cuda()),
        partial(_is_dilation_by_footprint, image, footprint),
        _cupy(image, footprint != 0) if with_cupy else {},
        read=image.nbytes,
        written=image.nbytes,
    )


@row("morphology/boxes")
def _boxes() -> Iterator[Case]:
    gray = photo(_SIDE, _SIDE)[1].contiguous()
    for side in (3, 15, 51, 201):
        yield _by_box("4096² float32 photo", gray / 255, side, side, with_cupy=side < 100)
    yield _by_box("4096² float32 noise", torch.rand(_SIDE, _SIDE, device="cuda"), 15, 15, with_cupy=True)
    yield _by_box("4096² uint8 photo", gray, 15, 15)
    yield _by_box("float32 [256, 256, 256]", torch.rand(256, 256, 256, device="cuda"), 5, 5, 5)


@row("morphology/footprints")
def _footprints() -> Iterator[Case]:
    gray = photo(_SIDE, _SIDE)[1].contiguous()
    yield _by_footprint("disk(1), 4096² uint8 photo", gray, disk(1))
    yield _by_footprint("disk(7), 4096² float32 photo", gray / 255, disk(7), with_cupy=True)
    yield _by_footprint("ball(2), uint8 [64, 512, 512]", gray.view(64, 512, 512), ball(2))


def _dilation_gradient(dilate: Call, image: Tensor, gradient: Tensor) -> Tensor:
    return torch.autograd.grad(dilate(), image, gradient)[0]


@row("morphology/gradient")
def _with_gradient() -> Iterator[Case]:
    image = torch.rand(_SIDE, _SIDE, device="cuda", requires_grad=True)
    ones = torch.ones_like(image)
    for side in (3, 15):
        by_torch = partial(_dilation_gradient, partial(_pooled, image, (side, side)), image, ones)
        yield Case(
            f"dilation {side}x{side}, forward and backward, 4096² float32",
            partial(_dilation_gradient, partial(dilation, image, side), image, ones),
            by_torch().equal,
            {"torch": Peer(by_torch, clock="brief")},
        )


def _otsu(image: Tensor, peers: dict[str, Call]) -> Case:
    expected = skimage.filters.threshold_otsu(image.cpu().numpy())
    return Case(
        f"threshold_otsu, {image.shape[1]}x{image.shape[0]} {str(image.dtype).removeprefix('torch.')} photo",
        partial(threshold_otsu, image),
        lambda level: bool(np.isclose(level.item(), expected)),
        peers,
        read=image.nbytes,
    )


@row("morphology/threshold")
def _threshold() -> Iterator[Case]:
    gray = photo(_SIDE, _SIDE)[1].contiguous()
    yield _otsu(gray, {})
    yield _otsu(gray / 255, {})


@row("morphology/erosion", "cpu")
def _on_the_cpu() -> Iterator[Case]:
    gray = photo(1080, 1920, "cpu")[1].contiguous()
    windows = {f"{side}x{side}": np.ones([side, side], np.uint8) for side in (3, 15, 51)} | {
        "by disk(7)": disk(7)
    }
    for image in (gray, gray / 255):
        for name, window in windows.items():
            by_opencv = partial(cv2.erode, image.numpy(), window)
            yield Case(
                f"erosion {name}, 1920x1080 {str(image.dtype).removeprefix('torch.')} photo",
                partial(
                    erosion, image, len(window), footprint=None if window.all() else torch.from_numpy(window)
                ),
                torch.from_numpy(by_opencv()).equal,
                {"OpenCV": by_opencv},
            )


@row("morphology/threshold", "cpu")
def _threshold_on_the_cpu() -> Iterator[Case]:
    gray = photo(1080, 1920, "cpu")[1].contiguous()
    for image in (gray, gray / 255):
        yield _otsu(image, {"scikit-image": partial(skimage.filters.threshold_otsu, image.numpy())})
