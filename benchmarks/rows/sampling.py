"""The top-k and top-p filters and the draw of a token, beside torch and FlashInfer."""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

import torch
from torch import Tensor

from torch_gpuops import sample, top_k_top_p

from .. import oracles
from ..case import Call, Case, Peer, row
from ..inputs import awkward_rows
from ..logits import MODEL, real_logits
from ..peers import selection

_CACHED_BYTES = 40 << 20  # A smaller input stays in the L2 cache, so the memory's ceiling does not apply.
_VOCABULARY, _ROWS = 131072, 256
_K, _P = 50, 0.9
_CHECKED_ROWS = 16  # The checks sort, so they take only about this many of the rows, evenly spread.


def _logits(rows: int = _ROWS, deviation: float = 3, device: str = "cuda") -> Tensor:
    return torch.empty(rows, _VOCABULARY, device=device).normal_(0, deviation)


def _some(rows: Tensor) -> Tensor:
    return rows[:: max(len(rows) // _CHECKED_ROWS, 1)]


def _kept_in_torch(logits: Tensor, k: int | None, p: float) -> tuple[Tensor, Tensor]:
    falling, order = logits.topk(k) if k else logits.sort(descending=True)
    mass = falling.softmax(-1)
    return falling.masked_fill_(mass.cumsum(-1) - mass >= p, -math.inf), order


def _filter_in_torch(logits: Tensor, k: int | None, p: float) -> Tensor:
    kept, order = _kept_in_torch(logits, k, p)
    return (torch.full_like(logits, -math.inf) if k else torch.empty_like(logits)).scatter_(-1, order, kept)


def _sample_in_torch(logits: Tensor, k: int | None, p: float) -> Tensor:
    kept, order = _kept_in_torch(logits, k, p)
    return order.gather(-1, kept.softmax(-1).multinomial(1))


def _is_kept(logits: Tensor, k: int | None, p: float, slack: float, tokens: Tensor) -> bool:
    """Fewer than k logits lie above each token, and less than p of the mass that k keeps."""
    logits, tokens = _some(logits).double(), _some(tokens).long()
    falling = logits.sort(descending=True).values[:, :k]
    drawn = logits.gather(-1, tokens[:, None])
    above = (falling.softmax(-1) * (falling > drawn)).sum(-1)
    return bool((drawn >= falling[:, -1:]).all() and (above < p + slack).all())


def _case(
    logits: Tensor, k: int | None, p: float, ours: Call, is_right: Callable[[Tensor], bool], in_torch: Call
) -> Case:
    is_large = logits.is_cuda and logits.nbytes > _CACHED_BYTES
    filters = f"top {k} and top-p {p}" if k else f"top-p {p}"
    return Case(
        f"{filters} of {str(logits.dtype).removeprefix('torch.')} {list(logits.shape)}",
        ours,
        is_right,
        # On a large input the host's share is hidden, even without a graph.
        {"torch": Peer(in_torch, clock="brief") if is_large else in_torch},
        read=logits.nbytes if is_large else 0,
        clock="graph" if logits.is_cuda else "wall",
    )


def _top_p(logits: Tensor, k: int | None = None, p: float = _P) -> Case:
    def is_right(kept: Tensor) -> bool:
        return oracles.is_top_k_top_p(_some(logits), k, p, _some(kept))

    def find_peers() -> dict[str, Call]:
        mass = logits.softmax(-1)
        return selection.top_p(mass, p, lambda kept: oracles.is_about_top_p(_some(mass), p, _some(kept)))

    on_device = partial(torch.tensor, device=logits.device)
    ours = partial(top_k_top_p, logits, on_device(k) if k else None, on_device(p))
    case = _case(logits, k, p, ours, is_right, partial(_filter_in_torch, logits, k, p))
    return replace(case, written=case.read, find_peers=find_peers if logits.is_cuda and not k else dict)


def _sample(logits: Tensor, k: int | None = None, p: float = _P) -> Case:
    """The time includes drawing the uniform numbers. The tests check how the tokens are distributed."""
    is_kept = partial(_is_kept, logits, k, p)
    ours, in_torch = partial(sample, logits, k, p), partial(_sample_in_torch, logits, k, p)
    case = _case(logits, k, p, ours, partial(is_kept, 1e-5), in_torch)
    if logits.is_cuda and logits.dtype == torch.float32:
        case = replace(case, find_peers=partial(selection.sampling, logits, k, p, partial(is_kept, 1e-3)))
    return replace(case, work=f"sample by {case.work}")


def _noting(note: str, case: Case) -> Case:
    return replace(case, work=case.work + note)


@row("sampling/top-p")
def _of_a_batch() -> Iterator[Case]:
    logits = _logits()
    yield _top_p(logits)
    yield _top_p(logits, _K)


@row("sampling/top-p-range")
def _over_the_range_of_p() -> Iterator[Case]:
    for deviation in (1, 2, 4):
        logits = _logits(deviation=deviation)
        for p in (0.5, 0.95, 0.99):
            yield _noting(f"; deviation {deviation}", _top_p(logits, p=p))


@row("sampling/top-p-one-row")
def _of_a_batch_of_one() -> Iterator[Case]:
    for length in (_VOCABULARY, 2**22):
        yield _top_p(3 * torch.randn(1, length, device="cuda"), _K)


@row("sampling/sample")
def _draws_for_a_batch() -> Iterator[Case]:
    logits = _logits()
    yield _sample(logits)
    yield _sample(logits, _K)
    yield _sample(logits.bfloat16())
    yield _noting("; deviation 1", _sample(_logits(deviation=1), p=0.99))


@row("sampling/sample-one-row")
def _draws_for_a_batch_of_one() -> Iterator[Case]:
    logits = _logits(1)
    yield _sample(logits)
    yield _sample(logits, _K)


@row("sampling/awkward/top-p")
def _of_awkward_rows() -> Iterator[Case]:
    """Only torch is a peer here, since FlashInfer does not promise to finish on such rows."""
    for kind, logits in awkward_rows(_logits()):
        for k in (None, _K):
            yield replace(_noting(f"; {kind}", _top_p(logits, k)), find_peers=dict)


@row("sampling/real-logits")
def _of_a_language_model() -> Iterator[Case]:
    logits = real_logits()
    if logits is None:
        return
    real, name = logits.cuda().float(), MODEL.split("/")[1]
    for kind, values in {name: real, "normal": 3 * torch.randn_like(real)}.items():
        for k in (None, _K):
            yield _noting(f", {kind}", _top_p(values, k))
    for case in (_top_p(real, p=0.99), _sample(real)):
        yield _noting(f", {name}", case)


@row("sampling/filter-and-sample", "cpu")
def _on_the_cpu() -> Iterator[Case]:
    logits = _logits(16, device="cpu")
    for k in (None, _K):
        yield _top_p(logits, k)
        yield _sample(logits, k)
