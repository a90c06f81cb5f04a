"""A call of one of our operators, the same job in torch, and a check of our result."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import torch
from torch import Tensor

import torch_gpuops

from ..case import Call
from ..oracles import same_bits
from .draw import Draw


@dataclass(frozen=True)
class Twins:
    """`is_right` takes our result and torch's."""

    ours: Call
    theirs: Call
    is_right: Callable[[Any, Any], bool] = same_bits


Operator = Callable[..., Any]
Maker = Callable[[Operator, Draw], Twins]
TWINS: dict[str, Callable[[Draw], Twins]] = {}


def twins(make: Maker) -> Maker:
    """The function is named after the operator, and is given it."""
    name = make.__name__.removeprefix("_")
    TWINS[name] = partial(make, getattr(torch_gpuops, name))
    return make


def same_values(ours: Tensor, theirs: Tensor) -> bool:
    """Where torch may choose either of -0 and +0."""
    return ours.dtype == theirs.dtype and torch.equal(ours, theirs)
