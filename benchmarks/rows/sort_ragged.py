"""Sorts of ragged rows, and by several keys. torch needs a sort for each key, and one for the segments."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import torch
from torch import Tensor

from torch_gpuops import lexsort, ragged_sort

from .. import oracles
from ..case import Case, Peer, row
from ..inputs import even_offsets, ragged_offsets
from ..peers.baselines import cub_segmented_sorts

_SIZE = 2**26


@row("ragged/sort")
def _ragged_rows() -> Iterator[Case]:
    keys = torch.randn(_SIZE, device="cuda")
    for name, offsets in ragged_offsets(_SIZE):
        in_torch = partial(oracles.ragged_sort, keys, offsets, torch.int32)
        yield Case(
            f"ragged_sort float32 2^26, int32 indices, {name}",
            partial(ragged_sort, keys, offsets, index_dtype=torch.int32),
            oracles.equal_to(in_torch),
            {"torch": Peer(in_torch, clock="brief")},
            find_peers=partial(cub_segmented_sorts, keys, offsets),
            read=keys.nbytes + offsets.nbytes,
            written=2 * keys.nbytes,
        )


def _several_keys(count: int, device: str) -> Iterator[tuple[str, list[Tensor]]]:
    ids = partial(torch.randint, size=[count], device=device)
    yield "float32 depths within int32 tiles", [torch.rand(count, device=device), ids(8160).int()]
    yield "three int16 coordinates", [ids(1024).short() for _ in range(3)]
    yield "int64 columns within int64 rows, both below 2^20", [ids(2**20), ids(2**20)]


@row("sort/lexsort")
def _lexsort() -> Iterator[Case]:
    for name, keys in _several_keys(_SIZE, "cuda"):
        in_torch = partial(oracles.lexsort, keys)
        yield Case(
            f"lexsort 2^26, {name}",
            partial(lexsort, keys),
            oracles.equal_to(in_torch),
            {"torch": Peer(in_torch, clock="brief")},
        )


@row("sort/ragged-and-lexsort", "cpu")
def _on_the_cpu() -> Iterator[Case]:
    keys, offsets = torch.randn(2**21), even_offsets(2**21, 32, "cpu")
    in_torch = partial(oracles.ragged_sort, keys, offsets)
    ours = partial(ragged_sort, keys, offsets)
    yield Case(
        "ragged_sort float32 2^21, mean length 32", ours, oracles.equal_to(in_torch), {"torch": in_torch}
    )
    name, several = next(_several_keys(2**20, "cpu"))
    in_numpy = partial(np.lexsort, [key.numpy() for key in several])
    yield Case(
        f"lexsort 2^20, {name}",
        partial(lexsort, several),
        lambda order: np.array_equal(order.numpy(), in_numpy()),
        {"torch": partial(oracles.lexsort, several), "numpy": in_numpy},
    )
