"""The differentiable functions of the family `compact`, beside the same computation in plain torch."""

import torch

import torch_gpuops as g
from tests.support.gradients import Case, pattern


def padded(kept, size, fill):
    return torch.cat([kept, kept.new_full([size, *kept.shape[1:]], fill)])[:size]


# fmt: off
CASES = [
    Case("compact", lambda x: g.compact(x, pattern(x, 2, 3) > 0)[0], lambda x: x[pattern(x, 2, 3) > 0],
         [(2, 3, 2)], waits=True),
    Case("compact-padded", lambda x: g.compact(x, pattern(x, 8) > 0, size=9, fill=2)[0],
         lambda x: padded(x[pattern(x, 8) > 0], 9, 2), [(8,)]),
    Case("compact-list-cut", lambda x, y: g.compact([x, y], pattern(x, 8) > 0, size=3)[0],
         lambda x, y: [x[pattern(x, 8) > 0][:3], y[pattern(x, 8) > 0][:3]], [(8,), (8, 2)]),
    Case("compact_if", lambda x: g.compact_if(x, "gt", 0.5, stable=False)[0], lambda x: x[x > 0.5], [(2, 4)],
         waits=True),
    Case("compact_if-tensor", lambda x: g.compact_if(x, "le", x.new_full((), 0.5), size=6)[0],
         lambda x: padded(x[x <= 0.5], 6, 0), [(2, 4)]),
]
# fmt: on
