"""The functions that `torch_scatter` composes of several reductions."""

import torch
from torch import Tensor

from ..ops._groups import widened
from ..ops.reduce import softmax_by_key
from ._layout import by_index
from ._reducing import counts, reduced


def scatter_std(
    src: Tensor,
    index: Tensor,
    dim: int = -1,
    out: Tensor | None = None,
    dim_size: int | None = None,
    unbiased: bool = True,
) -> Tensor:
    """Each group's standard deviation, with the arguments of `scatter`. A group of under two entries gets 0.

    As in `torch_scatter`, the squared deviations are added to `out`, and the result is a new tensor.
    """
    layout, wide = by_index(src.shape, index, dim, out, dim_size), widened(src.dtype)
    rows = layout.rows_of_entries(src)
    deviations = rows - layout.groups.spread(layout.groups.reduce(rows, "mean", dtype=wide))
    squares = layout.as_groups(layout.groups.reduce(deviations, weight=deviations))
    squares = squares if out is None else out.add_(squares)
    variances = squares / (counts(src, layout, wide) - int(unbiased)).clamp(min=1)
    # The square root has no finite derivative at 0, which would put NaN into the gradient.
    is_constant = variances == 0
    result = variances.masked_fill(is_constant, 1).sqrt().masked_fill(is_constant, 0)
    return result.to(src.dtype) if src.is_floating_point() else result


def scatter_logsumexp(
    src: Tensor,
    index: Tensor,
    dim: int = -1,
    out: Tensor | None = None,
    dim_size: int | None = None,
    eps: float = 1e-12,
) -> Tensor:
    """Each group's logsumexp, with the arguments of `scatter`. It is 0 in place of -inf. `eps` is ignored."""
    _require_floats(src)
    result = reduced(src, by_index(src.shape, index, dim, out, dim_size), "logsumexp")
    if out is not None:
        result = torch.logaddexp(result, out.clone())  # Its backward pass needs the old values.
    result = result.masked_fill(result.isneginf(), 0)
    return result if out is None else out.copy_(result)


def scatter_softmax(src: Tensor, index: Tensor, dim: int = -1, dim_size: int | None = None) -> Tensor:
    """The softmax along `dim` among the elements that share an index, with the arguments of `scatter`."""
    return _softmax(src, index, dim, dim_size, log=False)


def scatter_log_softmax(
    src: Tensor, index: Tensor, dim: int = -1, eps: float = 1e-12, dim_size: int | None = None
) -> Tensor:
    """The logarithm of `scatter_softmax`. `eps` is ignored."""
    return _softmax(src, index, dim, dim_size, log=True)


def _softmax(src: Tensor, index: Tensor, dim: int, dim_size: int | None, log: bool) -> Tensor:
    _require_floats(src)
    layout = by_index(src.shape, index, dim, None, dim_size)
    rows = layout.rows_of_entries(src)
    return layout.as_entries(softmax_by_key(rows, layout.groups.ids, layout.groups.size, log=log))


def _require_floats(src: Tensor) -> None:
    if not src.is_floating_point():
        raise ValueError(f"gpuops.scatter: src must be a floating-point type, got {src.dtype}")
