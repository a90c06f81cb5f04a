"""The private operators that backward passes share. `csrc/gradient/api.h` describes them.

`gather` and `scatter` are each other's backward pass, so what is made of them has gradients of every order.
"""

from typing import Any

import torch
from torch import Tensor

from .._dispatch.declaration import Backward, Operator
from .._dispatch.dimensions import Along, Last, PerRow, SameShape
from .._dispatch.registry import register


def _resized(like: Tensor, dim: int, size: int) -> Tensor:
    return like.new_empty([*like.shape[:dim], size, *like.shape[dim + 1 :]])


def _gather_backward(
    gradient: Tensor, indices: Tensor, dim: int, are_distinct: bool, shape: torch.Size, **_: Any
) -> Tensor:
    if are_distinct:
        return scatter(gradient, indices, dim, shape[dim], False)
    from .histogram import bincount  # Its own backward pass is a gather, so it imports this module.

    return bincount(indices, shape[dim], dim=dim, weight=gradient).movedim(-1, dim)


def _look_up_backward(gradient: Tensor, samples: Tensor, edges: Tensor, **_: Any) -> Tensor:
    from .histogram import histogram

    return histogram(samples, edges, dim=-1, weight=gradient)


gather = register(
    Operator(
        "gradient",
        "_gather(Tensor table, Tensor indices, int dim, bool are_distinct) -> Tensor",
        Along("dim"),
        fake=lambda table, indices, dim, **_: _resized(table, dim, indices.shape[dim]),
        gradient=Backward(table=_gather_backward, saves=("indices",)),
        lineups={"indices": SameShape()},
    )
)
scatter = register(
    Operator(
        "gradient",
        "_scatter(Tensor entries, Tensor indices, int dim, SymInt length, bool is_permutation) -> Tensor",
        Along("dim"),
        fake=lambda entries, dim, length, **_: _resized(entries, dim, length),
        gradient=Backward(
            entries=lambda gradient, indices, dim, **_: gather(gradient, indices, dim, True),
            saves=("indices",),
        ),
        lineups={"indices": SameShape()},
    )
)
look_up_bins = register(
    Operator(
        "gradient",
        "_look_up_bins(Tensor table, Tensor samples, Tensor edges) -> Tensor",
        Last(1),
        fake=lambda table, samples, **_: table.new_empty(samples.shape),
        gradient=Backward(table=_look_up_backward, saves=("samples", "edges")),
        lineups={"samples": SameShape(), "edges": PerRow(trailing=1)},
    )
)


def put_back(gradient: Tensor, indices: Tensor, dim: int, shape: torch.Size, is_permutation: bool) -> Tensor:
    """The gradient of an input of `shape`, from that of the elements that `indices` took along `dim`."""
    if not shape:  # A 0-dim input is a row of one element.
        return scatter(gradient.reshape(-1), indices.reshape(-1), 0, 1, is_permutation).squeeze(0)
    return scatter(gradient, indices, dim % len(shape), shape[dim], is_permutation)
