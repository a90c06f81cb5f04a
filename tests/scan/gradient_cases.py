"""The differentiable functions of the family `scan`, beside the same computation in plain torch."""

import torch_gpuops as g
from tests.support.gradients import Case, by_segment, offsets_on

# fmt: off
CASES = [
    Case("prefix_sum", lambda x: g.prefix_sum(x, 0), lambda x: x.cumsum(0), [(5, 2)]),
    Case("prefix_sum-exclusive-reverse", lambda x: g.prefix_sum(x, exclusive=True, reverse=True),
         lambda x: x.flip(-1).cumsum(-1).flip(-1) - x, [(2, 5)]),
    Case("ragged_prefix_sum", lambda x: g.ragged_prefix_sum(x, offsets_on(x), exclusive=True),
         lambda x: by_segment(lambda part: part.cumsum(0) - part, x), [(13, 2)]),
]
# fmt: on
