"""Defines the example's own operators, and builds them from `track_kernels/`.

A `Tensor[]` is a structure of arrays: the tuples here, whose C++ twins are in `track_kernels/tables.h`.
"""

import functools
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

import torch_gpuops

from .geometry import PIVOT_LAYERS, geometry

SOURCES = Path(__file__).parent / "track_kernels"

_library = torch.library.Library("track_finder", "DEF")
_library.define("make_triplets(Tensor[] detector, Tensor[] index, Tensor time, Tensor tube) -> Tensor[]")
_library.define("count_partners(Tensor[] triplets) -> Tensor")
_library.define("make_circles(Tensor[] triplets, Tensor first, Tensor rank) -> Tensor[]")
_library.define("grade(Tensor[] detector, Tensor[] index, Tensor[] candidates) -> Tensor[]")
_library.define(
    "list_hits(Tensor[] detector, Tensor[] index, Tensor[] candidates, Tensor offsets, int total) -> Tensor"
)
_library.define("fit_z_slopes(Tensor[] detector, Tensor[] index, Tensor[] candidates) -> Tensor")

ops = torch.ops.track_finder


class Detector(NamedTuple):
    """The geometry on a device. `pivot` is 0, 1 or 2 for a tube of a pivot layer, and otherwise -1."""

    x: Tensor
    y: Tensor
    normal_x: Tensor
    normal_y: Tensor
    distance: Tensor
    pitch: Tensor
    skew: Tensor
    row_start: Tensor
    row_first_tube: Tensor
    neighbours: Tensor
    pivot: Tensor


class TubeIndex(NamedTuple):
    """The hits of tube `i` are the *slots* from `offsets[i]` to `offsets[i + 1]`, in order of `time`."""

    offsets: Tensor
    time: Tensor


class Candidates(NamedTuple):
    """Circles, with the times of the two triplets that made each."""

    early: Tensor
    late: Tensor
    curvature: Tensor
    direction_x: Tensor
    direction_y: Tensor


@functools.cache
def prepare(device: torch.device) -> Detector:
    """Loads the kernels for a device, building them the first time, and copies the geometry to it."""
    torch_gpuops.load_extension(SOURCES, device)
    tubes = geometry()
    pivot = np.select([tubes.layer == layer for layer in PIVOT_LAYERS], range(len(PIVOT_LAYERS)), -1)
    points = (tubes.centre.real, tubes.centre.imag, tubes.normal.real, tubes.normal.imag)
    reals = (*points, tubes.distance, tubes.pitch, tubes.skew, tubes.row_start)
    integers = (tubes.row_first_tube, tubes.neighbours, pivot)
    arrays = [*(a.astype(np.float32) for a in reals), *(a.astype(np.int32) for a in integers)]
    return Detector(*(torch.from_numpy(array).to(device) for array in arrays))
