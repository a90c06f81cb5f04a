"""The gradients of `quantile`.

A quantile lies between two neighbours in its sorted row, and they share its gradient. The forward pass never
learns where they are, so the backward pass sorts. Among equal values, the stable order says which they are.
"""

import math
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from .._dispatch.declaration import Operator
from .._dispatch.dimensions import Last, SameShape, Shared
from .._dispatch.gradients import is_tracked
from .._dispatch.registry import register
from ._indexing import gather
from ._rows import Rows

_Dims = int | Sequence[int] | None


def of_input(gradient: Tensor, input: Tensor, q: Tensor, dim: _Dims, **options: Any) -> Tensor:
    if input.numel() == 0:
        return torch.zeros_like(input)
    rows = Rows(input.shape, dim)
    positions, weights, slopes = _neighbours(rows, input, q, **options)
    if is_tracked(q):  # This adds 0, and gives the weights their own gradient.
        weights = weights + slopes * (q - q.detach()).to(weights.device)
    shares = _by_row(gradient, rows, q) * weights
    if options["mask"] is not None or options["ignore_nan"]:  # The gradient of an empty row may be NaN.
        shares = shares.where((weights != 0) | (slopes != 0), 0)
    # Several quantiles may have one neighbour. They are few, so clearing the result takes all of the time.
    shares = shares.flatten(-2).to(input.dtype)
    sums = shares.new_zeros([*rows.kept_shape, rows.length]).scatter_add_(-1, positions.flatten(-2), shares)
    return rows.undo(sums)


def of_q(gradient: Tensor, input: Tensor, q: Tensor, dim: _Dims, **options: Any) -> Tensor:
    if input.numel() == 0 or q.numel() == 0:
        return torch.zeros_like(q)
    rows = Rows(input.shape, dim)
    positions, _, slopes = _neighbours(rows, input, q, **options)
    values = gather(rows.of(input), positions.flatten(-2), positions.dim() - 2, False).view(slopes.shape)
    terms = (_by_row(gradient, rows, q) * slopes * values).where(slopes != 0, 0)
    return terms.reshape(-1, q.numel()).sum(0).view(q.shape).to(q.device)


def _by_row(gradient: Tensor, rows: Rows, q: Tensor) -> Tensor:
    """As `[..., 1, len(q)]`, to line up with the neighbours."""
    if q.dim() == 0:
        return gradient.reshape(*rows.kept_shape, 1, 1)
    return gradient.reshape(q.numel(), *rows.kept_shape, 1).movedim(0, -1)


def _neighbours(
    rows: Rows, input: Tensor, q: Tensor, interpolation: str, mask: Tensor | None, ignore_nan: bool, **_: Any
) -> tuple[Tensor, Tensor, Tensor]:
    """Their positions, their weights and the slopes of those, as `csrc/select/api.h` describes."""
    if mask is not None:  # NaNs sort last, and so will the masked elements.
        input = (input if input.is_floating_point() else input.double()).where(mask, math.nan)
    ordered, order = torch.ops.gpuops.radix_sort.default(rows.of(input))
    return _find_neighbours(ordered, order, q, interpolation, ignore_nan or mask is not None)


def _fake_neighbours(sorted: Tensor, q: Tensor, **_: Any) -> tuple[Tensor, ...]:
    shape = [*sorted.shape[:-1], 2, q.numel()]
    return tuple(sorted.new_empty(shape, dtype=one) for one in (torch.int64, torch.float64, torch.float64))


_find_neighbours = register(
    Operator(
        "select",
        "_quantile_neighbours(Tensor sorted, Tensor order, Tensor q, str interpolation, bool ignore_nan) "
        "-> (Tensor, Tensor, Tensor)",
        Last(1),
        fake=_fake_neighbours,
        gradient=None,
        lineups={"order": SameShape(), "q": Shared()},
        may_be_on_host=("q",),
    )
)
