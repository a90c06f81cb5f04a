"""The private operators of the family `reduce`: two for backward passes, and four for `accelerate`.

`csrc/reduce/api.h` describes their work, as `number_segments`, `dot_rows`, `take_rows`, `reduce_rows`,
`take_elements` and `add_elements`.
"""

from typing import Any

import torch
from torch import Tensor

import torch_gpuops as gpuops  # Its functions are declared after this module, and looked up at each call.

from .._dispatch.arguments import Arguments
from .._dispatch.declaration import Backward, Operator
from .._dispatch.dimensions import Entries, Flattened, SameShape, Shared
from .._dispatch.registry import register


def sum_rows(
    rows: Tensor,
    sources: Tensor | None,
    targets: Tensor | None,
    weight: Tensor | None,
    size: int,
    dtype: torch.dtype,
) -> Tensor:
    """Adds `weight[i] * rows[sources[i]]` to row `targets[i]` of `size`. None stands for 0, 1, 2..."""
    if targets is not None:
        return gpuops.reduce_by_key(rows, targets, size, gather=sources, weight=weight, dtype=dtype)
    if sources is not None and weight is None:
        return gpuops.gather_rows(rows.to(dtype), sources)
    one_each = torch.arange(size + 1, device=rows.device)
    return gpuops.ragged_reduce(rows, one_each, gather=sources, weight=weight, dtype=dtype)


def _fake_dots(a: Tensor, a_ids: Tensor | None, kept: int, **_: Any) -> Tensor:
    return a.new_empty([(a if a_ids is None else a_ids).shape[0], *a.shape[1 : 1 + kept]])


class _KeepingBatch(Entries):
    def for_batch(self, operator_name: str, arguments: Arguments, rank: int) -> Arguments:
        return {"kept": arguments["kept"] + 1}


segment_ids = register(
    Operator(
        "reduce",
        "_segment_ids(Tensor offsets, SymInt entries) -> Tensor",
        Flattened(),
        fake=lambda offsets, entries: offsets.new_empty([entries], dtype=torch.int64),
        gradient=None,
    )
)
row_dots = register(
    Operator(
        "reduce",
        "_row_dots(Tensor a, Tensor? a_ids, Tensor b, Tensor? b_ids, int kept) -> Tensor",
        _KeepingBatch(),
        fake=_fake_dots,
        gradient=Backward(
            a=lambda gradient, a_ids, b, b_ids, shape, dtype, **_: sum_rows(
                b, b_ids, a_ids, gradient, shape[0], dtype
            ),
            b=lambda gradient, a, a_ids, b_ids, shape, dtype, **_: sum_rows(
                a, a_ids, b_ids, gradient, shape[0], dtype
            ),
            saves=("a", "a_ids", "b", "b_ids"),
        ),
        lineups={"a_ids": Shared(), "b": SameShape(), "b_ids": Shared()},
    )
)

# The stand-ins of torch's functions call these four, from below autograd, vmap and DTensor.
register(
    Operator(
        "reduce",
        "_take_rows(Tensor input, Tensor ids, bool wraps, int dim=0) -> Tensor",
        Flattened(),
        fake=lambda input, ids, dim, **_: input.new_empty(
            [*input.shape[:dim], *ids.shape, *input.shape[dim + 1 :]]
        ),
        gradient=None,
    )
)
register(
    Operator(
        "reduce",
        "_reduce_into(Tensor(a!) output, Tensor input, Tensor ids, str op, str start, Tensor? gather, "
        "Tensor? weight, float scale, bool wraps, bool reproducible) -> ()",
        Flattened(),
        fake=lambda **_: None,
        gradient=None,
    )
)
register(
    Operator(
        "reduce",
        "_take_elements(Tensor table, Tensor ids) -> Tensor",
        Flattened(),
        fake=lambda table, ids: table.new_empty([*table.shape[:-1], ids.shape[-1]]),
        gradient=None,
    )
)
register(
    Operator(
        "reduce",
        "_add_elements_into(Tensor(a!) table, Tensor entries, Tensor ids) -> ()",
        Flattened(),
        fake=lambda **_: None,
        gradient=None,
    )
)
