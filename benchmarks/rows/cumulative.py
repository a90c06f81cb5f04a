"""Scans with other operators beside torch's and beside `prefix_sum`, and linear recurrences."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import torch
from torch import Tensor

from torch_gpuops import linear_recurrence, prefix_scan, prefix_sum, ragged_prefix_scan
from torch_gpuops.ops.cumulative import ScanOp

from ..case import Case, Clock, Peer, row
from ..inputs import power_law_offsets
from ..oracles import is_prefix_sum
from ..scan_oracles import is_recurrence, is_scan, recurrence_by_doubling, scan_by_doubling, torch_scan

_OPS: tuple[ScanOp, ...] = ("max", "prod", "logsumexp")


def _values(op: str, shape: list[int], device: str) -> Tensor:
    """The factors of a product are near 1, so that it neither overflows nor vanishes."""
    values = torch.randn(shape, device=device)
    return (values / 4096).exp() if op == "prod" else values


def _scan_case(op: ScanOp, work: str, values: Tensor, dim: int) -> Case:
    return Case(
        f"prefix_scan {op}, float32 {work}",
        partial(prefix_scan, values, op, dim),
        partial(is_scan, values, op, dim),
        {"torch": Peer(partial(torch_scan, values, op, dim), clock="brief")},
        values.nbytes,
        values.nbytes,
    )


@row("cumulative/scans")
def _scans() -> Iterator[Case]:
    shapes: list[tuple[str, list[int], int, Clock]] = [
        ("2^24", [2**24], 0, "events"),
        ("[256, 131072]", [256, 131072], 1, "events"),
        ("[2^20, 32]", [2**20, 32], 1, "events"),
        ("[1024, 4096], down the columns", [1024, 4096], 0, "graph"),
    ]
    for work, shape, dim, clock in shapes:
        values = torch.rand(shape, device="cuda")
        sums, is_right = partial(prefix_sum, values, dim), partial(is_prefix_sum, values, dim)
        yield Case(f"prefix_sum, float32 {work}", sums, is_right, {}, values.nbytes, values.nbytes, clock)
        for op in _OPS:
            yield replace(_scan_case(op, work, _values(op, shape, "cuda"), dim), clock=clock)


@row("cumulative/ragged")
def _ragged() -> Iterator[Case]:
    values, offsets = torch.randn(2**24, device="cuda"), power_law_offsets(2**24, device="cuda")
    yield Case(
        "ragged_prefix_scan max, float32 2^24, power law to 2^20",
        partial(ragged_prefix_scan, values, offsets, "max"),
        lambda results: is_scan(values, "max", 0, results, offsets),
        {"torch": Peer(partial(scan_by_doubling, values, "max", 0, offsets), clock="brief")},
        values.nbytes,
        values.nbytes,
    )


def _recurrence_case(work: str, a: Tensor, b: Tensor, dim: int) -> Case:
    return Case(
        f"linear_recurrence {work}",
        partial(linear_recurrence, a, b, dim),
        partial(is_recurrence, a, b, dim),
        {"torch": Peer(partial(recurrence_by_doubling, a, b, dim), clock="brief")},
        a.nbytes + b.nbytes,
        b.nbytes,
    )


def _gates(*shape: int, device: str = "cuda") -> Tensor:
    return torch.empty(shape, device=device).uniform_(0.99, 1)


@row("cumulative/recurrences")
def _recurrences() -> Iterator[Case]:
    a, b = _gates(8, 1536, 65536), torch.randn(8, 1536, 65536, device="cuda")
    yield replace(
        _recurrence_case("float32 [8, 1536, 65536]", a, b, 2),
        is_right=lambda states: is_recurrence(a[:, ::67], b[:, ::67], 2, states[:, ::67]),
    )
    a, b = _gates(1024, 4096), torch.randn(1024, 4096, device="cuda")
    yield _recurrence_case("float32 [1024, 4096], down the columns", a, b, 0)
    a, b = _gates(), torch.randn(256, 131072, device="cuda")
    yield _recurrence_case("float32 [256, 131072], one decay", a, b, 1)


@row("cumulative/scans", "cpu")
def _on_the_cpu() -> Iterator[Case]:
    for op in _OPS:
        yield _scan_case(op, "2^21", _values(op, [2**21], "cpu"), 0)
        yield _scan_case(op, "[1024, 2048], down the columns", _values(op, [1024, 2048], "cpu"), 0)
    yield _recurrence_case("float32 [64, 32768]", _gates(64, 32768, device="cpu"), torch.randn(64, 32768), 1)
