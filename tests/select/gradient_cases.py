"""The differentiable functions of the family `select`, beside the same computation in plain torch."""

import torch

import torch_gpuops as g
from tests.support.gradients import Case, pattern


def quantiles(interpolation):
    levels = [0.0, 0.3, 0.31, 0.9]
    return Case(
        f"quantile-{interpolation}",
        lambda x: g.quantile(x, levels, 0, interpolation=interpolation),
        lambda x: torch.quantile(x, x.new_tensor(levels), 0, interpolation=interpolation),
        [(8, 2)],
    )


# fmt: off
CASES = [
    Case("topk", lambda x: g.topk(x, 3).values, lambda x: x.topk(3).values, [(2, 7)]),
    Case("topk-columns", lambda x: g.topk(x, 2, -2, False, index_dtype=torch.int32).values,
         lambda x: x.topk(2, -2, False).values, [(2, 5, 3)]),
    Case("topk-lengths", lambda x: g.topk(x, 3, lengths=pattern(x, 3) + 2).values.exp(),
         lambda x: x.exp().where(torch.arange(5, device=x.device) < pattern(x, 3, 1) + 2, 0).topk(3).values,
         [(3, 5)]),
    Case("kthvalue", lambda x: g.kthvalue(x, 2, 0).values, lambda x: x.kthvalue(2, 0).values, [(4, 3)]),
    Case("kthvalue-keepdim", lambda x: g.kthvalue(x, 3, keepdim=True).values,
         lambda x: x.kthvalue(3, keepdim=True).values, [(2, 4)]),
    Case("kthvalue-0-dim", lambda x: g.kthvalue(x, 1).values, lambda x: x.kthvalue(1).values, [()]),
    *map(quantiles, ["linear", "lower", "higher", "nearest", "midpoint"]),
    Case("quantile-q", lambda x, q: g.quantile(x, q, (0, 2), True),
         lambda x, q: x.movedim(1, 0).flatten(1).quantile(q, 1).view(2, 1, 2, 1), [(3, 2, 3), (2,)]),
    Case("quantile-mask", lambda x: g.quantile(x, 0.4, -1, mask=pattern(x, 7) > 0),
         lambda x: x[:, pattern(x, 7) > 0].quantile(0.4, -1), [(2, 7)]),
]
# fmt: on
