"""For each function that `accelerate` serves: a call made from a draw, and a check of its result."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import torch
from torch import Tensor

from .draw import FLOATS, INTEGERS, WIDE_FLOATS, Draw
from .row_calls import ROW_CALLS
from .torch_call import Comparison, TorchCall, are_equal
from .twins import is_float_sum, summable

TORCH_CALLS: dict[str, Callable[[Draw], TorchCall]] = dict(ROW_CALLS)


def _calls(*names: str) -> Callable[[Callable[[Any, Draw], TorchCall]], Any]:
    """The decorated function is given each of torch's functions of these names in turn."""

    def register(make: Callable[[Any, Draw], TorchCall]) -> Any:
        for name in names:
            TORCH_CALLS[name] = partial(
                make, Tensor.__getitem__ if name == "x[mask]" else getattr(torch, name)
            )
        return make

    return register


def _perhaps_with_out(draw: Draw, call: partial[Any]) -> partial[Any]:
    """Programs pass `out=` to reuse memory, so it has the results' shapes."""
    return partial(call, out=call()) if draw.choice("out", [False] * 5 + [True]) else call


def _but_for_ties(values: Tensor, dim: int, is_ordered: bool = True) -> Comparison:
    def is_same(ours: Sequence[Tensor], theirs: Sequence[Tensor]) -> bool:
        selected, indices = ours
        # On a GPU, an index out of range would end the process.
        at_indices = values.gather(dim, indices.clamp(0, values.shape[dim] - 1))
        compared = [x if is_ordered else x.sort(dim).values for x in (selected, theirs[0])]
        return are_equal([at_indices, compared[0]], [selected, compared[1]])

    return is_same


def _add_nans(draw: Draw, values: Tensor) -> None:
    values.masked_fill_(
        torch.rand(values.shape, device=draw.device) < draw.choice("NaNs", [0, 0.1]), math.nan
    )


def _slow_in_torch(draw: Draw) -> float:
    """The exponent of the greatest size, for functions that torch may run on one thread or one block."""
    return 23 if draw.device == "cuda" else 21


@_calls("sort")
def _sort(function: Any, draw: Draw) -> TorchCall:
    (values, dim), stable = draw.rows(), draw.flag("stable")
    call = partial(function, values, dim=dim, descending=draw.flag("descending"), stable=stable)
    return TorchCall(_perhaps_with_out(draw, call), are_equal if stable else _but_for_ties(values, dim))


@_calls("argsort")
def _argsort(function: Any, draw: Draw) -> TorchCall:
    values, dim = draw.rows()
    return TorchCall(partial(function, values, dim=dim, descending=draw.flag("descending"), stable=True))


@_calls("topk")
def _topk(function: Any, draw: Draw) -> TorchCall:
    values, dim = draw.rows()
    k, is_sorted = draw.scale("k", 1, values.shape[dim]), draw.choice("sorted", [True, True, False])
    call = partial(function, values, k, dim=dim, largest=draw.flag("largest"), sorted=is_sorted)
    return TorchCall(_perhaps_with_out(draw, call), _but_for_ties(values, dim, is_sorted))


@_calls("kthvalue")
def _kthvalue(function: Any, draw: Draw) -> TorchCall:
    values, dim = draw.rows(greatest_exponent=_slow_in_torch(draw))
    if draw.device == "cpu":  # torch's time grows with the square of a falling row's length.
        values = values.narrow(dim, 0, min(values.shape[dim], 2**15))
    k = max(round(draw.choice("at", [0, 0.1, 0.5, 0.99]) * values.shape[dim]), 1)
    call = partial(function, values, k, dim=dim, keepdim=True)
    return TorchCall(_perhaps_with_out(draw, call), _but_for_ties(values, dim))


@_calls("median", "nanmedian")
def _median(function: Any, draw: Draw) -> TorchCall:
    values, dim = draw.rows(greatest_exponent=_slow_in_torch(draw))
    if function is torch.nanmedian and values.is_floating_point():
        _add_nans(draw, values)
    if draw.choice("of all", [False, False, True]):
        return TorchCall(partial(function, values))
    return TorchCall(partial(function, values, dim=dim, keepdim=True), _but_for_ties(values, dim))


@_calls("quantile", "nanquantile")
def _quantile(function: Any, draw: Draw) -> TorchCall:
    values, dim = draw.rows(WIDE_FLOATS, greatest_exponent=24)  # torch 2.11 refuses more.
    if function is torch.nanquantile:
        _add_nans(draw, values)
    levels = draw.choice("q", [1, 1, 3, 11, 101])
    q = 0.99 if levels == 1 else torch.linspace(0.01, 0.99, levels, dtype=values.dtype, device=draw.device)
    if levels * values.numel() > 16 * values.shape[dim] * 2**20:  # Or the result would fill the memory.
        q = 0.99
    interpolation = draw.choice("", ["linear", "linear", "nearest"])
    return TorchCall(partial(function, values, q, dim=dim, interpolation=interpolation))


@_calls("cumsum")
def _cumsum(function: Any, draw: Draw) -> TorchCall:
    values, dim = draw.rows(greatest_exponent=24)
    call = _perhaps_with_out(draw, partial(function, summable(values, dim), dim=dim))
    if not values.is_floating_point():
        return TorchCall(call)
    # A call that is left to torch keeps torch's rounding, which may be coarser.
    return TorchCall(call, lambda ours, theirs: are_equal(ours, theirs) or is_float_sum(values, dim, ours[0]))


@_calls("nonzero")
def _nonzero(function: Any, draw: Draw) -> TorchCall:
    mask = draw.mask(draw.shape())
    values = draw.laid_out(mask.to(draw.choice("", [torch.bool] * 5 + [*INTEGERS, *FLOATS])))
    call = partial(function, values)
    # On CUDA, torch 2.11's own result has been seen to change when it reuses an `out=` of several columns.
    return TorchCall(_perhaps_with_out(draw, call) if values.dim() == 1 else call)


@_calls("masked_select")
def _masked_select(function: Any, draw: Draw) -> TorchCall:
    values = draw.values(draw.shape())
    mask = draw.mask(values.shape[-draw.choice("masked dims", [1, values.dim(), values.dim()]) :])
    return TorchCall(_perhaps_with_out(draw, partial(function, values, mask)))


@_calls("x[mask]")
def _index(function: Any, draw: Draw) -> TorchCall:
    values = draw.values(draw.shape())
    mask = draw.mask(values.shape[: draw.choice("masked dims", range(1, values.dim() + 1))])
    return TorchCall(partial(function, values, mask))


@_calls("repeat_interleave")
def _repeat_interleave(function: Any, draw: Draw) -> TorchCall:
    (total,) = draw.shape([1])
    items = draw.scale("items", 1, 2 * total)
    repeats = torch.bincount(draw.ids(total, items), minlength=items)
    return TorchCall(partial(function, repeats, output_size=draw.choice("size", [None, total])))


@_calls("unique", "unique_consecutive")
def _unique(function: Any, draw: Draw) -> TorchCall:
    wanted = {name: draw.flag(name) for name in ("return_inverse", "return_counts")}
    if not draw.choice("slices", [False, False, True]):
        return TorchCall(partial(function, draw.values(draw.shape()), **wanted))
    shape = draw.shape([2, 2, 3], greatest_exponent=22)
    # torch takes seconds for many slices on the CPU, and for long ones on CUDA.
    quickest = shape.index(max(shape) if draw.device == "cuda" else min(shape))
    dim = draw.dim(shape) if math.prod(shape) < 2**14 else draw.choice("dim", [quickest])
    return TorchCall(partial(function, draw.values(shape), dim=dim, **wanted))


@_calls("bincount")
def _bincount(function: Any, draw: Draw) -> TorchCall:
    (count,) = draw.shape([1])
    ids = draw.ids(count, draw.scale("size", 2, 4 * count))
    is_weighted = draw.choice("weighted", [False, False, True])
    # Sums of quarters are exact in any order.
    weights = torch.randint(-4, 5, [count], device=draw.device) / 4 if is_weighted else None
    return TorchCall(partial(function, ids, weights))


@_calls("histc")
def _histc(function: Any, draw: Draw) -> TorchCall:
    values, bins = draw.values(draw.shape(), WIDE_FLOATS), draw.scale("bins", 2, 2**16)
    bounds = [extreme.item() for extreme in values.aminmax()] if draw.flag("with a range") else []

    def is_same(ours: Sequence[Tensor], theirs: Sequence[Tensor]) -> bool:
        # torch counts in the values' dtype, and float32 counts are exact only up to 2^24.
        return torch.equal(ours[0].clamp(max=2**24), theirs[0].clamp(max=2**24))

    return TorchCall(partial(function, values, bins, *bounds), is_same)
