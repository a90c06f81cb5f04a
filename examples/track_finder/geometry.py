"""The straw tubes of the PANDA tracker: 26 hexagonal layers, each six straight rows. Lengths are in cm."""

import functools
import math
from dataclasses import dataclass

import numpy as np

SECTORS = 6
LAYERS = 26
SKEWED_LAYERS = range(8, 16)
PIVOT_LAYERS = (1, 6, 17)
PITCH = 1.01
TUBE_RADIUS = 0.5
DRIFT_NS = 200
Z_CENTRE = 35.0
HALF_LENGTH = 75.0
PT_PER_CM = 5.996  # MeV/c for each cm of a track's radius, in 2 T.

_ROW_SPACING = PITCH * math.sqrt(3) / 2
_OUTER_RADIUS = 40.5
_SKEW = math.radians(3)
_DOUBLE_LAYER_GAP = 1.254
_CORNER_CLEARANCE = 0.6  # Skewed tubes are cut off this far from their sector's edge,
_PIPE_CLEARANCE = 2.54  # and this far from the plane x = 0, where the target's pipe is.


@dataclass(frozen=True)
class Geometry:
    """Tubes are numbered by sector, then by layer, then anticlockwise. Points are complex: x + iy.

    Attributes:
        centre: Where each tube's axis meets the plane z = `Z_CENTRE`.
        sector: Each tube's sector.
        layer: Each tube's layer.
        neighbours: The six tubes around each axial tube, or -1.
        z_range: Each tube's two ends.
        normal: The outward unit normal of each sector's rows.
        distance: Each layer's distance from the beam.
        pitch: The spacing of each layer's tubes.
        skew: How far each layer's tubes move anticlockwise for each cm of z.
        row_first_tube: The first tube of row `sector * LAYERS + layer`, and at the end the number of tubes.
        row_start: How far that tube is, anticlockwise, from the foot of the normal.
    """

    centre: np.ndarray
    sector: np.ndarray
    layer: np.ndarray
    neighbours: np.ndarray
    z_range: np.ndarray
    normal: np.ndarray
    distance: np.ndarray
    pitch: np.ndarray
    skew: np.ndarray
    row_first_tube: np.ndarray
    row_start: np.ndarray

    @property
    def tube_count(self) -> int:
        return len(self.centre)

    @property
    def is_axial(self) -> np.ndarray:
        return self.skew[self.layer] == 0

    def axis_at(self, z: np.ndarray | float) -> np.ndarray:
        """Where each tube's axis meets a plane of constant z."""
        return self.centre + 1j * self.normal[self.sector] * self.skew[self.layer] * (z - Z_CENTRE)


@functools.cache
def geometry() -> Geometry:
    normal = np.exp(2j * np.pi * np.arange(SECTORS) / SECTORS)
    distance = np.array([_distance(layer) for layer in range(LAYERS)])
    skew = np.zeros(LAYERS)
    skew[SKEWED_LAYERS] = math.tan(_SKEW) * np.tile([-1, -1, 1, 1], 2)
    pitch = PITCH * np.hypot(1, skew)
    rows = [
        _skewed_row(sector, layer, pitch[layer], skew[layer]) if skew[layer] else _axial_row(sector, layer)
        for sector in range(SECTORS)
        for layer in range(LAYERS)
    ]
    counts = [len(along) for along, _ in rows]
    sectors, layers = np.divmod(np.repeat(np.arange(len(rows)), counts), LAYERS)
    centre = (distance[layers] + 1j * np.concatenate([along for along, _ in rows])) * normal[sectors]
    return Geometry(
        centre=centre,
        sector=sectors,
        layer=layers,
        neighbours=_neighbours(centre, skew[layers] == 0),
        z_range=np.concatenate([ends for _, ends in rows]),
        normal=normal,
        distance=distance,
        pitch=pitch,
        skew=skew,
        row_first_tube=np.cumsum([0, *counts]),
        row_start=np.array([along[0] for along, _ in rows]),
    )


def _hexagon(layer: int) -> int:
    """Axial tubes lie on one triangular lattice. A layer is the hexagon of this many steps a side."""
    return layer + (19 if layer < SKEWED_LAYERS.start else 21)


def _distance(layer: int) -> float:
    if layer not in SKEWED_LAYERS:
        return _hexagon(layer) * _ROW_SPACING
    double_layer, half = divmod(layer - SKEWED_LAYERS.start, 2)
    first = _distance(SKEWED_LAYERS.start - 1) + PITCH
    return first + double_layer * (_ROW_SPACING + _DOUBLE_LAYER_GAP) + half * _ROW_SPACING


def _axial_row(sector: int, layer: int) -> tuple[np.ndarray, np.ndarray]:
    """The positions of a row's tubes along it, and their ends in z."""
    steps = _hexagon(layer)
    along = (np.arange(steps + 1) - steps / 2) * PITCH
    if sector % 3 == 0:  # The corners belong to the slanted sectors.
        along = along[1:-1]
    centre = (_distance(layer) + 1j * along) * np.exp(2j * np.pi * sector / SECTORS)
    along = along[(abs(centre.real) > 2.5 * _ROW_SPACING) & (abs(centre) <= _OUTER_RADIUS)]
    return along, np.tile([Z_CENTRE - HALF_LENGTH, Z_CENTRE + HALF_LENGTH], (len(along), 1))


def _skewed_row(sector: int, layer: int, pitch: float, skew: float) -> tuple[np.ndarray, np.ndarray]:
    """The same for a skewed row, whose outer tubes are short: they end where they would leave the sector."""
    half_side = _distance(layer) / math.sqrt(3)
    at_corner = half_side - _CORNER_CLEARANCE
    at_pipe = half_side - _PIPE_CLEARANCE * 2 / math.sqrt(3)
    edges = np.array([(-at_corner, at_corner), (-at_corner, at_pipe), (-at_pipe, at_corner)][sector % 3])
    along = (np.arange(-30, 31) + layer % 2 / 2) * pitch
    ends = Z_CENTRE + np.sort((edges - along[:, None]) / skew).clip(-HALF_LENGTH, HALF_LENGTH)
    exists = ends[:, 1] > ends[:, 0]
    return along[exists], ends[exists]


def _neighbours(centre: np.ndarray, is_axial: np.ndarray) -> np.ndarray:
    def site(point: complex) -> tuple[int, int]:
        return round(point.real / _ROW_SPACING), round(2 * point.imag / PITCH)

    tube_at = {site(centre[tube]): tube for tube in np.flatnonzero(is_axial)}
    neighbours = np.full((len(centre), 6), -1)
    steps = [(0, 2), (1, 1), (1, -1), (0, -2), (-1, -1), (-1, 1)]
    for (column, height), tube in tube_at.items():
        neighbours[tube] = [tube_at.get((column + right, height + up), -1) for right, up in steps]
    return neighbours
