"""Prefix sum, beside CUB and torch."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import torch
from torch import Tensor

from torch_gpuops import prefix_sum

from ..case import Case, Target, row
from ..oracles import is_prefix_sum
from ..peers import native


def _case(work: str, values: Tensor, dim: int = -1) -> Case:
    return Case(
        f"prefix_sum {work}",
        partial(prefix_sum, values, dim, dtype=values.dtype),
        partial(is_prefix_sum, values, dim),
        {"torch": partial(torch.cumsum, values, dim, dtype=values.dtype)},
        values.nbytes,
        values.nbytes,
        most_mib=1.05 * values.nbytes / 2**20,
    )


@row("P1")
def _one_long_row() -> Iterator[Case]:
    integers = torch.randint(8, [2**28], dtype=torch.int32, device="cuda")
    for name, values in {"int32": integers, "float32": torch.rand(2**28, device="cuda")}.items():
        case = _case(f"{name} 2^28", values)
        case.peers["CUB"] = partial(native().cub_inclusive_sum, values)
        yield replace(case, must=Target(1.08, "CUB"), goal=Target(0.98, "floor"))


@row("P2")
def _few_rows() -> Iterator[Case]:
    case = _case("float32 [8, 131072]", torch.rand(8, 131072, device="cuda"))
    yield replace(case, read=0, must=Target(5, "torch"), goal=Target(15, "torch"))


@row("P-more")
def _other_shapes() -> Iterator[Case]:
    for shape in ([256, 131072], [65536, 1024], [2**22, 16]):
        yield _case(f"float32 {shape}", torch.rand(shape, device="cuda"))
    yield _case("float32 [8192, 8192], down the columns", torch.rand(8192, 8192, device="cuda"), 0)


@row("cpu-scan", "cpu")
def _on_the_cpu() -> Iterator[Case]:
    yield _case("float32 2^24", torch.rand(2**24))
