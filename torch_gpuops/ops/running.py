"""The step of a running histogram's even bins, for a program that keeps their state itself."""

from collections.abc import Sequence

from torch import Tensor

from .._dispatch.declaration import Operator, Undefined
from .._dispatch.dimensions import Over, PerRow
from .._dispatch.registry import register
from .histogram import kept_shape

__all__ = ["update_histogram"]

_Dims = int | Sequence[int] | None


def update_histogram(
    input: Tensor, counts: Tensor, grid: Tensor, *, dim: _Dims = None
) -> tuple[Tensor, Tensor]:
    """The `counts` and `grid` of a running histogram, once it has also counted `input`.

    Start with zeros for both. The bins grow as those of `nn.RunningHistogram` do, which keeps them for you.

    Args:
        input: Any real dtype. Its finite values are counted.
        counts: int64, with the bins last.
        grid: float64, with these last: the first edge, a bin's width, and the least and greatest value.
        dim: The dimensions counted over; by default all. `counts` and `grid` broadcast to the others.
    """
    return _update_histogram(input, counts, grid, dim)


def _fake(input: Tensor, counts: Tensor, grid: Tensor, dim: _Dims) -> tuple[Tensor, Tensor]:
    rows = kept_shape("update_histogram", input, dim)
    return counts.new_empty([*rows, *counts.shape[-1:]]), grid.new_empty([*rows, 4])


_update_histogram = register(
    Operator(
        "histogram",
        "update_histogram(Tensor input, Tensor counts, Tensor grid, *, int[1]? dim=None) -> (Tensor, Tensor)",
        Over("dim"),
        fake=_fake,
        gradient=Undefined("input", "grid"),
        lineups={"counts": PerRow(trailing=1), "grid": PerRow(trailing=1)},
    )
)
