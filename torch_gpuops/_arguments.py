"""An operator's arguments by name, and the checks that rules written in Python share."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import torch

from ._torch_private import check_value

Arguments = dict[str, Any]

REAL_DTYPES = [
    *(torch.bool, torch.uint8, torch.uint16, torch.uint32, torch.uint64),
    *(torch.int8, torch.int16, torch.int32, torch.int64),
    *(torch.float16, torch.bfloat16, torch.float32, torch.float64),
]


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


def require(operator_name: str, holds: bool | torch.SymBool, text: Callable[[], str]) -> None:
    check_value(holds, lambda: f"gpuops.{operator_name}: {text()}")


def require_dtype(
    operator_name: str, argument: str, dtype: torch.dtype, accepted: Sequence[torch.dtype], in_words: str
) -> None:
    if dtype not in accepted:
        name = str(dtype).removeprefix("torch.")
        raise TypeError(f"gpuops.{operator_name}: {argument} must be {in_words}, got {name}")


def require_broadcast(operator_name: str, argument: str, shape: Sequence[int], target: Sequence[int]) -> None:
    fits = [(own == 1) | (own == wanted) for own, wanted in zip(shape[::-1], target[::-1], strict=False)]
    for holds in [len(shape) <= len(target), *fits]:
        require(operator_name, holds, lambda: f"{argument} must broadcast to {[*target]}, got {[*shape]}")
