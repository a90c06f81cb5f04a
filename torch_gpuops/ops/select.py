"""Selection: the best few of each row, or its values at some ranks, without sorting it.

All three follow `radix_sort`'s order: ties keep their order, -0 ties with +0, and NaNs tie and are greatest.
"""

from collections.abc import Sequence
from functools import partial
from typing import Any, Literal

import torch
from torch import Tensor
from torch.compiler import is_compiling

from .._dispatch.checks import wrap_dim, wrap_dims
from .._dispatch.declaration import Backward, Operator, Undefined
from .._dispatch.dimensions import Along, Broadcast, Over, PerRow, Shared
from .._dispatch.registry import register
from . import _quantile_backward
from ._indexing import put_back

__all__ = ["kthvalue", "quantile", "topk"]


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
            A row shorter than `k` is padded with the index -1 and the dtype's worst value, such as -inf.
        index_dtype: `torch.int64`, the default, or `torch.int32`.
    """
    return torch.return_types.topk(_topk(input, k, dim, largest, sorted, lengths, index_dtype))


def kthvalue(input: Tensor, k: int, dim: int = -1, keepdim: bool = False) -> torch.return_types.kthvalue:
    """The value and index of element `k`, counted from 1, of `radix_sort(input, dim)`."""
    return torch.return_types.kthvalue(_kthvalue(input, k, dim, keepdim))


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
            CPU. Its dimension comes first in the result. On a GPU, a value outside that range gives NaN.
        dim: The dimensions to reduce; by default all.
        keepdim: Leave them in the result, with size 1.
        interpolation: What to take between two ranks, as in `torch.quantile`.
        mask: Bool, and broadcasts to the input. Only the elements where it is true take part.
        ignore_nan: Leave NaNs out. Otherwise one makes its row's quantiles NaN.
    """
    if is_compiling():  # Numbers then go to the input's device, where the binding cannot check them.
        for level in q if isinstance(q, list | tuple) else [q]:
            if isinstance(level, int | float) and not 0 <= level <= 1:
                raise ValueError(f"gpuops.quantile: q must be from 0 to 1, got {level}")
    return _quantile(input, q, dim, keepdim, interpolation, mask, ignore_nan)


def _fake_topk(
    input: Tensor, k: int, dim: int, index_dtype: torch.dtype | None, **_: Any
) -> tuple[Tensor, ...]:
    dim = wrap_dim("topk", dim, input.dim())
    shape = [*input.shape[:dim], k, *input.shape[dim + 1 :]] if input.dim() or k == 0 else []
    return input.new_empty(shape), input.new_empty(shape, dtype=index_dtype or torch.int64)


def _fake_kthvalue(input: Tensor, dim: int, keepdim: bool, **_: Any) -> tuple[Tensor, Tensor]:
    shape = _reduced_shape("kthvalue", input, dim, keepdim)
    return input.new_empty(shape), input.new_empty(shape, dtype=torch.int64)


def _fake_quantile(input: Tensor, q: Tensor, dim: Sequence[int] | None, keepdim: bool, **_: Any) -> Tensor:
    shape = [*q.shape, *_reduced_shape("quantile", input, dim, keepdim)]
    return input.new_empty(shape, dtype=None if input.is_floating_point() else torch.float64)


def _reduced_shape(name: str, input: Tensor, dim: int | Sequence[int] | None, keepdim: bool) -> list[int]:
    along = wrap_dims(name, dim, input.dim())
    return [1 if d in along else size for d, size in enumerate(input.shape) if keepdim or d not in along]


def _backward(
    gradient: Tensor, indices: Tensor, dim: int, shape: torch.Size, keepdim: bool = True, **_: Any
) -> Tensor:
    if not keepdim:
        gradient, indices = gradient.unsqueeze(dim), indices.unsqueeze(dim)
    return put_back(gradient, indices, dim, shape, is_permutation=False)


_topk = register(
    Operator(
        "select",
        "topk(Tensor input, SymInt k, int dim=-1, bool largest=True, bool sorted=True, *, "
        "Tensor? lengths=None, ScalarType? index_dtype=None) -> (Tensor, Tensor)",
        Along("dim"),
        fake=_fake_topk,
        gradient=Backward(input=_backward, saves=("indices",)),
        lineups={"lengths": PerRow()},
    )
)
_kthvalue = register(
    Operator(
        "select",
        "kthvalue(Tensor input, SymInt k, int dim=-1, bool keepdim=False) -> (Tensor, Tensor)",
        Along("dim", keep="keepdim"),
        fake=_fake_kthvalue,
        gradient=Backward(input=_backward, saves=("indices",)),
    )
)
_quantile = register(
    Operator(
        "select",
        "quantile(Tensor input, Tensor q, int[1]? dim=None, bool keepdim=False, *, "
        'str interpolation="linear", Tensor? mask=None, bool ignore_nan=False) -> Tensor',
        Over("dim", keep="keepdim", after="q"),
        fake=_fake_quantile,
        gradient=Backward(
            input=_quantile_backward.of_input, q=_quantile_backward.of_q, saves=("input", "q", "mask")
        ),
        lineups={"q": Shared(), "mask": Broadcast()},
        may_be_on_host=("q",),
    )
)
# `accelerate` makes torch's medians and quantiles of these elements, among which a zero keeps its sign.
register(
    Operator(
        "select",
        "_quantile_elements(Tensor input, Tensor q, int[1] dim, str interpolation, bool ignore_nan) "
        "-> Tensor",
        Over("dim", after="q"),
        fake=partial(_fake_quantile, keepdim=False),
        gradient=Undefined("input"),
        lineups={"q": Shared()},
        may_be_on_host=("q",),
    )
)
