"""Searches of sorted rows and of sets, beside torch and numpy."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import torch
from torch import Tensor

from torch_gpuops import isin, searchsorted

from ..case import Case, row
from ..oracles import equal_to


def _positions(work: str, sorted: Tensor, values: Tensor) -> Case:
    twin = partial(torch.searchsorted, sorted, values)
    return Case(
        f"searchsorted {work}",
        partial(searchsorted, sorted, values),
        equal_to(twin),
        {"torch": twin},
        sorted.nbytes + values.nbytes,
        8 * values.numel(),
    )


def _members(exponent: int, size: int, bits: int, device: str = "cuda") -> Case:
    """A quarter of the elements are drawn from the set."""
    test, elements = (torch.randint(2**bits, [count], device=device) for count in (size, 2**exponent))
    elements[::4] = test[torch.randint(size, [len(elements) // 4], device=device)]
    twin = partial(torch.isin, elements, test)
    return Case(
        f"isin int64 2^{exponent} in {size:,}, " + ("hashes" if bits > 32 else f"ids below 2^{bits}"),
        partial(isin, elements, test),
        equal_to(twin),
        {"torch": twin},
        elements.nbytes + test.nbytes,
        len(elements),
    )


def _sorted_normals(*shape: int, device: str = "cuda") -> Tensor:
    return torch.randn(shape, device=device).sort().values


@row("search/searchsorted")
def _one_row() -> Iterator[Case]:
    values = torch.randn(2**26, device="cuda")
    for exponent in (20, 4, 14, 26):
        yield _positions(f"float32 2^26 in 2^{exponent}", _sorted_normals(2**exponent), values)
    yield _positions("float32 2^26, sorted, in 2^26", _sorted_normals(2**26), values.sort().values)


@row("search/rows-and-ids")
def _other_inputs() -> Iterator[Case]:
    values = torch.randn(65536, 192, device="cuda")
    yield _positions("float32 [65536, 192] in [65536, 128]", _sorted_normals(65536, 128), values)
    ids = torch.randint(2**40, [2**26], device="cuda")
    yield _positions("int64 2^26 in 2^20", ids[: 2**20].sort().values, ids)


@row("search/isin")
def _sets() -> Iterator[Case]:
    for size in (1000, 2**20, 2**24):
        for bits in (62, 26):
            yield _members(24, size, bits)


@row("search/searchsorted", "cpu")
def _one_row_on_the_cpu() -> Iterator[Case]:
    values = torch.randn(2**21)
    for exponent, kind in ((8, ""), (20, ""), (20, ", sorted,")):
        sorted, sought = _sorted_normals(2**exponent, device="cpu"), values.sort().values if kind else values
        case = _positions(f"float32 2^21{kind} in 2^{exponent}", sorted, sought)
        case.peers["numpy"] = partial(np.searchsorted, sorted.numpy(), sought.numpy())
        yield case


@row("search/isin", "cpu")
def _sets_on_the_cpu() -> Iterator[Case]:
    for size, bits in ((1000, 62), (2**20, 62), (2**20, 22)):
        yield _members(21, size, bits, "cpu")
