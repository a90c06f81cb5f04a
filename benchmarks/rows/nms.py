"""Non-maximum suppression, beside torchvision. Both sides wait for the number of kept boxes."""

from collections.abc import Iterator
from functools import partial

import torch
import torchvision

from torch_gpuops import nms

from ..boxes import KINDS, clustered, nms_of_each_group
from ..case import Case, Clock, Peer, row

_THRESHOLD = 0.5


def _peer_clock(device: str) -> Clock:
    return "brief" if device == "cuda" else "wall"


def _one_group(kind: str, count: int, device: str) -> Case:
    boxes, scores = KINDS[kind](count, device), torch.rand(count, device=device)
    theirs = partial(torchvision.ops.nms, boxes, scores, _THRESHOLD)
    return Case(
        f"nms of {count:,} {kind} boxes",
        partial(nms, boxes, scores, _THRESHOLD),
        lambda result: result.indices.equal(theirs()),
        {"torchvision": Peer(theirs, clock=_peer_clock(device))},
        clock="wall",
    )


def _many_groups(count: int, group_count: int, device: str) -> Case:
    boxes, scores = clustered(count, device), torch.rand(count, device=device)
    groups = torch.randint(group_count, [count], device=device)
    theirs = partial(torchvision.ops.batched_nms, boxes, scores, groups, _THRESHOLD)
    return Case(
        f"nms of {count:,} clustered boxes in {group_count} groups",
        partial(nms, boxes, scores, _THRESHOLD, groups=groups),
        lambda result: result.indices.equal(nms_of_each_group(boxes, scores, groups, _THRESHOLD)),
        {"torchvision": Peer(theirs, clock=_peer_clock(device))},
        clock="wall",
    )


@row("nms/one-group")
def _of_one_class() -> Iterator[Case]:
    for count in (1000, 5000, 30_000, 100_000):
        for kind in KINDS:
            yield _one_group(kind, count, "cuda")


@row("nms/many-groups")
def _of_a_batch() -> Iterator[Case]:
    yield _many_groups(5000, 80, "cuda")
    yield _many_groups(240_000, 640, "cuda")


@row("nms/boxes", "cpu")
def _on_the_cpu() -> Iterator[Case]:
    yield _one_group("scattered", 5000, "cpu")
    yield _one_group("clustered", 1000, "cpu")
    yield _many_groups(30_000, 80, "cpu")
