"""The reductions of consecutive elements, by a sorted index (COO) or by offsets (CSR), and their gathers."""

import torch
from torch import Tensor

from ._layout import Layout, by_index, by_indptr, last_dim_of, resized, size_of
from ._reducing import extremes, means, require_reduction, sums

_REDUCTIONS = ("sum", "add", "mean", "min", "max")


def segment_coo(
    src: Tensor, index: Tensor, out: Tensor | None = None, dim_size: int | None = None, reduce: str = "sum"
) -> Tensor:
    """`scatter` along the last dimension of `index`, which lines up with `src` from the left.

    `reduce` is "sum" or "add", "mean", "min" or "max". The index need not be sorted.
    """
    return _reduced(src, _by_last_dim(src, index, out, dim_size), out, reduce)


def segment_sum_coo(
    src: Tensor, index: Tensor, out: Tensor | None = None, dim_size: int | None = None
) -> Tensor:
    """`segment_coo` with "sum"."""
    return segment_coo(src, index, out, dim_size, "sum")


def segment_add_coo(
    src: Tensor, index: Tensor, out: Tensor | None = None, dim_size: int | None = None
) -> Tensor:
    """Another name for `segment_sum_coo`."""
    return segment_coo(src, index, out, dim_size, "sum")


def segment_mean_coo(
    src: Tensor, index: Tensor, out: Tensor | None = None, dim_size: int | None = None
) -> Tensor:
    """`segment_coo` with "mean". Integers are rounded towards 0."""
    return segment_coo(src, index, out, dim_size, "mean")


def segment_min_coo(
    src: Tensor, index: Tensor, out: Tensor | None = None, dim_size: int | None = None
) -> tuple[Tensor, Tensor]:
    """`segment_coo` with "min", and positions as in `scatter_min`."""
    return extremes(src, _by_last_dim(src, index, out, dim_size), "min", out)


def segment_max_coo(
    src: Tensor, index: Tensor, out: Tensor | None = None, dim_size: int | None = None
) -> tuple[Tensor, Tensor]:
    """`segment_coo` with "max", and positions as in `scatter_min`."""
    return extremes(src, _by_last_dim(src, index, out, dim_size), "max", out)


def gather_coo(src: Tensor, index: Tensor, out: Tensor | None = None) -> Tensor:
    """Takes the elements of `src` that `index` names along its own last dimension."""
    dim = last_dim_of("index", index, src.dim())
    shape = resized(src.shape, dim, index.shape[dim])
    return _written(_gathered(src, by_index(shape, index, dim, None, src.shape[dim])), out)


def segment_csr(src: Tensor, indptr: Tensor, out: Tensor | None = None, reduce: str = "sum") -> Tensor:
    """Reduces the elements from each offset in `indptr` to below the next, with the same bits on every run.

    Args:
        src: Any real dtype, which the result keeps.
        indptr: Rising offsets along its last dimension. It lines up with `src` from the left.
        out: It gets the result, and its old values are ignored.
        reduce: "sum" or "add", "mean", "min" or "max". An empty segment gets 0.
    """
    return _written(_reduced(src, by_indptr(src.shape, indptr), None, reduce), out)


def segment_sum_csr(src: Tensor, indptr: Tensor, out: Tensor | None = None) -> Tensor:
    """`segment_csr` with "sum"."""
    return segment_csr(src, indptr, out, "sum")


def segment_add_csr(src: Tensor, indptr: Tensor, out: Tensor | None = None) -> Tensor:
    """Another name for `segment_sum_csr`."""
    return segment_csr(src, indptr, out, "sum")


def segment_mean_csr(src: Tensor, indptr: Tensor, out: Tensor | None = None) -> Tensor:
    """`segment_csr` with "mean". Integers are rounded towards 0."""
    return segment_csr(src, indptr, out, "mean")


def segment_min_csr(src: Tensor, indptr: Tensor, out: Tensor | None = None) -> tuple[Tensor, Tensor]:
    """`segment_csr` with "min", and positions as in `scatter_min`."""
    return _extremes_of_segments(src, indptr, "min", out)


def segment_max_csr(src: Tensor, indptr: Tensor, out: Tensor | None = None) -> tuple[Tensor, Tensor]:
    """`segment_csr` with "max", and positions as in `scatter_min`."""
    return _extremes_of_segments(src, indptr, "max", out)


def gather_csr(src: Tensor, indptr: Tensor, out: Tensor | None = None) -> Tensor:
    """Repeats each element of `src` over its segment of `indptr`.

    The result ends at the last offset, for which the host waits. With `out` it does not wait, and leaves the
    elements outside the segments as they are.
    """
    dim = last_dim_of("indptr", indptr, src.dim())
    if src.shape[dim] not in (0, indptr.shape[dim] - 1):
        text = (
            f"indptr must have one offset more than src's {src.shape[dim]} segments, got {indptr.shape[dim]}"
        )
        raise ValueError(f"gpuops.scatter: {text}")
    if src.shape[dim] == 0 or indptr.numel() == 0:
        return src.narrow(dim, 0, 0).clone() if out is None else out
    length = int(indptr[..., -1].max()) if out is None else size_of(out, src.shape, dim)
    layout = by_indptr(resized(src.shape, dim, length), indptr)
    if out is None:
        return _gathered(src, layout)
    is_covered = _gathered(src.new_ones((), dtype=torch.bool).expand(src.shape), layout)
    return out.copy_(_gathered(src, layout).where(is_covered, out))


def _by_last_dim(src: Tensor, index: Tensor, out: Tensor | None, dim_size: int | None) -> Layout:
    return by_index(src.shape, index, last_dim_of("index", index, src.dim()), out, dim_size)


def _reduced(src: Tensor, layout: Layout, out: Tensor | None, reduce: str) -> Tensor:
    require_reduction(reduce, _REDUCTIONS)
    if reduce in ("min", "max"):
        return extremes(src, layout, reduce, out)[0]
    return means(src, layout, out, "trunc") if reduce == "mean" else sums(src, layout, out)


def _extremes_of_segments(src: Tensor, indptr: Tensor, op: str, out: Tensor | None) -> tuple[Tensor, Tensor]:
    values, positions = extremes(src, by_indptr(src.shape, indptr), op, None)
    return _written(values, out), positions


def _gathered(src: Tensor, layout: Layout) -> Tensor:
    return layout.as_entries(layout.groups.spread(layout.rows_of_groups(src)))


def _written(result: Tensor, out: Tensor | None) -> Tensor:
    if out is not None and out.shape != result.shape:
        raise ValueError(
            f"gpuops.scatter: out must have the shape {list(result.shape)}, got {list(out.shape)}"
        )
    return result if out is None else out.copy_(result)
