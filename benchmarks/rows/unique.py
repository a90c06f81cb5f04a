"""Distinct values and runs, beside torch and CUB."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import torch
from torch import Tensor

from torch_gpuops import Unique, unique, unique_consecutive

from ..case import Case, Peer, row
from ..distributions import zipf_ranks
from ..oracles import same_bits
from ..peers.baselines import native

_SIZE = 2**26
_TALLIES = {"return_inverse": True, "return_counts": True}
_SCRAMBLE = -0x61C8864680B583EB  # Odd, so distinct ids stay so, and they spread over all 64 bits.


def _case(operator: Any, work: str, input: Tensor, **options: Any) -> Case:
    twin = partial(getattr(torch, operator.__name__), input, **options)

    def is_right(result: Unique) -> bool:
        return same_bits([part for part in result[:3] if part is not None], twin())

    wanted = " and ".join(name.removeprefix("return_") for name in options if name.startswith("return_"))
    return Case(
        f"{operator.__name__} with {wanted}, {work}",
        partial(operator, input, **options),
        is_right,
        {"torch": twin},
    )


def _ids(distinct: int, count: int = _SIZE, device: str = "cuda") -> Tensor:
    return torch.randint(distinct, [count], device=device)


@row("unique/few-distinct")
def _few_distinct() -> Iterator[Case]:
    for exponent in (10, 20):
        for kind, factor in {"hashes": _SCRAMBLE, "dense ids": 1}.items():
            work = f"int64 2^26, 2^{exponent} distinct {kind}"
            yield _case(unique, work, _ids(2**exponent) * factor, **_TALLIES)


@row("unique/many-distinct")
def _many_distinct() -> Iterator[Case]:
    hashes = torch.randperm(_SIZE, device="cuda") * _SCRAMBLE
    yield _case(unique, "int64 2^26, all distinct hashes", hashes, **_TALLIES)
    hashes = zipf_ranks(2**22, 10**8, "cuda") * _SCRAMBLE
    yield _case(unique, "int64 2^22, Zipf hashes of 10^8 ids", hashes, **_TALLIES)


@row("unique/voxels")
def _voxels() -> Iterator[Case]:
    voxels = torch.randint(200, [2**22, 3], dtype=torch.int32, device="cuda")
    yield _case(unique, "rows of int32 [2^22, 3] below 200", voxels, dim=0, return_inverse=True)


@row("unique/consecutive")
def _runs() -> Iterator[Case]:
    """CUB leaves its count on the device, and so do we when given a size. torch waits for it."""
    for length in (65_000, 16):
        values = (torch.arange(_SIZE, device="cuda") // length).int()
        case = _case(unique_consecutive, f"int32 2^26, runs of {length:,}", values, return_counts=True)
        expected = case.peers["torch"]()
        size = len(expected[0])

        def is_right(result: tuple[Tensor, ...], expected: Any = expected, size: int = size) -> bool:
            return int(result[2]) == size and same_bits([result[0][:size], result[1][:size].long()], expected)

        case.peers["CUB"] = Peer(partial(native().cub_run_lengths, values), is_right)
        yield replace(
            case, ours=partial(unique_consecutive, values, return_counts=True, size=size), read=values.nbytes
        )


@row("unique/hashes-floats-columns")
def _other_inputs() -> Iterator[Case]:
    for exponent in (16, 21, 22, 24):
        hashes = _ids(2**exponent) * _SCRAMBLE
        yield _case(unique, f"int64 2^26, 2^{exponent} distinct hashes", hashes, **_TALLIES)
    yield _case(unique, "float32 2^26, normal", torch.randn(_SIZE, device="cuda"), **_TALLIES)
    edges = _ids(2**20, 2 * 2**22).view(2, -1)
    yield _case(unique, "columns of int64 [2, 2^22] below 2^20", edges, dim=1, **_TALLIES)


@row("unique/int64", "cpu")
def _on_the_cpu() -> Iterator[Case]:
    count = 2**24
    for kind, make in {
        "2^10 distinct hashes": lambda: _ids(2**10, count, "cpu") * _SCRAMBLE,
        "2^20 distinct dense ids": lambda: _ids(2**20, count, "cpu"),
        "Zipf hashes": lambda: zipf_ranks(count, 10**6) * _SCRAMBLE,
        "all distinct hashes": lambda: torch.randperm(count) * _SCRAMBLE,
    }.items():
        yield _case(unique, f"int64 2^24, {kind}", make(), **_TALLIES)
