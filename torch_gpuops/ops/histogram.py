"""Histograms and bin counts."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from .._arguments import wrap_dims
from .._dimensions import Broadcast, Over, Parts, PerRow, SameShape
from .._registry import Operator
from .._shared_range import counts_in_shared_range, shared_edges

__all__ = ["bincount", "bincount2d", "histogram", "histogram_edges"]

_Dims = int | Sequence[int] | None
_EVEN_BINS = "Tensor input, int bins=256, float? min=None, float? max=None"
_SELECTION = "int[1]? dim=None, Tensor? mask=None"
_WEIGHTED = f"{_SELECTION}, Tensor? weight=None"
_COUNTS = Over("dim", Parts(add_up=True))

_histogram = Operator(
    "histogram",
    f"histogram({_EVEN_BINS}, *, {_WEIGHTED}) -> Tensor",
    Over("dim", Parts(add_up=True, run=counts_in_shared_range)),
    mask=Broadcast(),
    weight=Broadcast(),
)
_by_edges = Operator(
    "histogram",
    f"histogram.edges(Tensor input, Tensor edges, *, {_WEIGHTED}) -> Tensor",
    _COUNTS,
    edges=PerRow(trailing=1),
    mask=Broadcast(),
    weight=Broadcast(),
)
_histogram_edges = Operator(
    "histogram",
    f"histogram_edges({_EVEN_BINS}, *, {_SELECTION}) -> Tensor",
    Over("dim", Parts(add_up=False, run=shared_edges)),
    mask=Broadcast(),
)
_bincount = Operator(
    "histogram",
    f"bincount(Tensor ids, SymInt size, *, {_WEIGHTED}) -> Tensor",
    _COUNTS,
    mask=Broadcast(),
    weight=Broadcast(),
)
_bincount2d = Operator(
    "histogram",
    f"bincount2d(Tensor rows, Tensor cols, SymInt[2] size, *, {_SELECTION}) -> Tensor",
    _COUNTS,
    cols=SameShape(),
    mask=Broadcast(),
)


def histogram(
    input: Tensor,
    bins: int | Tensor = 256,
    min: float | None = None,
    max: float | None = None,
    *,
    edges: Tensor | None = None,
    dim: _Dims = None,
    mask: Tensor | None = None,
    weight: Tensor | None = None,
) -> Tensor:
    """Counts values into bins by numpy's rule. NaN and values outside the range are dropped.

    Args:
        input: Any real dtype, any layout.
        bins: The number of even bins, or a tensor of edges.
        min: The first edge. By default 0 for uint8 and bool, -128 for int8, else each row's least value.
        max: The last edge. By default 256 for uint8 and bool, 128 for int8, else each row's greatest.
        edges: Rising edges in the last dimension, shared or per row, in place of `bins`, `min` and `max`.
        dim: The dimensions counted over; by default all. The others stay, and the bins come last.
        mask: Bool, broadcast to `input`. Only true elements count.
        weight: Broadcast to `input`, and summed in place of counting.

    Returns:
        int64 counts, or float64 sums with `weight`.
    """
    if edges is None and not isinstance(bins, Tensor):
        return _histogram.call(input, bins, min, max, dim=dim, mask=mask, weight=weight)
    if (
        min is not None
        or max is not None
        or (edges is not None and (isinstance(bins, Tensor) or bins != 256))
    ):
        raise ValueError("gpuops.histogram: give either edges, or bins, min and max; got both")
    edges_given = bins if edges is None else edges
    return _by_edges.call(input, edges_given, dim=dim, mask=mask, weight=weight)


@_histogram.fake
def _(input: Tensor, bins: int = 256, min: Any = None, max: Any = None, **options: Any) -> Tensor:
    return _empty_counts("histogram", input, [bins], **options)


@_by_edges.fake
def _(input: Tensor, edges: Tensor, **options: Any) -> Tensor:
    return _empty_counts("histogram", input, [edges.shape[-1] - 1], **options)


def histogram_edges(
    input: Tensor,
    bins: int = 256,
    min: float | None = None,
    max: float | None = None,
    *,
    dim: _Dims = None,
    mask: Tensor | None = None,
) -> Tensor:
    """The `bins + 1` edges of each row of `histogram` with the same arguments.

    They are float32 for float32 and narrower floats, and float64 for every other input.
    """
    return _histogram_edges.call(input, bins, min, max, dim=dim, mask=mask)


@_histogram_edges.fake
def _(input: Tensor, bins: int = 256, min: Any = None, max: Any = None, **options: Any) -> Tensor:
    is_narrow = input.is_floating_point() and input.dtype != torch.float64
    shape = [*_kept_shape("histogram_edges", input, options.get("dim")), bins + 1]
    return input.new_empty(shape, dtype=torch.float32 if is_narrow else torch.float64)


def bincount(
    ids: Tensor, size: int, *, dim: _Dims = None, mask: Tensor | None = None, weight: Tensor | None = None
) -> Tensor:
    """Counts each integer in `[0, size)` and drops the rest. `dim`, `mask` and `weight` are `histogram`'s."""
    return _bincount.call(ids, size, dim=dim, mask=mask, weight=weight)


@_bincount.fake
def _(ids: Tensor, size: int, **options: Any) -> Tensor:
    return _empty_counts("bincount", ids, [size], **options)


def bincount2d(
    rows: Tensor, cols: Tensor, size: int | Sequence[int], *, dim: _Dims = None, mask: Tensor | None = None
) -> Tensor:
    """Counts pairs of ids into a `size` matrix: a confusion matrix, or a joint histogram.

    `rows` and `cols` have the same shape. A pair with either id out of range is dropped.
    """
    return _bincount2d.call(rows, cols, _pair(size), dim=dim, mask=mask)


@_bincount2d.fake
def _(rows: Tensor, cols: Tensor, size: Sequence[int], **options: Any) -> Tensor:
    return _empty_counts("bincount2d", rows, [size[0], size[-1]], **options)


def _pair(size: int | Sequence[int]) -> Sequence[int]:
    return size if isinstance(size, Sequence) else (size, size)


def _kept_shape(name: str, input: Tensor, dim: _Dims) -> list[int]:
    counted = wrap_dims(name, dim, input.dim())
    return [size for index, size in enumerate(input.shape) if index not in counted]


def _empty_counts(
    name: str, input: Tensor, bins: list[int], dim: _Dims = None, mask: Any = None, weight: Any = None
) -> Tensor:
    dtype = torch.int64 if weight is None else torch.float64
    return input.new_empty(_kept_shape(name, input, dim) + bins, dtype=dtype)
