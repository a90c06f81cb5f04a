"""Stream compaction, and its inverse.

Each function returns `count` last: the true number of outputs, a 0-dim int64 on the input's device. With
`size=None` the outputs have exactly that many rows, which costs one wait for the device. With `size` they
have `size` rows, padded with `fill`, and nothing waits; `count > size` then means that some did not fit.
"""

from collections.abc import Sequence
from typing import Any, Literal, overload

import torch
from torch import Tensor
from torch.compiler import is_exporting

from .._dispatch.checks import IDS, REALS, require, require_dtype
from .._dispatch.dimensions import Flattened
from .._dispatch.registry import Operator
from ._bounds import as_tensor, need_tensors
from ._counted import fake_count, fake_rows, held_fill, require_fill

__all__ = ["compact", "compact_if", "compact_indices", "expand_counts", "nonzero"]

_COMPARISONS, _BIT_TESTS = ("lt", "le", "gt", "ge", "eq", "ne"), ("any_bits", "no_bits")
_MOST_DIMS = 64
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
_compact_if_tensor = Operator(
    "compact",
    f"compact_if.tensor(Tensor input, str op, Tensor value, *, {_PADDING}, bool stable=True) "
    "-> (Tensor, Tensor)",
    _FLAT,
    may_be_on_host=("value",),
    differentiable=("input",),
)
_nonzero = Operator(
    "compact",
    "nonzero(Tensor input, *, SymInt? size=None, int fill=-1) -> (Tensor, Tensor)",
    _FLAT,
    differentiable=(),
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
        mask: Bool, in the shape of the input's leading dimensions. Whole rows move. It may be a list.
        size: The number of rows to return, without waiting for the device. By default, the number kept.
        fill: The value of the rows after the kept ones.
    """
    if not isinstance(mask, Tensor):
        mask = torch.as_tensor(mask, device=(input if isinstance(input, Tensor) else input[0]).device)
    if isinstance(input, Tensor):
        return _compact.call(input, mask, size=size, fill=held_fill("compact", fill, input))
    for one in input:
        held_fill("compact", fill, one)
    if is_exporting() and input:  # AOTInductor cannot call an operator that returns a list beside a tensor.
        first, count = _compact.call(input[0], mask, size=size, fill=fill)
        others = [_compact.call(other, mask, size=first.shape[0], fill=fill)[0] for other in input[1:]]
        return [first, *others], count
    return _compact_list.call(list(input), mask, size=size, fill=fill)


@_compact.fake
def _(input: Tensor, mask: Tensor, *, size: int | None = None, fill: Any = 0) -> tuple[Tensor, Tensor]:
    (kept,), count = _fake_kept("input", [input], mask, size, fill)
    return kept, count


@_compact_list.fake
def _(
    inputs: list[Tensor], mask: Tensor, *, size: int | None = None, fill: Any = 0
) -> tuple[list[Tensor], Tensor]:
    return _fake_kept("inputs", inputs, mask, size, fill)


def _fake_kept(
    argument: str, inputs: list[Tensor], mask: Tensor, size: int | None, fill: Any
) -> tuple[list[Tensor], Tensor]:
    def require_fit(input: Tensor) -> None:
        def text() -> str:
            leading = f"the leading dimensions of {argument}, {[*input.shape]}"
            return f"mask must have the shape of {leading}, got {[*mask.shape]}"

        require("compact", input.dim() >= mask.dim(), text)
        for own, wanted in zip(mask.shape, input.shape, strict=False):
            require("compact", own == wanted, text)
        require_fill("compact", fill, input.dtype)

    require_dtype("compact", "mask", mask.dtype, [torch.bool], "bool")
    for input in inputs:
        require_fit(input)
    rows = fake_rows("compact", size)
    return [input.new_empty([rows, *input.shape[mask.dim() :]]) for input in inputs], fake_count(mask)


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
    value = _as_argument(value, input)
    operator = _compact_if_tensor if isinstance(value, Tensor) else _compact_if
    return operator.call(
        input, op, value, size=size, fill=held_fill("compact_if", fill, input), stable=stable
    )


def _as_argument(value: Any, input: Tensor) -> Any:
    if type(value) in (int, float):
        return as_tensor(value, input) if type(value) is float and need_tensors(value, None) else value
    is_numpys = hasattr(value, "dtype") and not isinstance(value, Tensor)
    return torch.as_tensor(value, device="cpu") if is_numpys else value


def _fake_kept_if(
    input: Tensor, op: str, value: Any, *, size: int | None = None, fill: Any = 0, stable: bool = True
) -> tuple[Tensor, Tensor]:
    if isinstance(value, Tensor):
        require_dtype("compact_if", "value", value.dtype, *REALS)
        text = f"value must be a number or a 0-dim tensor, got shape {[*value.shape]}"
        require("compact_if", value.dim() == 0, lambda: text)
    elif isinstance(value, complex):
        raise TypeError(f"gpuops.compact_if: value must be a real number, got {value}")
    require_dtype("compact_if", "input", input.dtype, *REALS)
    known = "lt, le, gt, ge, eq, ne, any_bits or no_bits"
    require("compact_if", op in _COMPARISONS + _BIT_TESTS, lambda: f"op must be {known}, got '{op}'")
    if op in _BIT_TESTS:
        require_dtype(
            "compact_if", "input", input.dtype, IDS[0], "an integer type or bool for a test of bits"
        )
        if (
            value.is_floating_point()
            if isinstance(value, Tensor)
            else isinstance(value, float | torch.SymFloat)
        ):
            raise TypeError("gpuops.compact_if: value must be an integer for a test of bits, got a float")
    require_fill("compact_if", fill, input.dtype)
    return input.new_empty([fake_rows("compact_if", size)]), fake_count(input)


_compact_if.fake(_fake_kept_if)
_compact_if_tensor.fake(_fake_kept_if)


def nonzero(input: Tensor, *, size: int | None = None, fill: int = -1) -> tuple[Tensor, Tensor]:
    """`torch.nonzero(input)`, as int64 `[count, input.dim()]`, and `count`. `size` is `compact`'s."""
    return _nonzero.call(input, size=size, fill=fill)


@_nonzero.fake
def _(input: Tensor, *, size: int | None = None, fill: int = -1) -> tuple[Tensor, Tensor]:
    require_dtype("nonzero", "input", input.dtype, *REALS)
    text = f"input must have at most {_MOST_DIMS} dimensions, got {input.dim()}"
    require("nonzero", input.dim() <= _MOST_DIMS, lambda: text)
    return input.new_empty([fake_rows("nonzero", size), input.dim()], dtype=torch.int64), fake_count(input)


def compact_indices(mask: Tensor, *, size: int | None = None, fill: int = -1) -> tuple[Tensor, Tensor]:
    """The flat, row-major int64 positions of the true elements, and their number. `size` is `compact`'s."""
    return _compact_indices.call(mask, size=size, fill=fill)


@_compact_indices.fake
def _(mask: Tensor, *, size: int | None = None, fill: int = -1) -> tuple[Tensor, Tensor]:
    require_dtype("compact_indices", "mask", mask.dtype, [torch.bool], "bool")
    return mask.new_empty([fake_rows("compact_indices", size)], dtype=torch.int64), fake_count(mask)


def expand_counts(counts: Tensor, *, size: int | None = None) -> tuple[Tensor, Tensor, Tensor]:
    """For items that each emit `counts[i]` outputs: every output's owner, its rank there, and the total.

    Counts `[2, 0, 3]` give `[0, 0, 2, 2, 2]`, `[0, 1, 0, 1, 2]` and 5. A negative count is 0. `size` is
    `compact`'s, and pads with -1.
    """
    return _expand_counts.call(counts, size=size)


@_expand_counts.fake
def _(counts: Tensor, *, size: int | None = None) -> tuple[Tensor, Tensor, Tensor]:
    require_dtype("expand_counts", "counts", counts.dtype, *IDS)
    owners = counts.new_empty([fake_rows("expand_counts", size)], dtype=torch.int64)
    return owners, torch.empty_like(owners), fake_count(counts)
