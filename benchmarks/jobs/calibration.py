"""Ranges and thresholds for quantising and pruning a model."""

import math

import torch
from torch import Tensor

import torch_gpuops as gpuops

from .job import Job, Recipe, Scale, within

_BINS = 2048


def _observe(scale: Scale) -> Job:
    activations = torch.randn(scale(2**25), dtype=torch.bfloat16).relu()
    low, high = torch.zeros([]), torch.ones([])  # The range of the batches before.

    def plain() -> Tensor:
        values = activations.float()
        least, greatest = values.aminmax()
        return values.histc(_BINS, least.minimum(low).item(), greatest.maximum(high).item())

    def ours() -> Tensor:
        least, greatest = activations.aminmax()
        return gpuops.histogram(activations, _BINS, least.minimum(low), greatest.maximum(high))

    def agree(plain: Tensor, ours: Tensor) -> bool:
        """`histc` rounds a value on an edge its own way, and counts in float32."""
        return bool(((plain.double() - ours).cumsum(0).abs() < 0.01 * len(activations)).all())

    work = f"observe 2^25 bfloat16 activations: widen the range, and count {_BINS:,} bins"
    return Job(work, {"histc": plain}, ours, agree)


def _quantile_by_topk(values: Tensor, q: float) -> Tensor:
    """Near either end, it lies between the two innermost of a few outer values."""
    place = min(q, 1 - q) * (len(values) - 1)
    outer = values.topk(math.floor(place) + 2, largest=q > 0.5).values
    return outer[-2].lerp(outer[-1], place % 1)


def _clipping_range(scale: Scale) -> Job:
    values, ends = torch.randn(scale(2**24)), (0.001, 0.999)
    q = torch.tensor(ends)
    plain = {
        "quantile": lambda: values.quantile(q),
        "topk": lambda: torch.stack([_quantile_by_topk(values, end) for end in ends]),
    }
    work = "clipping range: the 0.001 and 0.999 quantiles of 2^24 floats"
    return Job(work, plain, lambda: gpuops.quantile(values, q), within(1e-3))


def _clipping_threshold(scale: Scale) -> Job:
    """`torch.quantile` refuses so many values."""
    values, q = torch.randn(scale(2**27)), 0.9999

    def by_sorting() -> Tensor:
        rising, place = values.sort().values, q * (len(values) - 1)
        return rising[math.floor(place)].lerp(rising[math.ceil(place)], place % 1)

    plain = {"sort": by_sorting, "topk": lambda: _quantile_by_topk(values, q)}
    work = f"clipping threshold: the {q} quantile of 2^27 floats"
    return Job(work, plain, lambda: gpuops.quantile(values, q), within(1e-6))


def _channel_thresholds(scale: Scale) -> Job:
    weights = torch.randn(scale(4096), 4096)
    return Job(
        "the fifth greatest weight of each row of [4096, 4096]",
        {"topk": lambda: weights.topk(5).values[:, -1]},
        lambda: gpuops.topk(weights, 5)[0][:, -1],
    )


def _median(scale: Scale) -> Job:
    values = torch.randn(scale(2**24))
    return Job(
        "the median of 2^24 floats",
        {"median": values.median},
        lambda: gpuops.quantile(values, 0.5, interpolation="lower"),
    )


def _pruning_threshold(scale: Scale) -> Job:
    magnitudes = torch.randn(scale(2**22)).abs()
    pruned = len(magnitudes) * 9 // 10
    plain = {
        "kthvalue": lambda: magnitudes.kthvalue(pruned).values,
        "sort": lambda: magnitudes.sort().values[pruned - 1],
        "topk": lambda: magnitudes.topk(len(magnitudes) - pruned + 1, sorted=False).values.min(),
    }
    work = "the magnitude that prunes 90% of 2^22 weights"
    return Job(work, plain, lambda: gpuops.kthvalue(magnitudes, pruned)[0])


JOBS: list[Recipe] = [
    _observe,
    _clipping_range,
    _clipping_threshold,
    _channel_thresholds,
    _median,
    _pruning_threshold,
]
