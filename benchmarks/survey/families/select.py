"""Draws calls of the family `select`, and of the functions of torch that it serves."""

import math
from functools import partial
from typing import Any

import torch
from torch import Tensor

from ...oracles import same_bits
from ..draw import WIDE_FLOATS, Draw
from ..torch_calls import (
    TorchCall,
    but_for_ties,
    calls,
    perhaps_with_out,
    slow_in_torch,
)
from ..twins import Operator, Twins, same_values, twins


@twins
def _topk(operator: Operator, draw: Draw) -> Twins:
    values, dim = draw.rows()
    arguments = (draw.scale("k", 1, values.shape[dim]), dim, draw.flag("largest"))

    def is_right(ours: tuple[Tensor, Tensor], theirs: tuple[Tensor, Tensor]) -> bool:
        is_distinct = bool(ours[1].sort(dim).values.diff(dim=dim).all())
        return _is_selection(values, dim, ours, theirs) and is_distinct

    return Twins(partial(operator, values, *arguments), partial(values.topk, *arguments), is_right)


def _is_selection(
    values: Tensor, dim: int, ours: tuple[Tensor, Tensor], theirs: tuple[Tensor, Tensor]
) -> bool:
    """torch may give the index of any value that ties. On a GPU, a wrong one would end the process."""
    at_indices = values.gather(dim, ours[1].clamp(0, values.shape[dim] - 1))
    return same_values(ours[0], theirs[0]) and same_bits(ours[0], at_indices)


@twins
def _kthvalue(operator: Operator, draw: Draw) -> Twins:
    values, dim = draw.rows()
    k = max(round(draw.choice("at", [0, 0.1, 0.5, 0.99]) * values.shape[dim]), 1)

    def by_sorting() -> list[Tensor]:
        return [part.narrow(dim, k - 1, 1) for part in values.sort(dim)]

    # On a GPU torch gives a row to one block, so that its own sort is far quicker for long ones.
    is_long = values.is_cuda and values.shape[dim] > 2**18
    theirs = by_sorting if is_long else partial(values.kthvalue, k, dim, True)
    return Twins(partial(operator, values, k, dim, True), theirs, partial(_is_selection, values, dim))


@twins
def _quantile(operator: Operator, draw: Draw) -> Twins:
    values, dim = draw.rows(WIDE_FLOATS, greatest_exponent=24)  # torch refuses more.
    q = values.new_tensor(draw.choice("q", [[0.5], [0.99], [0.25, 0.5, 0.75], [n / 10 for n in range(11)]]))

    def is_right(ours: Tensor, theirs: Tensor) -> bool:
        # torch finds a quantile's place in the input's dtype, so its result is only near.
        rising, place = values.sort(dim).values.movedim(dim, -1), q.double() * (values.shape[dim] - 1)
        low, high = (rising[..., index.long()].double() for index in (place.floor(), place.ceil()))
        error = ours.movedim(0, -1) - low.lerp(high, place.frac())
        allowed = 2 * torch.finfo(values.dtype).eps * torch.maximum(low.abs(), high.abs())
        return ours.shape == theirs.shape and bool((error.abs() <= allowed).all())

    return Twins(partial(operator, values, q, dim), partial(values.quantile, q, dim), is_right)


def _add_nans(draw: Draw, values: Tensor) -> None:
    values.masked_fill_(
        torch.rand(values.shape, device=draw.device) < draw.choice("NaNs", [0, 0.1]), math.nan
    )


@calls("topk")
def _topk_call(function: Any, draw: Draw) -> TorchCall:
    values, dim = draw.rows()
    k, is_sorted = draw.scale("k", 1, values.shape[dim]), draw.choice("sorted", [True, True, False])
    call = partial(function, values, k, dim=dim, largest=draw.flag("largest"), sorted=is_sorted)
    return TorchCall(perhaps_with_out(draw, call), but_for_ties(values, dim, is_sorted))


@calls("kthvalue")
def _kthvalue_call(function: Any, draw: Draw) -> TorchCall:
    values, dim = draw.rows(greatest_exponent=slow_in_torch(draw))
    if draw.device == "cpu":  # torch's time grows with the square of a falling row's length.
        values = values.narrow(dim, 0, min(values.shape[dim], 2**15))
    k = max(round(draw.choice("at", [0, 0.1, 0.5, 0.99]) * values.shape[dim]), 1)
    call = partial(function, values, k, dim=dim, keepdim=True)
    return TorchCall(perhaps_with_out(draw, call), but_for_ties(values, dim))


@calls("median", "nanmedian")
def _median_call(function: Any, draw: Draw) -> TorchCall:
    values, dim = draw.rows(greatest_exponent=slow_in_torch(draw))
    if function is torch.nanmedian and values.is_floating_point():
        _add_nans(draw, values)
    if draw.choice("of all", [False, False, True]):
        return TorchCall(partial(function, values))
    return TorchCall(partial(function, values, dim=dim, keepdim=True), but_for_ties(values, dim))


@calls("quantile", "nanquantile")
def _quantile_call(function: Any, draw: Draw) -> TorchCall:
    values, dim = draw.rows(WIDE_FLOATS, greatest_exponent=24)  # torch 2.11 refuses more.
    if function is torch.nanquantile:
        _add_nans(draw, values)
    levels = draw.choice("q", [1, 1, 3, 11, 101])
    q = 0.99 if levels == 1 else torch.linspace(0.01, 0.99, levels, dtype=values.dtype, device=draw.device)
    if levels * values.numel() > 16 * values.shape[dim] * 2**20:  # Or the result would fill the memory.
        q = 0.99
    interpolation = draw.choice("", ["linear", "linear", "nearest"])
    return TorchCall(partial(function, values, q, dim=dim, interpolation=interpolation))
