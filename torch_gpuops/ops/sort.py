"""Stable sorts: of rows, of ragged rows, by several keys, and into groups."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from .._dispatch.checks import IDS, REAL_DTYPES, REALS, require, require_dtype, wrap_dim
from .._dispatch.dimensions import Along, Flattened, SameShape
from .._dispatch.registry import Operator

__all__ = ["group_by", "lexsort", "radix_sort", "radix_sort_keys", "radix_sort_pairs", "ragged_sort"]

_ORDER = "int dim=-1, bool descending=False, *, int begin_bit=0, int? end_bit=None"
_INDEX = "ScalarType? index_dtype=None"
_INDEX_DTYPES = [torch.int32, torch.int64]
_INTEGERS = [dtype for dtype in REAL_DTYPES if not dtype.is_floating_point and dtype != torch.bool]
_MOST_GROUPS = 2**30

_radix_sort = Operator(
    "sort",
    f"radix_sort(Tensor keys, {_ORDER}, {_INDEX}) -> (Tensor, Tensor)",
    Along("dim"),
)
_radix_sort_keys = Operator("sort", f"radix_sort_keys(Tensor keys, {_ORDER}) -> Tensor", Along("dim"))
_radix_sort_pairs = Operator(
    "sort",
    f"radix_sort_pairs(Tensor keys, Tensor[] values, {_ORDER}) -> (Tensor, Tensor[])",
    Along("dim"),
    values=SameShape(),
)
_ragged_sort = Operator(
    "sort",
    f"ragged_sort(Tensor keys, Tensor offsets, bool descending=False, *, {_INDEX}) -> (Tensor, Tensor)",
    Flattened(),
)
_lexsort = Operator(
    "sort", "lexsort(Tensor[] keys, bool[] descending=[]) -> Tensor", Flattened(), differentiable=()
)
_group_by = Operator(
    "sort", f"group_by(Tensor ids, SymInt size, *, {_INDEX}) -> (Tensor, Tensor, Tensor)", Flattened()
)
_group_by_with_inverse = Operator(
    "sort",
    f"group_by.inverse(Tensor ids, SymInt size, *, {_INDEX}) -> (Tensor, Tensor, Tensor, Tensor)",
    Flattened(),
)


def _require_real(name: str, keys: Tensor) -> None:
    require_dtype(name, "keys", keys.dtype, *REALS)


def _require_flat(name: str, argument: str, tensor: Tensor) -> None:
    require(name, tensor.dim() == 1, lambda: f"{argument} must be 1-D, got shape {[*tensor.shape]}")


def _require_between(name: str, argument: str, value: int, low: int, high: int) -> None:
    for holds in (value >= low, value <= high):
        require(name, holds, lambda: f"{argument} must be from {low} to {high}, got {value}")


def _checked_length(name: str, keys: Tensor, dim: int, options: dict[str, Any]) -> int:
    """The length of a row, once the arguments that the three radix sorts share are checked."""
    dim = wrap_dim(name, dim, keys.dim())
    _require_real(name, keys)
    width = 8 * keys.element_size()
    begin, end = options.get("begin_bit", 0), options.get("end_bit")
    end = width if end is None else end
    _require_between(name, "end_bit", end, 0, width)
    _require_between(name, "begin_bit", begin, 0, end)
    if end - begin < width:
        require_dtype(
            name, "keys", keys.dtype, _INTEGERS, "an integer type when begin_bit or end_bit is given"
        )
    return keys.shape[dim] if keys.dim() else 1


def _index_type(name: str, index_dtype: torch.dtype | None, greatest: int) -> torch.dtype:
    dtype = index_dtype or torch.int64
    require_dtype(name, "index_dtype", dtype, _INDEX_DTYPES, "int32 or int64")
    if dtype == torch.int32:
        require(name, greatest < 2**31, lambda: f"index_dtype must be int64 to hold {greatest}, got int32")
    return dtype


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
    length = _checked_length("radix_sort", keys, dim, options)
    index_dtype = _index_type("radix_sort", options.get("index_dtype"), length - 1)
    return keys.new_empty(keys.shape), keys.new_empty(keys.shape, dtype=index_dtype)


def radix_sort_keys(
    keys: Tensor, dim: int = -1, descending: bool = False, *, begin_bit: int = 0, end_bit: int | None = None
) -> Tensor:
    """The keys of `radix_sort`, without the cost of indices."""
    return _radix_sort_keys.call(keys, dim, descending, begin_bit=begin_bit, end_bit=end_bit)


@_radix_sort_keys.fake
def _(keys: Tensor, dim: int = -1, descending: bool = False, **options: Any) -> Tensor:
    _checked_length("radix_sort_keys", keys, dim, options)
    return keys.new_empty(keys.shape)


def radix_sort_pairs(
    keys: Tensor,
    values: Tensor | Sequence[Tensor],
    dim: int = -1,
    descending: bool = False,
    *,
    begin_bit: int = 0,
    end_bit: int | None = None,
) -> tuple[Tensor, Any]:
    """The keys of `radix_sort`, and each of `values` in the same order.

    Each of `values` has any dtype and the keys' shape, perhaps with further trailing dimensions. They come
    back as a list, or as a bare tensor if they came as one.
    """
    return _radix_sort_pairs.call(keys, values, dim, descending, begin_bit=begin_bit, end_bit=end_bit)


@_radix_sort_pairs.fake
def _(
    keys: Tensor, values: list[Tensor], dim: int = -1, descending: bool = False, **options: Any
) -> tuple[Tensor, list[Tensor]]:
    _checked_length("radix_sort_pairs", keys, dim, options)
    for value in values:
        _require_same_start(keys, value)
    return keys.new_empty(keys.shape), [value.new_empty(value.shape) for value in values]


def _require_same_start(keys: Tensor, value: Tensor) -> None:
    def text() -> str:
        return f"values must each start with the shape of keys, {[*keys.shape]}, got {[*value.shape]}"

    require("radix_sort_pairs", value.dim() >= keys.dim(), text)
    for own, wanted in zip(value.shape, keys.shape, strict=False):
        require("radix_sort_pairs", own == wanted, text)


def ragged_sort(
    keys: Tensor, offsets: Tensor, descending: bool = False, *, index_dtype: torch.dtype | None = None
) -> tuple[Tensor, Tensor]:
    """Sorts each segment `keys[offsets[i] : offsets[i + 1]]` by itself, in the order of `radix_sort`.

    Args:
        keys: 1-D, of any real dtype. Those before the first offset or after the last stay where they are.
        offsets: 1-D, int32 or int64, on the device of `keys`. They are never read by the host, so if they
            fall or lie outside `[0, len(keys)]` there is no error, and the results are unspecified.
        descending: Put each segment's greatest key first.
        index_dtype: `torch.int64`, the default, or `torch.int32`.

    Returns:
        The sorted keys, and their positions in the whole of `keys`.
    """
    return _ragged_sort.call(keys, offsets, descending, index_dtype=index_dtype)


@_ragged_sort.fake
def _(
    keys: Tensor, offsets: Tensor, descending: bool = False, *, index_dtype: torch.dtype | None = None
) -> tuple[Tensor, Tensor]:
    _require_real("ragged_sort", keys)
    _require_flat("ragged_sort", "keys", keys)
    require_dtype("ragged_sort", "offsets", offsets.dtype, _INDEX_DTYPES, "int32 or int64")
    _require_flat("ragged_sort", "offsets", offsets)
    index_dtype = _index_type("ragged_sort", index_dtype, keys.numel() - 1)
    return keys.new_empty(keys.shape), keys.new_empty(keys.shape, dtype=index_dtype)


def lexsort(keys: Tensor | Sequence[Tensor], descending: Sequence[bool] = ()) -> Tensor:
    """The int64 indices that sort by several keys, as `numpy.lexsort` gives them: the last key decides first.

    Args:
        keys: 1-D tensors of one length, of any real dtypes. Each is ordered as in `radix_sort`.
        descending: One flag for each key, or none.
    """
    if isinstance(keys, Tensor) and keys.dim() < 2:  # The rows of a matrix are keys, as in numpy.
        keys = [keys]
    # Without a tensor, the dispatcher would find no kernel to say so.
    if len(keys) == 0:
        raise ValueError("gpuops.lexsort: keys must be at least one tensor, got none")
    return _lexsort.call(list(keys), descending)


@_lexsort.fake
def _(keys: list[Tensor], descending: Sequence[bool] = ()) -> Tensor:
    require(
        "lexsort",
        len(descending) in (0, len(keys)),
        lambda: (
            f"descending must have one flag for each of the {len(keys)} keys, or none, got {len(descending)}"
        ),
    )
    for key in keys:
        _require_like_first(keys[0], key)
    return keys[0].new_empty(keys[0].shape, dtype=torch.int64)


def _require_like_first(first: Tensor, key: Tensor) -> None:
    _require_real("lexsort", key)
    _require_flat("lexsort", "keys", key)
    require(
        "lexsort",
        key.numel() == first.numel(),
        lambda: f"keys must have one length, got {first.numel()} and {key.numel()}",
    )


def group_by(
    ids: Tensor, size: int, *, index_dtype: torch.dtype | None = None, return_inverse: bool = False
) -> tuple[Tensor, ...]:
    """Groups the flat positions of `ids` by id: `order[offsets[i] : offsets[i + 1]]` are those of id `i`.

    Returns:
        `order`, the stable argsort, with ids outside `[0, size)` last and in their own order;
        `counts[size]`; and `offsets[size + 1]`. All are of `index_dtype`: int64, the default, or int32.
        With `return_inverse` a fourth follows: each position's place in `order`, which undoes the grouping.
    """
    return (_group_by_with_inverse if return_inverse else _group_by).call(ids, size, index_dtype=index_dtype)


@_group_by.fake
def _groups(ids: Tensor, size: int, *, index_dtype: torch.dtype | None = None) -> tuple[Tensor, ...]:
    require_dtype("group_by", "ids", ids.dtype, *IDS)
    _require_between("group_by", "size", size, 0, _MOST_GROUPS)
    index_dtype = _index_type("group_by", index_dtype, ids.numel())
    return tuple(ids.new_empty([length], dtype=index_dtype) for length in (ids.numel(), size, size + 1))


@_group_by_with_inverse.fake
def _(ids: Tensor, size: int, *, index_dtype: torch.dtype | None = None) -> tuple[Tensor, ...]:
    order, counts, offsets = _groups(ids, size, index_dtype=index_dtype)
    return order, counts, offsets, torch.empty_like(order)
