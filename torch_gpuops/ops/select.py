"""Selection: the best few of each row, or its values at some ranks, without sorting it.

All four follow `radix_sort`'s order: ties keep their order, -0 ties with +0, and NaNs tie and are greatest.
"""

from collections.abc import Sequence
from typing import Any, Literal, cast

import torch
from torch import Tensor
from torch.compiler import is_compiling

from .._dispatch.checks import (
    FLOATS,
    NUMBER,
    REAL_DTYPES,
    REALS,
    require,
    require_broadcast,
    require_dtype,
    require_mask,
    wrap_dim,
    wrap_dims,
)
from .._dispatch.dimensions import Along, Broadcast, Last, Over, PerRow, Shared
from .._dispatch.registry import Operator

__all__ = ["kthvalue", "quantile", "top_k_top_p", "topk"]

_INTERPOLATIONS = ("linear", "lower", "higher", "nearest", "midpoint")
_INTEGERS = [dtype for dtype in REAL_DTYPES if dtype not in (torch.bool, *FLOATS[0])], "an integer type"

_topk = Operator(
    "select",
    "topk(Tensor input, SymInt k, int dim=-1, bool largest=True, bool sorted=True, *, "
    "Tensor? lengths=None, ScalarType? index_dtype=None) -> (Tensor, Tensor)",
    Along("dim"),
    lengths=PerRow(),
)
_kthvalue = Operator(
    "select",
    "kthvalue(Tensor input, SymInt k, int dim=-1, bool keepdim=False) -> (Tensor, Tensor)",
    Along("dim", keep="keepdim"),
)
_quantile = Operator(
    "select",
    "quantile(Tensor input, Tensor q, int[1]? dim=None, bool keepdim=False, *, "
    'str interpolation="linear", Tensor? mask=None, bool ignore_nan=False) -> Tensor',
    Over("dim", keep="keepdim", after="q"),
    may_be_on_host=("q",),
    q=Shared(),
    mask=Broadcast(),
)
_top_k_top_p = Operator(
    "select",
    "top_k_top_p(Tensor logits, Tensor? k=None, Tensor? p=None) -> Tensor",
    Last(1),
    may_be_on_host=("k", "p"),
    k=PerRow(or_keepdim=True),
    p=PerRow(or_keepdim=True),
)


def topk(
    input: Tensor,
    k: int,
    dim: int = -1,
    largest: bool = True,
    sorted: bool = True,
    *,
    lengths: Tensor | None = None,
    index_dtype: torch.dtype | None = None,
) -> torch.return_types.topk:
    """The values and indices of the first `k` of `radix_sort(input, dim, descending=largest)`.

    Args:
        input: Any real dtype.
        k: From 0 to the length of `dim`.
        dim: The dimension to select along.
        largest: Take the greatest, or else the least.
        sorted: If false, the same elements come in any order.
        lengths: Integers that broadcast to the input's shape without `dim`. Each row is read only that far.
            Places left over get the index -1 and the dtype's worst value, such as -inf.
        index_dtype: `torch.int64`, the default, or `torch.int32`.
    """
    return torch.return_types.topk(
        _topk.call(input, k, dim, largest, sorted, lengths=lengths, index_dtype=index_dtype)
    )


@_topk.fake
def _(
    input: Tensor, k: int, dim: int = -1, largest: bool = True, sorted: bool = True, **options: Any
) -> tuple[Tensor, Tensor]:
    before, length, after = _shape_around("topk", input, dim, k, 0)
    index_dtype = options.get("index_dtype") or torch.int64
    require_dtype("topk", "index_dtype", index_dtype, [torch.int32, torch.int64], "int32 or int64")
    if index_dtype == torch.int32:
        require("topk", length <= 2**31, lambda: f"index_dtype must be int64 for rows of {length}, got int32")
    if (lengths := options.get("lengths")) is not None:
        require_dtype("topk", "lengths", lengths.dtype, *_INTEGERS)
        require_broadcast("topk", "lengths", lengths.shape, [*before, *after])
    shape = [*before, k, *after] if input.dim() or k == 0 else []
    return input.new_empty(shape), input.new_empty(shape, dtype=index_dtype)


def kthvalue(input: Tensor, k: int, dim: int = -1, keepdim: bool = False) -> torch.return_types.kthvalue:
    """The value and index of element `k`, counted from 1, of `radix_sort(input, dim)`."""
    return torch.return_types.kthvalue(_kthvalue.call(input, k, dim, keepdim))


@_kthvalue.fake
def _(input: Tensor, k: int, dim: int = -1, keepdim: bool = False) -> tuple[Tensor, Tensor]:
    before, _, after = _shape_around("kthvalue", input, dim, k, 1)
    shape = [*before, 1, *after] if keepdim and input.dim() else [*before, *after]
    return input.new_empty(shape), input.new_empty(shape, dtype=torch.int64)


def quantile(
    input: Tensor,
    q: float | Sequence[float] | Tensor,
    dim: int | Sequence[int] | None = None,
    keepdim: bool = False,
    *,
    interpolation: Literal["linear", "lower", "higher", "nearest", "midpoint"] = "linear",
    mask: Tensor | None = None,
    ignore_nan: bool = False,
) -> Tensor:
    """`numpy.quantile`, computed in float64, and rounded once to the input's dtype if that is a float.

    Equal neighbours give themselves, and between a finite and an infinite one lies the infinity. A row with
    no elements gives NaN.

    Args:
        input: Any real dtype. Integers and bools give float64.
        q: From 0 to 1: a number, a list, or a tensor of at most one dimension, on the input's device or the
            CPU. Its dimension comes first in the result. A tensor's value outside that range gives NaN.
        dim: The dimensions to reduce; by default all.
        keepdim: Leave them in the result, with size 1.
        interpolation: What to take between two ranks, as in `torch.quantile`.
        mask: Bool, and broadcasts to the input. Only the elements where it is true take part.
        ignore_nan: Leave NaNs out. Otherwise one makes its row's quantiles NaN.
    """
    if not isinstance(q, Tensor):
        for level in [q] if isinstance(q, NUMBER) else q if isinstance(q, list | tuple) else []:
            if not 0 <= level <= 1:
                raise ValueError(f"gpuops.quantile: q must be from 0 to 1, got {level}")
        q = _as_tensor(q, torch.float64, input)
    return _quantile.call(
        input, q, dim, keepdim, interpolation=interpolation, mask=mask, ignore_nan=ignore_nan
    )


@_quantile.fake
def _(input: Tensor, q: Tensor, dim: Any = None, keepdim: bool = False, **options: Any) -> Tensor:
    require_dtype("quantile", "input", input.dtype, *REALS)
    require("quantile", q.dim() <= 1, lambda: f"q must have at most one dimension, got {list(q.shape)}")
    require_dtype("quantile", "q", q.dtype, *REALS)
    name = options.get("interpolation", "linear")
    accepted = "'linear', 'lower', 'higher', 'nearest' or 'midpoint'"
    require("quantile", name in _INTERPOLATIONS, lambda: f"interpolation must be {accepted}, got '{name}'")
    require_mask("quantile", options.get("mask"), input.shape)
    along = wrap_dims("quantile", dim, input.dim())
    require("quantile", len({*along}) == len(along), lambda: f"dim must name each dimension once, got {dim}")
    sizes = [1 if d in along else size for d, size in enumerate(input.shape) if keepdim or d not in along]
    return input.new_empty([*q.shape, *sizes], dtype=None if input.is_floating_point() else torch.float64)


def top_k_top_p(logits: Tensor, k: int | Tensor | None = None, p: float | Tensor | None = None) -> Tensor:
    """The logits, with all that top-k and then top-p sampling drop along the last dimension set to -inf.

    The same row always keeps the same tokens, in any batch. They differ from those that float64 would keep
    only by tokens whose running mass is within 1e-5 of `p`.

    Args:
        logits: Any float dtype.
        k: Keep the `k` greatest, or all for `k < 1`.
        p: Of those, keep the fewest whose softmax mass reaches `p`, and at least one. Keep all for `p >= 1`,
            or if the greatest is not finite. Like `k`, it may be a tensor, on the logits' device or the CPU,
            that broadcasts to their shape without the last dimension, or with a 1 in its place.
    """
    if k is not None and not isinstance(k, Tensor):
        k = _as_tensor(k, None, logits)
    if p is not None and not isinstance(p, Tensor):
        p = _as_tensor(p, torch.float64, logits)
    return _top_k_top_p.call(logits, k, p)


@_top_k_top_p.fake
def _(logits: Tensor, k: Tensor | None = None, p: Tensor | None = None) -> Tensor:
    require_dtype("top_k_top_p", "logits", logits.dtype, *FLOATS)
    for name, given, dtypes in [("k", k, _INTEGERS), ("p", p, REALS)]:
        if given is not None:
            require_dtype("top_k_top_p", name, given.dtype, *dtypes)
            ends_in_one = given.dim() == max(logits.dim(), 1) and given.shape[-1] == 1
            shape = given.shape[:-1] if ends_in_one else given.shape
            require_broadcast("top_k_top_p", name, shape, logits.shape[:-1])
    return logits.new_empty(logits.shape)


def _shape_around(name: str, input: Tensor, dim: int, k: int, least_k: int) -> tuple[Any, Any, Any]:
    """The sizes before `dim`, its length, and the sizes after it, once the arguments are checked."""
    require_dtype(name, "input", input.dtype, *REALS)
    dim = wrap_dim(name, dim, input.dim())
    length = input.shape[dim] if input.dim() else 1
    for holds in (k >= least_k, k <= length):
        require(name, holds, lambda: f"k must be from {least_k} to {length}, got {k}")
    return input.shape[:dim], length, input.shape[dim + 1 :]


def _as_tensor(numbers: Any, dtype: torch.dtype | None, input: Tensor) -> Tensor:
    """On the CPU, where they cost no kernel; but not compiled, where one CPU tensor rules out CUDA graphs."""
    if not is_compiling():
        if type(numbers) is (float if dtype else int):  # The usual case, in half the time.
            return torch.scalar_tensor(numbers, dtype=dtype or torch.int64, device="cpu")
        return torch.as_tensor(numbers, dtype=dtype, device="cpu")
    # Only arithmetic makes a float that changes an input of the graph. With `torch.tensor` each value is
    # compiled anew, and with `scalar_tensor` or `full` the graph may keep an old one.
    if isinstance(numbers, NUMBER):
        return torch.ones((), dtype=dtype or torch.int64, device=input.device) * cast(float, numbers)
    if isinstance(numbers, list | tuple) and numbers:
        return torch.stack([_as_tensor(number, dtype, input) for number in numbers])
    return torch.as_tensor(numbers, dtype=dtype, device=input.device)
