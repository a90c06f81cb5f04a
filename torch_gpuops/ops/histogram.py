"""Histograms and bin counts."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

from .._dispatch.checks import wrap_dims
from .._dispatch.declaration import Backward, Operator, Undefined
from .._dispatch.dimensions import Broadcast, Lineup, Over, Parts, PerRow, SameShape
from .._dispatch.registry import register
from ._bounds import Bound, are_edges, need_tensors
from ._indexing import gather, look_up_bins
from ._rows import Rows
from ._shared_range import counts_in_shared_range, shared_edges

__all__ = ["bincount", "bincount2d", "histogram", "histogram_edges"]

_Dims = int | Sequence[int] | None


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
            A tensor has one value or one a row, and is read on the device. Bounds that are not finite, or
            fall, are an error, unless they are on a GPU, where their row counts nothing.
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
        operator = _by_tensor_bounds if need_tensors(min, max) else _histogram
        return operator(input, bins, min, max, dim, mask, weight)
    if min is not None or max is not None or (edges is not None and (are_bins_edges or bins != 256)):
        raise ValueError("gpuops.histogram: give either edges, or bins, min and max; got both")
    return _by_edges(input, bins if edges is None else edges, dim, mask, weight)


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
    operator = _edges_of_tensor_bounds if need_tensors(min, max) else _histogram_edges
    return operator(input, bins, min, max, dim, mask)


def bincount(
    ids: Tensor, size: int, *, dim: _Dims = None, mask: Tensor | None = None, weight: Tensor | None = None
) -> Tensor:
    """Counts each integer in `[0, size)` and drops the rest. `dim`, `mask` and `weight` are `histogram`'s."""
    return _bincount(ids, size, dim, mask, weight)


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
    return _bincount2d(rows, cols, (size, size) if type(size) is int else size, dim, mask, weight)


def kept_shape(name: str, input: Tensor, dim: _Dims) -> list[int]:
    counted = wrap_dims(name, dim, input.dim())
    return [size for index, size in enumerate(input.shape) if index not in counted]


def _fake_counts(
    name: str, input: Tensor, bins: Sequence[int], dim: _Dims, weight: Tensor | None, **_: Any
) -> Tensor:
    dtype = torch.int64 if weight is None else torch.float64
    return input.new_empty([*kept_shape(name, input, dim), *bins], dtype=dtype)


def _fake_edges(input: Tensor, bins: int, dim: _Dims, **_: Any) -> Tensor:
    is_narrow = input.is_floating_point() and input.dtype != torch.float64
    shape = [*kept_shape("histogram_edges", input, dim), bins + 1]
    return input.new_empty(shape, dtype=torch.float32 if is_narrow else torch.float64)


def _check_edges(operator_name: str, edges: Tensor, _: Any) -> None:
    """Refuses what the binding refuses on the CPU. It leaves shapes and dtypes to that."""
    values = edges.numpy()
    if edges.dim() and not edges.is_complex() and not (rises := values[..., 1:] >= values[..., :-1]).all():
        before, after = values[..., :-1][~rises][0], values[..., 1:][~rises][0]
        raise ValueError(f"gpuops.{operator_name}: edges must rise, got {before:g} and then {after:g}")


def _spread(
    gradient: Tensor,
    samples: Tensor,
    look_up: Callable[[Tensor, Tensor], Tensor],
    dim: _Dims,
    mask: Tensor | None,
    dtype: torch.dtype,
    **_: Any,
) -> Tensor:
    """A weight gets the gradient of the bin that it was added to. Autograd sums those of a broadcast one."""
    rows = Rows(samples.shape, dim)
    of_weights = rows.undo(
        look_up(gradient if dtype == torch.float64 else gradient.float(), rows.of(samples))
    )
    return of_weights if mask is None else of_weights.where(mask, 0)


def _edges_backward(gradient: Tensor, input: Tensor, edges: Tensor, **others: Any) -> Tensor:
    return _spread(gradient, input, lambda table, rows: look_up_bins(table, rows, edges), **others)


def _even_backward(
    gradient: Tensor, input: Tensor, bins: int, min: Bound, max: Bound, **others: Any
) -> Tensor:
    edges = histogram_edges(input, bins, min, max, dim=others["dim"], mask=others["mask"])
    largest = torch.finfo(edges.dtype).max  # An edge may round to an infinity, but no bin holds one.
    return _edges_backward(gradient, input, edges.clamp(-largest, largest), **others)


def _ids_backward(gradient: Tensor, ids: Tensor, **others: Any) -> Tensor:
    indices = ids if ids.dtype in (torch.int32, torch.int64) else ids.long()
    return _spread(
        gradient, indices, lambda table, rows: gather(table, rows, rows.dim() - 1, False), **others
    )


def _pairs_backward(gradient: Tensor, rows: Tensor, cols: Tensor, **others: Any) -> Tensor:
    height, width = gradient.shape[-2:]
    rows, cols = rows.long(), cols.long()
    is_inside = (rows >= 0) & (rows < height) & (cols >= 0) & (cols < width)
    return _ids_backward(gradient.flatten(-2), (rows * width + cols).where(is_inside, -1), **others)


def _register_counts(
    head: str,
    fake: Callable[..., Tensor],
    backward: Callable[..., Tensor],
    first: str,
    lineups: dict[str, Lineup],
    run_on_parts: Callable[..., Tensor] | None = None,
    **options: Any,
) -> Callable[..., Any]:
    """`head` is the schema up to the keywords that all of these share. `first` names its first tensor."""
    return register(
        Operator(
            "histogram",
            f"{head}, *, {_SELECTION}, Tensor? weight=None) -> Tensor",
            Over("dim", Parts(add_up=True, run=run_on_parts)),
            fake=fake,
            gradient=Backward(weight=backward, saves=(first, *lineups, "mask")),
            lineups={**lineups, "mask": Broadcast(), "weight": Broadcast()},
            **options,
        )
    )


def _register_edges(head: str, lineups: dict[str, Lineup]) -> Callable[..., Any]:
    return register(
        Operator(
            "histogram",
            f"{head}, *, {_SELECTION}) -> Tensor",
            Over("dim", Parts(add_up=False, run=shared_edges)),
            fake=_fake_edges,
            gradient=Undefined("input", *lineups),
            lineups={**lineups, "mask": Broadcast()},
            may_be_on_host=tuple(lineups),
        )
    )


def _fake_even(bins: int, **others: Any) -> Tensor:
    return _fake_counts("histogram", bins=[bins], **others)


_EVEN_BINS = "Tensor input, int bins=256, float? min=None, float? max=None"
_TENSOR_BOUNDS = "Tensor input, int bins=256, Tensor? min=None, Tensor? max=None"
_SELECTION = "int[1]? dim=None, Tensor? mask=None"
_BOUNDS: dict[str, Lineup] = {"min": PerRow(), "max": PerRow()}

_histogram = _register_counts(
    f"histogram({_EVEN_BINS}", _fake_even, _even_backward, "input", {}, counts_in_shared_range
)
_by_tensor_bounds = _register_counts(
    f"histogram.tensor_bounds({_TENSOR_BOUNDS}",
    _fake_even,
    _even_backward,
    "input",
    _BOUNDS,
    counts_in_shared_range,
    may_be_on_host=("min", "max"),
)
_by_edges = _register_counts(
    "histogram.edges(Tensor input, Tensor edges",
    lambda edges, **others: _fake_counts("histogram", bins=[edges.shape[-1] - 1], **others),
    _edges_backward,
    "input",
    {"edges": PerRow(trailing=1)},
    checks_before_upload={"edges": _check_edges},
)
_bincount = _register_counts(
    "bincount(Tensor ids, SymInt size",
    lambda ids, size, **others: _fake_counts("bincount", ids, [size], **others),
    _ids_backward,
    "ids",
    {},
)
_bincount2d = _register_counts(
    "bincount2d(Tensor rows, Tensor cols, SymInt[2] size",
    lambda rows, size, **others: _fake_counts("bincount2d", rows, size, **others),
    _pairs_backward,
    "rows",
    {"cols": SameShape()},
)
_histogram_edges = _register_edges(f"histogram_edges({_EVEN_BINS}", {})
_edges_of_tensor_bounds = _register_edges(f"histogram_edges.tensor_bounds({_TENSOR_BOUNDS}", _BOUNDS)
