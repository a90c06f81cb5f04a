"""A stable sort of all ranks' keys, which leaves each rank an equal piece."""

from collections.abc import Sequence
from typing import Any

import torch
import torch.distributed as dist
from torch import Tensor

from ..ops.sort import radix_sort_pairs
from ._agreement import Part, agreed_lengths
from ._collectives import Group, exchanged, gathered
from ._radix_select import as_rising_integers, keys_at


def sort(keys: Tensor, descending: bool = False, *, group: Group = None) -> tuple[Tensor, Tensor]:
    """This rank's part of `torch_gpuops.radix_sort` of all ranks' 1-D keys, joined in the order of the ranks.

    Returns:
        The keys, and their int64 positions in the joined input. The parts have the sizes of `torch.chunk`,
        and so of a DTensor's shards, whatever the keys are and however they were spread.
    """
    lengths = _agreed_lengths("sort", keys, [], descending, group)
    start = sum(lengths[: dist.get_rank(group)])
    positions = torch.arange(start, start + len(keys), device=keys.device)
    keys, (positions,) = _sort(keys, [positions], descending, sum(lengths), group)
    return keys, positions


def sort_pairs(
    keys: Tensor, values: Tensor | Sequence[Tensor], descending: bool = False, *, group: Group = None
) -> tuple[Tensor, Any]:
    """The keys of `sort`, and the rows of each of `values`, which travel with their keys.

    They come back as a list, or as a bare tensor if they came as one.
    """
    if isinstance(values, Tensor):
        keys, (values,) = sort_pairs(keys, [values], descending, group=group)
        return keys, values
    lengths = _agreed_lengths("sort_pairs", keys, values, descending, group)
    return _sort(keys, values, descending, sum(lengths), group)


def _sort(
    keys: Tensor, values: Sequence[Tensor], descending: bool, total: int, group: Group
) -> tuple[Tensor, list[Tensor]]:
    keys, values = radix_sort_pairs(keys, values, descending=descending)
    ranks, rank = dist.get_world_size(group), dist.get_rank(group)
    if total == 0:
        return keys, values
    # cuts[r, d] is where the run that rank r sends to rank d starts. Runs arrive in the order of the ranks,
    # so a stable sort of what arrives keeps ties in their global order.
    starts = (torch.arange(ranks + 1, device=keys.device) * -(-total // ranks)).clamp(max=total)
    cuts = _cuts(as_rising_integers(keys, descending), 8 * keys.element_size(), starts, group)
    runs = cuts.diff().cpu()
    sent, received = runs[rank].tolist(), runs[:, rank].tolist()
    keys, *values = (exchanged(rows, sent, received, group) for rows in (keys, *values))
    return radix_sort_pairs(keys, values, descending=descending)


def _cuts(order: Tensor, bits: int, starts: Tensor, group: Group) -> Tensor:
    """How many of each rank's sorted keys come before each of the global positions `starts`."""
    splitters = keys_at(starts, bits, lambda keys: torch.searchsorted(order, keys), group)
    own = torch.stack([torch.searchsorted(order, splitters, side=side) for side in ("left", "right")])
    smaller, not_greater = gathered(own, group).unbind(1)
    # The keys that equal a splitter fill the places left before it, lower ranks first.
    ties, places = not_greater - smaller, starts - smaller.sum(0)
    return smaller + (places - (ties.cumsum(0) - ties)).clamp(min=0).minimum(ties)


def _agreed_lengths(
    name: str, keys: Tensor, values: Sequence[Tensor], descending: bool, group: Group
) -> list[int]:
    def check() -> Part:
        tensors = [keys, *values]
        if keys.dim() != 1 or any(v.shape[:1] != keys.shape or v.device != keys.device for v in values):
            raise ValueError(
                f"gpuops.distributed.{name}: keys must be 1-D, and values must have their length and device, "
                f"got {[(list(tensor.shape), str(tensor.device)) for tensor in tensors]}"
            )
        shared = {
            "dtypes": [tensor.dtype for tensor in tensors],
            "trailing shapes": [list(tensor.shape[1:]) for tensor in tensors],
            "descending": bool(descending),
        }
        return Part(len(keys), shared)

    return agreed_lengths(name, keys, check, group)
