"""Stream compaction, and its inverse.

Each function returns `count` last: the true number of outputs, a 0-dim int64 on the input's device. With
`size=None` the outputs have exactly that many rows, which costs one wait for the device. With `size` they
have `size` rows, padded with `fill`, and nothing waits; `count > size` then means that some did not fit.
"""

from collections.abc import Callable, Sequence
from typing import Any, Literal, overload

import torch
from torch import Tensor
from torch.compiler import is_exporting

from .._dispatch.declaration import Backward, Composite, Operator
from .._dispatch.dimensions import Flattened
from .._dispatch.registry import register
from ._bounds import need_tensors
from ._counted import fake_count, fake_rows

__all__ = ["compact", "compact_if", "compact_indices", "expand_counts", "nonzero"]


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
        mask: Bool, in the shape of the input's leading dimensions. Whole rows move. It may be a list.
        size: The number of rows to return, without waiting for the device. By default, the number kept.
        fill: The value of the rows after the kept ones. The input's dtype must be able to hold it.
    """
    if isinstance(input, Tensor) or not isinstance(input, list | tuple):
        return _compact(input, mask, size, fill)
    if is_exporting() and input:  # AOTInductor cannot call an operator that returns a list beside a tensor.
        return _one_by_one(input, mask, size, fill)
    return _compact_list(input, mask, size, fill)


def compact_if(
    input: Tensor,
    op: Literal["lt", "le", "gt", "ge", "eq", "ne", "any_bits", "no_bits"],
    value: float | Tensor,
    *,
    size: int | None = None,
    fill: float = 0,
    stable: bool = True,
) -> tuple[Tensor, Tensor]:
    """The elements for which `element <op> value` holds, flattened, and their number.

    Args:
        input: Of any real dtype.
        op: A comparison; or for integers `any_bits` or `no_bits`: `element & value` is nonzero, or zero.
        value: A number, or a 0-dim tensor, which is read on the device. It is rounded to a float input's
            precision, and compared exactly with integers.
        size: As in `compact`, and so is `fill`.
        stable: False is faster, and returns the elements in any order, except in deterministic mode.
    """
    if isinstance(value, Tensor) or (type(value) is float and need_tensors(value, None)):
        return _compact_if_tensor(input, op, value, size, fill, stable)
    return _compact_if(input, op, value, size, fill, stable)


def nonzero(input: Tensor, *, size: int | None = None, fill: int = -1) -> tuple[Tensor, Tensor]:
    """`torch.nonzero(input)`, as int64 `[count, input.dim()]`, and `count`. `size` is `compact`'s."""
    return _nonzero(input, size, fill)


def compact_indices(mask: Tensor, *, size: int | None = None, fill: int = -1) -> tuple[Tensor, Tensor]:
    """The flat, row-major int64 positions of the true elements, and their number. `size` is `compact`'s."""
    return _compact_indices(mask, size, fill)


def expand_counts(counts: Tensor, *, size: int | None = None) -> tuple[Tensor, Tensor, Tensor]:
    """For items that each emit `counts[i]` outputs: every output's owner, its rank there, and the total.

    Counts `[2, 0, 3]` give `[0, 0, 2, 2, 2]`, `[0, 1, 0, 1, 2]` and 5. A negative count is 0. `size` is
    `compact`'s, and pads with -1.
    """
    return _expand_counts(counts, size)


def _fake_kept(inputs: list[Tensor], mask: Tensor, size: int | None, **_: Any) -> tuple[list[Tensor], Tensor]:
    rows = fake_rows("compact", size)
    return [input.new_empty([rows, *input.shape[mask.dim() :]]) for input in inputs], fake_count(mask)


def _fake_one_kept(input: Tensor, **others: Any) -> tuple[Tensor, Tensor]:
    (kept,), count = _fake_kept([input], **others)
    return kept, count


def _fake_kept_if(input: Tensor, size: int | None, **_: Any) -> tuple[Tensor, Tensor]:
    return input.new_empty([fake_rows("compact_if", size)]), fake_count(input)


def _fake_nonzero(input: Tensor, size: int | None, **_: Any) -> tuple[Tensor, Tensor]:
    return input.new_empty([fake_rows("nonzero", size), input.dim()], dtype=torch.int64), fake_count(input)


def _fake_indices(mask: Tensor, size: int | None, **_: Any) -> tuple[Tensor, Tensor]:
    return mask.new_empty([fake_rows("compact_indices", size)], dtype=torch.int64), fake_count(mask)


def _fake_expanded(counts: Tensor, size: int | None) -> tuple[Tensor, Tensor, Tensor]:
    owners = counts.new_empty([fake_rows("expand_counts", size)], dtype=torch.int64)
    return owners, torch.empty_like(owners), fake_count(counts)


def _one_by_one(
    inputs: Sequence[Tensor], mask: Tensor, size: int | None, fill: float
) -> tuple[list[Tensor], Tensor]:
    first, count = _compact(inputs[0], mask, size, fill)
    return [first, *(_compact(other, mask, first.shape[0], fill)[0] for other in inputs[1:])], count


def _by_mask(
    input: Tensor, op: str, value: Any, size: int | None, fill: float, **_: Any
) -> tuple[Tensor, Tensor]:
    """`compact_if` as `compact`, since the backward pass needs the mask."""
    is_usual = type(value) in (int, float) and input.is_floating_point() and op in _COMPARISONS
    if is_usual and abs(value) <= torch.finfo(input.dtype).max:
        return _compact(input, _COMPARISONS[op](input, value), size, fill)
    overloads = torch.ops.gpuops.compact_if
    overload = overloads.tensor if isinstance(value, Tensor) else overloads.default
    overload(input.new_empty(0), op, value, size=0)  # A call on no elements checks the arguments.
    # As in the kernel, the value is rounded to the input's precision, but never to an infinity. A value that
    # has a dimension makes torch compare in float64.
    exact = input.new_ones(1, dtype=torch.float64) * (value.detach() if isinstance(value, Tensor) else value)
    rounded = exact.to(input.dtype)
    mask = _COMPARISONS[op](input, exact.where(rounded.isinf(), rounded)).view(input.shape)
    return _compact(input, mask, size, fill)


_COMPARISONS = {name: getattr(torch, name) for name in ("lt", "le", "gt", "ge", "eq", "ne")}
_PADDING = "SymInt? size=None, Scalar fill=0"
_FLAT = Flattened(size="size")

_compact = register(
    Operator(
        "compact",
        f"compact(Tensor input, Tensor mask, *, {_PADDING}) -> (Tensor, Tensor)",
        _FLAT,
        fake=_fake_one_kept,
        gradient=Backward(input=lambda gradient, mask, **_: _uncompact(gradient, mask), saves=("mask",)),
    )
)
# This puts rows back where the mask keeps them, among zeros. It and `compact` are each other's backward pass.
_uncompact: Callable[..., Tensor] = register(
    Operator(
        "compact",
        "_uncompact(Tensor rows, Tensor mask) -> Tensor",
        Flattened(),
        fake=lambda rows, mask: rows.new_empty([*mask.shape, *rows.shape[1:]]),
        gradient=Backward(
            rows=lambda gradient, mask, shape, **_: _compact(gradient, mask, shape[0], 0)[0], saves=("mask",)
        ),
    )
)
_compact_list = register(
    Operator(
        "compact",
        f"compact.list(Tensor[] inputs, Tensor mask, *, {_PADDING}) -> (Tensor[], Tensor)",
        _FLAT,
        fake=_fake_kept,
        gradient=Composite(_one_by_one, of=("inputs",)),
    )
)
_compact_if = register(
    Operator(
        "compact",
        f"compact_if(Tensor input, str op, Scalar value, *, {_PADDING}, bool stable=True) "
        "-> (Tensor, Tensor)",
        _FLAT,
        fake=_fake_kept_if,
        gradient=Composite(_by_mask, of=("input",)),
    )
)
_compact_if_tensor = register(
    Operator(
        "compact",
        f"compact_if.tensor(Tensor input, str op, Tensor value, *, {_PADDING}, bool stable=True) "
        "-> (Tensor, Tensor)",
        _FLAT,
        fake=_fake_kept_if,
        gradient=Composite(_by_mask, of=("input",)),
        may_be_on_host=("value",),
    )
)
_nonzero = register(
    Operator(
        "compact",
        "nonzero(Tensor input, *, SymInt? size=None, int fill=-1) -> (Tensor, Tensor)",
        _FLAT,
        fake=_fake_nonzero,
        gradient=None,
    )
)
_compact_indices = register(
    Operator(
        "compact",
        "compact_indices(Tensor mask, *, SymInt? size=None, int fill=-1) -> (Tensor, Tensor)",
        _FLAT,
        fake=_fake_indices,
        gradient=None,
    )
)
_expand_counts = register(
    Operator(
        "compact",
        "expand_counts(Tensor counts, *, SymInt? size=None) -> (Tensor, Tensor, Tensor)",
        _FLAT,
        fake=_fake_expanded,
        gradient=None,
    )
)

# The stand-ins of torch's masked_scatter and nonzero call these two, from below autograd, vmap and DTensor.
register(
    Operator(
        "compact",
        "_masked_scatter(Tensor(a!) output, Tensor? input, Tensor mask, Tensor source) -> Tensor",
        Flattened(),
        fake=lambda mask, **_: fake_count(mask),
        gradient=None,
    )
)
register(
    Operator(
        "compact",
        "_nonzero_transposed(Tensor input) -> Tensor",
        Flattened(),
        fake=lambda input: input.new_empty([input.dim(), fake_rows("nonzero", None)], dtype=torch.int64),
        gradient=None,
    )
)
