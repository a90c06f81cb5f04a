"""What an operator declares about dimensions. Its vmap rule and its DTensor rule follow from this alone.

An operator works along some dimensions of its first tensor, as its `Dims` says. The other dimensions are
*kept*: they number rows that do not depend on each other, so a batch is one more of them, and their shards
can stay where they are. Each further tensor has a `Lineup`, which matches its dimensions to the first's.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from torch import Tensor

from .arguments import Arguments
from .checks import wrap_dim, wrap_dims


class Parts:
    """Says that an operator can work on a part of each row, so that a sharded row need not be gathered.

    Args:
        add_up: Whether the parts' results add up to the whole's. If not, each of them is the whole's.
        run: Runs in place of the operator, if the parts must confer. It takes a function that gives a
            tensor's greatest values over all parts, and then the operator's arguments.
    """

    def __init__(self, *, add_up: bool, run: Callable[..., Any] | None = None) -> None:
        self.add_up, self.run = add_up, run


class Dims(ABC):
    """The dimensions that an operator works along. `rank` is that of the first tensor."""

    parts: Parts | None = None
    batch_dim = 0  # Where a vmap batch goes, in every tensor that is not `Shared`.

    @abstractmethod
    def along(self, operator_name: str, arguments: Arguments, rank: int) -> list[int]: ...

    @abstractmethod
    def for_batch(self, operator_name: str, arguments: Arguments, rank: int) -> Arguments | None:
        """The arguments to change for a batch, or None if one call cannot take it."""

    def in_results(self, arguments: Arguments, along: list[int], rank: int) -> dict[int, int]:
        """The place in every result of each dimension that is still there, at whatever length."""
        return {dim: dim for dim in range(rank)}


class Along(Dims):
    """The dimension that an argument names. A 0-dim tensor counts as a row of one element.

    The results have it too, unless `keep` names an argument that is false.
    """

    def __init__(self, argument: str, *, keep: str | None = None) -> None:
        self.argument, self._keep = argument, keep

    def along(self, operator_name: str, arguments: Arguments, rank: int) -> list[int]:
        return [wrap_dim(operator_name, arguments[self.argument], rank)]

    def for_batch(self, operator_name: str, arguments: Arguments, rank: int) -> Arguments:
        return {self.argument: self.along(operator_name, arguments, rank)[0] + 1}

    def in_results(self, arguments: Arguments, along: list[int], rank: int) -> dict[int, int]:
        return _places(along, rank, self._keep is None or arguments[self._keep])


class Over(Dims):
    """The dimensions that an argument lists, or all for None. The results start with the kept ones.

    Args:
        keep: Names the argument, if there is one, that leaves the others in the results too.
        after: Names the tensor, if there is one, whose dimensions come before all those.
    """

    def __init__(
        self, argument: str, parts: Parts | None = None, *, keep: str | None = None, after: str | None = None
    ) -> None:
        self.argument, self.parts, self._keep, self._after = argument, parts, keep, after

    def along(self, operator_name: str, arguments: Arguments, rank: int) -> list[int]:
        return wrap_dims(operator_name, arguments[self.argument], rank)

    def for_batch(self, operator_name: str, arguments: Arguments, rank: int) -> Arguments:
        return {self.argument: [dim + 1 for dim in self.along(operator_name, arguments, rank)]}

    def in_results(self, arguments: Arguments, along: list[int], rank: int) -> dict[int, int]:
        first = arguments[self._after].dim() if self._after else 0
        return _places(along, rank, self._keep is not None and arguments[self._keep], first)


class Last(Dims):
    """The last few dimensions: a fixed number, or one that a function finds from the arguments."""

    def __init__(self, count: int | Callable[[Arguments], int]) -> None:
        self._count = count if callable(count) else lambda _: count

    def along(self, operator_name: str, arguments: Arguments, rank: int) -> list[int]:
        return list(range(rank)[-self._count(arguments) :])

    def for_batch(self, operator_name: str, arguments: Arguments, rank: int) -> Arguments | None:
        # With too few dimensions the batch would pass for one of them. A lone sample gets the right error.
        return {} if rank >= self._count(arguments) else None


class Flattened(Dims):
    """All dimensions, as one row. No tensor needs a `Lineup`.

    `size` names the argument, if there is one, without which the results' shapes depend on the data.
    """

    def __init__(self, size: str | None = None) -> None:
        self._size = size

    def along(self, operator_name: str, arguments: Arguments, rank: int) -> list[int]:
        return list(range(rank))

    def for_batch(self, operator_name: str, arguments: Arguments, rank: int) -> None:
        if self._size and arguments[self._size] is None:
            raise ValueError(f"gpuops.{operator_name}: {self._size} must be an int under vmap, got None")


@dataclass(frozen=True)
class Ranks:
    """What a rank knows of the others, when a call's entries are sharded.

    Attributes:
        start: The position of this rank's first entry among all.
        is_first: True on exactly one of the ranks.
        all_reduce: Combines a tensor over the ranks, by "sum", "product", "min" or "max".
    """

    start: int
    is_first: bool
    all_reduce: Callable[[Tensor, str], Tensor]


class Entries(Dims):
    """The first dimension, whose rows are *entries* that ids or offsets put into groups.

    Sharded entries are never gathered.

    Args:
        tensors: The further tensors that have a row for each entry.
        gather: Names the argument, if there is one, by which entries name rows of the first tensor. If it
            is given, every rank needs all of those rows.
        run: Runs in place of the operator on sharded entries, and takes `Ranks` before the arguments. The
            functions of the backward pass then get `ranks` too.
        add_up: Takes the arguments, and says whether the ranks' results add up to the whole's, or each is
            the whole's. It is None if the results have a row for each entry.
    """

    batch_dim = 1

    def __init__(
        self,
        *tensors: str,
        gather: str | None = None,
        run: Callable[..., Any] | None = None,
        add_up: Callable[[Arguments], bool] | None = None,
    ) -> None:
        self._tensors, self._gather, self.run, self.add_up = tensors, gather, run, add_up

    def by_entry(self, arguments: Arguments) -> list[str]:
        """The names of this call's tensors that have a row for each entry."""
        is_gathered = self._gather is not None and arguments[self._gather] is not None
        names = self._tensors if is_gathered else (next(iter(arguments)), *self._tensors)
        return [name for name in names if arguments[name] is not None]

    def along(self, operator_name: str, arguments: Arguments, rank: int) -> list[int]:
        return [0]

    def for_batch(self, operator_name: str, arguments: Arguments, rank: int) -> Arguments | None:
        return {} if rank else None


def kept_dims(along: list[int], rank: int) -> list[int]:
    return [dim for dim in range(rank) if dim not in along]


def _places(along: list[int], rank: int, keeps_all: bool, first: int = 0) -> dict[int, int]:
    return {dim: place for place, dim in enumerate(kept_dims([] if keeps_all else along, rank), first)}


class Lineup(ABC):
    """How a tensor of `own_rank` dimensions lines up with a first tensor of `rank`."""

    broadcasts = True

    @abstractmethod
    def own_dim(self, dim: int, kept: list[int], rank: int, own_rank: int) -> int | None:
        """Its match for the first tensor's `dim`: negative if it is too short, None if it never has one."""


class SameShape(Lineup):
    """It has the first tensor's shape, perhaps with further trailing dimensions."""

    broadcasts = False

    def own_dim(self, dim: int, kept: list[int], rank: int, own_rank: int) -> int:
        return dim


class FromTheLeft(Lineup):
    """It has the first few of the first tensor's dimensions."""

    broadcasts = False

    def own_dim(self, dim: int, kept: list[int], rank: int, own_rank: int) -> int | None:
        return dim if dim < own_rank else None


class Broadcast(Lineup):
    """It broadcasts to the first tensor."""

    def own_dim(self, dim: int, kept: list[int], rank: int, own_rank: int) -> int:
        return dim + own_rank - rank


class PerRow(Lineup):
    """It broadcasts to the kept dimensions, and then has `trailing` dimensions of its own.

    With `or_keepdim`, it may instead have the first tensor's rank, and size 1 in the other dimensions.
    """

    def __init__(self, trailing: int = 0, *, or_keepdim: bool = False) -> None:
        self._trailing, self._or_keepdim = trailing, or_keepdim

    def own_dim(self, dim: int, kept: list[int], rank: int, own_rank: int) -> int | None:
        if self._or_keepdim and own_rank == rank:
            return dim if dim in kept else None
        return kept.index(dim) + own_rank - self._trailing - len(kept) if dim in kept else None


class Shared(Lineup):
    """All rows use the whole of it, so a batch of them takes a call for each."""

    def own_dim(self, dim: int, kept: list[int], rank: int, own_rank: int) -> None:
        return None
