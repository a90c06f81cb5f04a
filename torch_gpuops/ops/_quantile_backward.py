"""The gradients of `quantile`.

A quantile lies between two neighbours in its sorted row, and they share its gradient. The forward pass never
learns where they are, so the backward pass sorts. Among equal values, the stable order says which they are.
"""

import math
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from ._indexing import gather
from ._rows import Rows
from .sort import radix_sort


class _Neighbours:
    """For each row and each `q`, the positions of the two neighbours, and the weight of the upper one.

    Attributes:
        share: The result's gradient as `[..., len(q)]`, and 0 for a quantile that no element went into.
    """

    def __init__(
        self,
        gradient: Tensor,
        input: Tensor,
        q: Tensor,
        dim: Sequence[int] | None,
        interpolation: str,
        mask: Tensor | None,
        ignore_nan: bool,
        **_: Any,
    ) -> None:
        self.rows = Rows(input.shape, dim)
        self.values = self.rows.of(input)
        keys = self.values.detach() if input.is_floating_point() else self.values.double()
        is_nan = is_left_out = keys.isnan()
        if mask is not None:  # NaNs sort last, and so will the masked elements.
            is_inside = self.rows.of(mask)
            keys, is_nan, is_left_out = (
                keys.where(is_inside, math.nan),
                is_nan & is_inside,
                is_nan | ~is_inside,
            )
        order = radix_sort(keys)[1]
        count = self.rows.length - is_left_out.sum(-1, keepdim=True)

        levels = _on_device(q.reshape(-1), input.device).double()
        self.last = count - 1
        position = levels * self.last
        is_defined = (count > 0) & (levels >= 0) & (levels <= 1)
        if not ignore_nan and mask is None:  # As in torch, a row's last NaN is each of its quantiles.
            has_nan = count < self.rows.length
            position, is_defined = position.masked_fill(has_nan, self.rows.length - 1), is_defined | has_nan
        elif not ignore_nan:
            is_defined = is_defined & ~is_nan.any(-1, keepdim=True)
        self.is_defined, position = is_defined, position.where(is_defined, 0)
        if interpolation in _ROUNDINGS:
            position = _ROUNDINGS[interpolation](position)
        below = position.detach().floor()
        self.weight = position - below if interpolation != "midpoint" else (position > below) * 0.5
        ranks = torch.cat([below, position.detach().ceil()], -1).long()
        self.positions = gather(order, ranks, order.dim() - 1, False)
        self.share = gradient.reshape(len(levels), *self.rows.kept_shape).movedim(0, -1).where(is_defined, 0)


_ROUNDINGS = {"lower": torch.floor, "higher": torch.ceil, "nearest": torch.round}


def _on_device(q: Tensor, device: torch.device) -> Tensor:
    """A copy from the host would wait for the GPU and end a capture, so each number is passed to a kernel."""
    if q.device == device:
        return q
    one = torch.ones(1, dtype=torch.float64, device=device)
    return torch.cat([one[:0], *(one * level for level in q.unbind())])


def of_input(gradient: Tensor, input: Tensor, **arguments: Any) -> Tensor:
    if input.numel() == 0:
        return torch.zeros_like(input)
    found = _Neighbours(gradient, input, **arguments)
    shares = torch.cat([found.share * (1 - found.weight), found.share * found.weight], -1).to(input.dtype)
    # Several quantiles may have one neighbour. They are few, so clearing the result takes all of the time.
    sums = shares.new_zeros(found.values.shape).scatter_add_(-1, found.positions, shares)
    return found.rows.undo(sums)


def of_q(gradient: Tensor, input: Tensor, q: Tensor, interpolation: str, **arguments: Any) -> Tensor:
    if interpolation != "linear" or input.numel() == 0:
        return torch.zeros_like(q)
    found = _Neighbours(gradient, input, q, interpolation=interpolation, **arguments)
    lower, upper = gather(found.values, found.positions, found.values.dim() - 1, False).double().chunk(2, -1)
    slopes = (upper - lower).where(found.is_defined, 0) * found.last
    return (found.share * slopes).reshape(-1, q.numel()).sum(0).reshape(q.shape).to(q.device)
