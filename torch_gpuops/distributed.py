"""Histograms and a stable sort of data that is spread over the ranks of a process group.

These are collectives: every rank of the group calls them, with its own part of the data as a plain tensor.
DTensors need none of this: the operators themselves take them.
"""

import zlib
from collections.abc import Sequence

import torch
import torch.distributed as dist
from torch import Tensor

from ._shared_range import needs_data, shared_edges
from .ops import histogram as _local
from .ops.sort import radix_sort_pairs

__all__ = ["bincount", "histogram", "histogram_edges", "sort", "sort_pairs"]

_Dims = int | Sequence[int] | None
_Group = dist.ProcessGroup | None
_SIGNED = {1: torch.int8, 2: torch.int16, 4: torch.int32, 8: torch.int64}
_DIGIT_BITS = 8


def histogram(
    input: Tensor,
    bins: int | Tensor = 256,
    min: float | None = None,
    max: float | None = None,
    *,
    edges: Tensor | None = None,
    dim: _Dims = None,
    mask: Tensor | None = None,
    weight: Tensor | None = None,
    group: _Group = None,
) -> Tensor:
    """`torch_gpuops.histogram` of all ranks' inputs together, on every rank. An automatic range is global.

    The inputs may differ in the dimensions that are counted over, and may be empty there.
    """
    if edges is None and not isinstance(bins, Tensor) and needs_data(input, min, max):
        edges = histogram_edges(input, bins, min, max, dim=dim, mask=mask, group=group)
        counts = _local.histogram(input, edges=edges, dim=dim, mask=mask, weight=weight)
    else:
        counts = _local.histogram(input, bins, min, max, edges=edges, dim=dim, mask=mask, weight=weight)
    return _reduced(counts, group)


def histogram_edges(
    input: Tensor,
    bins: int = 256,
    min: float | None = None,
    max: float | None = None,
    *,
    dim: _Dims = None,
    mask: Tensor | None = None,
    group: _Group = None,
) -> Tensor:
    """The edges of this module's `histogram` with the same arguments."""
    return shared_edges(lambda own: _reduced(own, group, dist.ReduceOp.MAX), input, bins, min, max, dim, mask)


def bincount(
    ids: Tensor,
    size: int,
    *,
    dim: _Dims = None,
    mask: Tensor | None = None,
    weight: Tensor | None = None,
    group: _Group = None,
) -> Tensor:
    """`torch_gpuops.bincount` of all ranks' ids together, on every rank."""
    return _reduced(_local.bincount(ids, size, dim=dim, mask=mask, weight=weight), group)


def sort(keys: Tensor, descending: bool = False, *, group: _Group = None) -> tuple[Tensor, Tensor]:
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
    keys: Tensor, values: Sequence[Tensor], descending: bool = False, *, group: _Group = None
) -> tuple[Tensor, list[Tensor]]:
    """The keys of `sort`, and the rows of each of `values`, which travel with their keys."""
    lengths = _agreed_lengths("sort_pairs", keys, values, descending, group)
    return _sort(keys, values, descending, sum(lengths), group)


def _sort(
    keys: Tensor, values: Sequence[Tensor], descending: bool, total: int, group: _Group
) -> tuple[Tensor, list[Tensor]]:
    keys, values = radix_sort_pairs(keys, values, descending=descending)
    ranks, rank = dist.get_world_size(group), dist.get_rank(group)
    if total == 0:
        return keys, values
    # cuts[r, d] is where the run that rank r sends to rank d starts. Runs arrive in the order of the ranks,
    # so a stable sort of what arrives keeps ties in their global order.
    starts = (torch.arange(ranks + 1, device=keys.device) * -(-total // ranks)).clamp(max=total)
    cuts = _cuts(_as_rising_integers(keys, descending), 8 * keys.element_size(), starts, group)
    runs = cuts.diff().cpu()
    sent, received = runs[rank].tolist(), runs[:, rank].tolist()
    keys, *values = (_exchanged(rows, sent, received, group) for rows in (keys, *values))
    return radix_sort_pairs(keys, values, descending=descending)


def _cuts(order: Tensor, bits: int, starts: Tensor, group: _Group) -> Tensor:
    """How many of each rank's sorted keys come before each of the global positions `starts`.

    The splitters are exact: a radix select finds the key at each position, with an all-reduce for each digit.
    """
    splitters = torch.full_like(starts, -(1 << bits - 1))
    digits = torch.arange(1 << _DIGIT_BITS, device=order.device)
    for shift in range(bits - _DIGIT_BITS, -1, -_DIGIT_BITS):
        candidates = splitters[:, None] + (digits << shift)
        smaller = _reduced(torch.searchsorted(order, candidates), group)
        splitters += ((smaller <= starts[:, None]).sum(1) - 1) << shift
    own = torch.stack([torch.searchsorted(order, splitters, side=side) for side in ("left", "right")])
    smaller, not_greater = _gathered(own, group).unbind(1)
    # The keys that equal a splitter fill the places left before it, lower ranks first.
    ties, places = not_greater - smaller, starts - smaller.sum(0)
    return smaller + (places - (ties.cumsum(0) - ties)).clamp(min=0).minimum(ties)


def _as_rising_integers(keys: Tensor, descending: bool) -> Tensor:
    """int64s, within the signed range of the keys' width, that compare as `radix_sort` orders the keys."""
    signed = _SIGNED[keys.element_size()]
    bits, limits = keys.view(signed), torch.iinfo(signed)
    if keys.dtype == torch.bool:
        bits = bits != 0
    elif keys.is_floating_point():
        bits = torch.where(bits < 0, -(bits & limits.max), bits).masked_fill_(keys.isnan(), limits.max)
    elif not keys.is_signed():
        bits = bits ^ limits.min
    return ~bits.long() if descending else bits.long()


def _exchanged(rows: Tensor, sent: list[int], received: list[int], group: _Group) -> Tensor:
    """Moves bytes, since no backend takes every dtype."""
    result = rows.new_empty([sum(received), *rows.shape[1:]])
    if row_bytes := rows.shape[1:].numel() * rows.element_size():
        incoming, outgoing = (tensor.view(-1).view(torch.uint8) for tensor in (result, rows))
        bytes_in, bytes_out = ([count * row_bytes for count in counts] for counts in (received, sent))
        dist.all_to_all_single(incoming, outgoing, bytes_in, bytes_out, group)
    return result


def _agreed_lengths(
    name: str, keys: Tensor, values: Sequence[Tensor], descending: bool, group: _Group
) -> list[int]:
    """Each rank's number of keys. A bad call raises on every rank: on one alone, the others would hang."""
    fits = keys.dim() == 1 and all(v.shape[:1] == keys.shape and v.device == keys.device for v in values)
    kinds = [(tensor.dtype, list(tensor.shape[1:])) for tensor in (keys, *values)]
    summary = [keys.numel(), fits, zlib.crc32(repr((kinds, bool(descending))).encode())]
    lengths, all_fit, checksums = _gathered(torch.tensor(summary, device=keys.device), group).T.tolist()
    shapes = [list(tensor.shape) for tensor in (keys, *values)]
    if not all(all_fit):
        raise ValueError(
            f"gpuops.distributed.{name}: keys must be 1-D, and values must have their length and device, got "
            f"otherwise on rank {all_fit.index(0)}; the shapes here are {shapes}"
        )
    if len(set(checksums)) > 1:
        raise ValueError(
            f"gpuops.distributed.{name}: dtypes, trailing shapes and descending must be the same on all "
            f"ranks, got {kinds} and {descending} here, and others elsewhere"
        )
    return lengths


def _reduced(tensor: Tensor, group: _Group, op: dist.ReduceOp.RedOpType = dist.ReduceOp.SUM) -> Tensor:
    dist.all_reduce(tensor, op, group)
    return tensor


def _gathered(tensor: Tensor, group: _Group) -> Tensor:
    parts = [torch.empty_like(tensor) for _ in range(dist.get_world_size(group))]
    dist.all_gather(parts, tensor, group)
    return torch.stack(parts)
