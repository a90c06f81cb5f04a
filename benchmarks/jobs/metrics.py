"""The ids of a recommender, and a model's scores."""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import pad

import torch_gpuops as gpuops

from ..distributions import zipf_ranks
from .job import Job, Recipe, Scale, within

_SCRAMBLE = -0x61C8864680B583EB  # Odd, so distinct ids stay so, and they spread over all 64 bits.
_CLASSES, _IGNORED = 19, 255


def _deduplicate(scale: Scale, exponent: int) -> Job:
    ids = zipf_ranks(scale(2**exponent), 1e8) * _SCRAMBLE
    return Job(
        f"deduplicate 2^{exponent} hashed Zipf ids: ids, inverse and counts",
        {"unique": lambda: ids.unique(return_inverse=True, return_counts=True)},
        lambda: gpuops.unique(ids, return_inverse=True, return_counts=True)[:3],
    )


def _auroc(scale: Scale) -> Job:
    labels = torch.rand(scale(2**24)) < 0.1
    scores = (torch.randn(len(labels)) + labels).sigmoid()

    def by_the_curve() -> Tensor:
        falling, order = scores.sort(descending=True)
        ends = pad(falling[1:] != falling[:-1], (0, 1), value=True).nonzero()[:, 0]
        true = pad(labels[order].cumsum(0)[ends], (1, 0)).double()
        false = pad(ends + 1, (1, 0)) - true
        return torch.trapezoid(true, false) / (true[-1] * false[-1])

    def share_in_order(positives: Tensor, negatives: Tensor) -> Tensor:
        """Of all pairs, with a tie as a half. Sorted positives make the searches quicker."""
        below, at_most = (torch.searchsorted(negatives, positives, right=right) for right in (False, True))
        return (below + at_most).sum().double() / (2 * len(positives) * len(negatives))

    def by_pairs() -> Tensor:
        return share_in_order(*(scores[is_kept].sort().values for is_kept in (labels, ~labels)))

    def ours() -> Tensor:
        classes = [gpuops.compact(scores, is_kept)[0] for is_kept in (labels, ~labels)]
        return share_in_order(*map(gpuops.radix_sort_keys, classes))

    plain = {"curve": by_the_curve, "pairs": by_pairs}
    return Job("exact AUROC of 2^24 scores, with ties", plain, ours, within(1e-9))


def _confusion_matrix(scale: Scale) -> Job:
    truth, guess = (torch.randint(ids, [scale(8 * 1024 * 2048)]) for ids in (_CLASSES + 1, _CLASSES))
    truth[truth == _CLASSES] = _IGNORED
    cells = _CLASSES**2

    def by_masking() -> Tensor:
        is_kept = truth != _IGNORED
        return (truth[is_kept] * _CLASSES + guess[is_kept]).bincount(minlength=cells).view(_CLASSES, -1)

    def by_a_spare_bin() -> Tensor:
        pairs = guess.add(truth, alpha=_CLASSES).clamp_(max=cells)
        return pairs.bincount(minlength=cells)[:cells].view(_CLASSES, -1)

    return Job(
        f"confusion matrix of {_CLASSES} classes over [8, 1024, 2048] pixels, some ignored",
        {"mask": by_masking, "spare bin": by_a_spare_bin},
        lambda: gpuops.bincount2d(truth, guess, _CLASSES),
    )


def _average_ranks(scale: Scale) -> Job:
    values = torch.randn(scale(2**22)).round(decimals=3) + 0.0

    def ranks(unique: Callable[..., Any]) -> Tensor:
        inverse, counts = unique(values, return_inverse=True, return_counts=True)[1:3]
        return (counts.cumsum(0) - (counts - 1) / 2)[inverse]

    return Job(
        "Spearman's average ranks of 2^22 values, with ties",
        {"unique": lambda: ranks(torch.unique)},
        lambda: ranks(gpuops.unique),
    )


JOBS: list[Recipe] = [
    partial(_deduplicate, exponent=16),
    partial(_deduplicate, exponent=22),
    _auroc,
    _confusion_matrix,
    _average_ranks,
]
