"""Distinct values, and runs of equal ones. `size` and `count` work as they do in `compact`."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import torch
from torch import Tensor

from .._dispatch.checks import wrap_dim
from .._dispatch.declaration import Operator, Undefined
from .._dispatch.dimensions import Flattened
from .._dispatch.registry import register
from ._counted import fake_count, fake_rows

__all__ = ["Unique", "unique", "unique_consecutive"]


class Unique(NamedTuple):
    """The results of `unique` and `unique_consecutive`. All but `values` are int64.

    Attributes:
        values: The distinct values, or slices.
        inverse: For each element or slice of the input, the index of its value. None unless asked for.
        counts: How often each value occurs. None unless asked for.
        index: The position of each value's first occurrence. None unless asked for.
        count: The true number of values, 0-dim.
    """

    values: Tensor
    inverse: Tensor | None
    counts: Tensor | None
    index: Tensor | None  # type: ignore[assignment]
    count: Tensor  # type: ignore[assignment]


def unique(
    input: Tensor,
    dim: int | None = None,
    *,
    return_inverse: bool = False,
    return_counts: bool = False,
    return_index: bool = False,
    equal_nan: bool = True,
    size: int | None = None,
    fill: float = 0,
) -> Unique:
    """The distinct values in rising order, each with the bits of its first occurrence.

    Args:
        input: Of any real dtype. -0 equals +0.
        dim: If given, whole slices along it are compared, as in `torch.unique`.
        return_inverse: It has the input's shape, or with `dim` that dimension's length.
        return_counts: Padded with 0.
        return_index: Positions are flat, or along `dim`. Padded with -1.
        equal_nan: Whether NaNs are one value. If not, each stands alone, as in torch.
        size: The number of values to return, without waiting for the device. `inverse` stays true if some
            do not fit. By default, as many as there are.
        fill: The value after the distinct ones.
    """
    results = _unique(input, dim, return_inverse, return_counts, return_index, equal_nan, size, fill)
    return _named(results, return_inverse, return_counts, return_index)


def unique_consecutive(
    input: Tensor,
    dim: int | None = None,
    *,
    return_inverse: bool = False,
    return_counts: bool = False,
    return_index: bool = False,
    equal_nan: bool = True,
    size: int | None = None,
    fill: float = 0,
) -> Unique:
    """The first value of each run of equal ones. The arguments are `unique`'s."""
    results = _unique_consecutive(
        input, dim, return_inverse, return_counts, return_index, equal_nan, size, fill
    )
    return _named(results, return_inverse, return_counts, return_index)


def _named(results: tuple[Tensor, ...], has_inverse: bool, has_counts: bool, has_index: bool) -> Unique:
    values, inverse, counts, index, count = results
    return Unique(
        values,
        inverse if has_inverse else None,
        counts if has_counts else None,
        index if has_index else None,
        count,
    )


def _fake(
    name: str,
    input: Tensor,
    dim: int | None,
    return_inverse: bool,
    return_counts: bool,
    return_index: bool,
    size: int | None,
    **_: Any,
) -> tuple[Tensor, ...]:
    along = 0 if dim is None else wrap_dim(name, dim, input.dim())
    shape = [input.numel()] if dim is None or input.dim() == 0 else [*input.shape]
    inverse_shape = input.shape if dim is None else [shape[along]]
    rows = shape[along] = fake_rows(name, size)
    wanted = (inverse_shape, return_inverse), ([rows], return_counts), ([rows], return_index)
    tallies = [input.new_empty(own if is_wanted else [0], dtype=torch.int64) for own, is_wanted in wanted]
    return input.new_empty(shape), *tallies, fake_count(input)


def _register(name: str) -> Callable[..., Any]:
    return register(
        Operator(
            "unique",
            f"{name}(Tensor input, int? dim=None, *, bool return_inverse=False, bool return_counts=False, "
            "bool return_index=False, bool equal_nan=True, SymInt? size=None, Scalar fill=0) "
            "-> (Tensor, Tensor, Tensor, Tensor, Tensor)",
            Flattened(size="size"),
            fake=functools.partial(_fake, name),
            gradient=Undefined("input"),
        )
    )


_unique, _unique_consecutive = _register("unique"), _register("unique_consecutive")
