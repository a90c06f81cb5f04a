"""Each entry's share of its group's gradient, for "min", "max", "prod" and "logsumexp".

The forward pass saves no statistics. They are found again here, in float32 or wider, since a result that was
rounded to 16 bits, or replaced by `fill`, no longer says which entries made it.

With `gather`, the entries are taken in slices, each no longer than the input or the result, so that the
gathered rows never exist all at once. One pass over the slices finds the statistics, and another the shares.
"""

import functools
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import torch
from torch import Tensor

import torch_gpuops as gpuops  # Its functions are declared after this module, and looked up at each call.

from ._groups import Groups, along_rows, are_inside, widened

# Each slice costs a dozen launches, and a compiled graph holds them all.
_MOST_SLICES = 64


@dataclass(frozen=True)
class Slice:
    """Some of the entries. Those that are left out have a row and a weight of 0, and so spread no NaN."""

    groups: Groups
    input: Tensor
    gather: Tensor | None
    weight: Tensor | None

    def rows(self) -> Tensor:
        if self.gather is None:
            return self.groups.masked(self.input)
        return gpuops.gather_rows(self.input, self.gather)

    def values(self) -> Tensor:
        return self.rows() if self.weight is None else self.rows() * along_rows(self.weight, self.input.dim())


class _Entries:
    """All entries of one call, in slices."""

    def __init__(self, input: Tensor, groups: Groups, gather: Tensor | None, weight: Tensor | None) -> None:
        self._input, self._groups, self._gather, self._weight = input, groups, gather, weight
        if gather is None:
            self.slices = [Slice(groups, input, None, None if weight is None else groups.masked(weight))]
            return
        ids = groups.ids.long().where(are_inside(gather, input.shape[0]), -1)
        groups = Groups(groups.entries, ids, groups.size)
        gather = groups.masked(gather.long(), -1)
        weight = None if weight is None else groups.masked(weight)
        self.slices = []
        for start, length in _cuts(groups.entries, torch.sym_max(input.shape[0], groups.size)):
            own = functools.partial(torch.narrow, dim=0, start=start, length=length)
            own_groups = Groups(length, own(ids), groups.size)
            self.slices.append(Slice(own_groups, input, own(gather), None if weight is None else own(weight)))

    def extremes(self, op: str) -> Tensor:
        """They have no gradient, and need no slices."""
        weight = None if self._weight is None else self._weight.detach()
        return self._groups.reduce_all(self._input.detach(), op, gather=self._gather, weight=weight)

    def reduce(self, op: str, dtype: torch.dtype, term: Callable[[Groups, Tensor], Tensor]) -> Tensor:
        """Each group's "sum" or "prod" of a term that is made from its entries' values."""
        partials = (one.groups.reduce(term(one.groups, one.values()), op, dtype=dtype) for one in self.slices)
        return self._groups.of_all_ranks(
            functools.reduce(torch.add if op == "sum" else torch.mul, partials), op
        )


def _cuts(entries: int, room: int | torch.SymInt) -> list[tuple[int, int]]:
    """The start and length of each slice. Their number is a power of 2, which spares recompiling."""
    count = 1
    while count < _MOST_SLICES and _is_known(entries > count * room):
        count *= 2
    starts = [entries * index // count for index in range(count + 1)]
    return [(starts[index], starts[index + 1] - starts[index]) for index in range(count)]


def _is_known(holds: bool | torch.SymBool) -> bool:
    """A tracer cannot compare a size that depends on data."""
    if isinstance(holds, bool):
        return holds
    from torch.fx.experimental.symbolic_shapes import guard_or_false  # It imports sympy, which is slow.

    return guard_or_false(holds)


_Share = Callable[[Groups, Tensor], Tensor]


def _of_extreme(gradient: Tensor, entries: _Entries, op: str) -> _Share:
    extremes = entries.extremes(op)

    def ties(groups: Groups, values: Tensor) -> Tensor:
        # A group that has a NaN has no other extreme.
        return (values == groups.spread(extremes)) | values.isnan()

    each = (gradient / entries.reduce("sum", gradient.dtype, ties).clamp(min=1)).to(extremes.dtype)
    return lambda groups, values: groups.spread(each).where(ties(groups, values), 0)


def _of_logsumexp(gradient: Tensor, entries: _Entries, _: str) -> _Share:
    peaks = entries.extremes("max")
    peaks = peaks.masked_fill(peaks.isneginf(), 0)

    def masses(groups: Groups, values: Tensor) -> Tensor:
        return (values - groups.spread(peaks)).exp()

    totals = entries.reduce("sum", gradient.dtype, masses)
    by_mass = gradient / totals.where(totals > 0, 1)
    return lambda groups, values: masses(groups, values) * groups.spread(by_mass)


def _of_product(gradient: Tensor, entries: _Entries, _: str) -> _Share:
    """An entry's share is the product of the others: that of their nonzeros times that of their zeros.

    The product of one zero is written as the sum of the zeros, which has the right derivative. The product
    of two or more has a derivative of 0. So gradients of these gradients are exact.
    """

    def nonzero(_: Groups, values: Tensor) -> Tensor:
        return values.where(values != 0, 1)

    def zero(_: Groups, values: Tensor) -> Tensor:
        return values.where(values == 0, 0)

    of_nonzeros = gradient * entries.reduce("prod", gradient.dtype, nonzero)
    zeros = entries.reduce("sum", gradient.dtype, lambda _, values: values == 0)
    sum_of_zeros = entries.reduce("sum", gradient.dtype, zero)

    def share(groups: Groups, values: Tensor) -> Tensor:
        other_zeros = groups.spread(zeros) - (values == 0).to(zeros.dtype)
        lone_zero = (groups.spread(sum_of_zeros) - zero(groups, values)).where(other_zeros == 1, 0)
        return groups.spread(of_nonzeros) / nonzero(groups, values) * lone_zero.where(other_zeros > 0, 1)

    return share


_RULES = {"min": _of_extreme, "max": _of_extreme, "logsumexp": _of_logsumexp, "prod": _of_product}


def shares(
    gradient: Tensor, input: Tensor, groups: Groups, op: str, gather: Tensor | None, weight: Tensor | None
) -> Iterator[tuple[Slice, Tensor]]:
    """Yields each slice with the gradient of its values. Without `gather`, there is one slice."""
    wide = widened(gradient.dtype, input.dtype, *[] if weight is None else [weight.dtype])
    # Plain extremes are only compared, which is exact in any dtype.
    is_plain = op in ("min", "max") and gather is None and weight is None
    rows, weight = input if is_plain else input.to(wide), None if weight is None else weight.to(wide)
    entries = _Entries(rows, groups, gather, weight)
    share = _RULES[op](gradient.to(wide), entries, op)
    for one in entries.slices:
        yield one, share(one.groups, one.values())
