"""The triplet finder, for one bunch of hits that are in order of time.

The example's kernels compute a fixed number of values for each item. Whatever changes the order or the
number of items is an operator of torch_gpuops.
"""

import torch
from torch import Tensor

from torch_gpuops import compact, expand_counts, group_by, prefix_sum

from .data import Hits, Tracks
from .kernels import Candidates, Detector, TubeIndex, ops

_PERCENT_TO_WIN = 60


def find_in_bunch(detector: Detector, hits: Hits, ids: Tensor, begin: int, end: int) -> Tracks:
    """The tracks whose time is in `[begin, end)`. Hits on either side of that are there to compete."""
    index, hit_in_slot = index_by_tube(detector, hits)
    candidates = make_candidates(detector, index, hits)

    is_accepted, hit_count, penalty = ops.grade(detector, index, candidates)
    (hit_count, penalty, *accepted), _ = compact([hit_count, penalty, *candidates], is_accepted)

    # A claim is a candidate and one of its hits.
    claimant, _, _ = expand_counts(hit_count)
    slot = ops.list_hits(detector, index, accepted, prefix_sum(hit_count, exclusive=True), len(claimant))
    is_won = _settle_claims(penalty, claimant, slot, len(ids))
    wins = torch.zeros_like(hit_count).index_add_(0, claimant, is_won.int())

    time = Candidates(*accepted).early
    is_track = (100 * wins >= _PERCENT_TO_WIN * hit_count) & (time >= begin) & (time < end)
    (wins, *kept), _ = compact([wins, *accepted], is_track)
    won_slot, _ = compact(slot, is_won & is_track[claimant])

    tracks = Candidates(*kept)
    return Tracks(
        time=tracks.early,
        curvature=tracks.curvature,
        direction_x=tracks.direction_x,
        direction_y=tracks.direction_y,
        z_slope=ops.fit_z_slopes(detector, index, tracks),
        hit_count=wins,
        hit_ids=ids[hit_in_slot[won_slot]],
    )


def index_by_tube(detector: Detector, hits: Hits) -> tuple[TubeIndex, Tensor]:
    """The index, and the hit in each of its slots. Grouping is stable, so a tube's hits stay in order."""
    hit_in_slot, _, offsets = group_by(hits.tube, len(detector.x))
    return TubeIndex(offsets, hits.time[hit_in_slot]), hit_in_slot


def make_candidates(detector: Detector, index: TubeIndex, hits: Hits) -> Candidates:
    """A circle for each pair of triplets that are close in time and azimuth."""
    is_triplet, *columns = ops.make_triplets(detector, index, hits.time, hits.tube)
    triplets, _ = compact([hits.time, *columns], is_triplet)
    first, rank, _ = expand_counts(ops.count_partners(triplets))
    return Candidates(*ops.make_circles(triplets, first, rank))


def _settle_claims(penalty: Tensor, claimant: Tensor, slot: Tensor, slot_count: int) -> Tensor:
    """Whether each claim is the best one on its hit. Of equal candidates the earlier wins, in any bunch."""
    standing = (penalty[claimant].long() << 32) | claimant
    best = standing.new_full([slot_count], torch.iinfo(torch.int64).max)
    best.scatter_reduce_(0, slot, standing, "amin")
    return standing == best[slot]
