"""Radix sort, beside CUB, torch and numpy."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np
import torch
from torch import Tensor

from torch_gpuops import group_by, radix_sort, radix_sort_keys, radix_sort_pairs

from .. import oracles
from ..case import Case, row
from ..distributions import DISTRIBUTIONS
from ..inputs import random_bytes
from ..oracles import equal_to, same_bits
from ..peers.baselines import cub_segmented_sorts, cub_sort, cub_sorts, native

_SIZE = 2**28


def _keys(dtype: torch.dtype, ands: int = 1) -> Tensor:
    return random_bytes(_SIZE * dtype.itemsize, ands).view(dtype)


def _with_floor(case: Case, keys: Tensor, payload_bytes: int = 0) -> Case:
    """The bytes that a radix sort must move are one read of the keys, and a pass for each byte of a key."""
    moved = keys.element_size() * (keys.nbytes + payload_bytes)
    return replace(case, read=keys.nbytes + moved, written=moved)


def _beside_cub(work: str, keys: Tensor) -> Case:
    ours = partial(radix_sort_keys, keys)
    return Case(f"radix_sort_keys {work}", ours, equal_to(partial(cub_sort, keys)), cub_sorts(keys))


def _beside_torch(work: str, keys: Tensor, dim: int = -1) -> Case:
    return Case(
        f"radix_sort {work}",
        partial(radix_sort, keys, dim),
        equal_to(partial(torch.sort, keys, dim=dim, stable=True)),
        {"torch": partial(torch.sort, keys, dim)},
    )


@row("sort/uint32-keys")
def _keys_of_32_bits() -> Iterator[Case]:
    for name, ands in {"uniform": 1, "skewed": 3}.items():
        keys = _keys(torch.uint32, ands)
        yield _with_floor(_beside_cub(f"uint32 2^28, {name}", keys), keys)


@row("sort/uint32-pairs")
def _pairs() -> Iterator[Case]:
    keys, values = _keys(torch.uint32), _keys(torch.int32)
    cub = partial(native().cub_sort_pairs, keys, values)
    case = Case(
        "radix_sort_pairs uint32 + int32 2^28",
        partial(radix_sort_pairs, keys, [values]),
        lambda result: same_bits([result[0], *result[1]], cub()),
        {"CUB": cub},
    )
    yield _with_floor(case, keys, values.nbytes)


@row("sort/float32-indices")
def _floats_with_indices() -> Iterator[Case]:
    for kind in ("normal", "after ReLU", "sorted"):
        keys = DISTRIBUTIONS[kind](_SIZE, torch.float32, "cuda")
        yield _with_floor(_beside_torch(f"float32 2^28, {kind}", keys), keys, keys.nbytes)


@row("sort/small-values")
def _small_values() -> Iterator[Case]:
    keys = torch.randint(256, [2**24], device="cuda")
    case = _beside_torch("int64 2^24, below 256", keys)
    yield replace(case, read=2 * keys.nbytes, written=2 * keys.nbytes)


@row("sort/rows")
def _rows() -> Iterator[Case]:
    for rows, length in ((256, 131072), (65536, 1024)):
        keys = torch.randn(rows, length, device="cuda")
        offsets = torch.arange(rows + 1, dtype=torch.int32, device="cuda") * length
        yield replace(
            _beside_torch(f"float32 {[rows, length]}", keys),
            find_peers=partial(cub_segmented_sorts, keys.flatten(), offsets),
        )


@row("sort/uint64-keys")
def _keys_of_64_bits() -> Iterator[Case]:
    keys = _keys(torch.uint64)
    yield _with_floor(_beside_cub("uint64 2^28", keys), keys)


@row("sort/group-by")
def _routing() -> Iterator[Case]:
    ids = torch.randint(256, [65536], device="cuda")
    yield Case(
        "group_by 65,536 ids into 256, eager",
        partial(group_by, ids, 256),
        partial(oracles.is_grouping, ids),
        {"torch": partial(oracles.group_by, ids, 256)},
        clock="wall",
    )


@row("sort/64-bit-indices")
def _wide_keys_with_indices() -> Iterator[Case]:
    floats = torch.randn(2**26, dtype=torch.float64, device="cuda")
    yield _beside_torch("float64 2^26, normal", floats)
    high, low = torch.randint(2**20, [2, 2**26], device="cuda")
    yield _beside_torch("int64 2^26, two 20-bit ids in its halves", high << 32 | low)


@row("sort/correlated-top-bytes")
def _keys_whose_top_bytes_go_together() -> Iterator[Case]:
    between = partial(torch.randint, size=[2**24], device="cuda")
    kinds = {
        "within ±2^31": between(-(2**31), 2**31),
        "top two bytes equal": between(0, 256) * 0x0101 << 48 | between(0, 2**48),
    }
    for name, keys in kinds.items():
        yield _beside_torch(f"int64 2^24, {name}", keys)


@row("sort/columns")
def _columns() -> Iterator[Case]:
    for shape in ([64, 2**20], [8192, 8192]):
        yield _beside_torch(f"float32 {shape}, along dim 0", torch.randn(shape, device="cuda"), 0)


@row("sort/key-kinds")
def _kinds_of_key() -> Iterator[Case]:
    for dtype in ("float32", "int64"):
        for kind, draw in DISTRIBUTIONS.items():
            case = _beside_torch(f"{dtype} 2^26; {kind}", draw(2**26, getattr(torch, dtype), "cuda"))
            yield replace(case, clock="brief")


@row("sort/uint32-ordered-or-repeated")
def _other_orders() -> Iterator[Case]:
    rising = _keys(torch.uint32).long().sort().values.to(torch.uint32)
    yield _beside_cub("uint32 2^28, sorted", rising)
    yield _beside_cub("uint32 2^28, reversed", rising.view(torch.int32).flip(0).view(torch.uint32))
    yield _beside_cub("uint32 2^28, constant", _keys(torch.uint32, 0))
    choices = torch.randint(16, [_SIZE], dtype=torch.int32, device="cuda")
    yield _beside_cub("uint32 2^28, 16 distinct values", _keys(torch.int32)[choices].view(torch.uint32))
    yield _beside_cub("uint32 2^28, below 16", choices.view(torch.uint32))


@row("sort/uint64-uneven")
def _other_wide_keys() -> Iterator[Case]:
    """Uniform keys are the best case for finishing a sort in shared memory. These keys are less even."""
    size = _SIZE // 4
    hashes = random_bytes(8 * size).view(torch.int64)
    ids = partial(torch.randint, size=[size], device="cuda")
    kinds = {
        "skewed": lambda: random_bytes(8 * size, 3),
        "hashes, about 4 copies of each": lambda: hashes[ids(size // 4)],
        "hashes, about 100 copies of each": lambda: hashes[ids(size // 100)],
        "ids times an odd number, about 200 copies of each": lambda: ids(size // 200) * 0x1E3779B97F4A7C15,
        "a 13-bit tile above a float depth": lambda: (
            ids(8160) << 32 | torch.rand(size, device="cuda").view(torch.int32)
        ),
    }
    for name, make in kinds.items():
        yield _beside_cub(f"uint64 2^26, {name}", make().view(torch.uint64))


@row("sort/float32", "cpu")
def _on_the_cpu() -> Iterator[Case]:
    keys = torch.randn(2**24)
    yield _beside_torch("float32 2^24", keys)
    numpy_sort = partial(np.sort, keys.numpy())
    yield Case(
        "radix_sort_keys float32 2^24",
        partial(radix_sort_keys, keys),
        lambda result: np.array_equal(result.numpy(), numpy_sort()),
        {"numpy": numpy_sort},
    )
