"""Draws calls of the family `scan`, and of the functions of torch that it serves."""

from functools import partial
from typing import Any

import torch
from torch import Tensor

from ... import oracles
from ...oracles import same_bits
from ..draw import Draw
from ..torch_calls import TorchCall, are_equal, calls, perhaps_with_out
from ..twins import Operator, Twins, twins


@twins
def _prefix_sum(operator: Operator, draw: Draw) -> Twins:
    values, dim = draw.rows()
    values = summable(values, dim)

    def is_right(ours: Tensor, theirs: Tensor) -> bool:
        if not values.is_floating_point():
            return same_bits(ours, theirs)
        return ours.dtype == theirs.dtype and is_float_sum(values, dim, ours)

    return Twins(partial(operator, values, dim), partial(values.cumsum, dim), is_right)


def summable(values: Tensor, dim: int) -> Tensor:
    """Scales float16 values down, in place, so that their sums do not overflow."""
    if values.dtype == torch.float16:
        values /= max(values.abs().sum(dim, dtype=torch.float64).max().item() / 30_000, 1)
    return values


def is_float_sum(values: Tensor, dim: int, sums: Tensor) -> bool:
    """The check runs in whichever layout torch scans quickly."""
    rows, sums = values.movedim(dim, -1), sums.movedim(dim, -1)
    if rows.shape[-1] < 64:
        return oracles.is_prefix_sum(rows.movedim(-1, 0).contiguous(), 0, sums.movedim(-1, 0))
    return oracles.is_prefix_sum(rows.contiguous(), -1, sums)


@calls("cumsum")
def _cumsum_call(function: Any, draw: Draw) -> TorchCall:
    values, dim = draw.rows(greatest_exponent=24)
    call = perhaps_with_out(draw, partial(function, summable(values, dim), dim=dim))
    if not values.is_floating_point():
        return TorchCall(call)
    # A call that is left to torch keeps torch's rounding, which may be coarser.
    return TorchCall(call, lambda ours, theirs: are_equal(ours, theirs) or is_float_sum(values, dim, ours[0]))
