"""Histograms, beside CUB, torch, OpenCV and numpy."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import cv2
import numpy as np
import torch
from torch import Tensor

from torch_gpuops import histogram

from .. import oracles
from ..case import Case, row
from ..inputs import photo, random_bytes
from ..oracles import equal_to
from ..peers.baselines import native


def _bytes_case(work: str, samples: Tensor) -> Case:
    cub = partial(native().cub_byte_histogram, samples)
    return Case(
        work, partial(histogram, samples), equal_to(lambda: cub().long()), {"CUB": cub}, samples.nbytes
    )


def _interleaved_case(work: str, pixels: Tensor) -> Case:
    cub = partial(native().cub_rgb_histogram, pixels)
    ours = partial(histogram, pixels, dim=tuple(range(pixels.dim() - 1)))
    return Case(work, ours, equal_to(lambda: cub().long()), {"CUB": cub}, pixels.nbytes)


def _floats_case(work: str, values: Tensor, bins: int, low: float, high: float) -> Case:
    if values.dtype == torch.float32:
        peers = {"torch": lambda: torch.histc(values, bins, low, high)}
        if values.is_cuda:
            peers["CUB"] = lambda: native().cub_float_histogram(values, bins, low, high)
    else:
        peers = {"torch, through float32": lambda: torch.histc(values.float(), bins, low, high)}
    return Case(
        f"{work}, {bins:,} bins",
        partial(histogram, values, bins, low, high),
        equal_to(partial(oracles.histogram, values, bins, low, high)),
        peers,
        values.nbytes,
    )


@row("histogram/uint8")
def _bytes() -> Iterator[Case]:
    for name, ands in {"uniform": 1, "skewed": 3, "constant": 0}.items():
        samples = random_bytes(2**30, ands)
        case = _bytes_case(f"histogram uint8 2^30, 256 bins, {name}", samples)
        if name == "uniform":
            case.peers["torch"] = partial(torch.bincount, samples, minlength=256)
        yield case


@row("histogram/interleaved-rgb")
def _interleaved() -> Iterator[Case]:
    pixels = random_bytes(2**30 // 3 * 3).view(-1, 3)
    yield _interleaved_case("histogram of 1 GiB interleaved RGB, per channel", pixels)


@row("histogram/one-photo")
def _one_photo() -> Iterator[Case]:
    planes = photo()
    work = "histogram of a 1080p RGB photo, per channel"
    # It stays in the L2 cache, so the memory's ceiling says nothing.
    case = replace(_interleaved_case(work, planes.permute(1, 2, 0).contiguous()), read=0, clock="graph")
    yield replace(case, work=f"{work}, interleaved, graph replay")
    ours = partial(histogram, planes, dim=(1, 2))
    peers = {"CUB": lambda: [native().cub_byte_histogram(plane) for plane in planes]}
    yield replace(case, work=f"{work}, planar, graph replay", ours=ours, peers=peers)
    peers = {"torch": lambda: [torch.bincount(plane, minlength=256) for plane in planes.flatten(1)]}
    yield replace(case, work=f"{work}, planar, eager", ours=ours, peers=peers, clock="wall")


@row("histogram/float32")
def _floats() -> Iterator[Case]:
    values = torch.rand(2**28, device="cuda")
    for bins in (256, 2048, 65536):
        yield _floats_case("histogram float32 2^28, uniform", values, bins, 0, 1)


@row("histogram/bfloat16")
def _bfloat16() -> Iterator[Case]:
    values = torch.rand(2**28, device="cuda").bfloat16()
    yield _floats_case("histogram bfloat16 2^28, uniform", values, 2048, 0, 1)


def _activations() -> Iterator[Case]:
    normal = torch.randn(2**28, device="cuda")
    for name, dtype in {"float32": torch.float32, "bfloat16": torch.bfloat16}.items():
        yield _floats_case(f"histogram {name} 2^28, normal", normal.to(dtype), 2048, -6, 6)
        yield _floats_case(f"histogram {name} 2^28, after ReLU", normal.relu().to(dtype), 2048, 0, 6)
    yield Case(
        "histogram float32 2^28, normal, 2,048 bins, automatic range",
        partial(histogram, normal, 2048),
        equal_to(lambda: oracles.histogram(normal, 2048, normal.min().item(), normal.max().item())),
        {"torch": partial(torch.histc, normal, 2048)},
        read=2 * normal.nbytes,
    )


def _scatter_in_torch(rows: Tensor) -> Tensor:
    """torch has no batched histogram; its users scatter ones. Floats are in [0, 1)."""
    ids = (rows * 256 if rows.is_floating_point() else rows).long()
    return ids.new_zeros(len(rows), 256).scatter_add_(1, ids, ids.new_ones(1).expand_as(ids))


def _batched_case(work: str, values: Tensor, dim: tuple[int, ...]) -> Case:
    def rows() -> Tensor:
        return values.movedim(dim, tuple(range(-len(dim), 0))).flatten(-len(dim)).flatten(0, -2)

    return Case(
        work,
        partial(histogram, values, 256, *((0, 1) if values.is_floating_point() else (None, None)), dim=dim),
        lambda counts: torch.equal(counts.view(-1, 256), _scatter_in_torch(rows())),
        {"torch": lambda: _scatter_in_torch(rows())},
    )


@row("histogram/photos-activations-batches")
def _other_inputs() -> Iterator[Case]:
    planes = photo()
    yield _bytes_case("histogram of 160 planar 1080p photos, 256 bins", planes.repeat(160, 1, 1))
    pixels = planes.permute(1, 2, 0).repeat(160, 1, 1).contiguous()
    yield _interleaved_case("histogram of 160 interleaved 1080p photos, per channel", pixels)
    yield from _activations()
    square = torch.rand(4096, 4096, device="cuda")
    yield _batched_case("histogram float32 [4096, 4096], per row", square, (1,))
    yield _batched_case("histogram uint8 [4096, 4096], per row", (square * 256).byte(), (1,))
    planar = torch.stack([photo(224, 224).roll(shift, 2) for shift in range(64)])
    layouts = {"planar": planar, "channels-last": planar.contiguous(memory_format=torch.channels_last)}
    for layout, batch in layouts.items():
        for name, values in {"uint8": batch, "float32": batch / 256}.items():
            work = f"histogram {name} 64 x 3 x 224 x 224, {layout}"
            yield _batched_case(f"{work}, per channel", values, (0, 2, 3))
            yield _batched_case(f"{work}, per image and channel", values, (2, 3))


@row("histogram/uint8-and-float32", "cpu")
def _on_the_cpu() -> Iterator[Case]:
    samples = random_bytes(2**24, device="cpu")
    image = samples.view(4096, 4096).numpy()
    bincount = partial(torch.bincount, samples, minlength=256)
    yield Case(
        "histogram uint8 2^24, 256 bins",
        partial(histogram, samples),
        equal_to(bincount),
        {"torch": bincount, "OpenCV": lambda: cv2.calcHist([image], [0], None, [256], [0, 256])},
    )
    values = torch.rand(2**24)
    case = _floats_case("histogram float32 2^24", values, 2048, 0, 1)
    case.peers["numpy"] = partial(np.histogram, values.numpy(), 2048, (0, 1))
    yield case
