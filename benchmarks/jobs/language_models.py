"""Sampling tokens from logits, and routing them to experts."""

from functools import partial

import torch
from torch import Tensor

import torch_gpuops as gpuops

from .job import Job, Recipe, Scale

_VOCABULARY = 128_256
_EXPERTS, _EXPERTS_OF_TOKEN = 256, 8


def _top_k_job(work: str, scores: Tensor, k: int) -> Job:
    def agree(plain: tuple[Tensor, Tensor], ours: tuple[Tensor, Tensor]) -> bool:
        """torch may choose other indices among ties."""
        return torch.equal(plain[0], ours[0]) and torch.equal(plain[0], scores.gather(1, ours[1]))

    return Job(work, {"topk": lambda: scores.topk(k)}, lambda: gpuops.topk(scores, k), agree)


def _top_logits(scale: Scale, rows: int, k: int) -> Job:
    logits = torch.randn(scale(rows), scale(_VOCABULARY))
    return _top_k_job(f"top {k:,} of logits [{rows}, {_VOCABULARY}]", logits, scale(k))


def _mask_logits(scale: Scale, rows: int) -> Job:
    logits = 3 * torch.randn(scale(rows), scale(_VOCABULARY))
    k = torch.randint(scale(20), scale(1000), [len(logits), 1])
    p = 0.8 + 0.15 * torch.rand(len(logits), 1)

    def by_sorting() -> Tensor:
        rising, order = logits.sort()
        rising.masked_fill_(rising < rising.gather(1, logits.shape[1] - k), -torch.inf)
        is_dropped = rising.softmax(1).cumsum(1) <= 1 - p
        is_dropped[:, -1] = False
        return torch.empty_like(logits).scatter_(1, order, rising.masked_fill_(is_dropped, -torch.inf))

    def agree(plain: Tensor, ours: Tensor) -> bool:
        """Rounding decides about the token at which the mass reaches `p`."""
        is_unchanged = (ours == logits) | ours.isneginf()
        return bool(is_unchanged.all() and ((plain != ours).sum(1) <= 1).all())

    return Job(
        f"mask logits [{rows}, {_VOCABULARY}] by each row's top-k and top-p",
        {"sort": by_sorting},
        lambda: gpuops.top_k_top_p(logits, k, p),
        agree,
    )


def _choose_experts(scale: Scale, tokens: int) -> Job:
    work = f"choose {_EXPERTS_OF_TOKEN} of {_EXPERTS} experts for {tokens:,} tokens"
    return _top_k_job(work, torch.randn(scale(tokens), _EXPERTS), _EXPERTS_OF_TOKEN)


def _route(scale: Scale, tokens: int) -> Job:
    """A grouped matrix product wants the order, its inverse, and where each expert's rows end as int32."""
    experts = torch.randint(_EXPERTS, [scale(tokens) * _EXPERTS_OF_TOKEN])
    positions, ones = torch.arange(len(experts)), torch.ones_like(experts)

    def plain() -> tuple[Tensor, ...]:
        order = experts.argsort(stable=True)
        ends = experts.new_zeros(_EXPERTS).scatter_add_(0, experts, ones).cumsum(0, dtype=torch.int32)
        return order, torch.empty_like(order).scatter_(0, order, positions), ends

    def ours() -> tuple[Tensor, ...]:
        order, _, offsets, inverse = gpuops.group_by(
            experts, _EXPERTS, index_dtype=torch.int32, return_inverse=True
        )
        return order, inverse, offsets[1:]

    work = f"route {tokens:,} tokens to {_EXPERTS_OF_TOKEN} experts each: order, inverse and offsets"
    return Job(work, {"argsort": plain}, ours)


JOBS: list[Recipe] = [
    *(partial(_top_logits, rows=rows, k=k) for rows, k in ((1, 50), (64, 50), (64, 2048))),
    *(partial(_mask_logits, rows=rows) for rows in (1, 64)),
    partial(_choose_experts, tokens=16_384),
    *(partial(_route, tokens=tokens) for tokens in (64, 16_384, 65_536)),
]
