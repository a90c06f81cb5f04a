"""The published designs of `classic/`, beside ours. Each design's result is checked as well."""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import torch
from torch import Tensor

import torch_gpuops as ops

from .. import oracles
from ..case import Call, Case, Peer, row
from ..inputs import photo, random_bytes
from ..peers.baselines import cub_sorts, native
from ..peers.classic import ENTROPIES, FILTERS, HISTOGRAMS, classic

_PHOTOS = ("astronaut", "coffee", "hubble_deep_field", "retina", "rocket")
_RANGE = 2**30


def _designs(names: tuple[str, ...], kernel: Any, *arguments: Any) -> dict[str, Call]:
    return {name: partial(kernel, *arguments, number) for number, name in enumerate(names)}


def _contest(work: str, ours: Call, peers: dict[str, Call], is_right: Callable[[Any], bool]) -> Case:
    return Case(work, ours, is_right, {name: Peer(call, is_right) for name, call in peers.items()})


def _histogram_case(work: str, pixels: Tensor) -> Case:
    expected = oracles.bincount(pixels.T.long(), 256)
    peers = _designs(HISTOGRAMS, classic().histogram, pixels)
    peers["CUB"] = partial(native().cub_rgb_histogram, pixels)
    ours = partial(ops.histogram, pixels, dim=0)
    return replace(
        _contest(work, ours, peers, lambda counts: torch.equal(counts.long(), expected)), clock="graph"
    )


@row("classic/histogram")
def _histograms() -> Iterator[Case]:
    for ands in (0, 5, 4, 3, 2, 1):
        ones = 0.5**ands
        percent = 100 * sum(share * math.log2(1 / share) for share in (ones, 1 - ones) if share)
        case = _histogram_case(f"{percent:.0f}% entropy", random_bytes(1080 * 1920 * 3, ands).view(-1, 3))
        yield replace(case, point=("histogram", percent))
    for name in _PHOTOS:
        yield _histogram_case(f"photo: {name}", photo(name=name).permute(1, 2, 0).contiguous().view(-1, 3))


@row("classic/entropy")
def _entropies() -> Iterator[Case]:
    noise = torch.randint(16, (8192, 8192), dtype=torch.uint8, device="cuda")
    for name, image in {"noise": noise, "photo": photo(8192, 8192)[1] // 16}.items():
        peers = _designs(ENTROPIES, classic().entropy, image)
        peers["shared columns"] = partial(native().per_pixel_entropy, image)
        expected = oracles.local_entropy(image, torch.ones(5, 5), 16)
        ours = partial(ops.local_entropy, image, bins=16, max=16)
        yield _contest(name, ours, peers, partial(oracles.is_close, expected=expected, tolerance=1e-5))


def _filter_case(work: str, values: Tensor, mask: int, least: int, ours: Callable[..., Any]) -> Case:
    expected = values[values & mask >= least].sort().values
    peers = _designs(FILTERS, classic().filter, values, mask, least)
    peers["ours, stable=False"] = partial(ours, size=len(expected), stable=False)
    case = _contest(
        work,
        partial(ours, size=len(expected)),
        peers,
        lambda result: torch.equal(result[0][: int(result[1])].sort().values, expected),
    )
    return replace(case, clock="graph")


@row("classic/filter")
def _filters() -> Iterator[Case]:
    values = torch.randint(_RANGE, [2**24], dtype=torch.int32, device="cuda")
    for percent in (0, 5, 25, 50, 75, 100):
        least = _RANGE * (100 - percent) // 100
        case = _filter_case(
            f"{percent}% kept", values, -1, least, partial(ops.compact_if, values, "ge", least)
        )
        yield replace(case, point=("filter", percent))
    yield _filter_case("the odd ones", values, 1, 1, partial(ops.compact_if, values, "any_bits", 1))


@row("classic/sort")
def _sorts() -> Iterator[Case]:
    for exponent in range(16, 27, 2):
        keys = random_bytes(4 << exponent).view(torch.uint32)
        peers: dict[str, Call] = {"one bit a pass": partial(classic().one_bit_sort, keys)}
        is_right = partial(oracles.same_bits, expected=keys.long().sort().values.to(torch.uint32))
        case = _contest(f"2^{exponent} keys", partial(ops.radix_sort_keys, keys), peers, is_right)
        yield replace(case, peers=case.peers | cub_sorts(keys), point=("sort", len(keys)))


@row("classic/entropy", "cpu")
def _entropy_on_the_cpu() -> Iterator[Case]:
    image = torch.randint(16, (8192, 8192), dtype=torch.uint8)
    openmp = partial(classic("cpu").openmp_entropy, image)
    yield Case(
        "noise",
        partial(ops.local_entropy, image, bins=16, max=16),
        lambda result: oracles.is_close(result, openmp(), 1e-5),
        {"OpenMP": openmp},
    )
