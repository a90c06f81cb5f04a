"""A call of one of torch's functions, and the check of its result under `accelerate`."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from torch import Tensor

Comparison = Callable[[Sequence[Tensor], Sequence[Tensor]], bool]


def are_equal(ours: Sequence[Tensor], theirs: Sequence[Tensor]) -> bool:
    return all(bool(((a == b) | ((a != a) & (b != b))).all()) for a, b in zip(ours, theirs, strict=True))


@dataclass(frozen=True)
class TorchCall:
    """`is_same` takes the tensors that `call` returns with `accelerate`, and then those without it."""

    call: partial[Any]
    is_same: Comparison = are_equal
