"""Reductions by key, over ids or over ragged segments, and the gather of rows that is their transpose."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from .._dispatch.arguments import Arguments
from .._dispatch.declaration import Backward, Operator
from .._dispatch.dimensions import Entries, FromTheLeft, Lineup, Shared
from .._dispatch.registry import register
from . import _reduce_backward as backward
from . import _reduce_sharded as sharded
from ._groups import result_dtype
from ._offsets import check_offsets

__all__ = [
    "arg_reduce_by_key",
    "gather_rows",
    "ragged_arg_reduce",
    "ragged_reduce",
    "ragged_softmax",
    "reduce_by_key",
    "softmax_by_key",
]


def reduce_by_key(
    input: Tensor,
    ids: Tensor,
    size: int,
    op: str = "sum",
    *,
    gather: Tensor | None = None,
    weight: Tensor | None = None,
    fill: float | None = None,
    dtype: torch.dtype | None = None,
) -> Tensor:
    """Combines the entries that share an id: entry i adds `weight[i] * input[gather[i]]` to row `ids[i]`.

    An entry whose id is outside `[0, size)`, or whose `gather` is outside the input, is left out. 16-bit
    floats are combined in float32 or wider, and rounded once. In deterministic mode, every run gives the
    same bits.

    Args:
        input: Rows of any real dtype, `[n, ...]`.
        ids: 1-D integers: the group of each entry.
        size: The number of groups.
        op: "sum", "mean", "prod", "min", "max" or "logsumexp". "min" and "max" pass NaN on.
        gather: 1-D integers: the row of `input` for each entry. By default entry i is row i. The gathered
            rows are never stored, in the backward pass either.
        weight: One value for each entry, or `[entries]` followed by the first few sizes of a row, such as
            `[entries, heads]` for an input of `[n, heads, channels]`.
        fill: What a group with no entries gets. By default that is 0 for "sum" and "mean", 1 for "prod", and
            the dtype's worst value for the rest, such as -inf for "max".
        dtype: The result's dtype. By default floats are promoted with `weight`. Integers and bools give
            int64, but float64 for "mean" and "logsumexp". A "min" or "max" with no weight keeps the dtype.

    Returns:
        `[size, ...]`.
    """
    return _reduce_by_key(input, ids, size, op, gather, weight, fill, dtype)


def ragged_reduce(
    input: Tensor,
    offsets: Tensor,
    op: str = "sum",
    *,
    gather: Tensor | None = None,
    weight: Tensor | None = None,
    fill: float | None = None,
    dtype: torch.dtype | None = None,
) -> Tensor:
    """`reduce_by_key` for groups of consecutive entries, with the same bits on every run.

    With `gather` and `weight`, it is the product of a CSR matrix and `input`, or an embedding bag.

    Args:
        offsets: 1-D int32 or int64. Group i has the entries from `offsets[i]` to below `offsets[i + 1]`, and
            may be empty. Entries before the first offset or after the last are left out. Offsets that fall,
            or lie outside the entries, are an error, or give unspecified results if they are on a GPU.

    Returns:
        `[len(offsets) - 1, ...]`.
    """
    return _ragged_reduce(input, offsets, op, gather, weight, fill, dtype)


def arg_reduce_by_key(input: Tensor, ids: Tensor, size: int, op: str = "max") -> tuple[Tensor, Tensor]:
    """Each group's "min" or "max", as `reduce_by_key` gives it, and the first row of `input` that has it.

    Returns:
        The values and their int64 positions, both `[size, ...]`. A group with no entries has the position -1.
        A value's whole gradient goes to its position.
    """
    return _arg_reduce_by_key(input, ids, size, op)


def ragged_arg_reduce(input: Tensor, offsets: Tensor, op: str = "max") -> tuple[Tensor, Tensor]:
    """`arg_reduce_by_key` for the groups of `ragged_reduce`. Positions count from the start of `input`."""
    return _ragged_arg_reduce(input, offsets, op)


def softmax_by_key(input: Tensor, ids: Tensor, size: int, *, log: bool = False) -> Tensor:
    """The softmax along dimension 0, among the rows that share an id.

    Args:
        input: Floats, `[n, ...]`. The result has the same shape and dtype.
        ids: 1-D integers: the group of each row. A row whose id is outside `[0, size)` gets 0.
        size: The number of groups.
        log: Return the logarithm, as `torch.log_softmax` does. A row that is left out then gets -inf.
    """
    return _softmax_by_key(input, ids, size, log)


def ragged_softmax(input: Tensor, offsets: Tensor, *, log: bool = False) -> Tensor:
    """`softmax_by_key` for the groups of `ragged_reduce`, with the same bits on every run."""
    return _ragged_softmax(input, offsets, log)


def gather_rows(input: Tensor, ids: Tensor) -> Tensor:
    """`input[ids]`, with a row of zeros for each id outside `[0, len(input))`.

    Args:
        input: Rows of any dtype, `[n, ...]`.
        ids: Integers of any shape. The result has that shape, followed by that of a row.
    """
    return _gather_rows(input, ids)


def _shape_of_groups(input: Tensor, size: int = 0, offsets: Tensor | None = None, **_: Any) -> list[int]:
    return [size if offsets is None else offsets.numel() - 1, *input.shape[1:]]


def _fake_reduced(
    input: Tensor, op: str, weight: Tensor | None, dtype: torch.dtype | None, **others: Any
) -> Tensor:
    return input.new_empty(_shape_of_groups(input, **others), dtype=dtype or result_dtype(input, op, weight))


def _fake_extremes(input: Tensor, **others: Any) -> tuple[Tensor, Tensor]:
    shape = _shape_of_groups(input, **others)
    return input.new_empty(shape), input.new_empty(shape, dtype=torch.int64)


def _register_forms(
    grouping: str, heads: str, reduce: str, arg_reduce: str, softmax: str
) -> list[Callable[..., Any]]:
    """Declares the three operators that take their groups from the tensor that `grouping` names."""
    by_entry = ("ids",) if grouping == "ids" else ()
    lineups: dict[str, Lineup] = {grouping: Shared()}
    checks = {"offsets": check_offsets}
    operators = [
        Operator(
            "reduce",
            f'{reduce}({heads}, str op="sum", *, Tensor? gather=None, Tensor? weight=None, '
            "Scalar? fill=None, ScalarType? dtype=None) -> Tensor",
            Entries(
                *by_entry, "gather", "weight", gather="gather", run=sharded.reduced, add_up=sharded.add_up
            ),
            fake=_fake_reduced,
            gradient=Backward(
                input=backward.of_input,
                weight=backward.of_weight,
                saves=("input", grouping, "gather", "weight"),
                needs_first=backward.needs_input,
            ),
            lineups=lineups | {"gather": Shared(), "weight": FromTheLeft()},
            checks_before_upload=checks,
        ),
        Operator(
            "reduce",
            f'{arg_reduce}({heads}, str op="max") -> (Tensor, Tensor)',
            Entries(*by_entry, run=sharded.extremes, add_up=sharded.add_up),
            fake=_fake_extremes,
            gradient=Backward(input=backward.of_extremes, saves=("positions",)),
            lineups=lineups,
            checks_before_upload=checks,
        ),
        Operator(
            "reduce",
            f"{softmax}({heads}, *, bool log=False) -> Tensor",
            Entries(*by_entry, run=sharded.softmax),
            fake=lambda input, **_: input.new_empty(input.shape),
            gradient=Backward(input=backward.of_softmax, saves=(grouping, "result")),
            lineups=lineups,
            checks_before_upload=checks,
        ),
    ]
    return [register(operator) for operator in operators]


class _RowsAfterIds(Entries):
    def in_results(self, arguments: Arguments, along: list[int], rank: int) -> dict[int, int]:
        return {dim: dim - 1 + arguments["ids"].dim() for dim in range(1, rank)}


_reduce_by_key, _arg_reduce_by_key, _softmax_by_key = _register_forms(
    "ids", "Tensor input, Tensor ids, SymInt size", "reduce_by_key", "arg_reduce_by_key", "softmax_by_key"
)
_ragged_reduce, _ragged_arg_reduce, _ragged_softmax = _register_forms(
    "offsets", "Tensor input, Tensor offsets", "ragged_reduce", "ragged_arg_reduce", "ragged_softmax"
)
_gather_rows = register(
    Operator(
        "reduce",
        "gather_rows(Tensor input, Tensor ids) -> Tensor",
        _RowsAfterIds("ids", gather="ids"),
        fake=lambda input, ids: input.new_empty([*ids.shape, *input.shape[1:]]),
        gradient=Backward(input=backward.of_gathered, saves=("ids",)),
        lineups={"ids": Shared()},
    )
)
