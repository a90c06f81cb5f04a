"""What the operators are timed against on the GPU: the read ceiling, CUB, and two published kernels."""

import functools
from pathlib import Path

import torch
from torch import Tensor

from ...case import Call, Peer
from ...oracles import ragged_sort, same_bits
from ..build import Extension


@functools.cache
def native() -> Extension:
    return Extension(Path(__file__).parent, "gpuops_peers")


def cub_sort(keys: Tensor, wide_count: bool = False) -> Tensor:
    return native().cub_sort_keys(keys, wide_count)


def cub_sorts(keys: Tensor) -> dict[str, Call]:
    """Gives each variant of CUB's sort for these unsigned keys. For 32 bits they differ by up to a fifth."""
    if keys.dtype != torch.uint32:
        return {"CUB": functools.partial(cub_sort, keys)}

    def is_right(result: Tensor) -> bool:
        return same_bits(result if result.is_signed() else _as_signed(result), _as_signed(cub_sort(keys)))

    return {
        f"CUB: {name} keys, {count} count": Peer(functools.partial(cub_sort, typed, wide), is_right)
        for name, typed in {"unsigned": keys, "signed": _as_signed(keys)}.items()
        for count, wide in {"int": False, "size_t": True}.items()
    }


def cub_segmented_sorts(keys: Tensor, offsets: Tensor) -> dict[str, Call]:
    """Gives CUB's two segmented sorts, for float32 keys and int32 offsets. Making positions is not timed."""
    positions = torch.arange(len(keys), dtype=torch.int32, device=keys.device)
    expected = ragged_sort(keys, offsets, torch.int32)
    sorts = {
        "DeviceSegmentedSort": native().cub_segmented_sort,
        "DeviceSegmentedRadixSort": native().cub_segmented_radix_sort,
    }
    return {
        f"CUB: {name}": Peer(
            functools.partial(sort, keys, positions, offsets),
            lambda result: same_bits(result, expected),
            "brief",
        )
        for name, sort in sorts.items()
    }


def _as_signed(keys: Tensor) -> Tensor:
    """Flips the top bit, so that a signed sort sees the same digits as an unsigned one."""
    return keys.view(torch.int32) ^ -(2**31)
