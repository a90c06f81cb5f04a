"""The gradients of the reductions by key. They are made of the same operators, so they have gradients too.

A sum is linear, and its transpose is a sum with the roles of `ids` and `gather` exchanged. The other
reductions give each entry a share of its group's gradient, which `_reduce_shares.py` finds.
"""

from typing import Any

import torch
from torch import Tensor

import torch_gpuops as gpuops  # Its functions are declared after this module, and looked up at each call.

from .._dispatch.dimensions import Ranks
from .._torch_private import may_hide_gradients
from ._groups import Groups, along_rows, widened
from ._indexing import scatter
from ._reduce_private import row_dots, sum_rows
from ._reduce_shares import shares

_LINEAR = ("sum", "mean")


def needs_input(*arguments: Any) -> bool:
    """A sum needs its input only for the gradient of `weight`. Both schemas end in these arguments."""
    op, _gather, weight, _fill, _dtype = arguments[-5:]
    return op not in _LINEAR or (weight is not None and (weight.requires_grad or may_hide_gradients()))


def of_input(
    gradient: Tensor,
    input: Tensor,
    op: str,
    gather: Tensor | None,
    weight: Tensor | None,
    shape: torch.Size,
    dtype: torch.dtype,
    **others: Any,
) -> Tensor:
    rows = shape[0]
    groups = Groups(rows if gather is None else gather.shape[0], **others)
    if op in _LINEAR:
        of_sums = _of_sums(gradient, groups, op, rows, gather)
        return sum_rows(of_sums, groups.ids, gather, weight, rows, dtype)
    total = None
    for part, share in shares(gradient, input, groups, op, gather, weight):
        if part.gather is None:
            return share if part.weight is None else share * along_rows(part.weight, share.dim())
        of_part = gpuops.reduce_by_key(share, part.gather, rows, weight=part.weight)
        total = of_part if total is None else total + of_part
    assert total is not None
    return total


def of_weight(
    gradient: Tensor, input: Tensor, op: str, gather: Tensor | None, weight: Tensor, **others: Any
) -> Tensor:
    groups = Groups(weight.shape[0], **others)
    if op in _LINEAR:
        of_sums = _of_sums(gradient, groups, op, input.shape[0], gather)
        dtype = torch.promote_types(torch.promote_types(of_sums.dtype, weight.dtype), input.dtype)
        return row_dots(of_sums.to(dtype), groups.ids, input.to(dtype), gather, weight.dim() - 1)
    parts = shares(gradient, input, groups, op, gather, weight)
    return torch.cat([row_dots(share, None, part.rows(), None, weight.dim() - 1) for part, share in parts])


def _of_sums(gradient: Tensor, groups: Groups, op: str, rows: int, gather: Tensor | None) -> Tensor:
    if op == "sum":
        return gradient
    return gradient / groups.counts(gradient, rows, gather, widened(gradient.dtype)).clamp(min=1)


def of_extremes(
    gradient: Tensor, positions: Tensor, shape: torch.Size, ranks: Ranks | None = None, **_: Any
) -> Tensor:
    """The scatter skips positions outside the input: -1, and those of other ranks."""
    return scatter(gradient, positions if ranks is None else positions - ranks.start, 0, shape[0], False)


def of_softmax(gradient: Tensor, result: Tensor, log: bool, **others: Any) -> Tensor:
    groups, wide = Groups(result.shape[0], **others), widened(result.dtype)
    gradient = groups.masked(gradient)
    if log:
        return gradient - result.to(wide).exp() * groups.spread(groups.reduce_all(gradient, dtype=wide))
    return result * (gradient - groups.spread(groups.reduce_all(gradient, weight=result, dtype=wide)))


def of_gathered(gradient: Tensor, ids: Tensor, shape: torch.Size, **_: Any) -> Tensor:
    rows, ids = gradient.reshape(ids.numel(), *shape[1:]), ids.reshape(-1)
    if rows.is_complex():
        parts = torch.view_as_real(rows.resolve_conj())
        return torch.view_as_complex(gpuops.reduce_by_key(parts, ids, shape[0]).contiguous())
    # Floats of 8 bits can be moved, but not added.
    return gpuops.reduce_by_key(rows.float() if rows.element_size() == 1 else rows, ids, shape[0])
