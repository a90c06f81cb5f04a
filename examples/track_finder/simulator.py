"""A toy simulation of the tracker's stream: helices from the origin, with no material and no decays."""

from dataclasses import dataclass

import numpy as np
import torch

from .data import Hits
from .geometry import DRIFT_NS, LAYERS, PT_PER_CM, SECTORS, TUBE_RADIUS, Z_CENTRE, geometry

NOISE = -1

_TRACKS_PER_EVENT = 4
_PT_RANGE = (200, 1500)  # MeV/c.
_Z_SLOPE_RANGE = (-0.75, 1.5)  # Such tracks leave through the barrel, not through its ends.
_TUBE_EFFICIENCY = 0.98
_DEAD_NS = 200
_NOISE_SHARE = 0.05
_SINGLE_SPACING_NS = 10 * DRIFT_NS


@dataclass(frozen=True)
class Particles:
    """One element a particle.

    Attributes:
        time: Of its event, in ns.
        azimuth: Of its first direction.
        curvature: In 1/cm; positive turns anticlockwise.
        z_slope: cm along the beam for each cm of its circle.
    """

    time: np.ndarray
    azimuth: np.ndarray
    curvature: np.ndarray
    z_slope: np.ndarray


@dataclass(frozen=True)
class Simulation:
    """The finder gets `hits`. The rest is the truth: `source` is each hit's particle, or `NOISE`."""

    hits: Hits
    source: np.ndarray
    particles: Particles


def simulate_stream(events: int, rate_mhz: float, seed: int) -> Simulation:
    """Events at random times, with a random number of particles each, and noise."""
    random = np.random.default_rng(seed)
    event_time = random.exponential(1000 / rate_mhz, events).cumsum().astype(np.int64)
    time = np.repeat(event_time, random.poisson(_TRACKS_PER_EVENT, events))
    return detect(_random_particles(time, random), random, _TUBE_EFFICIENCY, _NOISE_SHARE)


def simulate_single_tracks(count: int, seed: int) -> Simulation:
    """One particle at a time, in a clean detector: every tube fires, and there is no noise."""
    random = np.random.default_rng(seed)
    return detect(_random_particles(np.arange(count) * _SINGLE_SPACING_NS, random), random)


def detect(
    particles: Particles, random: np.random.Generator, efficiency: float = 1.0, noise_share: float = 0.0
) -> Simulation:
    """The hits that the particles leave. They come event by event, so only roughly in order of time."""
    passages = [_passages(particles, layer) for layer in range(LAYERS)]
    source, tube, distance = (np.concatenate(column) for column in zip(*passages, strict=True))
    fires = random.random(len(tube)) < efficiency
    source, tube, distance = source[fires], tube[fires], distance[fires]
    start = particles.time[source]
    time = start + np.rint(DRIFT_NS * (distance / TUBE_RADIUS) ** 2).astype(np.int64)

    noise_count = round(noise_share * len(tube))
    noise_time = random.integers(particles.time.max(initial=0) + DRIFT_NS, size=noise_count)
    tube = np.concatenate([tube, random.integers(geometry().tube_count, size=noise_count)])
    source = np.concatenate([source, np.full(noise_count, NOISE)])
    start, time = np.concatenate([start, noise_time]), np.concatenate([time, noise_time])

    recorded = _outside_dead_time(tube, time)
    recorded = recorded[np.argsort(start[recorded], kind="stable")]
    hits = Hits(torch.from_numpy(time[recorded]), torch.from_numpy(tube[recorded]).int())
    return Simulation(hits, source[recorded], particles)


def _random_particles(time: np.ndarray, random: np.random.Generator) -> Particles:
    count = len(time)
    return Particles(
        time=time,
        azimuth=random.uniform(-np.pi, np.pi, count),
        curvature=random.choice([-1, 1], count) * PT_PER_CM / random.uniform(*_PT_RANGE, count),
        z_slope=random.uniform(*_Z_SLOPE_RANGE, count),
    )


def _passages(particles: Particles, layer: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The particle, the tube and the distance from its wire, for each passage through a tube of a layer."""
    detector = geometry()
    height, pitch, skew = detector.distance[layer], detector.pitch[layer], detector.skew[layer]

    # Try the two sectors nearest to where each particle is at this radius, each in its own frame.
    bearing = particles.azimuth + np.arcsin(np.clip(particles.curvature * height / 2, -1, 1))
    sector = (np.floor(bearing * SECTORS / (2 * np.pi)).astype(np.int64)[:, None] + [0, 1]).ravel()
    source = np.arange(len(sector)) // 2
    angle = particles.azimuth[source] - sector * 2 * np.pi / SECTORS
    sine = np.sin(angle) + particles.curvature[source] * height  # Of the direction at the row.
    reaches = (abs(sine) < 0.99) & (np.cos(angle) > 0)
    source, sector, angle, sine = source[reaches], sector[reaches], angle[reaches], sine[reaches]
    turn = np.arcsin(sine) - angle
    along = height * np.tan(angle + turn / 2)
    z = particles.z_slope[source] * np.hypot(height, along) / np.sinc(turn / (2 * np.pi))

    # Try the four wires nearest to the crossing, where they are at its z.
    row = sector % SECTORS * LAYERS + layer
    position = (along - detector.row_start[row] - skew * (z - Z_CENTRE)) / pitch
    index = np.floor(position).astype(np.int64)[:, None] + [-1, 0, 1, 2]
    crossing, wire = np.nonzero((index >= 0) & (index < np.diff(detector.row_first_tube)[row, None]))
    index, source, sine, z = index[crossing, wire], source[crossing], sine[crossing], z[crossing]
    tube = detector.row_first_tube[row[crossing]] + index
    offset, curvature = (index - position[crossing]) * pitch, particles.curvature[source]

    cosine = np.sqrt(1 - sine**2)
    power = curvature / 2 * offset**2 - cosine * offset
    in_plane = 2 * abs(power) / (1 + np.sqrt(1 + 2 * curvature * power))
    distance = in_plane / np.sqrt((sine - particles.z_slope[source] * skew) ** 2 + cosine**2 * (1 + skew**2))
    inside = (distance <= TUBE_RADIUS) & (z >= detector.z_range[tube, 0]) & (z <= detector.z_range[tube, 1])
    return source[inside], tube[inside], distance[inside]


def _outside_dead_time(tube: np.ndarray, time: np.ndarray) -> np.ndarray:
    """The hits that are recorded. Only a recorded hit makes its tube dead."""
    key = tube * (time.max(initial=0) + _DEAD_NS) + time
    alive = np.argsort(key, kind="stable")
    while (is_close := np.diff(key[alive], prepend=-_DEAD_NS) < _DEAD_NS).any():
        alive = alive[~is_close | np.roll(is_close, 1)]
    return alive
