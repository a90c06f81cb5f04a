"""Connected regions and distances, beside CuPy and scipy."""

import importlib.util
from collections.abc import Iterator
from functools import partial
from typing import Any

import torch
from scipy import ndimage
from torch import Tensor

from torch_gpuops import distance_transform, label

from ..case import Call, Case, Peer, row
from ..masks import awkward_masks, blobs

_SHAPES = {"4096²": (4096, 4096), "[256, 512, 512]": (256, 512, 512)}
_CPU_SHAPES = {"2048²": (2048, 2048), "[64, 128, 128]": (64, 128, 128)}


def _peer(name: str, mask: Tensor, **options: Any) -> dict[str, Call]:
    """scipy's function on the CPU, and on the GPU its twin in CuPy, if that is installed."""
    if mask.is_cpu:
        return {"scipy": partial(getattr(ndimage, name), mask.numpy(), **options)}
    if importlib.util.find_spec("cupy") is None:
        return {}
    import cupy
    import cupyx.scipy.ndimage

    call = partial(getattr(cupyx.scipy.ndimage, name), cupy.asarray(mask), **options)
    return {"CuPy": Peer(call, clock="brief")}


def _by_peer(name: str, mask: Tensor, **options: Any) -> Tensor:
    """The peer's first result. With no CuPy, scipy gives it."""
    (call,) = (_peer(name, mask, **options) or _peer(name, mask.cpu(), **options)).values()
    result = call()
    return torch.from_dlpack(result[0] if isinstance(result, tuple) else result).to(mask.device)


def _labels(work: str, mask: Tensor, connectivity: int = 1) -> Case:
    structure = ndimage.generate_binary_structure(mask.dim(), connectivity)
    neighbours = f", {structure.sum() - 1} neighbours" if connectivity > 1 else ""
    return Case(
        f"label, {work}{neighbours}",
        partial(label, mask, connectivity, ndim=mask.dim()),
        lambda result: result[0].equal(_by_peer("label", mask, structure=structure)),
        _peer("label", mask, structure=structure),
        read=mask.nbytes,
        written=4 * mask.numel(),
    )


def _distances(work: str, mask: Tensor, spacing: tuple[float, ...] | None = None) -> Case:
    def is_right(result: Tensor) -> bool:
        return result.allclose(_by_peer("distance_transform_edt", mask, sampling=spacing).float(), 1e-6, 0)

    return Case(
        f"distance_transform, {work}{', with a spacing' if spacing else ''}",
        partial(distance_transform, mask, ndim=mask.dim(), spacing=spacing),
        is_right,
        _peer("distance_transform_edt", mask, sampling=spacing),
        read=mask.nbytes,
        written=4 * mask.numel(),
    )


def _masks(shapes: dict[str, tuple[int, ...]], device: str) -> Iterator[tuple[str, Tensor]]:
    for name, shape in shapes.items():
        yield f"{name} blobs", blobs(shape, device)
        for kind, mask in awkward_masks(shape, device):
            if device == "cuda" or kind == "noise":
                yield f"{name} {kind}", mask


@row("regions/label")
def _label() -> Iterator[Case]:
    for work, mask in _masks(_SHAPES, "cuda"):
        yield _labels(work, mask)
    for name, shape in _SHAPES.items():
        yield _labels(f"{name} blobs", blobs(shape), len(shape))


@row("regions/distance")
def _distance() -> Iterator[Case]:
    for work, mask in _masks(_SHAPES, "cuda"):
        yield _distances(work, mask)
    yield _distances("[256, 512, 512] blobs", blobs((256, 512, 512)), (2.5, 0.75, 0.75))


@row("regions/label-and-distance", "cpu")
def _on_the_cpu() -> Iterator[Case]:
    for work, mask in _masks(_CPU_SHAPES, "cpu"):
        yield _labels(work, mask)
        yield _distances(work, mask)
