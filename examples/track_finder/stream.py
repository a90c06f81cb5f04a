"""Cuts a stream of any length into overlapping bunches, and finds the tracks of each."""

import torch
from torch import Tensor

from torch_gpuops import radix_sort_pairs

from .data import Hits, Tracks, concatenate
from .finder import find_in_bunch
from .geometry import DRIFT_NS
from .kernels import prepare

DEFAULT_BUNCH_NS = 10_000_000
"""A bunch costs a fixed number of launches, so it should hold enough hits to keep a GPU busy."""

# A track's hits are within one drift time of it, its rivals for them within two, their second triplets
# within three, and the hits of those within four. Nothing further away can change it.
_OVERLAP_NS = 4 * DRIFT_NS
_TIME_LIMIT = 1 << 61


class TrackFinder:
    """Takes a stream piece by piece, and holds only the hits that are still needed.

    The tracks depend neither on `bunch_ns` nor on where the stream is cut into pieces.
    """

    def __init__(self, device: str | torch.device, bunch_ns: int = DEFAULT_BUNCH_NS) -> None:
        if not 0 < bunch_ns <= _TIME_LIMIT:
            raise ValueError(f"bunch_ns must be from 1 to 2^61, got {bunch_ns}")
        self._detector = prepare(torch.device(device))
        self._device = self._detector.x.device
        self._bunch_ns = bunch_ns
        self._pieces: list[list[Tensor]] = []  # The time, tube and id of the hits that are held.
        self._is_sorted = True
        self._hits_seen = 0
        self._latest = 0  # The time of the latest hit.
        self._done = 0  # All tracks before this time have been returned.
        self._is_finished = False

    def push(self, hits: Hits) -> Tracks:
        """Takes the next hits, in any order, and returns the tracks of the bunches that they complete.

        No hit may be more than a drift time before the latest hit of an earlier push. Hits that are refused
        leave the finder as it was.
        """
        self._latest = self._check(hits)
        count = len(hits.time)
        if count:
            ids = torch.arange(self._hits_seen, self._hits_seen + count, device=self._device)
            # Copies, so that the caller may fill the same buffers again.
            self._pieces.append([*(column.to(self._device, copy=True) for column in hits), ids])
            self._hits_seen += count
            self._is_sorted = False
        return self._find_until(self._latest - DRIFT_NS - _OVERLAP_NS)

    def finish(self) -> Tracks:
        """Ends the stream, and returns the remaining tracks."""
        self._is_finished = True
        tracks = self._find_until(self._latest + self._bunch_ns)
        self._pieces = []
        return tracks

    def _check(self, hits: Hits) -> int:
        """Returns the latest time of the stream with these hits in it."""
        time, tube = hits
        if self._is_finished:
            raise ValueError("the stream is finished: make a new TrackFinder for more hits")
        if (time.dtype, tube.dtype) != (torch.int64, torch.int32):
            raise TypeError(f"time must be int64 and tube int32, got {time.dtype} and {tube.dtype}")
        if time.dim() != 1 or time.shape != tube.shape:
            raise ValueError(f"time and tube must be 1-D and equally long, got {time.shape} and {tube.shape}")
        if len(time) == 0:
            return self._latest
        first, last, lowest, highest = torch.stack([*time.aminmax(), *tube.aminmax()]).tolist()
        if lowest < 0 or highest >= len(self._detector.x):
            raise ValueError(f"tube must be from 0 to {len(self._detector.x) - 1}, got {lowest} to {highest}")
        if first < 0 or last > _TIME_LIMIT:
            raise ValueError(f"time must be from 0 to 2^61, got {first} to {last}")
        if first < self._latest - DRIFT_NS:
            raise ValueError(
                f"time must be at most {DRIFT_NS} ns before the latest so far, {self._latest}, got {first}"
            )
        return max(last, self._latest)

    def _find_until(self, horizon: int) -> Tracks:
        """Works through the bunches that end by `horizon`."""
        found = []
        while self._pieces and self._done + self._bunch_ns <= horizon:
            time, tube, ids = self._sorted_hits()
            begin, end = self._done, self._done + self._bunch_ns
            edges = time.new_tensor([begin - _OVERLAP_NS, begin, end - _OVERLAP_NS, end, end + _OVERLAP_NS])
            first, own, needed_again, following, last = torch.searchsorted(time, edges).tolist()
            if own < following:
                bunch = Hits(time[first:last], tube[first:last])
                found.append(find_in_bunch(self._detector, bunch, ids[first:last], begin, end))
            self._pieces = [[column[needed_again:] for column in (time, tube, ids)]]
            # A track has the time of one of its hits, so a pause in the stream can be skipped.
            self._done = min(int(time[following]), horizon) if following < len(time) else horizon
        return concatenate(found, self._device)

    def _sorted_hits(self) -> list[Tensor]:
        if not self._is_sorted:
            time, *others = map(torch.cat, zip(*self._pieces, strict=True))
            time, others = radix_sort_pairs(time, others, end_bit=max(self._latest.bit_length(), 1))
            self._pieces, self._is_sorted = [[time, *others]], True
        return self._pieces[0]


def find_tracks(hits: Hits, bunch_ns: int = DEFAULT_BUNCH_NS) -> Tracks:
    """All tracks of a stream that is in memory, on the device that it is on."""
    finder = TrackFinder(hits.time.device, bunch_ns)
    return concatenate([finder.push(hits), finder.finish()], hits.time.device)
