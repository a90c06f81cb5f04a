"""The reductions by an index in any order, along any dimension."""

from torch import Tensor

from ._layout import by_index
from ._reducing import extremes, means, reduced, require_reduction, sums


def scatter(
    src: Tensor,
    index: Tensor,
    dim: int = -1,
    out: Tensor | None = None,
    dim_size: int | None = None,
    reduce: str = "sum",
) -> Tensor:
    """Combines the elements of `src` that share an index along `dim`.

    Args:
        src: Any real dtype, which the result keeps.
        index: Integers that broadcast to `src`: along `dim` if 1-D, and otherwise from the left.
        dim: The dimension to reduce along.
        out: Its old values take part in the reduction, and it gets the result.
        dim_size: The result's size along `dim`. By default it is that of `out`, or else the greatest index
            plus 1, for which the host waits.
        reduce: "sum" or "add", "mul", "mean", "min" or "max". An empty group gets 1 for "mul", and else 0.
    """
    require_reduction(reduce, ("sum", "add", "mul", "mean", "min", "max"))
    if reduce in ("min", "max"):
        return extremes(src, by_index(src.shape, index, dim, out, dim_size), reduce, out)[0]
    function = scatter_mul if reduce == "mul" else scatter_mean if reduce == "mean" else scatter_sum
    return function(src, index, dim, out, dim_size)


def scatter_sum(
    src: Tensor, index: Tensor, dim: int = -1, out: Tensor | None = None, dim_size: int | None = None
) -> Tensor:
    """`scatter` with "sum"."""
    return sums(src, by_index(src.shape, index, dim, out, dim_size), out)


def scatter_add(
    src: Tensor, index: Tensor, dim: int = -1, out: Tensor | None = None, dim_size: int | None = None
) -> Tensor:
    """Another name for `scatter_sum`."""
    return scatter_sum(src, index, dim, out, dim_size)


def scatter_mul(
    src: Tensor, index: Tensor, dim: int = -1, out: Tensor | None = None, dim_size: int | None = None
) -> Tensor:
    """`scatter` with "mul"."""
    products = reduced(src, by_index(src.shape, index, dim, out, dim_size), "prod")
    return products if out is None else out.mul_(products)


def scatter_mean(
    src: Tensor, index: Tensor, dim: int = -1, out: Tensor | None = None, dim_size: int | None = None
) -> Tensor:
    """`scatter` with "mean". Integers are rounded down. The old `out` is added, but not counted."""
    return means(src, by_index(src.shape, index, dim, out, dim_size), out, "floor")


def scatter_min(
    src: Tensor, index: Tensor, dim: int = -1, out: Tensor | None = None, dim_size: int | None = None
) -> tuple[Tensor, Tensor]:
    """`scatter` with "min", and each result's first position along `dim`, or `src.size(dim)` for none."""
    return extremes(src, by_index(src.shape, index, dim, out, dim_size), "min", out)


def scatter_max(
    src: Tensor, index: Tensor, dim: int = -1, out: Tensor | None = None, dim_size: int | None = None
) -> tuple[Tensor, Tensor]:
    """`scatter` with "max", and positions as in `scatter_min`."""
    return extremes(src, by_index(src.shape, index, dim, out, dim_size), "max", out)
