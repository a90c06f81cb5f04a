"""A stable sort of all ranks' keys, which leaves each rank an equal piece."""

from collections.abc import Sequence
from typing import Any

import torch
import torch.distributed as dist
from torch import Tensor

from ..ops.sort import radix_sort, radix_sort_pairs
from ._agreement import Agreement, collective
from ._arguments import converted, refusing_gradient
from ._collectives import Group, exchanged, gathered
from ._radix_select import as_rising_integers, keys_at


@collective
def sort(keys: Tensor, descending: bool = False, *, group: Group = None) -> tuple[Tensor, Tensor]:
    """This rank's part of `torch_gpuops.radix_sort` of all ranks' 1-D keys, joined in the order of the ranks.

    Returns:
        The keys, and their int64 positions in the joined input. The parts have the sizes of `torch.chunk`,
        and so of a DTensor's shards, whatever the keys are and however they were spread.
    """
    with Agreement("sort", keys, group) as agreement:
        keys, _, descending = _checked(agreement, keys, [], descending)
        own_keys, positions = radix_sort(keys.detach(), descending=descending)
    positions += sum(agreement.lengths[: dist.get_rank(group)])
    own_keys, (positions,) = _merged(own_keys, [positions], descending, sum(agreement.lengths), group)
    return refusing_gradient("sort", own_keys, keys), positions


@collective
def sort_pairs(
    keys: Tensor, values: Tensor | Sequence[Tensor], descending: bool = False, *, group: Group = None
) -> tuple[Tensor, Any]:
    """The keys of `sort`, and the rows of each of `values`, which travel with their keys.

    They come back as a list, or as a bare tensor if they came as one.
    """
    is_bare = isinstance(values, Tensor)
    with Agreement("sort_pairs", keys, group) as agreement:
        keys, listed, descending = _checked(agreement, keys, [values] if is_bare else values, descending)
        own_keys, own_values = radix_sort_pairs(
            keys.detach(), [one.detach() for one in listed], descending=descending
        )
    own_keys, own_values = _merged(own_keys, own_values, descending, sum(agreement.lengths), group)
    own_values = [refusing_gradient("sort_pairs", *pair) for pair in zip(own_values, listed, strict=True)]
    return refusing_gradient("sort_pairs", own_keys, keys), own_values[0] if is_bare else own_values


def _merged(
    keys: Tensor, values: list[Tensor], descending: bool, total: int, group: Group
) -> tuple[Tensor, list[Tensor]]:
    """This rank's piece of the whole, once each rank has sorted its own."""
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


def _checked(
    agreement: Agreement, keys: Tensor, values: Any, descending: bool
) -> tuple[Tensor, list[Tensor], bool]:
    """Converts the arguments, and enters them in the agreement. The local sort checks the rest."""
    keys, values, descending = converted("radix_sort_pairs", keys=keys, values=values, descending=descending)
    if keys.dim() != 1:
        raise ValueError(agreement.message(f"keys must be 1-D, got shape {list(keys.shape)}"))
    agreement.length = len(keys)
    agreement.shared |= {
        "dtypes": [tensor.dtype for tensor in (keys, *values)],
        "trailing shapes": [list(tensor.shape[1:]) for tensor in values],
        "descending": descending,
    }
    return keys, values, descending
