"""Where a segmented reduction is faster than what Inductor makes of a scatter.

Times are microseconds on an H100, for evenly spread ids. Skewed ones slow Inductor's atomics, and not us.
Dynamic sizes count as those of the call that is being compiled.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch.fx import Node

from ..._torch_private import example_of, is_overload
from .nodes import RESHAPES, fake, input_of, operator_of
from .scatters import SCATTERS, Scatter, is_zero

_BYTES_PER_MICROSECOND = 2.6e6
# If the number of edges depends on the data, it is guessed from that of the nodes.
_USUAL_DEGREE = 8
# Inductor cannot fuse these into the kernel that uses their result.
_ALWAYS_STORED = {"mm", "addmm", "bmm", "convolution", *SCATTERS}


class _Work(NamedTuple):
    """A scatter in numbers."""

    entries: int
    columns: int
    row_bytes: int
    size: int
    table_rows: int

    @classmethod
    def of(cls, scatter: Scatter) -> "_Work":
        table, result = fake(scatter.entries.table), fake(scatter.node)
        size, columns = example_of(result.size(0), 1), math.prod(example_of(n, 1) for n in result.shape[1:])
        guess = size * (_USUAL_DEGREE if scatter.entries.gather else 1)
        entries = example_of(fake(scatter.ids.node).size(0), guess)
        return cls(entries, columns, columns * table.element_size(), size, example_of(table.size(0), entries))

    def to_move(self, rows: float) -> float:
        return rows * self.row_bytes / _BYTES_PER_MICROSECOND

    def to_sort(self) -> float:
        return 35 + 27e-6 * self.entries

    def to_reduce(self) -> float:
        return max(60e-6 * self.entries, self.to_move(self.entries))


def worthwhile(scatters: Sequence[Scatter]) -> list[Scatter]:
    """Picks among scatters by the same ids, which share the cost of one sort."""
    if fake(scatters[0].node).is_cpu:
        return list(filter(_gains_on_cpu, scatters))
    gains = [_time_of_inductor(scatter) - _time_of_ours(scatter) for scatter in scatters]
    # Beside the sort, kernels check the ids and find the offsets.
    to_group = 45 + _Work.of(scatters[0]).to_sort()
    winners = {scatter: gain for scatter, gain in zip(scatters, gains, strict=True) if gain > 0}
    return list(winners) if sum(winners.values()) > to_group else []


def _time_of_ours(scatter: Scatter) -> float:
    work, entries = _Work.of(scatter), scatter.entries
    time = 50 + work.to_reduce()
    if entries.gather or entries.weights:  # These are put into the order of the ids.
        time += 15e-6 * work.entries
    if not _is_stored(entries.table):
        time += work.to_move(2 * work.table_rows)
    if not is_zero(scatter.base):  # Inductor would touch only the rows that the ids name.
        time += work.to_move(4 * work.size)
    return time


def _time_of_inductor(scatter: Scatter) -> float:
    work, entries = _Work.of(scatter), scatter.entries
    # Inductor keeps an `index_add` whole only if it has no atomics for the dtype.
    has_atomics = scatter.op == "sum" and operator_of(scatter.node) != "index_add"
    if has_atomics and not torch.are_deterministic_algorithms_enabled():
        return 3e-6 * work.entries * work.columns  # One kernel computes the entries and adds them by atomics.
    # It stores the entries, and calls torch's function, and so its stand-in.
    is_stored = not entries.gather and not entries.weights and _is_stored(entries.table)
    return 30 + work.to_sort() + work.to_reduce() + (0 if is_stored else work.to_move(2 * work.entries))


def _gains_on_cpu(scatter: Scatter) -> bool:
    """One thread of Inductor's is as fast as ours. Several add by compare-and-swap, or store the entries."""
    work = _Work.of(scatter)
    return (
        torch.get_num_threads() > 1
        and scatter.entries.gather is not None
        and work.columns >= 16
        and work.entries * work.columns >= 2**20
        and work.entries >= 2 * max(work.size, work.table_rows)
    )


def _is_stored(node: Node) -> bool:
    """Whether Inductor would keep it in memory even if no kernel of ours had to read it."""
    while operator_of(node) in RESHAPES or (is_overload(node.target) and node.target.is_view):  # type: ignore[union-attr]
        node = input_of(node)
    return not operator_of(node) or operator_of(node) in _ALWAYS_STORED
