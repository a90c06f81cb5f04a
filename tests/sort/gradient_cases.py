"""The differentiable functions of the family `sort`, beside the same computation in plain torch."""

import torch_gpuops as g
from tests.support.gradients import Case, by_segment, offsets_on

# fmt: off
CASES = [
    Case("radix_sort", lambda x: g.radix_sort(x, 0, True)[0], lambda x: x.sort(0, True).values, [(5, 3)]),
    Case("radix_sort-0-dim", lambda x: g.radix_sort(x)[0], lambda x: x.sort().values, [()]),
    Case("radix_sort_keys", g.radix_sort_keys, lambda x: x.sort().values, [(2, 6)]),
    Case("radix_sort_pairs",
         lambda x, v: (lambda keys, values: [keys, values[0]])(*g.radix_sort_pairs(x, [v, x > 0.5], 1)),
         lambda x, v: [x.sort(1).values, v.take_along_dim(x.argsort(1)[..., None], 1)],
         [(2, 4, 2), (2, 4, 2, 3)]),
    Case("ragged_sort", lambda x: g.ragged_sort(x, offsets_on(x))[0],
         lambda x: by_segment(lambda part: part.sort().values, x), [(13,)]),
]
# fmt: on
