"""Kinds of values that programs hold, in any dtype. They need only torch, so the tests use them too."""

from collections.abc import Callable

import torch
from torch import Tensor

Distribution = Callable[[int, torch.dtype, str], Tensor]
"""Takes a count, a dtype and a device. The dtype is uint8, a signed integer or a float."""

_YEAR, _EPOCH = 31_536_000, 1_700_000_000


def _greatest(dtype: torch.dtype) -> float:
    return (torch.finfo if dtype.is_floating_point else torch.iinfo)(dtype).max


def _uniform(count: int, dtype: torch.dtype, device: str) -> Tensor:
    """Floats from 0 to 1, or integers over their whole range, as hashes are."""
    if dtype.is_floating_point:
        return torch.rand(count, dtype=dtype, device=device)
    return torch.empty(count, dtype=dtype, device=device).random_(torch.iinfo(dtype).min, None)


def _normal(count: int, dtype: torch.dtype, device: str) -> Tensor:
    if dtype.is_floating_point:
        return torch.randn(count, dtype=dtype, device=device)
    deviation = min(_greatest(dtype) / 16, 2**28)
    noise = torch.randn(count, dtype=torch.float64, device=device)
    return (noise if dtype.is_signed else noise.add_(8)).mul_(deviation).to(dtype)


def zipf_ranks(
    count: int, most: float, device: str | None = None, precision: torch.dtype = torch.float64
) -> Tensor:
    """Draws int64 ranks from 1 to below `most`. Rank n comes about 1/n as often as rank 1."""
    return (most ** torch.rand(count, dtype=precision, device=device)).long()


def _zipf(count: int, dtype: torch.dtype, device: str) -> Tensor:
    """Ids from a vocabulary of up to a million."""
    return zipf_ranks(count, min(_greatest(dtype), 10**6), device, torch.float32).sub_(1).to(dtype)


def _copies(distinct: Callable[[int], int]) -> Distribution:
    def draw(count: int, dtype: torch.dtype, device: str) -> Tensor:
        values = _uniform(distinct(count), dtype, device)
        return values[torch.randint(len(values), [count], dtype=torch.int32, device=device)]

    return draw


def _timestamps(count: int, dtype: torch.dtype, device: str) -> Tensor:
    """A year of events, each up to 1,000 places late: nanoseconds in int64, else seconds or what fits."""
    late = torch.rand(count, dtype=torch.float64, device=device).mul_(1000)
    share = late.add_(torch.arange(count, device=device)).div_(count + 1000)
    unit, half = 10**9 if dtype == torch.int64 else 1, _greatest(dtype) * 0.45
    return share.mul_(min(_YEAR * unit, half)).to(dtype).add_(int(min(_EPOCH * unit, half)))


DISTRIBUTIONS: dict[str, Distribution] = {
    "uniform": _uniform,
    "normal": _normal,
    "after ReLU": lambda count, dtype, device: _normal(count, dtype, device).relu_(),
    "Zipf": _zipf,
    "few distinct": _copies(lambda count: 16),
    "sparse with many copies": _copies(lambda count: count // 200 + 1),
    "sorted": lambda count, dtype, device: _normal(count, dtype, device).sort().values,
    "reversed": lambda count, dtype, device: _normal(count, dtype, device).sort(descending=True).values,
    "timestamps": _timestamps,
}
