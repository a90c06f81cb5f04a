"""Exact quantiles of all ranks' data, by a radix select whose counts are histograms of the data in place.

The arithmetic is that of csrc/select/quantile.h, step for step, so that the bits are the operator's.
"""

import math
from collections.abc import Sequence
from functools import partial
from typing import Literal

import torch
import torch.distributed as dist
from torch import Tensor

from .._dispatch.checks import wrap_dims
from ..ops import select as _local
from ..ops.histogram import bincount, histogram
from ._agreement import Agreement, collective, fingerprint
from ._arguments import converted, refusing_gradient
from ._collectives import Group, reduced
from ._radix_select import as_numbers, keys_at

_Dims = int | Sequence[int] | None
_ROUNDINGS = {"lower": torch.floor, "higher": torch.ceil, "nearest": torch.round}


@collective
def quantile(
    input: Tensor,
    q: float | Sequence[float] | Tensor,
    dim: _Dims = None,
    keepdim: bool = False,
    *,
    interpolation: Literal["linear", "lower", "higher", "nearest", "midpoint"] = "linear",
    mask: Tensor | None = None,
    ignore_nan: bool = False,
    group: Group = None,
) -> Tensor:
    """`torch_gpuops.quantile` of all ranks' inputs together, on every rank. Only counts move.

    The inputs may differ in the dimensions that `dim` names, and may be empty there. `mask` is this rank's.
    """
    with Agreement("quantile", input, group) as agreement:
        input, levels, dim, mask, ignore_nan = converted(
            "quantile", input=input, q=q, dim=dim, mask=mask, ignore_nan=ignore_nan
        )
        # The operator checks the arguments, and reads nothing: first it has no values, and then no q.
        own = input.detach()
        _local.quantile(own.new_empty(0), levels)
        row_shape = _local.quantile(own, [], dim, keepdim, interpolation=interpolation, mask=mask).shape[1:]
        dims = wrap_dims("quantile", dim, input.dim())
        agreement.length = math.prod(input.size(one) for one in dims)
        agreement.shared |= {
            "dtype": input.dtype,
            "dim": None if dim is None else sorted(dims),
            "the result's shape without q": list(row_shape),
            "q": fingerprint(levels),
            "interpolation": interpolation,
            "ignore_nan": ignore_nan,
        }

    shares, shape = levels.detach().to(input.device, torch.float64), [*levels.shape, *row_shape]
    results = _quantiles(own, shares, dim, interpolation, mask, ignore_nan, shape, agreement.lengths, group)
    return refusing_gradient("quantile", results, input, levels)


def _quantiles(
    input: Tensor,
    q: Tensor,
    dim: _Dims,
    interpolation: str,
    mask: Tensor | None,
    ignore_nan: bool,
    shape: list[int],
    lengths: list[int],
    group: Group,
) -> Tensor:
    dtype = input.dtype if input.is_floating_point() else torch.float64
    if sum(lengths) == 0 or 0 in shape:
        return input.new_full(shape, torch.nan, dtype=dtype)

    own_length = lengths[dist.get_rank(group)]
    count, nans = reduced(_count_numbers_and_nans(input, dim, mask, own_length), group)
    q = q.flatten()
    is_defined = (q >= 0) & (q <= 1) & (count > 0) & ((nans == 0) | ignore_nan)
    positions = (q * (count - 1)).where(is_defined, 0)  # [*rows, q]

    def values_at(places: Tensor) -> Tensor:
        count_smaller = partial(_count_smaller, input, dim, mask)
        return as_numbers(keys_at(places.long(), 8 * input.element_size(), count_smaller, group), input.dtype)

    if interpolation in _ROUNDINGS:
        results = values_at(_ROUNDINGS[interpolation](positions))
    else:
        below, above = positions.floor(), positions.ceil()
        fractions = positions - below if interpolation == "linear" else (above - below) / 2
        low, high = values_at(torch.cat([below, above], -1)).chunk(2, -1)
        results = _between(low, high, fractions)
    return _stored(results.where(is_defined, torch.nan), dtype).movedim(-1, 0).reshape(shape).contiguous()


def _count_numbers_and_nans(input: Tensor, dim: _Dims, mask: Tensor | None, length: int) -> Tensor:
    """`[2, *rows, 1]`, of this rank's unmasked elements."""
    everything = input.new_tensor([-torch.inf, torch.inf], dtype=torch.float64)
    numbers = histogram(input, everything, dim=dim, mask=mask)
    unmasked = length if mask is None else bincount(mask.expand_as(input), 2, dim=dim)[..., 1:]
    return torch.stack([numbers, unmasked - numbers])


def _count_smaller(input: Tensor, dim: _Dims, mask: Tensor | None, candidates: Tensor) -> Tensor:
    """One read of the input serves all of `[*rows, positions, candidates]`. What is below all is left out.

    Wide integers are compared in float64. That keeps their order, and a quantile is computed in it anyway.
    """
    limits, order = as_numbers(candidates, input.dtype).flatten(-2).sort()
    # The last bin is closed, so the values that equal the last limit need one of their own.
    counts = histogram(input, torch.cat([limits, limits[..., -1:]], -1), dim=dim, mask=mask)
    smaller = counts.cumsum(-1) - counts
    return torch.empty_like(smaller).scatter_(-1, order, smaller).view(candidates.shape)


def _between(low: Tensor, high: Tensor, fraction: Tensor) -> Tensor:
    step = high - low
    from_nearer = torch.where(fraction < 0.5, low + step * fraction, high - step * (1 - fraction))
    weighted = low * (1 - fraction) + high * fraction  # For an infinite neighbour, or a step that overflows.
    return torch.where(low == high, low, torch.where(step.isfinite(), from_nearer, weighted))


def _stored(quantiles: Tensor, dtype: torch.dtype) -> Tensor:
    """Rounded once, with +0 for either zero, and the one NaN whatever the device makes."""
    quantiles = quantiles + 0
    if dtype.itemsize == 2:
        # torch rounds by way of float32. Rounding to an odd float32 makes the second rounding the true one.
        nearest = quantiles.float()
        towards_zero = nearest.view(torch.int32) - (nearest.abs() > quantiles.abs()).int()
        quantiles = (towards_zero | (nearest != quantiles)).view(torch.float32)
    return quantiles.to(dtype).masked_fill(quantiles.isnan(), torch.nan)
