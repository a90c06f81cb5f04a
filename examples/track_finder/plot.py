"""An event display, beside how well the tracks' parameters are measured."""

from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import EllipseCollection
from matplotlib.figure import Figure

from .data import Tracks
from .geometry import DRIFT_NS, PT_PER_CM, TUBE_RADIUS, geometry
from .scoring import FAKE, match
from .simulator import Simulation

_PARTICLES_SHOWN = 12
_MOST_POINTS = 3000
_EDGE = 42  # cm.
_COLOURS = ["C0", "C1", "C2", "C3", "C4", "C5", "C6", "C8", "C9"]  # Without matplotlib's grey.


def save_display(tracks: Tracks, simulation: Simulation, path: Path) -> None:
    tracks = tracks.to("cpu")
    matches = match(tracks, simulation)
    figure = Figure(figsize=(13, 8.6), layout="constrained")
    axes = figure.subplot_mosaic([["event", "pt"], ["event", "z"]], width_ratios=[2, 1])
    _draw_event(axes["event"], tracks, matches, simulation)

    shown = np.flatnonzero(matches != FAKE)[:_MOST_POINTS]
    truth, particle = simulation.particles, matches[shown]
    per_gev = 1000 / PT_PER_CM
    true, found = truth.curvature[particle] * per_gev, tracks.curvature.numpy()[shown] * per_gev
    _draw_agreement(axes["pt"], true, found, "1 / pT, signed (c / GeV)", (-6, 6))
    _draw_agreement(axes["z"], truth.z_slope[particle], tracks.z_slope.numpy()[shown], "z slope", (-1.2, 2))
    path.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(path, dpi=100)


def _draw_event(axes: Axes, tracks: Tracks, matches: np.ndarray, simulation: Simulation) -> None:
    """Shows the start of the stream."""
    detector = geometry()
    time, tube = (column.numpy() for column in simulation.hits)
    end = simulation.particles.time[:_PARTICLES_SHOWN].max(initial=0) + DRIFT_NS
    _draw_tubes(axes, np.flatnonzero(detector.is_axial), "0.93")
    _draw_tubes(axes, np.flatnonzero(~detector.is_axial), "#e3ecf7")
    _draw_tubes(axes, tube[time <= end], "0.35")

    hit_ids = np.split(tracks.hit_ids.numpy(), tracks.hit_count.numpy().cumsum())
    for track in np.flatnonzero(tracks.time.numpy() <= end):
        colour = _COLOURS[track % len(_COLOURS)]
        _draw_tubes(axes, tube[hit_ids[track]], colour)
        path = _path(float(tracks.azimuth[track]), float(tracks.curvature[track]))
        axes.plot(path.real, path.imag, ":" if matches[track] == FAKE else "-", color=colour, linewidth=1)
    axes.set(xlim=(-_EDGE, _EDGE), ylim=(-_EDGE, _EDGE), aspect="equal", xlabel="x (cm)", ylabel="y (cm)")
    axes.set_title(
        f"The first {end} ns. Coloured: tracks and their axial hits (dotted: fakes). Dark: other hits.\n"
        "Skewed tubes, in blue, are drawn at their midpoints, so their hits lie beside the tracks.",
        fontsize=10,
    )


def _draw_tubes(axes: Axes, tubes: np.ndarray, colour: str) -> None:
    detector, size = geometry(), 2 * TUBE_RADIUS
    centre = detector.axis_at(detector.z_range.mean(axis=1))[tubes]
    offsets = np.column_stack([centre.real, centre.imag])
    axes.add_collection(
        EllipseCollection(
            size, size, 0, units="xy", offsets=offsets, offset_transform=axes.transData, facecolors=colour
        )
    )


def _path(azimuth: float, curvature: float) -> np.ndarray:
    arc = np.linspace(0, 1.5 * _EDGE, 200)
    half_turn = curvature * arc / 2
    points = arc * np.sinc(half_turn / np.pi) * np.exp(1j * (azimuth + half_turn))
    return points[(abs(points) < _EDGE) & (abs(half_turn) < np.pi / 2)]


def _draw_agreement(
    axes: Axes, true: np.ndarray, found: np.ndarray, name: str, limits: tuple[float, float]
) -> None:
    axes.axline((0, 0), slope=1, color="0.6", linewidth=0.8)
    axes.scatter(true, found, s=3, alpha=0.4, linewidths=0)
    axes.set(title=name, xlabel="true", ylabel="found", xlim=limits, ylim=limits)
