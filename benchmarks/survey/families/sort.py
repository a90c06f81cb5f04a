"""Draws calls of the family `sort`, and of the functions of torch that it serves."""

from functools import partial
from typing import Any

import torch
from torch import Tensor

from ... import oracles
from ...oracles import same_bits
from ..draw import INTEGERS, Draw
from ..torch_calls import TorchCall, are_equal, but_for_ties, calls, perhaps_with_out
from ..twins import Operator, Twins, same_values, twins


@twins
def _radix_sort(operator: Operator, draw: Draw) -> Twins:
    (keys, dim), descending = draw.rows(), draw.flag("descending")
    return Twins(
        partial(operator, keys, dim, descending),
        partial(keys.sort, dim=dim, descending=descending, stable=True),
    )


@twins
def _radix_sort_keys(operator: Operator, draw: Draw) -> Twins:
    keys, dim = draw.rows()
    return Twins(partial(operator, keys, dim), lambda: keys.sort(dim).values, same_values)


@twins
def _radix_sort_pairs(operator: Operator, draw: Draw) -> Twins:
    keys, dim = draw.rows()
    values = torch.randint_like(keys, 100, dtype=draw.choice("values", INTEGERS))

    def theirs() -> tuple[Tensor, list[Tensor]]:
        rising, order = keys.sort(dim=dim, stable=True)
        return rising, [values.gather(dim, order)]

    return Twins(partial(operator, keys, [values], dim), theirs)


@twins
def _ragged_sort(operator: Operator, draw: Draw) -> Twins:
    keys = draw.values(draw.shape([1]))
    inner = torch.randint(len(keys), [draw.scale("segments", 1, len(keys) // 2) - 1], device=draw.device)
    offsets = torch.cat([inner.new_tensor([0, len(keys)]), inner]).sort().values
    return Twins(partial(operator, keys, offsets), partial(oracles.ragged_sort, keys, offsets))


@twins
def _lexsort(operator: Operator, draw: Draw) -> Twins:
    shape = draw.shape([1])
    keys = [draw.values(shape) for _ in range(draw.choice("keys", [2, 2, 3]))]
    return Twins(partial(operator, keys), partial(oracles.lexsort, keys))


@twins
def _group_by(operator: Operator, draw: Draw) -> Twins:
    (count,) = draw.shape([1])
    size = draw.scale("size", 2, 4 * count)
    ids = draw.ids(count, size)
    return Twins(
        partial(operator, ids, size),
        partial(oracles.group_by, ids, size),
        lambda ours, theirs: same_bits([*ours[:2], ours[2][1:]], theirs) and int(ours[2][0]) == 0,
    )


@calls("sort")
def _sort_call(function: Any, draw: Draw) -> TorchCall:
    (values, dim), stable = draw.rows(), draw.flag("stable")
    call = partial(function, values, dim=dim, descending=draw.flag("descending"), stable=stable)
    return TorchCall(perhaps_with_out(draw, call), are_equal if stable else but_for_ties(values, dim))


@calls("argsort")
def _argsort_call(function: Any, draw: Draw) -> TorchCall:
    values, dim = draw.rows()
    return TorchCall(partial(function, values, dim=dim, descending=draw.flag("descending"), stable=True))
