"""Draws calls of torch's functions that gather or reduce rows."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import torch
from torch import Tensor

from ...distributions import DISTRIBUTIONS
from ..draw import Draw
from ..torch_calls import TORCH_CALLS, TorchCall, are_equal

_FLOATS = (torch.float32,) * 5 + (torch.bfloat16, torch.bfloat16, torch.float16, torch.float64)
_COLUMNS = (1, 1, 1, 2, 3, 4, 4, 8, 10, 16, 32, 40, 64, 64, 100, 128, 128, 256, 301, 512, 768, 1024, 4096)
# Several of torch's kernels add a row's entries one after another, and would take seconds for more of them.
_MOST_IN_SERIES = 2**14
# Its scatters add 16-bit floats by compare-and-swap, whose time grows with the square of a row's entries.
_MOST_CONTENDING = 2**6


class _Rows:
    """`entries` rows, each with an id below `size`. Their values are small integers, whose sums are exact."""

    def __init__(self, draw: Draw, dtypes: Sequence[torch.dtype] = (*_FLOATS, torch.int64)) -> None:
        self._draw, self.dtype = draw, draw.choice("", dtypes)
        (elements,) = draw.shape([1])
        self.columns = draw.choice("columns", [one for one in _COLUMNS if 2 * one <= elements])
        self.entries = draw.choice("entries", [elements // self.columns])

    def values(self, count: int) -> Tensor:
        shape = [count, self.columns][: 1 + (self.columns > 1)]
        return torch.randint(-3, 4, shape, device=self._draw.device, dtype=self.dtype)

    def ids(self, most_alike: int = 2**20) -> tuple[Tensor, int]:
        """Returns the size too. About `most_alike` ids at most are the same.

        Most draws are spread evenly, where torch is hardest to beat.
        """
        size = self._draw.scale("size", math.ceil(self.entries / most_alike), 2 * self.entries)
        kinds = ["uniform"] * 3 + ["sorted"] + ["Zipf"] * (self.entries <= 8 * most_alike)
        kind = self._draw.choice("", kinds)
        ids = DISTRIBUTIONS["uniform" if kind == "sorted" else kind](
            self.entries, torch.int32, self._draw.device
        )
        ids = ids.remainder_(size).long()
        return ids.sort().values if kind == "sorted" else ids, size

    def for_each_element(self, ids: Tensor) -> Tensor:
        return ids[:, None].expand(-1, self.columns) if self.columns > 1 else ids


def _deterministically(function: Callable[..., Tensor], *arguments: Any, **keywords: Any) -> Tensor:
    torch.set_deterministic_debug_mode("error")
    try:
        return function(*arguments, **keywords)
    finally:
        torch.set_deterministic_debug_mode("default")


def _rounded(call: partial[Tensor]) -> TorchCall:
    """torch rounds each partial sum of 16-bit floats, so another result is held to that of float64."""

    def widened(argument: Any) -> Any:
        return (
            argument.double() if isinstance(argument, Tensor) and argument.is_floating_point() else argument
        )

    def is_same(ours: Sequence[Tensor], theirs: Sequence[Tensor]) -> bool:
        if are_equal(ours, theirs) or not ours[0].is_floating_point():
            return are_equal(ours, theirs)
        exact = call.func(*map(widened, call.args), **call.keywords)
        error = max(4 * torch.finfo(ours[0].dtype).eps, 1e-5)
        return torch.allclose(ours[0].double(), exact, rtol=error, atol=error, equal_nan=True)

    return TorchCall(call, is_same)


def _taking(draw: Draw, function: str) -> TorchCall:
    rows = _Rows(draw)
    ids, size = rows.ids()
    table = rows.values(size)
    if function == "x[ids]":
        return TorchCall(partial(table.__getitem__, ids))
    index = rows.for_each_element(ids) if function == "gather" else ids
    return TorchCall(partial(getattr(torch, function), table, 0, index))


def _reducing(draw: Draw, function: str) -> TorchCall:
    is_sum = function.endswith("add")
    rows = _Rows(draw) if is_sum else _Rows(draw, _FLOATS)
    is_deterministic = is_sum and draw.device == "cuda" and draw.choice("deterministic", [False] * 4 + [True])
    if rows.dtype.itemsize == 2 and draw.device == "cuda" and function != "index_add":
        ids, size = rows.ids(_MOST_CONTENDING)
    else:
        ids, size = rows.ids() if is_sum and not is_deterministic else rows.ids(_MOST_IN_SERIES)
    index = rows.for_each_element(ids) if function.startswith("scatter") else ids
    call = partial(getattr(torch, function), rows.values(size), 0, index, rows.values(rows.entries))
    if not is_sum:
        reduce = draw.choice("", ["amax", "amax", "mean"])
        call = partial(call, reduce, include_self=draw.flag("include_self"))
    return _rounded(partial(_deterministically, call.func, *call.args) if is_deterministic else call)


def _index_put(draw: Draw) -> TorchCall:
    rows = _Rows(draw)
    ids, size = rows.ids(_MOST_IN_SERIES)
    return _rounded(partial(torch.index_put, rows.values(size), [ids], rows.values(rows.entries), True))


def _segment_reduce(draw: Draw) -> TorchCall:
    rows = _Rows(draw, _FLOATS)
    ids, size = rows.ids(_MOST_IN_SERIES)
    lengths = torch.bincount(ids, minlength=size)
    offsets = torch.cat([lengths.new_zeros(1), lengths.cumsum(0)])
    bounds: dict[str, Any] = (
        {"lengths": lengths} if draw.choice("by lengths", [False, False, True]) else {"offsets": offsets}
    )
    reduce = draw.choice("", ["sum", "sum", "mean", "max"])
    return _rounded(partial(torch.segment_reduce, rows.values(rows.entries), reduce, **bounds))


def _embedding_backward(draw: Draw) -> TorchCall:
    rows = _Rows(draw, _FLOATS)
    ids, size = rows.ids()
    grad = rows.values(rows.entries).view(rows.entries, -1)
    padding = draw.choice("padding", [-1, -1, 0])
    return _rounded(partial(torch.ops.aten.embedding_dense_backward.default, grad, ids, size, padding, False))


def _embedding_bag_backward(draw: Draw) -> TorchCall:
    rows = _Rows(draw, _FLOATS)
    ids, size = rows.ids()
    bags = torch.arange(rows.entries, device=draw.device) // draw.scale("bag", 1, min(rows.entries, 100))
    bag_sizes = bags.bincount()
    grad = rows.values(len(bag_sizes)).view(len(bag_sizes), -1)
    backward = torch.ops.aten._embedding_bag_dense_backward.default
    return _rounded(partial(backward, grad, ids, bags, bag_sizes, ids[:0], size, False, 0, None))


TORCH_CALLS |= {
    **{name: partial(_taking, function=name) for name in ("x[ids]", "index_select", "gather")},
    **{
        name: partial(_reducing, function=name)
        for name in ("index_add", "index_reduce", "scatter_add", "scatter_reduce")
    },
    "index_put": _index_put,
    "segment_reduce": _segment_reduce,
    "embedding_backward": _embedding_backward,
    "embedding_bag_backward": _embedding_bag_backward,
}
