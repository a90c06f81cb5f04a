"""The differentiable functions of the family `reduce`, beside the same computation in plain torch."""

import math

import torch

import torch_gpuops as g
from tests.support.gradients import Case, offsets_on, pattern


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


# fmt: off
CASES = [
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
]
# fmt: on
