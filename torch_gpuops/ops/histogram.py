"""Histograms and bin counts."""

import math
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from .._dispatch.checks import (
    IDS,
    REALS,
    require,
    require_between,
    require_bounds,
    require_broadcast,
    require_dtype,
    require_mask,
    wrap_dims,
)
from .._dispatch.dimensions import Broadcast, Over, Parts, PerRow, SameShape
from .._dispatch.registry import Operator
from ._bounds import Bound, are_edges, as_tensor, need_tensors
from ._shared_range import counts_in_shared_range, shared_edges

__all__ = ["bincount", "bincount2d", "histogram", "histogram_edges", "update_histogram"]

_Dims = int | Sequence[int] | None
_MOST_BINS = 2**30
_EVEN_BINS = "Tensor input, int bins=256, float? min=None, float? max=None"
_TENSOR_BOUNDS = "Tensor input, int bins=256, Tensor? min=None, Tensor? max=None"
_SELECTION = "int[1]? dim=None, Tensor? mask=None"
_WEIGHTED = f"{_SELECTION}, Tensor? weight=None"
_COUNTS = Over("dim", Parts(add_up=True))
_EVEN_COUNTS = Over("dim", Parts(add_up=True, run=counts_in_shared_range))
_EDGES = Over("dim", Parts(add_up=False, run=shared_edges))
_MASKED: dict[str, Any] = {"mask": Broadcast(), "differentiable": ()}
_SUMMED: dict[str, Any] = {"mask": Broadcast(), "weight": Broadcast(), "differentiable": ("weight",)}
_BOUNDED: dict[str, Any] = {"min": PerRow(), "max": PerRow(), "may_be_on_host": ("min", "max")}

_histogram = Operator(
    "histogram", f"histogram({_EVEN_BINS}, *, {_WEIGHTED}) -> Tensor", _EVEN_COUNTS, **_SUMMED
)
_by_edges = Operator(
    "histogram",
    f"histogram.edges(Tensor input, Tensor edges, *, {_WEIGHTED}) -> Tensor",
    _COUNTS,
    edges=PerRow(trailing=1),
    **_SUMMED,
)
_by_tensor_bounds = Operator(
    "histogram",
    f"histogram.tensor_bounds({_TENSOR_BOUNDS}, *, {_WEIGHTED}) -> Tensor",
    _EVEN_COUNTS,
    **_BOUNDED,
    **_SUMMED,
)
_histogram_edges = Operator(
    "histogram", f"histogram_edges({_EVEN_BINS}, *, {_SELECTION}) -> Tensor", _EDGES, **_MASKED
)
_edges_of_tensor_bounds = Operator(
    "histogram",
    f"histogram_edges.tensor_bounds({_TENSOR_BOUNDS}, *, {_SELECTION}) -> Tensor",
    _EDGES,
    **_BOUNDED,
    **_MASKED,
)
_update_histogram = Operator(
    "histogram",
    "update_histogram(Tensor input, Tensor counts, Tensor grid, *, int[1]? dim=None) -> (Tensor, Tensor)",
    Over("dim"),
    counts=PerRow(trailing=1),
    grid=PerRow(trailing=1),
    differentiable=(),
)
_bincount = Operator(
    "histogram", f"bincount(Tensor ids, SymInt size, *, {_WEIGHTED}) -> Tensor", _COUNTS, **_SUMMED
)
_bincount2d = Operator(
    "histogram",
    f"bincount2d(Tensor rows, Tensor cols, SymInt[2] size, *, {_WEIGHTED}) -> Tensor",
    _COUNTS,
    cols=SameShape(),
    **_SUMMED,
)


def histogram(
    input: Tensor,
    bins: int | Tensor | Sequence[float] = 256,
    min: Bound = None,
    max: Bound = None,
    *,
    edges: Tensor | Sequence[float] | None = None,
    dim: _Dims = None,
    mask: Tensor | None = None,
    weight: Tensor | None = None,
) -> Tensor:
    """Counts values into bins by numpy's rule. NaN and values outside the range are dropped.

    Args:
        input: Any real dtype, any layout.
        bins: The number of even bins, or the edges: a tensor, a list or an array.
        min: The first edge. By default 0 for uint8 and bool, -128 for int8, else each row's least value.
            A tensor has one value or one a row, and is read on the device. A row whose bounds are then not
            finite, or fall, counts nothing.
        max: The last edge. By default 256 for uint8, 128 for int8, the lesser of `bins` and 256 for bool,
            else each row's greatest value. It may be a tensor too.
        edges: Rising edges in the last dimension, shared or per row, in place of `bins`, `min` and `max`.
        dim: The dimensions counted over; by default all. The others stay, and the bins come last.
        mask: Bool, broadcast to `input`. Only true elements count.
        weight: Broadcast to `input`, and summed in place of counting.

    Returns:
        int64 counts, or float64 sums with `weight`.
    """
    are_bins_edges = type(bins) is not int and are_edges(bins)
    if edges is None and not are_bins_edges:
        if need_tensors(min, max):
            min, max = as_tensor(min, input), as_tensor(max, input)
            return _by_tensor_bounds.call(input, bins, min, max, dim=dim, mask=mask, weight=weight)
        return _histogram.call(input, bins, min, max, dim=dim, mask=mask, weight=weight)
    if min is not None or max is not None or (edges is not None and (are_bins_edges or bins != 256)):
        raise ValueError("gpuops.histogram: give either edges, or bins, min and max; got both")
    edges_given = bins if edges is None else edges
    return _by_edges.call(input, edges_given, dim=dim, mask=mask, weight=weight)


@_histogram.fake
@_by_tensor_bounds.fake
def _(input: Tensor, bins: int = 256, min: Bound = None, max: Bound = None, **options: Any) -> Tensor:
    _require_even_bins("histogram", input, bins, min, max, options.get("dim"))
    return _empty_counts("histogram", input, [bins], **options)


@_by_edges.fake
def _(input: Tensor, edges: Tensor, **options: Any) -> Tensor:
    require_dtype("histogram", "input", input.dtype, *REALS)
    require_dtype("histogram", "edges", edges.dtype, *REALS)
    count = edges.shape[-1] if edges.dim() else 0
    accepted = "from 2 to 2^30 + 1 entries in their last dimension"
    holds = not isinstance(count, int) or 2 <= count <= _MOST_BINS + 1
    require("histogram", holds, lambda: f"edges must have {accepted}, got shape {list(edges.shape)}")
    counts = _empty_counts("histogram", input, [count - 1], **options)
    require_broadcast("histogram", "edges", edges.shape, [*counts.shape[:-1], count])
    return counts


def histogram_edges(
    input: Tensor,
    bins: int = 256,
    min: Bound = None,
    max: Bound = None,
    *,
    dim: _Dims = None,
    mask: Tensor | None = None,
) -> Tensor:
    """The `bins + 1` edges of each row of `histogram` with the same arguments.

    They are float32 for float32 and narrower floats, and float64 for every other input.
    """
    if need_tensors(min, max):
        min, max = as_tensor(min, input), as_tensor(max, input)
        return _edges_of_tensor_bounds.call(input, bins, min, max, dim=dim, mask=mask)
    return _histogram_edges.call(input, bins, min, max, dim=dim, mask=mask)


@_histogram_edges.fake
@_edges_of_tensor_bounds.fake
def _(input: Tensor, bins: int = 256, min: Bound = None, max: Bound = None, **options: Any) -> Tensor:
    _require_even_bins("histogram_edges", input, bins, min, max, options.get("dim"))
    require_mask("histogram_edges", options.get("mask"), input.shape)
    is_narrow = input.is_floating_point() and input.dtype != torch.float64
    shape = [*_kept_shape("histogram_edges", input, options.get("dim")), bins + 1]
    return input.new_empty(shape, dtype=torch.float32 if is_narrow else torch.float64)


def update_histogram(
    input: Tensor, counts: Tensor, grid: Tensor, *, dim: _Dims = None
) -> tuple[Tensor, Tensor]:
    """The `counts` and `grid` of a running histogram, once it has also counted `input`.

    Start with zeros for both. `nn.RunningHistogram` keeps them for you, and says how the bins grow.

    Args:
        input: Any real dtype. Its finite values are counted.
        counts: int64, with the bins last.
        grid: float64, with these last: the first edge, a bin's width, and the least and greatest value.
        dim: The dimensions counted over; by default all. `counts` and `grid` broadcast to the others.
    """
    return _update_histogram.call(input, counts, grid, dim=dim)


@_update_histogram.fake
def _(input: Tensor, counts: Tensor, grid: Tensor, *, dim: _Dims = None) -> tuple[Tensor, Tensor]:
    name = "update_histogram"
    require_dtype(name, "input", input.dtype, *REALS)
    require_dtype(name, "counts", counts.dtype, [torch.int64], "int64")
    require_dtype(name, "grid", grid.dtype, [torch.float64], "float64")
    rows, bins = _kept_shape(name, input, dim), counts.shape[-1] if counts.dim() else 0
    require_between(name, "the last size of counts", bins, 2, 2**23)
    require_broadcast(name, "counts", counts.shape, [*rows, bins])
    require_broadcast(name, "grid", grid.shape, [*rows, 4])
    return counts.new_empty([*rows, bins]), grid.new_empty([*rows, 4])


def bincount(
    ids: Tensor, size: int, *, dim: _Dims = None, mask: Tensor | None = None, weight: Tensor | None = None
) -> Tensor:
    """Counts each integer in `[0, size)` and drops the rest. `dim`, `mask` and `weight` are `histogram`'s."""
    return _bincount.call(ids, size, dim=dim, mask=mask, weight=weight)


@_bincount.fake
def _(ids: Tensor, size: int, **options: Any) -> Tensor:
    require_between("bincount", "size", size, 0, _MOST_BINS)
    require_dtype("bincount", "ids", ids.dtype, *IDS)
    return _empty_counts("bincount", ids, [size], **options)


def bincount2d(
    rows: Tensor,
    cols: Tensor,
    size: int | Sequence[int],
    *,
    dim: _Dims = None,
    mask: Tensor | None = None,
    weight: Tensor | None = None,
) -> Tensor:
    """Counts pairs of ids into a `size` matrix: a confusion matrix, or a joint histogram.

    `rows` and `cols` have the same shape. A pair with either id out of range is dropped. `dim`, `mask`
    and `weight` are `histogram`'s.
    """
    return _bincount2d.call(rows, cols, _pair(size), dim=dim, mask=mask, weight=weight)


@_bincount2d.fake
def _(rows: Tensor, cols: Tensor, size: Sequence[int], **options: Any) -> Tensor:
    name = "bincount2d"
    require(name, len(size) == 2, lambda: f"size must have 2 entries, got {size}")
    for side in size:
        require_between(name, "size", side, 0, _MOST_BINS)
    if isinstance(bins := math.prod(size), int):
        require(name, bins <= _MOST_BINS, lambda: f"size must make at most 2^30 bins, got {size}")
    for holds in [cols.dim() == rows.dim(), *(a == b for a, b in zip(cols.shape, rows.shape, strict=False))]:
        require(
            name, holds, lambda: f"cols must have the shape of rows, {[*rows.shape]}, got {[*cols.shape]}"
        )
    require_dtype(name, "rows", rows.dtype, *IDS)
    require_dtype(name, "cols", cols.dtype, *IDS)
    return _empty_counts(name, rows, [*size], **options)


def _pair(size: int | Sequence[int]) -> Sequence[int]:
    return size if isinstance(size, Sequence) else (size, size)


def _require_even_bins(name: str, input: Tensor, bins: int, min: Bound, max: Bound, dim: _Dims) -> None:
    require_dtype(name, "input", input.dtype, *REALS)
    require_between(name, "bins", bins, 1, _MOST_BINS)
    if not isinstance(min, Tensor) and not isinstance(max, Tensor):
        require_bounds(name, input.dtype, min, max)
    for argument, bound in (("min", min), ("max", max)):
        if isinstance(bound, Tensor):
            require_dtype(name, argument, bound.dtype, *REALS)
            if bound.numel() != 1:
                require_broadcast(name, argument, bound.shape, _kept_shape(name, input, dim))


def _kept_shape(name: str, input: Tensor, dim: _Dims) -> list[int]:
    counted = wrap_dims(name, dim, input.dim())
    require(name, len({*counted}) == len(counted), lambda: f"dim must name each dimension once, got {dim}")
    return [size for index, size in enumerate(input.shape) if index not in counted]


def _empty_counts(
    name: str, input: Tensor, bins: list[int], dim: _Dims = None, mask: Any = None, weight: Any = None
) -> Tensor:
    require_mask(name, mask, input.shape)
    if weight is not None:
        require_dtype(name, "weight", weight.dtype, *REALS)
        require_broadcast(name, "weight", weight.shape, input.shape)
    dtype = torch.int64 if weight is None else torch.float64
    return input.new_empty(_kept_shape(name, input, dim) + bins, dtype=dtype)
