"""The fake results of operators that have a `size` and a `count`."""

from typing import Any

import torch
from torch import Tensor

from .._dispatch.checks import require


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
