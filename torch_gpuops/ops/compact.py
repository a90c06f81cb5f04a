"""Stream compaction, and its inverse.

Each function returns `count` last: the true number of outputs, a 0-dim int64 on the input's device. With
`size=None` the outputs have exactly that many rows, which costs one wait for the device. With `size` they
have `size` rows, padded with `fill`, and nothing waits; `count > size` then means that some did not fit.
"""

from collections.abc import Sequence
from typing import Any, Literal, overload

import torch
from torch import Tensor

from .._dimensions import Flattened
from .._registry import Operator

__all__ = ["compact", "compact_if", "compact_indices", "expand_counts"]

_PADDING = "SymInt? size=None, Scalar fill=0"
_FLAT = Flattened(size="size")

_compact = Operator(
    "compact", f"compact(Tensor input, Tensor mask, *, {_PADDING}) -> (Tensor, Tensor)", _FLAT
)
_compact_list = Operator(
    "compact", f"compact.list(Tensor[] inputs, Tensor mask, *, {_PADDING}) -> (Tensor[], Tensor)", _FLAT
)
_compact_if = Operator(
    "compact",
    f"compact_if(Tensor input, str op, Scalar value, *, {_PADDING}, bool stable=True) -> (Tensor, Tensor)",
    _FLAT,
)
_compact_indices = Operator(
    "compact", "compact_indices(Tensor mask, *, SymInt? size=None, int fill=-1) -> (Tensor, Tensor)", _FLAT
)
_expand_counts = Operator(
    "compact", "expand_counts(Tensor counts, *, SymInt? size=None) -> (Tensor, Tensor, Tensor)", _FLAT
)


@overload
def compact(
    input: Tensor, mask: Tensor, *, size: int | None = None, fill: float = 0
) -> tuple[Tensor, Tensor]: ...


@overload
def compact(
    input: Sequence[Tensor], mask: Tensor, *, size: int | None = None, fill: float = 0
) -> tuple[list[Tensor], Tensor]: ...


def compact(
    input: Tensor | Sequence[Tensor], mask: Tensor, *, size: int | None = None, fill: float = 0
) -> tuple[Tensor | list[Tensor], Tensor]:
    """`input[mask]` and the number of rows kept.

    Args:
        input: A tensor, or a list of tensors that share the mask.
        mask: Bool, in the shape of the input's leading dimensions. Whole rows move.
        size: The number of rows to return, without waiting for the device. By default, the number kept.
        fill: The value of the rows after the kept ones.
    """
    if isinstance(input, Tensor):
        return _compact.call(input, mask, size=size, fill=fill)
    return _compact_list.call(list(input), mask, size=size, fill=fill)


@_compact.fake
def _(input: Tensor, mask: Tensor, *, size: int | None = None, fill: Any = 0) -> tuple[Tensor, Tensor]:
    return input.new_empty([_rows("compact", size), *input.shape[mask.dim() :]]), _count(mask)


@_compact_list.fake
def _(
    inputs: list[Tensor], mask: Tensor, *, size: int | None = None, fill: Any = 0
) -> tuple[list[Tensor], Tensor]:
    rows = _rows("compact", size)
    return [input.new_empty([rows, *input.shape[mask.dim() :]]) for input in inputs], _count(mask)


def compact_if(
    input: Tensor,
    op: Literal["lt", "le", "gt", "ge", "eq", "ne"],
    value: float,
    *,
    size: int | None = None,
    fill: float = 0,
    stable: bool = True,
) -> tuple[Tensor, Tensor]:
    """The elements for which `torch.<op>(input, value)` holds, flattened, and their number.

    `size` and `fill` are `compact`'s. `stable=False` is faster, and returns the elements in any order.
    """
    return _compact_if.call(input, op, value, size=size, fill=fill, stable=stable)


@_compact_if.fake
def _(
    input: Tensor, op: str, value: Any, *, size: int | None = None, **options: Any
) -> tuple[Tensor, Tensor]:
    return input.new_empty([_rows("compact_if", size)]), _count(input)


def compact_indices(mask: Tensor, *, size: int | None = None, fill: int = -1) -> tuple[Tensor, Tensor]:
    """The flat, row-major int64 positions of the true elements, and their number. `size` is `compact`'s."""
    return _compact_indices.call(mask, size=size, fill=fill)


@_compact_indices.fake
def _(mask: Tensor, *, size: int | None = None, fill: int = -1) -> tuple[Tensor, Tensor]:
    return mask.new_empty([_rows("compact_indices", size)], dtype=torch.int64), _count(mask)


def expand_counts(counts: Tensor, *, size: int | None = None) -> tuple[Tensor, Tensor, Tensor]:
    """For items that each emit `counts[i]` outputs: every output's owner, its rank there, and the total.

    Counts `[2, 0, 3]` give `[0, 0, 2, 2, 2]`, `[0, 1, 0, 1, 2]` and 5. A negative count is 0. `size` is
    `compact`'s, and pads with -1.
    """
    return _expand_counts.call(counts, size=size)


@_expand_counts.fake
def _(counts: Tensor, *, size: int | None = None) -> tuple[Tensor, Tensor, Tensor]:
    owners = counts.new_empty([_rows("expand_counts", size)], dtype=torch.int64)
    return owners, torch.empty_like(owners), _count(counts)


def _rows(name: str, size: int | None) -> Any:
    if size is not None:
        return size
    try:
        tracer = torch.library.get_ctx()
    except RuntimeError:
        raise ValueError(f"gpuops.{name}: size must be an int for meta tensors, got None") from None
    return tracer.new_dynamic_size()


def _count(like: Tensor) -> Tensor:
    return like.new_empty([], dtype=torch.int64)
