"""Stable sorts: of rows, of ragged rows, by several keys, and into groups."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from .._dispatch.checks import require
from .._dispatch.declaration import Backward, Composite, Operator
from .._dispatch.dimensions import Along, Flattened, SameShape
from .._dispatch.registry import register
from ._indexing import gather, put_back
from ._offsets import check_offsets

__all__ = ["group_by", "lexsort", "radix_sort", "radix_sort_keys", "radix_sort_pairs", "ragged_sort"]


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
    return _radix_sort(keys, dim, descending, begin_bit, end_bit, index_dtype)


def radix_sort_keys(
    keys: Tensor, dim: int = -1, descending: bool = False, *, begin_bit: int = 0, end_bit: int | None = None
) -> Tensor:
    """The keys of `radix_sort`, without the cost of indices."""
    return _radix_sort_keys(keys, dim, descending, begin_bit, end_bit)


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
    if not isinstance(values, Tensor):
        return _radix_sort_pairs(keys, values, dim, descending, begin_bit, end_bit)
    keys, (values,) = _radix_sort_pairs(keys, [values], dim, descending, begin_bit, end_bit)
    return keys, values


def ragged_sort(
    keys: Tensor, offsets: Tensor, descending: bool = False, *, index_dtype: torch.dtype | None = None
) -> tuple[Tensor, Tensor]:
    """Sorts each segment `keys[offsets[i] : offsets[i + 1]]` by itself, in the order of `radix_sort`.

    Args:
        keys: 1-D, of any real dtype. Those before the first offset or after the last stay where they are.
        offsets: 1-D, int32 or int64, on the device of `keys`. It is an error if they fall or lie outside
            `[0, len(keys)]`. Offsets on a GPU are not checked, and then give unspecified results.
        descending: Put each segment's greatest key first.
        index_dtype: `torch.int64`, the default, or `torch.int32`.

    Returns:
        The sorted keys, and their positions in the whole of `keys`.
    """
    return _ragged_sort(keys, offsets, descending, index_dtype)


def lexsort(keys: Tensor | Sequence[Tensor], descending: Sequence[bool] = ()) -> Tensor:
    """The int64 indices that sort by several keys, as `numpy.lexsort` gives them: the last key decides first.

    Args:
        keys: 1-D tensors of one length, of any real dtypes. Each is ordered as in `radix_sort`.
        descending: One flag for each key, or none.
    """
    if isinstance(keys, Tensor):  # The rows of a matrix are keys, as in numpy.
        keys = [keys] if keys.dim() < 2 else list(keys)
    if isinstance(keys, list | tuple) and not keys:  # The dispatcher would find no kernel to say so.
        raise ValueError("gpuops.lexsort: keys must be at least one tensor, got none")
    return _lexsort(keys, descending)


def group_by(
    ids: Tensor, size: int, *, index_dtype: torch.dtype | None = None, return_inverse: bool = False
) -> tuple[Tensor, ...]:
    """Groups the flat positions of `ids` by id: `order[offsets[i] : offsets[i + 1]]` are those of id `i`.

    Returns:
        `order`, the stable argsort, with ids outside `[0, size)` last and in their own order;
        `counts[size]`; and `offsets[size + 1]`. All are of `index_dtype`: int64, the default, or int32.
        With `return_inverse` a fourth follows: each position's place in `order`, which undoes the grouping.
    """
    if return_inverse not in (False, True):
        raise TypeError(
            f"gpuops.group_by: return_inverse must be a bool, got {type(return_inverse).__name__}"
        )
    return (_group_by_with_inverse if return_inverse else _group_by)(ids, size, index_dtype)


def _fake_sorted(keys: Tensor, index_dtype: torch.dtype | None, **_: Any) -> tuple[Tensor, Tensor]:
    return keys.new_empty(keys.shape), keys.new_empty(keys.shape, dtype=index_dtype or torch.int64)


def _fake_pairs(keys: Tensor, values: list[Tensor], **_: Any) -> tuple[Tensor, list[Tensor]]:
    return keys.new_empty(keys.shape), [value.new_empty(value.shape) for value in values]


def _fake_groups(
    ids: Tensor, size: int, index_dtype: torch.dtype | None, results: int = 3
) -> tuple[Tensor, ...]:
    lengths = ids.numel(), size, size + 1, ids.numel()
    return tuple(ids.new_empty([length], dtype=index_dtype or torch.int64) for length in lengths[:results])


def _backward(gradient: Tensor, indices: Tensor, shape: torch.Size, dim: int = 0, **_: Any) -> Tensor:
    return put_back(gradient, indices, dim, shape, is_permutation=True)


def _sort_with_indices(keys: Tensor, **order: Any) -> tuple[Tensor, Tensor]:
    """The indices are kept until the backward pass, so they are as narrow as is known to be enough."""
    is_small = isinstance(keys.numel(), int) and keys.numel() < 2**31
    return radix_sort(keys, **order, index_dtype=torch.int32 if is_small else None)


def _pairs_by_indices(keys: Tensor, values: list[Tensor], **order: Any) -> tuple[Tensor, list[Tensor]]:
    def moved(value: Tensor) -> Tensor:
        require(
            "radix_sort_pairs",
            value.shape[: keys.dim()] == keys.shape,
            lambda: f"values must each start with the shape of keys, {[*keys.shape]}, got {[*value.shape]}",
        )
        return gather(value, indices, order["dim"] % keys.dim(), True) if keys.dim() else value.clone()

    sorted_keys, indices = _sort_with_indices(keys, **order)
    return sorted_keys, [moved(value) for value in values]


_ORDER = "int dim=-1, bool descending=False, *, int begin_bit=0, int? end_bit=None"
_INDEX = "ScalarType? index_dtype=None"

_radix_sort = register(
    Operator(
        "sort",
        f"radix_sort(Tensor keys, {_ORDER}, {_INDEX}) -> (Tensor, Tensor)",
        Along("dim"),
        fake=_fake_sorted,
        gradient=Backward(keys=_backward, saves=("indices",)),
    )
)
_radix_sort_keys = register(
    Operator(
        "sort",
        f"radix_sort_keys(Tensor keys, {_ORDER}) -> Tensor",
        Along("dim"),
        fake=lambda keys, **_: keys.new_empty(keys.shape),
        gradient=Composite(lambda **arguments: _sort_with_indices(**arguments)[0], of=("keys",)),
    )
)
_radix_sort_pairs = register(
    Operator(
        "sort",
        f"radix_sort_pairs(Tensor keys, Tensor[] values, {_ORDER}) -> (Tensor, Tensor[])",
        Along("dim"),
        fake=_fake_pairs,
        gradient=Composite(_pairs_by_indices, of=("keys", "values")),
        lineups={"values": SameShape()},
    )
)
_ragged_sort = register(
    Operator(
        "sort",
        f"ragged_sort(Tensor keys, Tensor offsets, bool descending=False, *, {_INDEX}) -> (Tensor, Tensor)",
        Flattened(),
        fake=_fake_sorted,
        gradient=Backward(keys=_backward, saves=("indices",)),
        checks_before_upload={"offsets": check_offsets},
    )
)
_lexsort = register(
    Operator(
        "sort",
        "lexsort(Tensor[] keys, bool[] descending=[]) -> Tensor",
        Flattened(),
        fake=lambda keys, **_: keys[0].new_empty(keys[0].shape, dtype=torch.int64),
        gradient=None,
    )
)
_group_by = register(
    Operator(
        "sort",
        f"group_by(Tensor ids, SymInt size, *, {_INDEX}) -> (Tensor, Tensor, Tensor)",
        Flattened(),
        fake=_fake_groups,
        gradient=None,
    )
)
_group_by_with_inverse = register(
    Operator(
        "sort",
        f"group_by.inverse(Tensor ids, SymInt size, *, {_INDEX}) -> (Tensor, Tensor, Tensor, Tensor)",
        Flattened(),
        fake=lambda **arguments: _fake_groups(**arguments, results=4),
        gradient=None,
    )
)
