"""What the fake kernels share whose results have a `size` and a `count`."""

import math
from typing import Any

import torch
from torch import Tensor

from ._arguments import require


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


def require_fill(operator_name: str, fill: Any, dtype: torch.dtype) -> None:
    """Refuses what torch's conversion does in the real kernels."""
    if not isinstance(fill, int | float | complex) or dtype == torch.bool or dtype.is_complex:
        return
    if dtype.is_floating_point:
        fits = dtype.itemsize < 4 or not torch.finfo(dtype).max < abs(fill.real) < math.inf
    else:
        limits = torch.iinfo(dtype)
        fits = (limits.min or (-limits.max if isinstance(fill, int) else 0)) <= fill.real <= limits.max
    name = str(dtype).removeprefix("torch.")
    require(operator_name, fits and not fill.imag, lambda: f"fill must fit {name}, got {fill}")
