"""An operator's arguments by name, and the checks that rules written in Python share."""

from collections.abc import Iterator, Sequence
from typing import Any

import torch

Arguments = dict[str, Any]


def name_of(operator: Any) -> str:
    """The name that messages use: "histogram" for any of its overloads."""
    return operator.__name__.partition(".")[0]


def by_name(operator: Any, args: Sequence[Any], kwargs: Arguments) -> Arguments:
    """All arguments, in the schema's order. The dispatcher leaves out those that have their default."""
    defaults = {argument.name: argument.default_value for argument in operator._schema.arguments}
    return defaults | dict(zip(defaults, args, strict=False)) | kwargs


def named_tensors(arguments: Arguments) -> Iterator[tuple[str, torch.Tensor]]:
    for name, value in arguments.items():
        for item in value if isinstance(value, list | tuple) else [value]:
            if isinstance(item, torch.Tensor):
                yield name, item


def wrap_dim(operator_name: str, dim: int, rank: int) -> int:
    rank = max(rank, 1)
    if not -rank <= dim < rank:
        raise IndexError(f"gpuops.{operator_name}: dim must be in [{-rank}, {rank - 1}], got {dim}")
    return dim % rank


def counted_dims(operator_name: str, dim: int | Sequence[int] | None, rank: int) -> list[int]:
    """The dimensions that a histogram counts over."""
    if dim is None:
        return list(range(rank))
    wrapped = [wrap_dim(operator_name, one, rank) for one in ([dim] if isinstance(dim, int) else dim)]
    return wrapped if rank else []


def window_rank(arguments: Arguments) -> int:
    """Whether `local_entropy` slides over two dimensions or three."""
    footprint = arguments["footprint"]
    return max(len(arguments["kernel_size"]), 2) if footprint is None else footprint.dim()
