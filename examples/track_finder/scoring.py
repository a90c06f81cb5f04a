"""Compares the tracks that were found with the simulator's truth."""

from dataclasses import dataclass

import numpy as np

from .data import Tracks
from .geometry import LAYERS, geometry
from .simulator import NOISE, Simulation

FAKE = -1

_LAYERS_TO_COUNT = 10
_PURITY_PERCENT = 70


@dataclass(frozen=True)
class Score:
    """A ratio or an error is None where there is nothing to take it over.

    Attributes:
        particles: Those that count: with hits in 10 axial layers.
        tracks: All that were found.
        efficiency: The share of `particles` that a track matches.
        fake_rate: The share of `tracks` that match no particle, or one that is matched already.
        pt_error: The median of |found / true - 1| over the matches.
        z_slope_error: The median of |found - true| over the matches that have a z slope.
        z_slope_share: The share of the matches that have one.
    """

    particles: int
    tracks: int
    efficiency: float | None
    fake_rate: float | None
    pt_error: float | None
    z_slope_error: float | None
    z_slope_share: float | None


def match(tracks: Tracks, simulation: Simulation) -> np.ndarray:
    """Each track's particle, or `FAKE`. A match holds half of the particle's axial hits, at 70% purity."""
    particle_count = len(simulation.particles.time)
    hit_count = tracks.hit_count.cpu().numpy()
    track = np.repeat(np.arange(len(hit_count)), hit_count)
    source = simulation.source[tracks.hit_ids.cpu().numpy()]
    pairs, shared = np.unique((track * particle_count + source)[source != NOISE], return_counts=True)
    track, particle = np.divmod(pairs, particle_count)

    axial_hits = np.bincount(_axial_hits(simulation)[0], minlength=particle_count)
    is_match = (2 * shared >= axial_hits[particle]) & (100 * shared >= _PURITY_PERCENT * hit_count[track])
    particle, first = np.unique(particle[is_match], return_index=True)
    matches = np.full(len(hit_count), FAKE)
    matches[track[is_match][first]] = particle
    return matches


def score(tracks: Tracks, simulation: Simulation) -> Score:
    truth = simulation.particles
    has_layer = np.zeros((len(truth.time), LAYERS), dtype=bool)
    has_layer[_axial_hits(simulation)] = True
    counted = np.flatnonzero(has_layer.sum(axis=1) >= _LAYERS_TO_COUNT)

    matches = match(tracks, simulation)
    is_real = matches != FAKE
    particle = matches[is_real]
    with np.errstate(divide="ignore", invalid="ignore"):  # A straight track has no finite pT.
        pt_error = abs(abs(truth.curvature[particle] / tracks.curvature.cpu().numpy()[is_real]) - 1)
    z_slope_error = abs(tracks.z_slope.cpu().numpy()[is_real] - truth.z_slope[particle])
    return Score(
        particles=len(counted),
        tracks=len(matches),
        efficiency=_share(np.isin(counted, particle)),
        fake_rate=_share(~is_real),
        pt_error=_median(pt_error),
        z_slope_error=_median(z_slope_error),
        z_slope_share=_share(~np.isnan(z_slope_error)),
    )


def _axial_hits(simulation: Simulation) -> tuple[np.ndarray, np.ndarray]:
    """The particle and the layer of each axial hit that is not noise."""
    tube = simulation.hits.tube.numpy()
    is_wanted = geometry().is_axial[tube] & (simulation.source != NOISE)
    return simulation.source[is_wanted], geometry().layer[tube[is_wanted]]


def _share(flags: np.ndarray) -> float | None:
    return float(flags.mean()) if len(flags) else None


def _median(errors: np.ndarray) -> float | None:
    known = errors[~np.isnan(errors)]
    return float(np.median(known)) if len(known) else None
