"""An operator's arguments by name, and the checks that rules written in Python share."""

from collections.abc import Iterator, Sequence
from typing import Any

import torch

Arguments = dict[str, Any]


def named_tensors(arguments: Arguments) -> Iterator[tuple[str, torch.Tensor]]:
    for name, value in arguments.items():
        for item in value if isinstance(value, list | tuple) else [value]:
            if isinstance(item, torch.Tensor):
                yield name, item


def first_tensor(arguments: Arguments) -> torch.Tensor:
    return next(named_tensors(arguments))[1]


def wrap_dim(operator_name: str, dim: int, rank: int) -> int:
    rank = max(rank, 1)
    if not -rank <= dim < rank:
        raise IndexError(f"gpuops.{operator_name}: dim must be in [{-rank}, {rank - 1}], got {dim}")
    return dim % rank


def wrap_dims(operator_name: str, dim: int | Sequence[int] | None, rank: int) -> list[int]:
    """The dimensions that a reduction's `dim` names."""
    if dim is None:
        return list(range(rank))
    wrapped = [wrap_dim(operator_name, one, rank) for one in ([dim] if isinstance(dim, int) else dim)]
    return wrapped if rank else []
