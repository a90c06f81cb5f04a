"""What goes into the finder and what comes out, as structures of arrays."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from .geometry import PT_PER_CM


class Hits(NamedTuple):
    """One element a hit: its `time` in ns (int64) and its `tube` (int32)."""

    time: Tensor
    tube: Tensor

    def to(self, device: str | torch.device) -> "Hits":
        return Hits(self.time.to(device), self.tube.to(device))


class Tracks(NamedTuple):
    """Circles through the origin, in order of time. All but `hit_ids` have one element a track.

    Attributes:
        time: Of the track's earlier triplet, in ns. Its event was at most a drift time before.
        curvature: In 1/cm; positive turns anticlockwise.
        direction_x: With `direction_y`, the unit vector along which the track leaves the origin.
        z_slope: cm along the beam for each cm of the circle. NaN for a track with no skewlet.
        hit_count: How many axial hits the track won.
        hit_ids: Those hits, track after track, by their position in the stream.
    """

    time: Tensor
    curvature: Tensor
    direction_x: Tensor
    direction_y: Tensor
    z_slope: Tensor
    hit_count: Tensor
    hit_ids: Tensor

    @property
    def pt(self) -> Tensor:
        """Transverse momentum in MeV/c. Infinite for a straight track."""
        return PT_PER_CM / self.curvature.abs()

    @property
    def azimuth(self) -> Tensor:
        return torch.atan2(self.direction_y, self.direction_x)

    def to(self, device: str | torch.device) -> "Tracks":
        return Tracks(*(column.to(device) for column in self))


def concatenate(parts: Sequence[Tracks], device: torch.device) -> Tracks:
    if not parts:
        dtypes = (torch.int64, *[torch.float32] * 4, torch.int32, torch.int64)
        return Tracks(*(torch.empty(0, dtype=dtype, device=device) for dtype in dtypes))
    return parts[0] if len(parts) == 1 else Tracks(*map(torch.cat, zip(*parts, strict=True)))
