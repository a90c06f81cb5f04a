"""The differentiable functions of the family `rank`, beside the same computation in plain torch."""

import torch

import torch_gpuops as g
from tests.support.gradients import Case, extended


def rank_filter(x, rank, footprint, padding_mode="reflect"):
    first = x.dim() - footprint.dim()
    for dim, size in enumerate(footprint.shape, first):
        x = extended(x, dim, size // 2, (size - 1) // 2, padding_mode).unfold(dim, size, 1)
    return x[..., footprint.bool()].sort(stable=True).values[..., rank]


CROSS = torch.tensor([[0, 1, 0, 0], [1, 1, 1, 1], [0, 1, 0, 0]])


# fmt: off
CASES = [
    Case("median_filter", g.median_filter, lambda x: rank_filter(x, 4, torch.ones(3, 3)), [(2, 3, 4)]),
    Case("median_filter-volume", lambda x: g.median_filter(x, (2, 3, 7)),
         lambda x: rank_filter(x, 21, torch.ones(2, 3, 7)), [(3, 2, 3)]),
    Case("rank_filter", lambda x: g.rank_filter(x, -2, footprint=CROSS, padding_mode="replicate"),
         lambda x: rank_filter(x, -2, CROSS, "replicate"), [(4, 5)]),
    Case("median_filter-symmetric", lambda x: g.median_filter(x, (3, 7), padding_mode="symmetric"),
         lambda x: rank_filter(x, 10, torch.ones(3, 7), "symmetric"), [(4, 3)]),
    Case("median_filter-constant", lambda x: g.median_filter(x, (2, 2, 3), padding_mode="constant"),
         lambda x: rank_filter(x, 6, torch.ones(2, 2, 3), "constant"), [(3, 3, 4)]),
]
# fmt: on
