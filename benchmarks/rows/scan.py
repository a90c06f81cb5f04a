"""Prefix sum, beside CUB and torch."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import torch
from torch import Tensor

from torch_gpuops import prefix_sum, ragged_prefix_sum

from ..case import Case, row
from ..inputs import power_law_offsets, ragged_offsets
from ..oracles import is_prefix_sum, is_ragged_prefix_sum
from ..peers.baselines import native


def _case(work: str, values: Tensor, dim: int = -1) -> Case:
    return Case(
        f"prefix_sum {work}",
        partial(prefix_sum, values, dim, dtype=values.dtype),
        partial(is_prefix_sum, values, dim),
        {"torch": partial(torch.cumsum, values, dim, dtype=values.dtype)},
        values.nbytes,
        values.nbytes,
    )


@row("scan/one-long-row")
def _one_long_row() -> Iterator[Case]:
    integers = torch.randint(8, [2**28], dtype=torch.int32, device="cuda")
    for name, values in {"int32": integers, "float32": torch.rand(2**28, device="cuda")}.items():
        case = _case(f"{name} 2^28", values)
        case.peers["CUB"] = partial(native().cub_inclusive_sum, values)
        yield case


@row("scan/few-rows")
def _few_rows() -> Iterator[Case]:
    case = _case("float32 [8, 131072]", torch.rand(8, 131072, device="cuda"))
    yield replace(case, read=0)


@row("scan/shapes")
def _other_shapes() -> Iterator[Case]:
    for shape in ([256, 131072], [65536, 1024], [2**22, 16]):
        yield _case(f"float32 {shape}", torch.rand(shape, device="cuda"))
    yield _case("float32 [8192, 8192], down the columns", torch.rand(8192, 8192, device="cuda"), 0)
    yield _case("float32 [16384, 1000, 3], along the middle", torch.rand(16384, 1000, 3, device="cuda"), 1)
    values = torch.rand(2**26, device="cuda")
    yield replace(
        _case("float32 2^26, in reverse", values),
        ours=partial(prefix_sum, values, reverse=True),
        is_right=lambda sums: is_prefix_sum(values.flip(0), 0, sums.flip(0)),
        peers={"torch": lambda: values.flip(0).cumsum(0).flip(0)},
    )


def _ragged_case(work: str, values: Tensor, offsets: Tensor) -> Case:
    def by_subtracting() -> Tensor:
        sums = values.cumsum(0, dtype=torch.float64)
        starts = torch.nn.functional.pad(sums, (1, 0))[offsets[:-1]]
        return (sums - starts.repeat_interleave(offsets.diff(), output_size=len(values))).float()

    return Case(
        f"ragged_prefix_sum {work}",
        partial(ragged_prefix_sum, values, offsets),
        partial(is_ragged_prefix_sum, values, offsets),
        {"torch": by_subtracting},
        values.nbytes,
        values.nbytes,
    )


@row("ragged/prefix-sum")
def _ragged_rows() -> Iterator[Case]:
    values = torch.rand(2**26, device="cuda")
    for name, offsets in ragged_offsets(len(values)):
        yield _ragged_case(f"float32 2^26, {name}", values, offsets)


@row("scan/shapes", "cpu")
def _on_the_cpu() -> Iterator[Case]:
    yield _case("float32 2^24", torch.rand(2**24))
    yield _case("float32 [2^22, 2]", torch.rand(2**22, 2))
    yield _ragged_case(
        "float32 2^24, power law to 2^20", torch.rand(2**24), power_law_offsets(2**24, device="cpu")
    )
