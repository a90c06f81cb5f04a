"""Every function that has a gradient, beside the same computation in plain torch."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pytest
import torch
from torch.nn import functional

import torch_gpuops as g
from tests.operators import tensors_in

OFFSETS = [1, 1, 4, 9, 11]


@dataclass(frozen=True)
class Case:
    """`ours` and `torchs` take float tensors of `shapes`, and return a tensor or a list of them."""

    name: str
    ours: Callable
    torchs: Callable
    shapes: list
    waits: bool = False

    def inputs(self, device, dtype=torch.float64):
        """The values lie in (0, 1), and far enough apart for finite differences to keep their order."""

        def spread(shape):
            count = math.prod(shape)
            return ((torch.randperm(count) + 0.3 + 0.4 * torch.rand(count)) / count).reshape(shape)

        return [spread(shape).to(device, dtype).requires_grad_() for shape in self.shapes]


def each_case(cases):
    return pytest.mark.parametrize("case", cases, ids=lambda case: case.name)


def pattern(like, *shape, modulus=3):
    """Integers from 0 to below `modulus` that look random, and that are made on the device."""
    positions = torch.arange(math.prod(shape), device=like.device).view(shape)
    return (positions * positions // 3 + positions) % modulus


def offsets_on(like):
    return torch.stack([torch.full((), offset, device=like.device) for offset in OFFSETS])


def by_segment(function, x):
    cuts = sorted({*range(OFFSETS[0] + 1), *OFFSETS, *range(OFFSETS[-1], len(x) + 1)})
    return torch.cat([function(part) for part in x.tensor_split(cuts[1:-1])])


def padded(kept, size, fill):
    return torch.cat([kept, kept.new_full([size, *kept.shape[1:]], fill)])[:size]


def top_p(logits, k, p):
    ordered, order = logits.sort(descending=True)
    masses = ordered[..., :k].softmax(-1)
    is_dropped = functional.pad(masses.cumsum(-1) - masses >= p, (0, logits.shape[-1] - k), value=True)
    return logits.masked_fill(is_dropped.scatter(-1, order, is_dropped), -math.inf)


def summed_by_bin(bins, weight, size):
    """Rows are the leading dimensions, and a bin of `size` is dropped."""
    bins = bins.where((bins >= 0) & (bins < size), size)
    sums = weight.new_zeros([*bins.shape[:-1], size + 1]).scatter_add(-1, bins, weight.expand(bins.shape))
    return sums[..., :size].double()


def extended(x, dim, before, after, padding_mode):
    mode = {"reflect": "reflect", "replicate": "edge"}[padding_mode]
    positions = np.pad(np.arange(x.shape[dim]), (before, after), mode)
    return x.index_select(dim, torch.from_numpy(positions).to(x.device))


def rank_filter(x, rank, footprint, padding_mode="reflect"):
    first = x.dim() - footprint.dim()
    for dim, size in enumerate(footprint.shape, first):
        x = extended(x, dim, size // 2, (size - 1) // 2, padding_mode).unfold(dim, size, 1)
    return x[..., footprint.bool()].sort(stable=True).values[..., rank]


def blur(image, sizes, sigmas, padding_mode="reflect"):
    sigmas = torch.as_tensor(sigmas, dtype=image.dtype, device=image.device).expand(*image.shape[:-3], 2)
    for dim, size, sigma in zip((-1, -2), sizes, sigmas.unbind(-1), strict=True):
        offsets = torch.arange(size, device=image.device) - size // 2
        taps = (-0.5 * (offsets / sigma[..., None, None, None, None]) ** 2).softmax(-1)
        image = (extended(image, dim, size // 2, size // 2, padding_mode).unfold(dim, size, 1) * taps).sum(-1)
    return image


def gray(image):
    return (
        0.299 * image[..., 0, :, :] + 0.587 * image[..., 1, :, :] + 0.114 * image[..., 2, :, :]
    ).unsqueeze(-3)


def quantiles(interpolation):
    levels = [0.0, 0.3, 0.31, 0.9]
    return Case(
        f"quantile-{interpolation}",
        lambda x: g.quantile(x, levels, 0, interpolation=interpolation),
        lambda x: torch.quantile(x, x.new_tensor(levels), 0, interpolation=interpolation),
        [(8, 2)],
    )


def by_group(op, values, ids, size):
    """Each group's reduction, from a [size, entries, ...] tensor. A group with no entries gets 0."""
    is_member = (torch.arange(size, device=ids.device)[:, None] == ids)[(..., *[None] * (values.dim() - 1))]
    if op == "logsumexp":
        return by_group("sum", values.exp(), ids, size).where(is_member.any(1), 1).log()
    if op == "mean":
        return by_group("sum", values, ids, size) / is_member.sum(1).clamp(min=1)
    members = values.where(is_member, {"sum": 0, "prod": 1, "min": math.inf, "max": -math.inf}[op])
    if op == "prod":  # torch's own has no second derivative at 0.
        return math.prod(members.unbind(1)).where(is_member.any(1), 0)
    return {"sum": torch.sum, "min": torch.amin, "max": torch.amax}[op](members, 1).where(is_member.any(1), 0)


def softmax_in_groups(x, ids, size):
    return (x - by_group("logsumexp", x, ids, size)[ids]).exp()


def keys(like, count):
    """Ids for 4 groups, of which the last is empty. Some are -1."""
    return pattern(like, count, modulus=4) - 1


def segments(like):
    """The ids that OFFSETS give to 13 entries."""
    return torch.bucketize(torch.arange(13, device=like.device), offsets_on(like), right=True) - 1


def sources(like, count):
    return pattern(like, count, modulus=7) % len(like)


def messages(op):
    return Case(
        f"reduce_by_key-{op}",
        lambda x, w: g.reduce_by_key(x, keys(x, 9), 4, op, gather=sources(x, 9), weight=w, fill=0),
        lambda x, w: by_group(op, x[sources(x, 9)] * w[..., None], keys(x, 9), 4),
        [(5, 2, 2), (9, 2)],
    )


def samples(like):
    return pattern(like, 2, 9, modulus=7).float()


CROSS = torch.tensor([[0, 1, 0, 0], [1, 1, 1, 1], [0, 1, 0, 0]])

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
    Case("top_k_top_p", lambda x: g.top_k_top_p(3 * x, 5, 0.7).softmax(-1),
         lambda x: top_p(3 * x, 5, 0.7).softmax(-1), [(2, 8)]),
    Case("prefix_sum", lambda x: g.prefix_sum(x, 0), lambda x: x.cumsum(0), [(5, 2)]),
    Case("prefix_sum-exclusive-reverse", lambda x: g.prefix_sum(x, exclusive=True, reverse=True),
         lambda x: x.flip(-1).cumsum(-1).flip(-1) - x, [(2, 5)]),
    Case("ragged_prefix_sum", lambda x: g.ragged_prefix_sum(x, offsets_on(x), exclusive=True),
         lambda x: by_segment(lambda part: part.cumsum(0) - part, x), [(13, 2)]),
    *map(messages, ["mean", "max"]),
    Case("reduce_by_key-prod", lambda x: g.reduce_by_key(x, keys(x, 9), 4, "prod", fill=0),
         lambda x: by_group("prod", x, keys(x, 9), 4), [(9,)]),
    Case("ragged_reduce", lambda x, w: g.ragged_reduce(x, offsets_on(x), weight=w),
         lambda x, w: by_group("sum", x * w[:, None], segments(x), 4), [(13, 2), (13,)]),
    Case("ragged_reduce-logsumexp", lambda x: g.ragged_reduce(x, offsets_on(x), "logsumexp", fill=0),
         lambda x: by_group("logsumexp", x, segments(x), 4), [(13, 2)]),
    Case("arg_reduce_by_key", lambda x: g.arg_reduce_by_key(x, keys(x, 9), 2, "min")[0],
         lambda x: by_group("min", x, keys(x, 9), 2), [(9, 2)]),
    Case("ragged_arg_reduce", lambda x: g.ragged_arg_reduce(x, offsets_on(x))[0][1:],
         lambda x: by_group("max", x, segments(x), 4)[1:], [(13,)]),
    Case("softmax_by_key", lambda x: g.softmax_by_key(x, keys(x, 9), 4),
         lambda x: softmax_in_groups(x, keys(x, 9), 4) * (keys(x, 9) >= 0)[:, None], [(9, 2)]),
    Case("ragged_softmax", lambda x: g.ragged_softmax(x, offsets_on(x), log=True)[1:11],
         lambda x: softmax_in_groups(x[1:11], segments(x)[1:11], 4).log(), [(13,)]),
    Case("gather_rows", lambda x: g.gather_rows(x, keys(x, 6).view(2, 3)),
         lambda x: (x[keys(x, 6)] * (keys(x, 6) >= 0)[:, None]).view(2, 3, 2), [(4, 2)]),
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
    Case("median_filter", g.median_filter, lambda x: rank_filter(x, 4, torch.ones(3, 3)), [(2, 3, 4)]),
    Case("median_filter-volume", lambda x: g.median_filter(x, (2, 3, 7)),
         lambda x: rank_filter(x, 21, torch.ones(2, 3, 7)), [(3, 2, 3)]),
    Case("rank_filter", lambda x: g.rank_filter(x, -2, footprint=CROSS, padding_mode="replicate"),
         lambda x: rank_filter(x, -2, CROSS, "replicate"), [(4, 5)]),
    Case("gaussian_blur", lambda x: g.gaussian_blur(x, (3, 5), (0.8, 1.5)),
         lambda x: blur(x, (3, 5), (0.8, 1.5)), [(2, 4, 5)]),
    Case("gaussian_blur-past-the-border", lambda x: g.gaussian_blur(x, 11, 3.0),
         lambda x: blur(x, (11, 11), 3.0), [(1, 2, 4)]),
    Case("gaussian_blur-replicate", lambda x: g.gaussian_blur(x, (9, 3), 2.0, "replicate"),
         lambda x: blur(x, (9, 3), 2.0, "replicate"), [(2, 5, 3)]),
    Case("gaussian_blur-one-row", lambda x: g.gaussian_blur(x, 3, 1.0, "replicate"),
         lambda x: blur(x, (3, 3), 1.0, "replicate"), [(1, 1, 2)]),
    Case("gaussian_blur-sigma", lambda x, s: g.gaussian_blur(x, (7, 3), s + 0.5),
         lambda x, s: blur(x, (7, 3), s + 0.5), [(2, 1, 4, 3), (2, 2)]),
    Case("gaussian_blur-one-sigma", lambda x, s: g.gaussian_blur(x, 3, s + 0.5, "replicate"),
         lambda x, s: blur(x, (3, 3), s + 0.5, "replicate"), [(2, 1, 3, 3), ()]),
    Case("rgb_to_grayscale", g.rgb_to_grayscale, gray, [(2, 3, 2, 2)]),
    Case("rgb_to_grayscale-alpha", lambda x: g.rgb_to_grayscale(x, 3), lambda x: gray(x).expand(3, -1, -1),
         [(4, 2, 2)]),
]
# fmt: on


def gradients_of(function, inputs, seed=1):
    """The results, and the gradients of a loss that weighs each of their elements differently."""
    results = tensors_in(function(*inputs))
    generator = torch.Generator().manual_seed(seed)
    weights = [(torch.randint(1, 9, one.shape, generator=generator) / 4).to(one) for one in results]
    return results, torch.autograd.grad(results, inputs, weights, materialize_grads=True)
