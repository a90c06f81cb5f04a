"""The reductions by key on one rank's share of the entries. The ranks exchange only values for each group."""

from typing import Any

import torch
from torch import Tensor

import torch_gpuops as gpuops  # Its functions are declared after this module, and looked up at each call.

from .._dispatch.arguments import Arguments
from .._dispatch.dimensions import Ranks
from ._groups import Groups, result_dtype, widened


def add_up(arguments: Arguments) -> bool:
    """DTensor's other partial placements may drop a NaN, and have no gradient. So those ranks confer."""
    return arguments["op"] in ("sum", "mean")


def reduced(
    ranks: Ranks,
    input: Tensor,
    op: str,
    gather: Tensor | None,
    weight: Tensor | None,
    fill: float | None,
    dtype: torch.dtype | None,
    **others: Any,
) -> Tensor:
    groups = Groups((input if gather is None else gather).shape[0], ranks=ranks, **others)
    # A call with no entries checks `op`, `fill` and `dtype` on all ranks, and gives an empty group's row.
    no_ids, dtype = input.new_empty([0], dtype=torch.int64), dtype or result_dtype(input, op, weight)
    filler = gpuops.reduce_by_key(input, no_ids, 1, op, gather=no_ids, fill=fill, dtype=dtype)
    options: Arguments = {"gather": gather, "weight": weight}
    wide = widened(dtype) if dtype.is_floating_point else torch.int64

    if op == "mean" or fill is not None:
        counts = groups.counts(filler, input.shape[0], gather, torch.int64)
    if op == "sum":
        result = groups.reduce(input, dtype=dtype, **options)
    elif op == "mean":
        result = groups.reduce(input, dtype=wide, **options) / counts.clamp(min=1)
    elif op == "logsumexp":
        partial = groups.reduce(input, op, dtype=wide, **options)
        peaks = groups.of_all_ranks(partial, "max").nan_to_num(0, 0, 0)
        result = groups.of_all_ranks((partial - peaks).exp(), "sum").log() + peaks
    else:
        result = groups.reduce_all(input, op, dtype=wide if op == "prod" else dtype, **options)
    if fill is None:
        return result.to(dtype)
    is_summand = add_up({"op": op}) and not ranks.is_first
    return result.to(dtype).where(counts > 0, torch.zeros_like(filler) if is_summand else filler)


def extremes(ranks: Ranks, input: Tensor, op: str, **others: Any) -> tuple[Tensor, Tensor]:
    groups = Groups(input.shape[0], ranks=ranks, **others)
    own, positions = groups.extremes(input, op)
    values, nowhere = groups.of_all_ranks(own, op), torch.iinfo(torch.int64).max
    is_found = (positions >= 0) & ((own == values) | own.isnan())
    first = ranks.all_reduce((positions + ranks.start).where(is_found, nowhere), "min")
    return values, first.where(first != nowhere, -1)


def softmax(ranks: Ranks, input: Tensor, log: bool, **others: Any) -> Tensor:
    if not input.is_floating_point():
        name = "softmax_by_key" if "ids" in others else "ragged_softmax"
        raise TypeError(f"gpuops.{name}: input must be a floating-point type, got {input.dtype}")
    groups = Groups(input.shape[0], ranks=ranks, **others)
    shifted = input - groups.spread(groups.reduce_all(input, "max", dtype=widened(input.dtype)))
    totals = groups.spread(groups.reduce_all(shifted.exp()))
    if log:
        return groups.masked(shifted - totals.log(), -torch.inf).to(input.dtype)
    return groups.masked(shifted.exp() / totals).to(input.dtype)
