"""The groups of one reduction, which ids or offsets give, and which other ranks may share."""

from typing import Any

import torch
from torch import Tensor

import torch_gpuops as gpuops  # Its functions are declared after this module, and looked up at each call.

from .._dispatch.dimensions import Ranks
from ._reduce_private import segment_ids


def result_dtype(input: Tensor, op: str, weight: Tensor | None) -> torch.dtype:
    """The default that `csrc/reduce/op.cpp` gives a reduction's result."""
    if floats := [one.dtype for one in (input, weight) if one is not None and one.is_floating_point()]:
        return torch.promote_types(floats[0], floats[-1])
    if op in ("mean", "logsumexp"):
        return torch.float64
    return input.dtype if op in ("min", "max") and weight is None else torch.int64


def widened(*dtypes: torch.dtype) -> torch.dtype:
    """The float dtype in which values of these dtypes are combined."""
    return torch.float64 if torch.float64 in dtypes else torch.float32


def along_rows(tensor: Tensor, rank: int) -> Tensor:
    """Appends dimensions of size 1, so that a value for each row broadcasts to rows of `rank` dimensions."""
    return tensor[(..., *[None] * (rank - tensor.dim()))]


def are_inside(ids: Tensor, size: int) -> Tensor:
    """Whether each id is in `[0, size)`. A comparison would overflow narrow ids, and refuse unsigned ones."""
    return gpuops.gather_rows(ids.new_ones([size], dtype=torch.bool), ids)


class Groups:
    """Takes the number of entries on this rank, and an operator's arguments, of which it ignores the rest."""

    def __init__(
        self,
        entries: int,
        ids: Tensor | None = None,
        size: int = 0,
        offsets: Tensor | None = None,
        ranks: Ranks | None = None,
        **_: Any,
    ) -> None:
        if offsets is not None and ranks is not None:
            offsets = (offsets.long() - ranks.start).clamp(0, entries)
        self.entries, self.offsets, self.ranks, self._ids = entries, offsets, ranks, ids
        self.size = size if offsets is None else offsets.numel() - 1
        self._are_members: Tensor | None = None

    @property
    def ids(self) -> Tensor:
        if self._ids is None:
            self._ids = segment_ids(self.offsets, self.entries)
        return self._ids

    def reduce(self, values: Tensor, op: str = "sum", **options: Any) -> Tensor:
        """The result for this rank's entries."""
        if self.offsets is None:
            return gpuops.reduce_by_key(values, self.ids, self.size, op, **options)
        return gpuops.ragged_reduce(values, self.offsets, op, **options)

    def extremes(self, values: Tensor, op: str) -> tuple[Tensor, Tensor]:
        """The least or greatest of this rank's entries, and their positions among those."""
        if self.offsets is None:
            return gpuops.arg_reduce_by_key(values, self.ids, self.size, op)
        return gpuops.ragged_arg_reduce(values, self.offsets, op)

    def reduce_all(self, values: Tensor, op: str = "sum", **options: Any) -> Tensor:
        """The result for the entries of all ranks."""
        return self.of_all_ranks(self.reduce(values, op, **options), op)

    def of_all_ranks(self, partial: Tensor, op: str) -> Tensor:
        if self.ranks is None:
            return partial
        all_reduce, dtype = self.ranks.all_reduce, partial.dtype
        if op in ("sum", "prod"):
            return all_reduce(partial, "product" if op == "prod" else op)
        if not dtype.is_floating_point:
            # Collectives lack most unsigned dtypes. Flipping the top bit keeps the order of uint64 in int64.
            flip = torch.iinfo(torch.int64).min if dtype == torch.uint64 else 0
            return (all_reduce(partial.long() ^ flip, op) ^ flip).to(dtype)
        # A collective may drop a NaN, so a flag that wins the comparison travels beside the values.
        flags = partial.isnan().to(dtype) * (1 if op == "max" else -1)
        extremes, flags = all_reduce(torch.stack([partial, flags]), op)
        return extremes.masked_fill(flags != 0, torch.nan)

    def counts(self, like: Tensor, rows: int, gather: Tensor | None, dtype: torch.dtype) -> Tensor:
        """The number of entries in each group, shaped to broadcast to `like`. The input has `rows` rows."""
        ones = torch.ones((), dtype=dtype, device=like.device).expand(rows)
        return along_rows(self.reduce_all(ones, gather=gather), like.dim())

    def spread(self, by_group: Tensor) -> Tensor:
        """Gives each entry its group's row, or zeros if it is left out."""
        return gpuops.gather_rows(by_group, self.ids)

    def masked(self, by_entry: Tensor, value: float = 0) -> Tensor:
        """Replaces the rows of the entries that are left out."""
        if self._are_members is None:
            self._are_members = are_inside(self.ids, self.size)
        return by_entry.where(along_rows(self._are_members, by_entry.dim()), value)
