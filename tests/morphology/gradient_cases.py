"""The differentiable functions of the family `morphology`, beside the same computation in plain torch."""

import torch
from torch.nn import functional

import torch_gpuops as g
from tests.support.gradients import Case

CROSS = torch.tensor([[0, 1, 0], [1, 1, 1], [0, 0, 1]])


def dilation(x, footprint):
    windows = functional.pad(x, (1, 1, 1, 1), value=-torch.inf).unfold(-2, 3, 1).unfold(-2, 3, 1)
    return windows[..., footprint.bool()].max(-1).values


# fmt: off
CASES = [
    Case("dilation", g.dilation, lambda x: functional.max_pool2d(x, 3, 1, 1), [(2, 3, 4)]),
    Case("dilation-large", lambda x: g.dilation(x, (3, 17)),
         lambda x: functional.max_pool2d(x, (3, 17), 1, (1, 8)), [(1, 3, 11)]),
    Case("erosion-volume", lambda x: g.erosion(x, (3, 1, 5)),
         lambda x: -functional.max_pool3d(-x[None], (3, 1, 5), 1, (1, 0, 2))[0], [(3, 2, 5)]),
    Case("opening", lambda x: g.opening(x, footprint=CROSS),
         lambda x: dilation(-dilation(-x, CROSS), CROSS.flip(0, 1)), [(4, 5)]),
]
# fmt: on
