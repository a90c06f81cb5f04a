"""Selection, beside torch, FlashInfer and CUB."""

import functools
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial

import torch
from torch import Tensor

from torch_gpuops import kthvalue, quantile, top_k_top_p, topk

from .. import oracles, selection_peers
from ..case import BEST_OTHER, Call, Case, Peer, Target, row
from ..inputs import awkward_rows
from ..logits import MODEL, real_logits
from ..oracles import equal_to
from ..timing import median_ms

_SCRATCH = 0.1  # Of the input.
_AWKWARD_SLOWDOWN = 4
_CACHED_BYTES = 40 << 20  # Less stays in the L2 cache, so the memory's ceiling says nothing.
_VOCABULARY = 131072
_P = 0.9


def _case(work: str, values: Tensor, ours: Call, is_right: Callable[..., bool], output_bytes: int) -> Case:
    count = values.numel()
    shape = f"2^{count.bit_length() - 1}" if values.dim() == 1 else list(values.shape)
    return Case(
        f"{work} of {str(values.dtype).removeprefix('torch.')} {shape}",
        ours,
        is_right,
        read=values.nbytes if values.nbytes > _CACHED_BYTES else 0,
        clock="graph" if values.is_cuda else "wall",
        most_mib=(output_bytes + _SCRATCH * values.nbytes) / 2**20,
    )


def _top_k(values: Tensor, k: int) -> Case:
    rows = values.view(-1, values.shape[-1])
    expected = functools.cache(partial(oracles.top_k, values, k))
    output_bytes = len(rows) * k * (values.element_size() + 8)
    case = _case(f"top {k:,}", values, partial(topk, values, k), equal_to(expected), output_bytes)
    case.peers["torch"] = partial(torch.topk, values, k)
    if not values.is_cuda:
        return case

    def is_right(result: tuple[Tensor, Tensor]) -> bool:
        return oracles.is_any_top_k(rows, expected()[0].view(-1, k), result)

    return replace(case, find_peers=partial(selection_peers.top_k, rows, k, is_right))


def _middle_value(values: Tensor) -> Case:
    k = len(values) // 2

    def by_sorting() -> list[Tensor]:
        return [part[k - 1] for part in values.sort(stable=True)]

    case = _case("kthvalue, the middle", values, partial(kthvalue, values, k), equal_to(by_sorting), 12)
    case.peers["torch, by sorting"] = Peer(by_sorting, clock="events")
    return case


def _quantiles(values: Tensor, shares: tuple[float, ...]) -> Case:
    q = torch.tensor(shares, dtype=torch.float64, device=values.device)
    case = _case(
        f"quantile {', '.join(map(str, shares))}" + (", for each row" if values.dim() > 1 else ""),
        values,
        partial(quantile, values, q, -1),
        partial(oracles.is_quantile, values, q),
        len(q) * values.nbytes // values.shape[-1],
    )
    # It does less than torch.quantile, which sorts, and refuses more than 2^24 values.
    median = values.median if values.dim() == 1 else partial(values.median, -1)
    case.peers["torch.median"] = Peer(median, clock="events")
    return case


def _top_p_in_torch(logits: Tensor, k: int | None) -> Tensor:
    falling, order = logits.topk(k) if k else logits.sort(descending=True)
    mass = falling.softmax(-1)
    kept = falling.masked_fill_(mass.cumsum(-1) - mass >= _P, -math.inf)
    return (torch.full_like(logits, -math.inf) if k else torch.empty_like(logits)).scatter_(-1, order, kept)


def _top_p(logits: Tensor, k: int | None = None) -> Case:
    on_device = partial(torch.tensor, device=logits.device)
    case = _case(
        f"top {k} and top-p {_P}" if k else f"top-p {_P}",
        logits,
        partial(top_k_top_p, logits, on_device(k) if k else None, on_device(_P)),
        partial(oracles.is_top_k_top_p, logits, k, _P),
        logits.nbytes,
    )
    case.peers["torch"] = partial(_top_p_in_torch, logits, k)

    def find_peers() -> dict[str, Call]:
        mass = logits.softmax(-1)
        return selection_peers.top_p(mass, _P, partial(oracles.is_about_top_p, mass, _P))

    return replace(case, written=case.read, find_peers=dict if k else find_peers)


@dataclass(frozen=True)
class _Job:
    """Something to select from normal noise, and the targets for doing so."""

    shape: tuple[int, ...]
    select: Callable[[Tensor], Case]
    must: Target
    goal: Target
    dtype: torch.dtype = torch.float32
    deviation: float = 1

    def noise(self) -> Tensor:
        return torch.empty(self.shape, dtype=self.dtype, device="cuda").normal_(0, self.deviation)


def _best(amount: float) -> Target:
    return Target(amount, BEST_OTHER)


def _floor(share: float) -> Target:
    return Target(share, "floor")


_BATCH = (256, _VOCABULARY)
_JOBS = {
    "K1": [_Job(_BATCH, partial(_top_k, k=50), _best(1.5), _floor(0.9))],
    "K2": [_Job(_BATCH, partial(_top_k, k=2048), _best(1.4), _best(2))],
    "K3": [_Job(_BATCH, partial(_top_k, k=50), _best(1.5), _best(2.7), torch.bfloat16)],
    "K4": [
        _Job((64, _VOCABULARY), partial(_top_k, k=50), _best(1.5), _best(2.5)),
        _Job((1, _VOCABULARY), partial(_top_k, k=50), _best(1), _best(1.7)),
    ],
    "K5": [_Job((4096, 32768), partial(_top_k, k=2048), _best(2), _best(3))],
    "K6": [_Job((16384, 256), partial(_top_k, k=8), _best(1.3), _best(3))],
    "K7": [
        _Job((2**28,), partial(_top_k, k=1024), _best(1.5), _floor(0.92)),
        _Job((2**28,), partial(_top_k, k=2**20), _best(2.5), _floor(0.75)),
    ],
    "K8": [
        _Job((2**26,), _middle_value, _floor(0.5), _floor(0.85)),
        _Job((2**28,), partial(_quantiles, shares=(0.01, 0.5, 0.99)), _floor(0.65), _floor(0.85)),
    ],
    "K9": [
        _Job(
            (4096, 16384),
            partial(_quantiles, shares=(0.5,)),
            Target(5, "torch.median"),
            Target(10, "torch.median"),
        )
    ],
    "K10": [
        _Job(_BATCH, _top_p, _best(1.5), _best(3), deviation=3),
        _Job(_BATCH, partial(_top_p, k=50), Target(0.15, "ms"), Target(0.1, "ms"), deviation=3),
    ],
}


def _on_noise(jobs: list[_Job]) -> Iterator[Case]:
    for job in jobs:
        values = job.noise()
        case = job.select(values)
        if job.select is _middle_value:  # Half a second a call, which the awkward rows cannot afford.
            case.peers["torch"] = Peer(partial(torch.kthvalue, values, len(values) // 2), clock="brief")
        yield replace(case, must=job.must, goal=job.goal)


def _on_awkward_rows(jobs: list[_Job]) -> Iterator[Case]:
    """Beside torch alone: nothing says that the other peers finish on such rows."""
    for job in jobs:
        noise = job.noise()
        most_ms = _AWKWARD_SLOWDOWN * median_ms(job.select(noise).ours, "cuda", "graph")
        for kind, values in awkward_rows(noise):
            case = job.select(values)
            ((name, theirs),) = case.peers.items()
            yield replace(
                case,
                work=f"{case.work}; {kind}",
                # On a large input the host's share is hidden, even without a graph.
                peers={name: Peer(theirs, clock="brief") if case.read else theirs},
                find_peers=dict,
                must=Target(1, name),
                most_ms=most_ms,
            )


for _name, _jobs in _JOBS.items():
    row(_name)(partial(_on_noise, _jobs))
    row(f"awkward-{_name}")(partial(_on_awkward_rows, _jobs))


@row("K-logits")
def _of_a_language_model() -> Iterator[Case]:
    logits = real_logits()
    if logits is None:
        return
    real = logits.cuda().float()
    for select in (partial(_top_k, k=50), partial(_top_k, k=2048), partial(_top_p), partial(_top_p, k=50)):
        for kind, values in {MODEL.split("/")[1]: real, "normal": 3 * torch.randn_like(real)}.items():
            case = select(values)
            yield replace(case, work=f"{case.work}, {kind}")


@row("cpu-selection", "cpu")
def _on_the_cpu() -> Iterator[Case]:
    values, must = torch.randn(2**24), Target(1.5, "torch")
    for case in (_top_k(values, 1024), _top_k(values.view(-1, _VOCABULARY), 50)):
        yield replace(case, must=must)
    shares = (0.01, 0.5, 0.99)
    theirs = partial(torch.quantile, values, torch.tensor(shares))
    yield replace(_quantiles(values, shares), peers={"torch": theirs}, must=must)
