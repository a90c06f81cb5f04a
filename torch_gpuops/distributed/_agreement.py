"""Makes a bad call raise on every rank. If it raised on one alone, the others would wait for it."""

import json
import zlib
from collections.abc import Callable, Mapping
from typing import NamedTuple

import torch
import torch.distributed as dist
from torch import Tensor

from ._collectives import Group, gathered, joined


class Part(NamedTuple):
    """A rank's part in a call: the length of its data, and by name all that the ranks must have alike."""

    length: int
    shared: Mapping[str, object]


def agreed_lengths(name: str, input: Tensor, check: Callable[[], Part], group: Group) -> list[int]:
    """Each rank's length, for one small all-gather. Where `check` raises, the others raise ValueError."""
    if dist.get_rank(group) < 0:
        raise ValueError(
            f"gpuops.distributed.{name}: only the ranks of group may call, got {dist.get_rank()}"
        )
    device = _device_for_messages(input, group)
    try:
        length, shared = check()
        shared = {"function": name, "device": input.device.type, **shared}
    except Exception as error:
        _compare(-1, {"error": f"{type(error).__name__}: {error}"}, device, group)
        raise
    lengths, accounts = _compare(length, shared, device, group)
    if -1 in lengths:
        rank = lengths.index(-1)
        reason = accounts[rank]["error"]
        raise ValueError(f"gpuops.distributed.{name}: the call failed on rank {rank}, with {reason}")
    for rank, account in enumerate(accounts):
        for what, first in accounts[0].items():
            if account[what] != first:
                raise ValueError(
                    f"gpuops.distributed.{name}: {what} must be the same on all ranks, got {first} on rank 0 "
                    f"and {account[what]} on rank {rank}"
                )
    return lengths


def _compare(
    length: int, shared: Mapping[str, object], device: torch.device, group: Group
) -> tuple[list[int], list[dict[str, str]]]:
    """All ranks' lengths and, only if they differ, their accounts of the call."""
    account = {what: str(value) for what, value in shared.items()}
    text = json.dumps(account).encode()
    summary = torch.tensor([length, len(text), zlib.crc32(text)], device=device)
    lengths, sizes, checksums = gathered(summary, group).T.tolist()
    if len(set(checksums)) == 1:
        return lengths, []
    texts = joined(torch.tensor(list(text), dtype=torch.uint8, device=device), sizes, group).split(sizes)
    return lengths, [json.loads(bytes(text.tolist())) for text in texts]


def _device_for_messages(input: object, group: Group) -> torch.device:
    """One that the group serves, whatever this rank was given."""
    served = [entry.partition(":")[0] for entry in dist.get_backend_config(group).split(",")]
    if "cpu" in served:
        return torch.device("cpu")
    if isinstance(input, Tensor) and input.device.type in served:
        return input.device
    return torch.device(served[0])
