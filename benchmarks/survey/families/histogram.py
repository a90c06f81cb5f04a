"""Draws calls of the family `histogram`, and of the functions of torch that it serves."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import torch
from torch import Tensor

from ... import oracles
from ...oracles import same_bits
from ..draw import WIDE_FLOATS, Draw
from ..torch_calls import TorchCall, calls
from ..twins import Operator, Twins, twins


@twins
def _bincount(operator: Operator, draw: Draw) -> Twins:
    (count,) = draw.shape([1])
    size = draw.scale("size", 2, 4 * count)
    ids = draw.ids(count, size)
    if draw.choice("weighted", [False, False, True]):
        # Sums of quarters are exact in any order.
        weight = torch.randint(-4, 5, [count], device=draw.device) / 4
        ours, theirs = partial(operator, ids, size, weight=weight), partial(ids.bincount, weight, size)
        return Twins(ours, theirs, lambda ours, theirs: torch.equal(ours.double(), theirs.double()))
    return Twins(partial(operator, ids, size), partial(ids.bincount, minlength=size))


@twins
def _histogram(operator: Operator, draw: Draw) -> Twins:
    values, bins = draw.values(draw.shape(), [torch.float32]), draw.scale("bins", 2, 2**16)
    low, high = (extreme.item() for extreme in values.aminmax())
    bounds = (low, high) if draw.flag("with a range") else ()

    def is_right(ours: Tensor, theirs: Tensor) -> bool:
        # histc has a bin rule of its own, and counts in floats.
        return same_bits(ours, oracles.histogram(values.flatten(), bins, low, high))

    return Twins(partial(operator, values, bins, *bounds), partial(values.histc, bins, *bounds), is_right)


@calls("bincount")
def _bincount_call(function: Any, draw: Draw) -> TorchCall:
    (count,) = draw.shape([1])
    ids = draw.ids(count, draw.scale("size", 2, 4 * count))
    is_weighted = draw.choice("weighted", [False, False, True])
    # Sums of quarters are exact in any order.
    weights = torch.randint(-4, 5, [count], device=draw.device) / 4 if is_weighted else None
    return TorchCall(partial(function, ids, weights))


@calls("histc")
def _histc_call(function: Any, draw: Draw) -> TorchCall:
    values, bins = draw.values(draw.shape(), WIDE_FLOATS), draw.scale("bins", 2, 2**16)
    bounds = [extreme.item() for extreme in values.aminmax()] if draw.flag("with a range") else []

    def is_same(ours: Sequence[Tensor], theirs: Sequence[Tensor]) -> bool:
        # torch counts in the values' dtype, and float32 counts are exact only up to 2^24.
        return torch.equal(ours[0].clamp(max=2**24), theirs[0].clamp(max=2**24))

    return TorchCall(partial(function, values, bins, *bounds), is_same)
