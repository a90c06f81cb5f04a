"""An operator's arguments by name, and the checks that rules written in Python share."""

import math
from collections.abc import Callable, Iterator, Sequence
from numbers import Real
from typing import Any

import torch

from .._torch_private import check_value

Arguments = dict[str, Any]

REAL_DTYPES = [
    *(torch.bool, torch.uint8, torch.uint16, torch.uint32, torch.uint64),
    *(torch.int8, torch.int16, torch.int32, torch.int64),
    *(torch.float16, torch.bfloat16, torch.float32, torch.float64),
]
# For `require_dtype`: the dtypes, and the same in words.
REALS = REAL_DTYPES, "bool, an integer type, float16, bfloat16, float32 or float64"
FLOATS = [dtype for dtype in REAL_DTYPES if dtype.is_floating_point], "float16, bfloat16, float32 or float64"
IDS = [dtype for dtype in REAL_DTYPES if not dtype.is_floating_point], "an integer type or bool"
# The built-in types come first, because asking an abstract one is slow.
NUMBER: tuple[type[Any], ...] = (float, int, torch.SymFloat, torch.SymInt, Real)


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


def require_between(operator_name: str, argument: str, value: int, low: int, high: int) -> None:
    """A symbolic size is left to the kernel: a guard on it would refuse an export for any size."""
    if isinstance(value, int):
        require(
            operator_name,
            low <= value <= high,
            lambda: f"{argument} must be from {low} to {high}, got {value}",
        )


def require_mask(operator_name: str, mask: torch.Tensor | None, target: Sequence[int]) -> None:
    if mask is not None:
        require_dtype(operator_name, "mask", mask.dtype, [torch.bool], "bool")
        require_broadcast(operator_name, "mask", mask.shape, target)


def require_bounds(operator_name: str, dtype: torch.dtype, min: float | None, max: float | None) -> None:
    def require_finite(argument: str, bound: float | None) -> None:
        require(operator_name, math.isfinite(bound or 0), lambda: f"{argument} must be finite, got {bound:g}")

    require_finite("min", min)
    require_finite("max", max)
    least, greatest = (
        (-math.inf, math.inf) if dtype.itemsize > 1 else (-128, 128) if dtype.is_signed else (0, 256)
    )
    low, high = least if min is None else min, greatest if max is None else max
    require(operator_name, low <= high, lambda: f"min must be at most max, got {low:g} and {high:g}")
