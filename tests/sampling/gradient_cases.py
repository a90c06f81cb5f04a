"""The differentiable function of the family `sampling`, beside the same computation in plain torch."""

import math

from torch.nn import functional

import torch_gpuops as g
from tests.support.gradients import Case


def top_p(logits, k, p):
    ordered, order = logits.sort(descending=True)
    masses = ordered[..., :k].softmax(-1)
    is_dropped = functional.pad(masses.cumsum(-1) - masses >= p, (0, logits.shape[-1] - k), value=True)
    return logits.masked_fill(is_dropped.scatter(-1, order, is_dropped), -math.inf)


# fmt: off
CASES = [
    Case("top_k_top_p", lambda x: g.top_k_top_p(3 * x, 5, 0.7).softmax(-1),
         lambda x: top_p(3 * x, 5, 0.7).softmax(-1), [(2, 8)]),
]
# fmt: on
