"""Top-k and quantiles, beside torch, SGLang, DeepSelect, FlashInfer and CUB."""

import functools
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial

import torch
from torch import Tensor

from torch_gpuops import kthvalue, quantile, topk

from .. import oracles
from ..case import Call, Case, Peer, row
from ..inputs import awkward_rows
from ..logits import MODEL, real_logits
from ..oracles import equal_to
from ..peers import selection

_CACHED_BYTES = 40 << 20  # A smaller input stays in the L2 cache, so the memory's ceiling does not apply.
_VOCABULARY = 131072


def _case(work: str, values: Tensor, ours: Call, is_right: Callable[..., bool]) -> Case:
    count = values.numel()
    shape = f"2^{count.bit_length() - 1}" if values.dim() == 1 else list(values.shape)
    return Case(
        f"{work} of {str(values.dtype).removeprefix('torch.')} {shape}",
        ours,
        is_right,
        read=values.nbytes if values.nbytes > _CACHED_BYTES else 0,
        clock="graph" if values.is_cuda else "wall",
    )


def _top_k(values: Tensor, k: int) -> Case:
    rows = values.view(-1, values.shape[-1])
    expected = functools.cache(partial(oracles.top_k, values, k))
    case = _case(f"top {k:,}", values, partial(topk, values, k), equal_to(expected))
    case.peers["torch"] = partial(torch.topk, values, k)
    if not values.is_cuda:
        return case

    def is_right(result: tuple[Tensor, Tensor]) -> bool:
        return oracles.is_any_top_k(rows, expected()[0].view(-1, k), result)

    return replace(case, find_peers=partial(selection.top_k, rows, k, is_right))


def _middle_value(values: Tensor) -> Case:
    k = len(values) // 2

    def by_sorting() -> list[Tensor]:
        return [part[k - 1] for part in values.sort(stable=True)]

    case = _case("kthvalue, the middle", values, partial(kthvalue, values, k), equal_to(by_sorting))
    case.peers["torch, by sorting"] = Peer(by_sorting, clock="events")
    return case


def _quantiles(values: Tensor, shares: tuple[float, ...]) -> Case:
    q = torch.tensor(shares, dtype=torch.float64, device=values.device)
    case = _case(
        f"quantile {', '.join(map(str, shares))}" + (", for each row" if values.dim() > 1 else ""),
        values,
        partial(quantile, values, q, -1),
        partial(oracles.is_quantile, values, q),
    )
    # It does less than torch.quantile, which sorts, and refuses more than 2^24 values.
    median = values.median if values.dim() == 1 else partial(values.median, -1)
    case.peers["torch.median"] = Peer(median, clock="events")
    return case


@dataclass(frozen=True)
class _Job:
    """A selection, and the normal noise that it is made from."""

    shape: tuple[int, ...]
    select: Callable[[Tensor], Case]
    dtype: torch.dtype = torch.float32

    def noise(self) -> Tensor:
        return torch.randn(self.shape, dtype=self.dtype, device="cuda")


_BATCH = (256, _VOCABULARY)
_JOBS = {
    "top-50": [_Job(_BATCH, partial(_top_k, k=50))],
    "top-2048": [_Job(_BATCH, partial(_top_k, k=2048))],
    "top-50-bfloat16": [_Job(_BATCH, partial(_top_k, k=50), torch.bfloat16)],
    "top-50-few-rows": [_Job((rows, _VOCABULARY), partial(_top_k, k=50)) for rows in (64, 1)],
    "top-2048-many-rows": [_Job((4096, 32768), partial(_top_k, k=2048))],
    "top-8-short-rows": [_Job((16384, 256), partial(_top_k, k=8))],
    "top-k-one-long-row": [_Job((2**28,), partial(_top_k, k=k)) for k in (1024, 2**20)],
    "quantiles-one-long-row": [
        _Job((2**26,), _middle_value),
        _Job((2**28,), partial(_quantiles, shares=(0.01, 0.5, 0.99))),
    ],
    "row-medians": [_Job((4096, 16384), partial(_quantiles, shares=(0.5,)))],
}


def _on_noise(jobs: list[_Job]) -> Iterator[Case]:
    for job in jobs:
        values = job.noise()
        case = job.select(values)
        if job.select is _middle_value:  # torch takes half a second, so the awkward rows leave it out.
            case.peers["torch"] = Peer(partial(torch.kthvalue, values, len(values) // 2), clock="brief")
        yield case


def _on_awkward_rows(jobs: list[_Job]) -> Iterator[Case]:
    """Only torch is a peer here, since the other libraries do not promise to finish on such rows."""
    for job in jobs:
        for kind, values in awkward_rows(job.noise()):
            case = job.select(values)
            ((name, theirs),) = case.peers.items()
            yield replace(
                case,
                work=f"{case.work}; {kind}",
                # On a large input the host's share is hidden, even without a graph.
                peers={name: Peer(theirs, clock="brief") if case.read else theirs},
                find_peers=dict,
            )


for _name, _jobs in _JOBS.items():
    row(f"select/{_name}")(partial(_on_noise, _jobs))
    row(f"select/awkward/{_name}")(partial(_on_awkward_rows, _jobs))


def _unsorted_and_sorted(rows: Tensor, k: int) -> Iterator[Case]:
    """With int32 indices in any order, ours does the work that the other libraries do."""
    values, indices = oracles.top_k(rows, k)
    ours = partial(topk, rows, k, index_dtype=torch.int32)
    is_any_top_k = partial(oracles.is_any_top_k, rows, values)

    def is_right(result: tuple[Tensor, Tensor]) -> bool:
        return is_any_top_k(result) and result[1].sort().values.equal(indices.sort().values.int())

    yield replace(
        _case(f"unsorted top {k:,}", rows, partial(ours, sorted=False), is_right),
        peers={"torch": partial(torch.topk, rows, k, sorted=False)},
        find_peers=partial(selection.top_k, rows, k, is_any_top_k),
    )
    yield replace(
        _case(f"sorted top {k:,}", rows, ours, equal_to(lambda: [values, indices.int()])),
        peers={"torch": partial(torch.topk, rows, k)},
    )


def _of_a_server(dtype: torch.dtype, jobs: list[tuple[int, int, int]]) -> Iterator[Case]:
    for rows, length, k in jobs:
        yield from _unsorted_and_sorted(torch.randn(rows, length, dtype=dtype, device="cuda"), k)


# Each job is the number of rows, their length, and k.
_SERVING = {
    "256-rows": (torch.float32, [(*_BATCH, 64), (*_BATCH, 2048)]),
    "256-rows-bfloat16": (torch.bfloat16, [(*_BATCH, 64), (*_BATCH, 512)]),
    "64-rows": (torch.float32, [(64, _VOCABULARY, 64), (64, _VOCABULARY, 2048)]),
    "one-row": (torch.float32, [(1, _VOCABULARY, 64), (1, _VOCABULARY, 2048)]),
    "four-rows": (torch.float32, [(4, 65536, 512), (4, 8192, 512)]),
    "4096-rows": (torch.float32, [(4096, 4096, 64), (4096, 32768, 2048)]),
}
for _name, _arguments in _SERVING.items():
    row(f"select/serving/{_name}")(partial(_of_a_server, *_arguments))


@row("select/top-5-many-rows")
def _of_a_classifier() -> Iterator[Case]:
    yield _top_k(torch.randn(16384, 1000, device="cuda"), 5)


@row("select/real-logits")
def _of_a_language_model() -> Iterator[Case]:
    logits = real_logits()
    if logits is None:
        return
    real = logits.cuda().float()
    for k in (50, 2048):
        for kind, values in {MODEL.split("/")[1]: real, "normal": 3 * torch.randn_like(real)}.items():
            case = _top_k(values, k)
            yield replace(case, work=f"{case.work}, {kind}")


@row("select/top-k-and-quantiles", "cpu")
def _on_the_cpu() -> Iterator[Case]:
    values = torch.randn(2**24)
    yield _top_k(values, 1024)
    yield _top_k(values.view(-1, _VOCABULARY), 50)
    shares = (0.01, 0.5, 0.99)
    theirs = partial(torch.quantile, values, torch.tensor(shares))
    yield replace(_quantiles(values, shares), peers={"torch": theirs})
