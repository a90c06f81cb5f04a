"""A call of one of the functions that `accelerate` serves, and a check of its result."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import torch
from torch import Tensor

from .draw import Draw

Comparison = Callable[[Sequence[Tensor], Sequence[Tensor]], bool]


def are_equal(ours: Sequence[Tensor], theirs: Sequence[Tensor]) -> bool:
    return all(bool(((a == b) | ((a != a) & (b != b))).all()) for a, b in zip(ours, theirs, strict=True))


@dataclass(frozen=True)
class TorchCall:
    """`is_same` takes the tensors that `call` returns with `accelerate`, and then those without it."""

    call: partial[Any]
    is_same: Comparison = are_equal


TORCH_CALLS: dict[str, Callable[[Draw], TorchCall]] = {}


def calls(*names: str) -> Callable[[Callable[[Any, Draw], TorchCall]], Any]:
    """The decorated function is given each of torch's functions of these names in turn."""

    def register(make: Callable[[Any, Draw], TorchCall]) -> Any:
        for name in names:
            TORCH_CALLS[name] = partial(make, getattr(torch, name))
        return make

    return register


def perhaps_with_out(draw: Draw, call: partial[Any]) -> partial[Any]:
    """Programs pass `out=` to reuse memory, so it has the results' shapes."""
    return partial(call, out=call()) if draw.choice("out", [False] * 5 + [True]) else call


def but_for_ties(values: Tensor, dim: int, is_ordered: bool = True) -> Comparison:
    def is_same(ours: Sequence[Tensor], theirs: Sequence[Tensor]) -> bool:
        selected, indices = ours
        # On a GPU, an index out of range would end the process.
        at_indices = values.gather(dim, indices.clamp(0, values.shape[dim] - 1))
        compared = [x if is_ordered else x.sort(dim).values for x in (selected, theirs[0])]
        return are_equal([at_indices, compared[0]], [selected, compared[1]])

    return is_same


def slow_in_torch(draw: Draw) -> float:
    """The exponent of the greatest size, for functions that torch may run on one thread or one block."""
    return 23 if draw.device == "cuda" else 21
