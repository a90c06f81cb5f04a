"""Draws calls of the family `compact`, and of the functions of torch that it serves."""

from functools import partial
from typing import Any

import torch
from torch import Tensor

from ...oracles import same_bits
from ..draw import FLOATS, INTEGERS, Draw
from ..torch_calls import TORCH_CALLS, TorchCall, calls, perhaps_with_out
from ..twins import Operator, Twins, twins


def _counted(ours: tuple[Tensor, ...], theirs: Tensor) -> bool:
    return same_bits(ours[0], theirs) and int(ours[-1]) == len(theirs)


@twins
def _compact(operator: Operator, draw: Draw) -> Twins:
    values = draw.values(draw.shape())
    mask = draw.mask(values.shape[: draw.choice("masked dims", range(1, values.dim() + 1))])
    return Twins(partial(operator, values, mask), lambda: values[mask], _counted)


@twins
def _compact_if(operator: Operator, draw: Draw) -> Twins:
    values, op = draw.values(draw.shape()), draw.choice("", ["lt", "ge", "eq", "ne"])
    value, compare = values[tuple(side // 3 for side in values.shape)].item(), getattr(torch, op)
    return Twins(partial(operator, values, op, value), lambda: values[compare(values, value)], _counted)


@twins
def _compact_indices(operator: Operator, draw: Draw) -> Twins:
    mask = draw.laid_out(draw.mask(draw.shape()))
    return Twins(partial(operator, mask), lambda: mask.flatten().nonzero().view(-1), _counted)


@twins
def _nonzero(operator: Operator, draw: Draw) -> Twins:
    mask = draw.mask(draw.shape())
    values = draw.laid_out(mask.to(draw.choice("", [torch.bool] * 5 + [*INTEGERS, *FLOATS])))
    return Twins(partial(operator, values), values.nonzero, _counted)


@twins
def _expand_counts(operator: Operator, draw: Draw) -> Twins:
    (total,) = draw.shape([1])
    items = draw.scale("items", 16, total)
    counts = torch.bincount(draw.ids(total, items), minlength=items)
    return Twins(partial(operator, counts), partial(torch.repeat_interleave, counts), _counted)


@calls("nonzero")
def _nonzero_call(function: Any, draw: Draw) -> TorchCall:
    mask = draw.mask(draw.shape())
    values = draw.laid_out(mask.to(draw.choice("", [torch.bool] * 5 + [*INTEGERS, *FLOATS])))
    call = partial(function, values)
    # On CUDA, torch 2.11's own result has been seen to change when it reuses an `out=` of several columns.
    return TorchCall(perhaps_with_out(draw, call) if values.dim() == 1 else call)


@calls("masked_select")
def _masked_select_call(function: Any, draw: Draw) -> TorchCall:
    values = draw.values(draw.shape())
    mask = draw.mask(values.shape[-draw.choice("masked dims", [1, values.dim(), values.dim()]) :])
    return TorchCall(perhaps_with_out(draw, partial(function, values, mask)))


@calls("masked_scatter")
def _masked_scatter_call(function: Any, draw: Draw) -> TorchCall:
    values = draw.values(draw.shape())
    masked = draw.choice("masked dims", [*range(1, values.dim() + 1), values.dim()])
    mask = draw.mask([*values.shape[:masked], *[1] * (values.dim() - masked)])
    return TorchCall(partial(function, values, mask, values.masked_select(mask).flip(0)))


def _index_call(draw: Draw) -> TorchCall:
    values = draw.values(draw.shape())
    mask = draw.mask(values.shape[: draw.choice("masked dims", range(1, values.dim() + 1))])
    return TorchCall(partial(values.__getitem__, mask))


TORCH_CALLS["x[mask]"] = _index_call


@calls("repeat_interleave")
def _repeat_interleave_call(function: Any, draw: Draw) -> TorchCall:
    (total,) = draw.shape([1])
    items = draw.scale("items", 1, 2 * total)
    repeats = torch.bincount(draw.ids(total, items), minlength=items)
    return TorchCall(partial(function, repeats, output_size=draw.choice("size", [None, total])))
