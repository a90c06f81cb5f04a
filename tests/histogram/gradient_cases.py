"""The differentiable functions of the family `histogram`, beside the same computation in plain torch."""

import torch

import torch_gpuops as g
from tests.support.gradients import Case, offsets_on, pattern


def summed_by_bin(bins, weight, size):
    """Rows are the leading dimensions, and a bin of `size` is dropped."""
    bins = bins.where((bins >= 0) & (bins < size), size)
    sums = weight.new_zeros([*bins.shape[:-1], size + 1]).scatter_add(-1, bins, weight.expand(bins.shape))
    return sums[..., :size].double()


def samples(like):
    return pattern(like, 2, 9, modulus=7).float()


WITHOUT_GRADIENT = ["histogram_edges", "update_histogram"]

# fmt: off
CASES = [
    Case("bincount", lambda w: g.bincount(pattern(w, 2, 6, modulus=5).short() - 1, 3, dim=1, weight=w),
         lambda w: summed_by_bin(pattern(w, 2, 6, modulus=5) - 1, w, 3), [(6,)]),
    Case("bincount2d", lambda w: g.bincount2d(pattern(w, 9), pattern(w, 9, modulus=4), (2, 3), weight=w),
         lambda w: summed_by_bin(pattern(w, 9) * 4 + pattern(w, 9, modulus=4), w, 8).view(2, 4)[:, :3],
         [(9,)]),
    Case("histogram", lambda w: g.histogram(samples(w).T, 2, 0.5, 4.5, dim=0, weight=w.T),
         lambda w: summed_by_bin(((samples(w) - 0.5) / 2).floor().long(), w, 2), [(2, 9)]),
    Case("histogram-automatic", lambda w: g.histogram(samples(w), 2, mask=samples(w) < 5, weight=w),
         lambda w: summed_by_bin((samples(w) >= 2).long().where(samples(w) < 5, -1).ravel(), w.ravel(), 2),
         [(2, 9)]),
    Case("histogram-tensor-bounds",
         lambda w: g.histogram(samples(w), 2, w.new_full((), 0.5), 4.5, dim=1, weight=w),
         lambda w: summed_by_bin(((samples(w) - 0.5) / 2).floor().long(), w, 2), [(2, 9)]),
    Case("histogram-edges", lambda w: g.histogram(samples(w).long(), offsets_on(w), dim=-1, weight=w),
         lambda w: summed_by_bin(torch.bucketize(samples(w), offsets_on(w), right=True) - 1, w, 4), [(2, 1)]),
]
# fmt: on
