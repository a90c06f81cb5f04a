"""The differentiable functions of the family `cumulative`, beside the same computation in plain torch."""

import torch

import torch_gpuops as g
from tests.support.gradients import Case, by_segment, offsets_on


def by_loop(a, b, dim, state=0, reverse=False):
    steps = list(zip(a.expand_as(b).unbind(dim), b.unbind(dim), strict=True))
    states = [state := factor * state + term for factor, term in (steps[::-1] if reverse else steps)]
    return torch.stack(states[::-1] if reverse else states, dim)


def products_after(x):
    return torch.cat([x[1:], torch.ones_like(x[:1])]).flip(0).cumprod(0).flip(0)


# fmt: off
CASES = [
    Case("prefix_scan-prod", lambda x: g.prefix_scan(x, "prod"), lambda x: x.cumprod(-1), [(2, 5)]),
    Case("prefix_scan-min", lambda x: g.prefix_scan(x, "min", 0, reverse=True),
         lambda x: x.flip(0).cummin(0).values.flip(0), [(6, 2)]),
    Case("prefix_scan-logsumexp", lambda x: g.prefix_scan(x, "logsumexp", 0),
         lambda x: x.exp().cumsum(0).log(), [(5, 2)]),
    Case("ragged_prefix_scan",
         lambda x: g.ragged_prefix_scan(x, offsets_on(x), "prod", exclusive=True, reverse=True),
         lambda x: by_segment(products_after, x), [(13, 2)]),
    Case("linear_recurrence", g.linear_recurrence, lambda a, b: by_loop(a, b, -1), [(2, 4), (2, 4)]),
    Case("linear_recurrence-initial",
         lambda a, b, initial: g.linear_recurrence(a, b, 1, initial=initial, reverse=True),
         lambda a, b, initial: by_loop(a, b, 1, initial, reverse=True), [(4, 1), (2, 4, 3), (3,)]),
]
# fmt: on
