"""Histograms with skewed ids, masks, weights, columns, uneven edges, or a range that grows."""

from collections.abc import Callable, Iterator
from functools import partial

import torch
from torch import Tensor
from torch.ao.quantization.observer import HistogramObserver

from torch_gpuops import bincount, histogram
from torch_gpuops.nn import RunningHistogram

from .. import oracles
from ..case import Case, row
from ..distributions import DISTRIBUTIONS
from ..oracles import equal_to

_COUNT, _BINS, _LOW, _HIGH = 2**26, 256, -4, 4


def _bins_of(values: Tensor, edges: Tensor) -> Tensor:
    """Returns each value's bin. A value outside the edges gets the index after the last bin."""
    outside = (values < edges[0]) | (values > edges[-1])
    return torch.bucketize(values, edges[1:-1], right=True).masked_fill_(outside, len(edges) - 1)


def _sums_to(ids: Callable[[], Tensor], weight: Tensor, size: int) -> Callable[[Tensor], bool]:
    """The check sums by sorting, since torch's atomics are very slow on common ids."""

    def is_right(sums: Tensor) -> bool:
        rising, order = ids().sort()
        running = torch.cat([sums.new_zeros(1), weight[order].double().cumsum(0)])
        starts = torch.searchsorted(rising, torch.arange(size + 1, device=rising.device))
        return oracles.is_close(sums, running[starts].diff(), 1e-12 * running[-1].item())

    return is_right


def _zipf_cases(exponent: float, ids: Tensor, size: int) -> Iterator[Case]:
    work = f"bincount of 2^26 Zipf ids (exponent {exponent}) into 10^6"
    ours, twin = partial(bincount, ids, size), partial(torch.bincount, ids, minlength=size)
    yield Case(work, ours, equal_to(twin), {"torch": twin}, ids.nbytes, clock="brief")
    weight = torch.rand(_COUNT, device="cuda")
    yield Case(
        f"{work}, weighted",
        partial(ours, weight=weight),
        _sums_to(lambda: ids, weight, size),
        {"torch": partial(twin, weight)},
        ids.nbytes + weight.nbytes,
        clock="brief",
    )


@row("histogram/common-ids")
def _common_ids() -> Iterator[Case]:
    size = 10**6
    steep = torch.rand(_COUNT, device="cuda").pow_(-2).clamp_(max=size - 1).long()
    yield from _zipf_cases(1.5, steep, size)
    yield from _zipf_cases(1, DISTRIBUTIONS["Zipf"](_COUNT, torch.int64, "cuda"), size)


@row("histogram/options")
def _options() -> Iterator[Case]:
    values, weight = torch.randn(_COUNT, device="cuda"), torch.rand(_COUNT, device="cuda")
    mask, even = weight < 0.5, torch.linspace(_LOW, _HIGH, _BINS + 1, device="cuda")
    count = partial(histogram, bins=_BINS, min=_LOW, max=_HIGH)

    def case(
        work: str,
        ours: Callable[[], Tensor],
        is_right: Callable[[Tensor], bool],
        twin: Callable[[], Tensor],
        other_bytes: int,
    ) -> Case:
        return Case(f"histogram float32 {work}", ours, is_right, {"torch": twin}, values.nbytes + other_bytes)

    yield case(
        "2^26, 256 bins, half masked",
        partial(count, values, mask=mask),
        equal_to(lambda: oracles.histogram(values[mask], _BINS, _LOW, _HIGH)),
        lambda: values[mask].histc(_BINS, _LOW, _HIGH),
        mask.nbytes,
    )
    yield case(
        "2^26, 256 bins, weighted",
        partial(count, values, weight=weight),
        _sums_to(lambda: _bins_of(values, even), weight, _BINS),
        lambda: _bins_of(values, even).bincount(weight),
        weight.nbytes,
    )
    matrix = values.view(16384, 4096)
    by_column = partial(oracles.histogram, matrix.T, _BINS, _LOW, _HIGH)
    yield case(
        "[16384, 4096], 256 bins, per column",
        partial(count, matrix, dim=0),
        equal_to(by_column),
        by_column,
        0,
    )
    positive, edges = values.exp(), torch.logspace(-3, 3, _BINS + 1, device="cuda")

    def by_edges() -> Tensor:
        return oracles.bincount(_bins_of(positive, edges), _BINS)

    yield case(
        "2^26, 256 logarithmic bins",
        partial(histogram, positive, edges),
        equal_to(by_edges),
        by_edges,
        0,
    )


@row("histogram/running")
def _running() -> Iterator[Case]:
    for shape in ([32, 256, 14, 14], [64, 256, 56, 56]):
        values = torch.randn(shape, device="cuda").relu_()
        running = RunningHistogram().cuda()

        def has_counted_all(_: Tensor, values: Tensor = values, running: RunningHistogram = running) -> bool:
            running.reset()
            running(values)
            low, high = running.edges[[0, -1]].tolist()
            expected = oracles.histogram(values.flatten(), running.bins, low, high)
            return torch.equal(running.counts, expected) and int(expected.sum()) == values.numel()

        yield Case(
            f"RunningHistogram of float32 {shape} after ReLU, 2,048 bins, eager",
            partial(running, values),
            has_counted_all,
            {"torch's HistogramObserver": partial(HistogramObserver().cuda(), values)},
            clock="wall",
        )
