"""Draws calls of the family `unique`, and of the functions of torch that it serves."""

import math
from functools import partial
from typing import Any

import torch
from torch import Tensor

from ..draw import Draw
from ..torch_calls import (
    TorchCall,
    calls,
)
from ..twins import Operator, Twins, same_values, twins


def _distinct(operator: Operator, twin: Operator, draw: Draw) -> Twins:
    values = draw.values(draw.shape())
    wanted = {name: draw.flag(name) for name in ("return_inverse", "return_counts")}

    def is_right(ours: Any, theirs: Any) -> bool:
        given = [part for part in ours[:3] if part is not None]
        theirs = [theirs] if isinstance(theirs, Tensor) else theirs
        return len(given) == len(theirs) and all(map(same_values, given, theirs))

    return Twins(partial(operator, values, **wanted), partial(twin, values, **wanted), is_right)


@twins
def _unique(operator: Operator, draw: Draw) -> Twins:
    return _distinct(operator, torch.unique, draw)


@twins
def _unique_consecutive(operator: Operator, draw: Draw) -> Twins:
    return _distinct(operator, torch.unique_consecutive, draw)


@calls("unique", "unique_consecutive")
def _unique_call(function: Any, draw: Draw) -> TorchCall:
    wanted = {name: draw.flag(name) for name in ("return_inverse", "return_counts")}
    if not draw.choice("slices", [False, False, True]):
        return TorchCall(partial(function, draw.values(draw.shape()), **wanted))
    shape = draw.shape([2, 2, 3], greatest_exponent=22)
    # torch takes seconds for many slices on the CPU, and for long ones on CUDA.
    quickest = shape.index(max(shape) if draw.device == "cuda" else min(shape))
    dim = draw.dim(shape) if math.prod(shape) < 2**14 else draw.choice("dim", [quickest])
    return TorchCall(partial(function, draw.values(shape), dim=dim, **wanted))
