"""Draws calls of the family `cumulative`, and of the functions of torch that it serves."""

from functools import partial
from typing import Any

import torch
from torch import Tensor

from ...scan_oracles import (
    COMBINE,
    is_recurrence,
    is_scan,
    recurrence_by_doubling,
    scan_by_doubling,
    torch_scan,
)
from ..draw import FLOATS, REALS, Draw
from ..torch_calls import TorchCall, are_equal, calls, perhaps_with_out, slow_in_torch
from ..twins import Operator, Twins, twins


def _scannable(values: Tensor, op: str) -> Tensor:
    """Brings the factors of a product near 1, in place, so that it neither overflows nor vanishes."""
    if op == "prod" and values.is_floating_point():
        values.copy_(1 + torch.randn(values.shape, device=values.device) / 4096)
    return values


def _rows_for(op: str, draw: Draw) -> tuple[Tensor, int]:
    values, dim = draw.rows(FLOATS if op == "logsumexp" else REALS, slow_in_torch(draw))
    return _scannable(values, op), dim


@twins
def _prefix_scan(operator: Operator, draw: Draw) -> Twins:
    op = draw.choice("", list(COMBINE))
    values, dim = _rows_for(op, draw)
    return Twins(
        partial(operator, values, op, dim),
        partial(torch_scan, values, op, dim),
        lambda ours, theirs: ours.dtype == theirs.dtype and is_scan(values, op, dim, ours),
    )


@twins
def _ragged_prefix_scan(operator: Operator, draw: Draw) -> Twins:
    op, (count,) = draw.choice("", list(COMBINE)), draw.shape([1], slow_in_torch(draw))
    values = _scannable(draw.values([count], FLOATS), op)
    offsets = torch.randint(count, [draw.scale("segments", 1, count) + 1], device=draw.device).sort().values
    offsets[0], offsets[-1] = 0, count
    return Twins(
        partial(operator, values, offsets, op),
        partial(scan_by_doubling, values, op, 0, offsets),
        lambda ours, _: is_scan(values, op, 0, ours, offsets),
    )


@twins
def _linear_recurrence(operator: Operator, draw: Draw) -> Twins:
    b, dim = draw.rows(FLOATS, slow_in_torch(draw))
    b.nan_to_num_(0).clamp_(-10, 10)
    sizes = [size if draw.choice("a varies", [True, True, False]) else 1 for size in b.shape]
    a = torch.empty(sizes, device=draw.device).uniform_(-0.99, 0.99).to(b.dtype)
    return Twins(
        partial(operator, a, b, dim),
        partial(recurrence_by_doubling, a, b, dim),
        lambda ours, _: is_recurrence(a, b, dim, ours),
    )


@calls("cummax", "cummin")
def _extreme_call(function: Any, draw: Draw) -> TorchCall:
    values, dim = _rows_for("max", draw)
    return TorchCall(perhaps_with_out(draw, partial(function, values, dim=dim)))


@calls("cumprod", "logcumsumexp")
def _rounding_call(function: Any, draw: Draw) -> TorchCall:
    op = "prod" if function is torch.cumprod else "logsumexp"
    values, dim = _rows_for(op, draw)
    call = perhaps_with_out(draw, partial(function, values, dim=dim))
    # A call that is left to torch keeps torch's rounding, which may be coarser.
    return TorchCall(call, lambda ours, theirs: are_equal(ours, theirs) or is_scan(values, op, dim, ours[0]))
