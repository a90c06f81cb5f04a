"""The few argument checks that Python needs. They word their errors as `csrc/binding/call.h` does."""

from collections.abc import Callable, Sequence

import torch

from .._torch_private import check_value


def require(operator_name: str, holds: bool | torch.SymBool, text: Callable[[], str]) -> None:
    check_value(holds, lambda: f"gpuops.{operator_name}: {text()}")


def require_tensor(operator_name: str, argument: str, value: object) -> None:
    """The proxy that torch.fx traces with counts as a tensor."""
    if not isinstance(value, torch.Tensor | torch.fx.Proxy):
        raise TypeError(f"gpuops.{operator_name}: {argument} must be a tensor, got {type(value).__name__}")


def require_between(operator_name: str, argument: str, value: int, low: int, high: int) -> None:
    """A symbolic size is left to the kernel: a guard on it would refuse an export for any size."""
    if isinstance(value, int) and not low <= value <= high:
        raise ValueError(f"gpuops.{operator_name}: {argument} must be from {low} to {high}, got {value}")


def wrap_dim(operator_name: str, dim: int, rank: int) -> int:
    rank = max(rank, 1)
    if not -rank <= dim < rank:
        raise IndexError(f"gpuops.{operator_name}: dim must be in [{-rank}, {rank - 1}], got {dim}")
    return dim % rank


def wrap_dims(operator_name: str, dim: int | Sequence[int] | None, rank: int) -> list[int]:
    """The dimensions that a reduction's `dim` names."""
    if dim is None:
        return list(range(rank))
    wrapped = [wrap_dim(operator_name, one, rank) for one in (dim if isinstance(dim, Sequence) else [dim])]
    return wrapped if rank else []
