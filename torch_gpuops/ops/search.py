"""Searches: the positions of values in sorted rows, and membership in a set.

Both compare the true values of their two tensors, whatever their dtypes. Nothing is rounded or wrapped first.
"""

from typing import Any

import torch
from torch import Tensor

from .._dispatch.arguments import Arguments
from .._dispatch.declaration import Operator
from .._dispatch.dimensions import Dims, Entries, Flattened, Lineup, Shared
from .._dispatch.registry import register

__all__ = ["isin", "searchsorted"]


def searchsorted(
    sorted: Tensor, values: Tensor, *, right: bool = False, index_dtype: torch.dtype | None = None
) -> Tensor:
    """Where each value would be inserted to keep its row sorted, as in `numpy.searchsorted`.

    The result has the shape of `values`. NaNs are greater than all numbers, and tie with each other.

    Args:
        sorted: One row in rising order, or `[..., n]` with a row for each row of `values`. It is not checked.
        values: Of any shape that starts with the leading dimensions of `sorted`. It may be a list.
        right: Whether a value goes after the elements that equal it. By default it goes before them.
        index_dtype: int32, or int64, which is the default.
    """
    return _searchsorted(sorted, values, right, index_dtype)


def isin(elements: Tensor, test: Tensor, *, invert: bool = False) -> Tensor:
    """Whether each element equals any value of `test`, as a bool tensor in the shape of `elements`.

    Args:
        elements: Of any real dtype. NaN is in no set, and -0 equals +0.
        test: Of any shape and real dtype, in any order, and perhaps with repeats. It may be a list.
        invert: Whether to give the opposite of each answer.
    """
    return _isin(elements, test, invert)


def _fake_positions(values: Tensor, index_dtype: torch.dtype | None, **_: Any) -> Tensor:
    return values.new_empty(values.shape, dtype=index_dtype or torch.int64)


class _SortedRows(Entries):
    """The last dimension. The values along their first dimension are the entries, so their shards stay."""

    batch_dim = 0

    def by_entry(self, arguments: Arguments) -> list[str]:
        return ["sorted", "values"] if arguments["sorted"].dim() > 1 else ["values"]

    def along(self, operator_name: str, arguments: Arguments, rank: int) -> list[int]:
        return [0, rank - 1] if rank > 1 else [0]


class _SameRows(Lineup):
    """It starts with the leading dimensions of the first tensor."""

    broadcasts = False

    def own_dim(self, dim: int, kept: list[int], rank: int, own_rank: int) -> int | None:
        return dim if dim < rank - 1 else None


class _EachElement(Dims):
    """No dimension, since each element has a result of its own."""

    def along(self, operator_name: str, arguments: Arguments, rank: int) -> list[int]:
        return []

    def for_batch(self, operator_name: str, arguments: Arguments, rank: int) -> Arguments:
        return {}


_ARGUMENTS = "(Tensor sorted, Tensor values, *, bool right=False, ScalarType? index_dtype=None) -> Tensor"

_searchsorted = register(
    Operator(
        "search",
        f"searchsorted{_ARGUMENTS}",
        _SortedRows(),
        fake=_fake_positions,
        gradient=None,
        lineups={"values": _SameRows()},
    )
)
# The stand-ins of torch's searches call this, which treats NaNs in a row as torch does.
register(
    Operator(
        "search", f"_searchsorted_as_torch{_ARGUMENTS}", Flattened(), fake=_fake_positions, gradient=None
    )
)
_isin = register(
    Operator(
        "search",
        "isin(Tensor elements, Tensor test, *, bool invert=False) -> Tensor",
        _EachElement(),
        fake=lambda elements, **_: elements.new_empty(elements.shape, dtype=torch.bool),
        gradient=None,
        lineups={"test": Shared()},
    )
)
