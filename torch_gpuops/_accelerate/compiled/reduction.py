"""The operator that a rewritten graph calls. It counts itself, since a graph from a cache meets no pass."""

import torch
from torch import Tensor

from .. import native

_library = torch.library.Library("gpuops_compiled", "DEF")
_library.define(
    "reduce(Tensor table, Tensor offsets, Tensor gather, Tensor? weight, str op, ScalarType dtype, "
    "str description) -> Tensor",
    tags=(torch.Tag.pt2_compliant_tag, torch.Tag.flexible_layout),
)
reduce = torch.ops.gpuops_compiled.reduce.default


def _reduce(
    table: Tensor,
    offsets: Tensor,
    gather: Tensor,
    weight: Tensor | None,
    op: str,
    dtype: torch.dtype,
    description: str,
) -> Tensor:
    """`ragged_reduce`, whose weights may cut a row into other heads than the table's shape does."""
    native.switches().count_compiled(table.device.type, description)
    rows = table
    if weight is not None and weight.dim() > 1:
        rows = table.flatten(1).unflatten(1, [*weight.shape[1:], -1])
    ragged_reduce = torch.ops.gpuops.ragged_reduce.default
    result = ragged_reduce(rows, offsets, op, gather=gather, weight=weight, fill=0, dtype=dtype)
    return result if rows is table else result.view(-1, *table.shape[1:])


def _fake(
    table: Tensor, offsets: Tensor, gather: Tensor, weight: object, op: str, dtype: torch.dtype, _: str
) -> Tensor:
    return table.new_empty([offsets.size(0) - 1, *table.shape[1:]], dtype=dtype)


_library.impl(reduce, _reduce, "CompositeExplicitAutograd")
torch.library.register_fake(reduce, _fake, lib=_library)
