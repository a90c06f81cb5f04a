"""Stable radix sort."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from .._arguments import wrap_dim
from .._dimensions import Along, Flattened, SameShape
from .._registry import Operator

__all__ = ["group_by", "radix_sort", "radix_sort_keys", "radix_sort_pairs"]

_ORDER = "int dim=-1, bool descending=False, *, int begin_bit=0, int? end_bit=None"

_radix_sort = Operator(
    "sort",
    f"radix_sort(Tensor keys, {_ORDER}, ScalarType? index_dtype=None) -> (Tensor, Tensor)",
    Along("dim"),
)
_radix_sort_keys = Operator("sort", f"radix_sort_keys(Tensor keys, {_ORDER}) -> Tensor", Along("dim"))
_radix_sort_pairs = Operator(
    "sort",
    f"radix_sort_pairs(Tensor keys, Tensor[] values, {_ORDER}) -> (Tensor, Tensor[])",
    Along("dim"),
    values=SameShape(),
)
_group_by = Operator("sort", "group_by(Tensor ids, SymInt size) -> (Tensor, Tensor, Tensor)", Flattened())


def radix_sort(
    keys: Tensor,
    dim: int = -1,
    descending: bool = False,
    *,
    begin_bit: int = 0,
    end_bit: int | None = None,
    index_dtype: torch.dtype | None = None,
) -> tuple[Tensor, Tensor]:
    """The sorted keys and their indices, as `torch.sort(keys, stable=True)` gives them on the CPU.

    Ties keep their order in both directions, -0 ties with +0, and all NaNs tie and are greatest.

    Args:
        keys: Any real dtype.
        dim: The dimension to sort along.
        descending: Put the greatest key first.
        begin_bit: With `end_bit`, sort integer keys by the bits `[begin_bit, end_bit)` alone.
        end_bit: By default the key's width. The sign bit keeps its meaning.
        index_dtype: `torch.int64`, the default, or `torch.int32`.
    """
    return _radix_sort.call(
        keys, dim, descending, begin_bit=begin_bit, end_bit=end_bit, index_dtype=index_dtype
    )


@_radix_sort.fake
def _(keys: Tensor, dim: int = -1, descending: bool = False, **options: Any) -> tuple[Tensor, Tensor]:
    wrap_dim("radix_sort", dim, keys.dim())
    index_dtype = options.get("index_dtype") or torch.int64
    return keys.new_empty(keys.shape), keys.new_empty(keys.shape, dtype=index_dtype)


def radix_sort_keys(
    keys: Tensor, dim: int = -1, descending: bool = False, *, begin_bit: int = 0, end_bit: int | None = None
) -> Tensor:
    """The keys of `radix_sort`, without the cost of indices."""
    return _radix_sort_keys.call(keys, dim, descending, begin_bit=begin_bit, end_bit=end_bit)


@_radix_sort_keys.fake
def _(keys: Tensor, dim: int = -1, descending: bool = False, **options: Any) -> Tensor:
    wrap_dim("radix_sort_keys", dim, keys.dim())
    return keys.new_empty(keys.shape)


def radix_sort_pairs(
    keys: Tensor,
    values: Sequence[Tensor],
    dim: int = -1,
    descending: bool = False,
    *,
    begin_bit: int = 0,
    end_bit: int | None = None,
) -> tuple[Tensor, list[Tensor]]:
    """The keys of `radix_sort`, and each of `values` in the same order.

    Each of `values` has any dtype and the keys' shape, perhaps with further trailing dimensions.
    """
    return _radix_sort_pairs.call(keys, values, dim, descending, begin_bit=begin_bit, end_bit=end_bit)


@_radix_sort_pairs.fake
def _(
    keys: Tensor, values: list[Tensor], dim: int = -1, descending: bool = False, **options: Any
) -> tuple[Tensor, list[Tensor]]:
    wrap_dim("radix_sort_pairs", dim, keys.dim())
    return keys.new_empty(keys.shape), [value.new_empty(value.shape) for value in values]


def group_by(ids: Tensor, size: int) -> tuple[Tensor, Tensor, Tensor]:
    """Groups the flat positions of `ids` by id: `order[offsets[i] : offsets[i + 1]]` are those of id `i`.

    Returns:
        `order`, the stable argsort, with ids outside `[0, size)` last and in their own order;
        `counts[size]`; and `offsets[size + 1]`. All are int64.
    """
    return _group_by.call(ids, size)


@_group_by.fake
def _(ids: Tensor, size: int) -> tuple[Tensor, ...]:
    return tuple(ids.new_empty([length], dtype=torch.int64) for length in (ids.numel(), size, size + 1))
