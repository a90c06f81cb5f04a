"""What a job consists of, and how two results of one are compared."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from ..case import Call
from ..oracles import Tensors

Agreement = Callable[[Any, Any], bool]


def equal(a: Tensors, b: Tensors) -> bool:
    """In shape and value. An index may be int32 on one side and int64 on the other."""
    if isinstance(a, Tensor) and isinstance(b, Tensor):
        return a.shape == b.shape and bool((a == b).all())
    return len(a) == len(b) and all(map(equal, a, b))


def within(tolerance: float) -> Agreement:
    """For floats that are summed in another order. The tolerance is absolute, and relative beyond 1."""
    return lambda a, b: a.shape == b.shape and torch.allclose(a.double(), b.double(), tolerance, tolerance)


@dataclass(frozen=True)
class Job:
    """Inputs, and the programs that turn them into one result.

    Attributes:
        work: Says what is done, to what.
        plain: The job in torch alone, by name. The first is the usual way. Where a skilled user would know
            another that may be quicker, that is here too.
        ours: The job with our operators, and with torch for whatever they do not do.
        agree: Whether a result of `plain` and one of `ours` are the same.
    """

    work: str
    plain: dict[str, Call]
    ours: Call
    agree: Agreement = equal


Scale = Callable[[int], int]
"""Gives the size to use in place of a job's real one, so that a test can be quick."""
Recipe = Callable[[Scale], Job]
"""Makes a job, with its inputs on torch's default device."""
