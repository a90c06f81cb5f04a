"""Median and rank filters, beside torch's unfold, CuPy, OpenCV and scipy."""

import importlib.util
from collections.abc import Iterator
from functools import partial

import cv2
import torch
import torch.nn.functional as F
from scipy import ndimage
from skimage.morphology import disk
from torch import Tensor

from torch_gpuops import median_filter, rank_filter

from ..case import Call, Case, Peer, row
from ..inputs import photo

_SIDE = 4096
_LARGEST_UNFOLDED = 81  # A window of 15 x 15 would unfold to 15 GB.


def _windows(image: Tensor, sizes: tuple[int, ...]) -> Tensor:
    """A view, with a dimension more for each of the window's."""
    padded = F.pad(image[None], [size // 2 for size in reversed(sizes) for _ in "ab"], "reflect")[0]
    for dim, size in enumerate(sizes, image.dim() - len(sizes)):
        padded = padded.unfold(dim, size, 1)
    return padded


def _by_unfold(image: Tensor, sizes: tuple[int, ...]) -> Tensor:
    return _windows(image, sizes).flatten(-len(sizes)).median(-1).values


def _has_rank(image: Tensor, footprint: Tensor, rank: int, result: Tensor) -> bool:
    """At most `rank` elements of each window are less, and more than that are not greater."""
    windows = _windows(image, tuple(footprint.shape))
    less, at_most = torch.zeros(2, *image.shape, dtype=torch.int16, device=image.device)
    for offset in footprint.nonzero().tolist():
        neighbours = windows[(..., *offset)]
        less += neighbours < result
        at_most += neighbours <= result
    return bool(((less <= rank) & (rank < at_most)).all())


def _cupy(name: str, image: Tensor, footprint: Tensor, *rank: int) -> dict[str, Call]:
    if importlib.util.find_spec("cupy") is None:
        return {}
    import cupy
    import cupyx.scipy.ndimage

    window = footprint.view([1] * (image.dim() - footprint.dim()) + [*footprint.shape])
    options = {"size": tuple(window.shape)} if window.all() else {"footprint": cupy.asarray(window.numpy())}
    call = partial(getattr(cupyx.scipy.ndimage, name), cupy.asarray(image), *rank, mode="mirror", **options)
    return {"CuPy": Peer(call, clock="brief" if window.sum() > 25 else "events")}


def _median(work: str, image: Tensor, *sizes: int, has_peers: bool = True) -> Case:
    box = torch.ones(sizes, dtype=torch.bool)
    peers = _cupy("median_filter", image, box) if has_peers else {}
    if has_peers and box.numel() <= _LARGEST_UNFOLDED:
        peers["torch"] = Peer(partial(_by_unfold, image, sizes), clock="brief")
    return Case(
        f"median_filter {'x'.join(map(str, sizes))}, {work}",
        partial(median_filter, image, sizes),
        partial(_has_rank, image, box, box.numel() // 2),
        peers,
        read=image.nbytes,
        written=image.nbytes,
    )


def _noise_and_photo(dtype: torch.dtype) -> Iterator[tuple[str, Tensor]]:
    name, noise = str(dtype).removeprefix("torch."), torch.rand(_SIDE, _SIDE, device="cuda")
    for kind, levels in (("photo", photo(_SIDE, _SIDE)[1]), ("noise", 255.9 * noise)):
        yield f"4096² {name} {kind}", levels.to(dtype) / 255 if dtype.is_floating_point else levels.to(dtype)


def _squares(side: int, dtype: torch.dtype, has_peers: bool = True) -> Iterator[Case]:
    for work, image in _noise_and_photo(dtype):
        yield _median(work, image, side, side, has_peers=has_peers)


@row("rank/median-3x3")
def _three() -> Iterator[Case]:
    yield from _squares(3, torch.uint8)
    yield from _squares(3, torch.float32)


@row("rank/median-5x5")
def _five() -> Iterator[Case]:
    for dtype in (torch.uint8, torch.float32):
        yield from _squares(5, dtype)


@row("rank/median-9x9")
def _nine() -> Iterator[Case]:
    for dtype in (torch.uint8, torch.float32):
        yield from _squares(9, dtype)


@row("rank/median-large-windows")
def _large() -> Iterator[Case]:
    yield from _squares(15, torch.uint8)
    yield from _squares(15, torch.float32)
    yield from _squares(31, torch.uint8, has_peers=False)


@row("rank/shapes-and-patterns")
def _other_inputs() -> Iterator[Case]:
    yield _median("4095² uint8 photo", photo(4095, 4095)[1], 3, 3)
    yield _median("uint8 [16384, 32, 32]", torch.randint(256, (16384, 32, 32), device="cuda").byte(), 3, 3)
    yield _median("float32 [32, 256, 256]", torch.randn(32, 256, 256, device="cuda"), 3, 3, 3)
    yield _median("float32 [64, 65536]", torch.randn(64, 65536, device="cuda").cumsum(1), 1, 31)
    ct, round_window = photo(2048, 2048)[1].short() * 16 - 1024, torch.from_numpy(disk(5)).bool()
    ct += torch.randint_like(ct, 16)
    yield Case(
        "rank_filter 8 of disk(5), 2048² int16 photo",
        partial(rank_filter, ct, 8, footprint=round_window),
        partial(_has_rank, ct, round_window, 8),
        _cupy("rank_filter", ct, round_window, 8),
        read=ct.nbytes,
        written=ct.nbytes,
    )
    stripes = (torch.arange(_SIDE, device="cuda")[:, None] % 2 * 255).byte().repeat(1, _SIDE)
    for kind, image in (("stripes", stripes), ("constant", torch.ones_like(stripes))):
        yield _median(f"4096² uint8 {kind}", image, 15, 15, has_peers=False)
        yield _median(f"4096² float32 {kind}", image.float(), 15, 15, has_peers=False)


@row("rank/median", "cpu")
def _on_the_cpu() -> Iterator[Case]:
    for side, height, width in ((3, 1080, 1920), (5, 1080, 1920), (15, 512, 512)):
        image = photo(height, width, "cpu")[1]
        peers: dict[str, Call] = {"OpenCV": partial(cv2.medianBlur, image.numpy(), side)}
        if side == 15:
            peers["scipy"] = partial(ndimage.median_filter, image.numpy(), side, mode="nearest")
        yield Case(
            f"median_filter {side}x{side}, {width}x{height} uint8 photo",
            partial(median_filter, image, side, padding_mode="replicate"),
            torch.from_numpy(peers["OpenCV"]()).equal,
            peers,
        )
