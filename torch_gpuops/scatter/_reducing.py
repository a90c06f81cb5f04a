"""The reductions that the three kinds of index share, with `torch_scatter`'s dtypes and empty groups."""

from collections.abc import Collection

import torch
from torch import Tensor

from ..ops._groups import widened
from ._layout import Layout


def require_reduction(reduce: str, names: Collection[str]) -> None:
    if reduce not in names:
        raise ValueError(f"gpuops.scatter: reduce must be one of {', '.join(names)}, got {reduce!r}")


def reduced(src: Tensor, layout: Layout, op: str, dtype: torch.dtype | None = None) -> Tensor:
    return layout.as_groups(layout.groups.reduce(layout.rows_of_entries(src), op, dtype=dtype or src.dtype))


def counts(src: Tensor, layout: Layout, dtype: torch.dtype) -> Tensor:
    """The number of entries in each group, but at least 1, shaped to broadcast to a result."""
    rows = layout.rows_of_entries(src)
    return layout.as_groups(layout.groups.counts(rows, rows.shape[0], None, dtype).clamp(min=1))


def sums(src: Tensor, layout: Layout, out: Tensor | None) -> Tensor:
    return reduced(src, layout, "sum") if out is None else out.add_(reduced(src, layout, "sum"))


def means(src: Tensor, layout: Layout, out: Tensor | None, rounding: str) -> Tensor:
    """The old values of `out` join the sums, but not the counts. `rounding` applies to integers."""
    is_float = src.is_floating_point()
    if is_float and out is None:
        return reduced(src, layout, "mean")
    wide = widened(src.dtype) if is_float else torch.int64
    totals = reduced(src, layout, "sum", wide)
    totals = totals if out is None else totals + out
    result = totals.div(counts(src, layout, wide), rounding_mode=None if is_float else rounding)
    return result.to(src.dtype) if out is None else out.copy_(result)


def extremes(src: Tensor, layout: Layout, op: str, out: Tensor | None) -> tuple[Tensor, Tensor]:
    """Where no entry is found, or none beats the old value of `out`, the position is the length of `dim`."""
    values, positions = layout.groups.extremes(layout.rows_of_entries(src), op)
    values, positions = layout.as_groups(values), layout.as_groups(positions)
    is_found = positions >= 0
    if out is None:
        values = values.masked_fill(~is_found, 0)
    else:
        is_found = is_found & ((values < out if op == "min" else values > out) | values.isnan())
        values = out.copy_(values.where(is_found, out))
    return values, layout.along_dim(positions).where(is_found, layout.length)
