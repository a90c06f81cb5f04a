"""The automatic range of a histogram whose data is spread over ranks, found without a wait for the host."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

from ._bounds import Bound

_Greatest = Callable[[Tensor], Tensor]


def needs_data(input: Tensor, min: Bound, max: Bound) -> bool:
    """Whether a bound comes from the data. Bytes have fixed defaults."""
    return (min is None or max is None) and input.element_size() > 1


def shared_edges(
    greatest_of_ranks: _Greatest,
    input: Tensor,
    bins: int,
    min: Bound,
    max: Bound,
    dim: int | Sequence[int] | None,
    mask: Tensor | None,
) -> Tensor:
    """The edges that `histogram_edges` would give for the inputs of all ranks together."""
    from .histogram import histogram, histogram_edges  # Their declarations import this module.

    if not needs_data(input, min, max):
        return histogram_edges(input, bins, min, max, dim=dim, mask=mask)
    # With both bounds found, a rank of equal values would widen them. A far bound keeps the other exact.
    far = torch.finfo(torch.float64 if input.dtype == torch.float64 else torch.float32).max
    least = histogram_edges(input, 1, max=far, dim=dim, mask=mask)[..., :1]
    greatest = histogram_edges(input, 1, min=-far, dim=dim, mask=mask)[..., 1:]
    # A row with no finite value has the range 0 to 1, and must not pass that on.
    is_empty = (least == 0) & (greatest == 1) & (histogram(input, 1, 0, 1, dim=dim, mask=mask) == 0)
    extremes = greatest_of_ranks(torch.cat([-least, greatest], -1).masked_fill(is_empty, -torch.inf))
    # The two extremes stand in for the data, so the edges come from the operator's own rule.
    both = torch.cat([-extremes[..., :1], extremes[..., 1:]], -1)
    return histogram_edges(both, bins, min, max, dim=-1)


def counts_in_shared_range(
    greatest_of_ranks: _Greatest,
    input: Tensor,
    bins: int,
    min: Bound,
    max: Bound,
    **options: Any,
) -> Tensor:
    """This rank's share of the counts that `histogram` would give for the inputs of all ranks together."""
    from .histogram import histogram

    if not needs_data(input, min, max):
        return histogram(input, bins, min, max, **options)
    edges = shared_edges(greatest_of_ranks, input, bins, min, max, options["dim"], options["mask"])
    return histogram(input, edges.detach(), **options)
