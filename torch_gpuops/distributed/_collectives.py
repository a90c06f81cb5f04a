"""torch.distributed's collectives, as functions that return their results."""

import torch
import torch.distributed as dist
from torch import Tensor

Group = dist.ProcessGroup | None


def reduced(tensor: Tensor, group: Group, op: dist.ReduceOp.RedOpType = dist.ReduceOp.SUM) -> Tensor:
    dist.all_reduce(tensor, op, group)
    return tensor


def gathered(tensor: Tensor, group: Group) -> Tensor:
    parts = [torch.empty_like(tensor) for _ in range(dist.get_world_size(group))]
    dist.all_gather(parts, tensor, group)
    return torch.stack(parts)


def joined(rows: Tensor, lengths: list[int], group: Group) -> Tensor:
    """Every rank's `rows` in the order of the ranks, given how many each has. Bytes move, not dtypes."""
    padded = rows.new_zeros([max(lengths), *rows.shape[1:]])  # gloo gathers only equal sizes.
    if padded.numel() == 0:
        return rows.new_empty([sum(lengths), *rows.shape[1:]])
    padded[: len(rows)] = rows
    parts = gathered(padded.view(-1).view(torch.uint8), group).view(rows.dtype).view(-1, *padded.shape)
    return torch.cat([part[:length] for part, length in zip(parts, lengths, strict=True)])


def exchanged(rows: Tensor, sent: list[int], received: list[int], group: Group) -> Tensor:
    """Moves bytes, since no backend takes every dtype."""
    result = rows.new_empty([sum(received), *rows.shape[1:]])
    if row_bytes := rows.shape[1:].numel() * rows.element_size():
        incoming, outgoing = (tensor.view(-1).view(torch.uint8) for tensor in (result, rows))
        bytes_in, bytes_out = ([count * row_bytes for count in counts] for counts in (received, sent))
        dist.all_to_all_single(incoming, outgoing, bytes_in, bytes_out, group)
    return result
