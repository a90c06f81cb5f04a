"""What the operators share whose results have a `size`, a `fill` and a `count`."""

import functools
import math
import warnings
from typing import Any

import torch
from torch import Tensor
from torch.compiler import is_dynamo_compiling

from .._dispatch.checks import require
from .._dispatch.gradients import level_of_caller

# The least that rounds to infinity.
_OVERFLOWS = {torch.float16: 2.0**16 - 2.0**4, torch.bfloat16: 2.0**128 - 2.0**119}


def fake_rows(operator_name: str, size: int | None) -> Any:
    if size is not None:
        require(operator_name, size >= 0, lambda: f"size must be None or at least 0, got {size}")
        return size
    try:
        tracer = torch.library.get_ctx()
    except RuntimeError:
        raise ValueError(f"gpuops.{operator_name}: size must be an int for meta tensors, got None") from None
    return tracer.new_dynamic_size()


def fake_count(like: Tensor) -> Tensor:
    return like.new_empty([], dtype=torch.int64)


def held_fill(operator_name: str, fill: Any, input: Any) -> Any:
    """What `fill` becomes in the input's dtype. The kernels warn of a change too, but only on stderr."""
    if type(fill) not in (int, float) or is_dynamo_compiling() or not fill or not isinstance(input, Tensor):
        return fill
    if (changed := _changed_fill(fill, input.dtype)) is None:
        return fill
    name = str(input.dtype).removeprefix("torch.")
    text = f"gpuops.{operator_name}: fill is {fill}, which {name} cannot hold, so it becomes {changed}"
    warnings.warn(text, stacklevel=level_of_caller())
    return fill if input.dtype == torch.uint64 else changed  # Tracers take no int beyond int64.


@functools.lru_cache(typed=True)
def _changed_fill(fill: float, dtype: torch.dtype) -> float | None:
    """None, if it is only rounded or will be refused."""
    if dtype == torch.bool:
        return None if fill == 1 else True
    if dtype in _OVERFLOWS:
        return math.copysign(math.inf, fill) if _OVERFLOWS[dtype] <= abs(fill) < math.inf else None
    if dtype.is_floating_point or dtype.is_complex or not _fits(fill, dtype):
        return None
    held = int(fill) if dtype.is_signed else int(fill) % (1 << 8 * dtype.itemsize)
    return None if held == fill else held


def require_fill(operator_name: str, fill: Any, dtype: torch.dtype) -> None:
    """Refuses what torch's conversion does in the real kernels."""
    if not isinstance(fill, int | float | complex) or dtype == torch.bool or dtype.is_complex:
        return
    name = str(dtype).removeprefix("torch.")
    require(
        operator_name, _fits(fill.real, dtype) and not fill.imag, lambda: f"fill must fit {name}, got {fill}"
    )


def _fits(fill: float, dtype: torch.dtype) -> bool:
    if dtype.is_floating_point:
        return dtype.itemsize < 4 or not torch.finfo(dtype).max < abs(fill) < math.inf
    limits = torch.iinfo(dtype)
    return (limits.min or (-limits.max if isinstance(fill, int) else 0)) <= fill <= limits.max
