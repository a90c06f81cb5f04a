"""The track finder example: its geometry and simulator, its kernels against numpy, and its quality."""

import functools
import json
import re
import subprocess

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks.peers.tracks import LIBRARIES
from benchmarks.peers.tracks.grading import Grading
from examples.track_finder import kernels
from examples.track_finder.__main__ import main
from examples.track_finder.data import Hits, Tracks, concatenate
from examples.track_finder.geometry import geometry
from examples.track_finder.scoring import FAKE, match, score
from examples.track_finder.simulator import NOISE, Particles, detect, simulate_single_tracks, simulate_stream
from examples.track_finder.stream import TrackFinder, find_tracks
from tests.support import assert_same_bits, seeds

TUBES = geometry()

stream = functools.cache(simulate_stream)


def assert_same_tracks(actual, expected):
    for ours, theirs in zip(actual, expected, strict=True):
        assert_same_bits(ours, theirs)


def hit_sets(tracks):
    return [frozenset(ids.tolist()) for ids in tracks.hit_ids.cpu().split(tracks.hit_count.tolist())]


def lone_particles(azimuth, curvature, z_slope=0.3):
    azimuth, curvature, z_slope = (a.ravel() for a in np.broadcast_arrays(azimuth, curvature, z_slope))
    particles = Particles(np.arange(len(azimuth)) * 2000, azimuth, curvature, z_slope)
    return detect(particles, np.random.default_rng(0))


def noise(count, duration_ns, seed=0):
    random = np.random.default_rng(seed)
    time, tube = random.integers(duration_ns, size=count), random.integers(TUBES.tube_count, size=count)
    return Hits(torch.from_numpy(time), torch.from_numpy(tube).int())


def reference_tracks(hits):
    """The method in float64, by brute force, with centres, radii and angles. Returns the hits of each."""
    time, tube = (column.numpy() for column in hits)
    point, layer, is_axial = TUBES.centre[tube], TUBES.layer[tube], TUBES.is_axial[tube]
    triplets = []
    for hit in sorted(np.flatnonzero(np.isin(layer, [1, 6, 17])), key=time.__getitem__):
        tubes = np.unique(tube[is_axial & (abs(point - point[hit]) < 1.1) & (abs(time - time[hit]) <= 200)])
        if len(tubes) >= 3:
            triplets.append((layer[hit], time[hit], TUBES.centre[tubes].mean()))

    limits = {(1, 6): 10, (1, 17): 45, (6, 17): 25}
    candidates = []
    for i, (layer_a, time_a, a) in enumerate(triplets):
        for j, (layer_b, time_b, b) in enumerate(triplets):
            if abs(time_a - time_b) > 200 or abs(np.angle(b / a, deg=True)) > limits.get(
                (layer_a, layer_b), -1
            ):
                continue
            cross = round((a.conjugate() * b).imag, 9) or 1e-5  # A straight track gets a huge circle.
            centre = (abs(a) ** 2 * b - abs(b) ** 2 * a) / (2j * cross)
            distance = abs(abs(point - centre) - abs(centre))
            is_outgoing = (point / centre).imag * (a / centre).imag > 0
            is_in_time = (time >= max(time_a, time_b) - 200) & (time <= min(time_a, time_b) + 200)
            own = np.flatnonzero(is_axial & is_outgoing & is_in_time & (distance <= 0.6))
            if len(own) > 15 or (len(own) > 9 and abs(centre) > 25) or (len(own) > 6 and abs(centre) > 50):
                rank = -len(set(layer[own])), round(np.mean(distance[own] ** 2), 9), sorted([i, j])
                candidates.append((rank, own.tolist()))

    taken, tracks = set(), []
    for _, own in sorted(candidates):
        won = frozenset(own) - taken
        taken |= won
        if 5 * len(won) >= 3 * len(own):
            tracks.append(won)
    return tracks


def test_axial_tubes_are_the_lattice():
    i, j = np.mgrid[-50:51, -50:51].reshape(2, -1)
    point = 1.01 * (i * np.sqrt(3) / 2 + 1j * (j + i / 2))
    n = np.max(np.abs([i, j, i + j]), axis=0)
    exists = (abs(i) >= 3) & (((n >= 19) & (n <= 26)) | ((n >= 37) & (abs(point) <= 40.5)))
    separation = abs(point[exists, None] - TUBES.centre[TUBES.is_axial])
    assert separation.shape == (2798, 2798)
    assert separation.min(axis=1).max() < 1e-9
    layer = TUBES.layer[TUBES.is_axial][separation.argmin(axis=1)]
    np.testing.assert_array_equal(layer, np.where(n <= 26, n - 19, n - 21)[exists])


@pytest.mark.parametrize("z", [-39, 35, 109])
def test_no_tubes_overlap(z):
    assert TUBES.tube_count == 4542
    point = TUBES.axis_at(z)[(TUBES.z_range[:, 0] <= z) & (z <= TUBES.z_range[:, 1])].astype(np.complex64)
    assert np.count_nonzero(abs(point[:, None] - point) < 1) == len(point)


def test_simulator_fires_the_tubes_that_a_sampled_helix_passes():
    simulation = simulate_single_tracks(25, seed=3)
    truth, arc = simulation.particles, np.arange(15, 46, 0.01)
    time, tube = (column.numpy() for column in simulation.hits)
    tilt = TUBES.axis_at(1) - TUBES.axis_at(0)
    for particle, curvature in enumerate(truth.curvature):
        path = np.exp(1j * truth.azimuth[particle]) * (np.exp(1j * curvature * arc) - 1) / (1j * curvature)
        z = truth.z_slope[particle] * arc
        near = np.flatnonzero(abs(TUBES.centre[:, None] - path[::100]).min(axis=1) < 5)
        offset = path - (TUBES.axis_at(0)[near, None] + tilt[near, None] * z)
        along_wire = (offset * tilt[near, None].conj()).real ** 2 / (1 + abs(tilt[near, None]) ** 2)
        squares = abs(offset) ** 2 - along_wire
        z_there = z[squares.argmin(axis=1)]
        is_there = (z_there > TUBES.z_range[near, 0]) & (z_there < TUBES.z_range[near, 1])
        drift = dict(zip(near[is_there], 800 * squares.min(axis=1)[is_there], strict=True))

        own = simulation.source == particle
        assert {tube for tube, ns in drift.items() if ns < 198} <= set(tube[own])
        np.testing.assert_allclose(time[own] - truth.time[particle], [drift[t] for t in tube[own]], atol=2)


def test_simulator_has_dead_time_and_noise():
    simulation = stream(1000, 20, 0)
    time, tube = (column.numpy() for column in simulation.hits)
    assert np.diff(np.sort(tube.astype(np.int64) << 32 | time)).min() == 200
    assert np.mean(simulation.source == NOISE) == pytest.approx(0.048, abs=0.004)
    assert len(simulation.particles.time) == pytest.approx(4000, rel=0.05)
    assert time.max() == pytest.approx(50_000, rel=0.1)


def test_scoring_needs_half_the_hits_at_70_percent_purity():
    simulation = lone_particles([0.2, 2.2, 3.2], 0.01)
    is_axial = TUBES.is_axial[simulation.hits.tube.numpy()]
    a, b, c = (np.flatnonzero(is_axial & (simulation.source == i)).tolist() for i in range(3))
    pure_enough, too_few, impure = a[:14] + b[:6], b[: (len(b) - 1) // 2], c[:13] + b[:6]
    lists = [pure_enough, too_few, impure, a]
    ones = torch.ones(len(lists))
    ids = torch.tensor([hit for hits in lists for hit in hits])
    tracks = Tracks(ones.long(), ones / 80, ones, ones, ones, torch.tensor([*map(len, lists)]), ids)
    assert match(tracks, simulation).tolist() == [0, FAKE, FAKE, FAKE]
    result = score(tracks, simulation)
    measured = (result.efficiency, result.fake_rate, result.pt_error, result.z_slope_error)
    assert measured == pytest.approx((1 / 3, 3 / 4, 0.2, 0.7))


@pytest.mark.parametrize(("events", "rate_mhz"), [(60, 2), (30, 20)])
def test_finds_the_tracks_of_a_brute_force_reference(device, events, rate_mhz):
    hits = stream(events, rate_mhz, 5).hits
    expected = reference_tracks(hits)
    assert len(expected) > 2 * events
    assert set(hit_sets(find_tracks(hits.to(device)))) == set(expected)


def test_sector_rows_reach_the_same_tubes_as_testing_all(device):
    """Includes straight circles, and tight ones that graze a row or cross it twice."""
    random, count = np.random.default_rng(0), 3000
    curvature = np.concatenate([np.zeros(100), random.uniform(-0.13, 0.13, count - 100)])
    azimuth = np.concatenate([np.arange(12) * np.pi / 6, random.uniform(-np.pi, np.pi, count - 12)])
    zeros = torch.zeros(count, dtype=torch.int64, device=device)
    circles = [torch.tensor(a, device=device).float() for a in (curvature, np.cos(azimuth), np.sin(azimuth))]
    offsets = torch.arange(TUBES.tube_count + 1, device=device)
    tables = kernels.prepare(torch.device(device)), [offsets, 0 * offsets[1:]], [zeros, zeros, *circles]
    counts = kernels.ops.grade(*tables)[1].long()
    tubes = kernels.ops.list_hits(*tables, counts.cumsum(0) - counts, int(counts.sum())).cpu()

    for k, angle, found in zip(curvature, azimuth, tubes.split(counts.tolist()), strict=True):
        point = TUBES.centre * np.exp(-1j * angle)
        distance = abs(abs(point - 1j / k) - abs(1 / k)) if k else abs(point.imag)
        margin = np.where(TUBES.is_axial, np.minimum(0.6 - distance, point.real), -1)
        times_found = np.bincount(found.numpy(), minlength=TUBES.tube_count)
        assert ((times_found == (margin > 0)) | (abs(margin) < 1e-4)).all()


@pytest.mark.parametrize(
    ("rate_mhz", "efficiency", "fake_rate"), [(None, 0.99, 0.005), (2, 0.88, 0.05), (20, 0.62, 0.20)]
)
def test_quality(device, rate_mhz, efficiency, fake_rate):
    simulation = stream(1000, rate_mhz, 11) if rate_mhz else simulate_single_tracks(4000, 11)
    result = score(find_tracks(simulation.hits.to(device)), simulation)
    assert result.particles > 3000
    assert result.efficiency >= efficiency
    assert result.fake_rate <= fake_rate
    assert result.pt_error < 0.12
    assert result.z_slope_error < 0.09
    assert result.z_slope_share > 0.95


def test_straight_tracks(device):
    simulation = lone_particles(np.radians([1, 30, 45, 61, 119, 150, 179, 210, 301, 333]), 0.0)
    tracks = find_tracks(simulation.hits.to(device)).to("cpu")
    assert match(tracks, simulation).tolist() == list(range(10))
    assert tracks.pt.min() > 2000
    direction = tracks.direction_x.numpy() + 1j * tracks.direction_y.numpy()
    np.testing.assert_allclose(direction, np.exp(1j * simulation.particles.azimuth), atol=0.04)


@pytest.mark.parametrize("seam", [0, np.pi])
def test_tracks_that_cross_the_azimuth_seam(device, seam):
    curvature = np.array([-0.025, -0.015, 0.015, 0.025])
    simulation = lone_particles(seam - np.arcsin(curvature * 27 / 2), curvature)  # On the seam at 27 cm.
    tracks = find_tracks(simulation.hits.to(device)).to("cpu")
    assert match(tracks, simulation).tolist() == [0, 1, 2, 3]
    assert tracks.hit_count.min() >= 14
    np.testing.assert_allclose(tracks.curvature, curvature, atol=0.003)


@pytest.mark.parametrize("curvature", [-0.028, 0.028])
@pytest.mark.parametrize("z_slope", [-0.7, 0.0, 1.4])
def test_z_slope_is_unbiased_for_slanting_tracks(device, curvature, z_slope):
    tracks = find_tracks(lone_particles(np.linspace(0, 6.28, 300), curvature, z_slope).hits.to(device))
    assert float(tracks.z_slope.nanmedian()) == pytest.approx(z_slope, abs=0.02)


def test_a_track_with_no_skewed_hits_has_no_z_slope(device):
    hits = lone_particles(0.2, 0.01).hits
    is_axial = torch.from_numpy(TUBES.is_axial[hits.tube.numpy()])
    tracks = find_tracks(Hits(hits.time[is_axial], hits.tube[is_axial]).to(device))
    assert tracks.z_slope.isnan().tolist() == [True]


@pytest.mark.parametrize("count", [0, 1, 20_000])
def test_no_hits_and_only_noise_give_no_tracks(device, count):
    tracks = find_tracks(noise(count, 100_000).to(device))
    assert tracks.time.device.type == device
    assert_same_tracks(tracks, concatenate([], torch.device("cpu")))


def test_every_tube_at_once(device):
    tube = torch.arange(TUBES.tube_count, dtype=torch.int32)
    tracks = find_tracks(Hits(torch.zeros(len(tube), dtype=torch.int64), tube).to(device))
    assert 0 < len(tracks.hit_ids) == len(tracks.hit_ids.unique())


@pytest.mark.parametrize("bunch_ns", [37, 200, 1000, 2**61])
def test_tracks_do_not_depend_on_the_bunch_size(device, bunch_ns):
    hits = stream(40, 20, 2).hits.to(device)
    assert_same_tracks(find_tracks(hits, bunch_ns), find_tracks(hits))


@settings(max_examples=10)
@given(seed=seeds, rate_mhz=st.sampled_from([0.01, 2, 20]), bunch_ns=st.integers(300, 5000), data=st.data())
def test_tracks_do_not_depend_on_how_the_stream_is_cut(device, seed, rate_mhz, bunch_ns, data):
    hits = simulate_stream(30, rate_mhz, seed).hits
    cuts = sorted(data.draw(st.lists(st.integers(0, len(hits.time)), max_size=12)))
    finder, parts = TrackFinder(device, bunch_ns), []
    for time, tube in zip(hits.time.tensor_split(cuts), hits.tube.tensor_split(cuts), strict=True):
        buffer = Hits(time.clone(), tube.clone()).to(device)
        parts.append(finder.push(buffer))
        buffer.time.zero_()
    parts.append(finder.finish())
    assert_same_tracks(concatenate(parts, torch.device(device)), find_tracks(hits.to(device)))


def test_late_times_and_long_pauses(device):
    hits, pause = stream(20, 2, 2).hits.to(device), 2**60
    once = find_tracks(hits)
    twice = find_tracks(Hits(torch.cat([hits.time, hits.time + pause]), hits.tube.repeat(2)), bunch_ns=5000)
    again = once._replace(time=once.time + pause, hit_ids=once.hit_ids + len(hits.time))
    assert_same_tracks(twice, concatenate([once, again], once.time.device))


def test_memory_does_not_grow_with_the_stream(device):
    hits = stream(40, 2, 2).hits.to(device)
    period = int(hits.time.max())
    finder, held, tracks = TrackFinder(device, bunch_ns=period), [], 0
    for repeat in range(20):
        tracks += len(finder.push(Hits(hits.time + repeat * period, hits.tube)).time)
        held.append(sum(column.untyped_storage().nbytes() for piece in finder._pieces for column in piece))
    assert tracks > 2000
    assert max(held[10:]) <= max(held[:10]) < 4 * 20 * len(hits.time)


def test_bad_hits_are_refused_and_nothing_is_lost(device):
    time, tube = hits = stream(40, 2, 2).hits.to(device)
    finder = TrackFinder(device, 2000)
    parts = [finder.push(Hits(time[:2000], tube[:2000]))]
    rest = Hits(time[2000:], tube[2000:])
    for bad, error, message in [
        (rest._replace(time=rest.time.float()), TypeError, "time must be int64"),
        (rest._replace(tube=rest.tube[1:]), ValueError, "equally long"),
        (rest._replace(tube=rest.tube + 4000), ValueError, "tube must be from 0 to 4541"),
        (rest._replace(tube=-rest.tube), ValueError, "tube must be from 0 to 4541"),
        (rest._replace(time=-rest.time), ValueError, "time must be from 0"),
        (rest._replace(time=rest.time + 2**62), ValueError, "time must be from 0"),
        (hits, ValueError, "at most 200 ns before"),
    ]:
        with pytest.raises(error, match=message):
            finder.push(bad)
    parts += [finder.push(rest), finder.finish()]
    assert_same_tracks(concatenate(parts, time.device), find_tracks(hits))
    with pytest.raises(ValueError, match="finished"):
        finder.push(rest)
    with pytest.raises(ValueError, match="bunch_ns must be"):
        TrackFinder(device, 0)


@pytest.mark.cuda
@pytest.mark.parametrize("rate_mhz", [2, 20])
def test_cpu_and_cuda_give_the_same_bits(rate_mhz):
    hits = stream(1000, rate_mhz, 11).hits
    assert_same_tracks(find_tracks(hits.to("cuda")), find_tracks(hits))


def test_no_kernel_rounds_differently_from_the_cpu(toolkit, tmp_path):
    """A product with a rounding mode is never fused. `fma`, a bare `mul` or `.approx` would differ."""
    output = tmp_path / "kernels.ptx"
    flags = ["-O3", "-std=c++20", *toolkit.include_flags()]
    subprocess.run([toolkit.nvcc, *flags, "-ptx", kernels.SOURCES / "cuda.cu", "-o", output], check=True)
    used = set(re.findall(r"\b(?:mul|fma|mad|div|rcp|r?sqrt)[.a-z]*\.f(?:32|64)", output.read_text()))
    assert "mul.rn.f32" in used
    assert used <= {"mul.rn.f32", "div.rn.f32", "rcp.rn.f32", "sqrt.rn.f32"}


@pytest.mark.usefixtures("toolkit")
@pytest.mark.parametrize(
    ("source", "function"), [("variants", "all_tubes"), ("dynamic", "dynamic_parallelism")]
)
def test_benchmark_variants_compile_and_link(source, function):
    assert hasattr(LIBRARIES[source].load(("sm_75",)), function)


@pytest.mark.cuda
def test_benchmark_variants_give_the_same_grades():
    grading = Grading(stream(1000, 20, 11).hits.to("cuda"))
    for way in (grading.all_tubes(), grading.array_of_structures(), grading.host_streams(1000)):
        assert_same_tracks(way(), grading.joined())


def test_command_prints_only_json(device, capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    main(["--rate-mhz", "2", "--events", "200", "--seed", "1", "--device", device, "--json"])
    report = json.loads(capsys.readouterr().out)
    assert 0.85 < report["efficiency"] < 1
    assert 0 < report["fake_rate"] < 0.06
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("events", ["0", "20"])
def test_command_saves_an_event_display(events, capsys, tmp_path):
    path = tmp_path / "new folder" / "tracks.png"
    main(["--events", events, "--display", str(path)])
    assert path.read_bytes().startswith(b"\x89PNG")
    assert "efficiency" in capsys.readouterr().out


@pytest.mark.parametrize("arguments", [["--rate-mhz", "0"], ["--rate-mhz", "nan"], ["--events", "-1"]])
def test_command_refuses_bad_numbers(arguments, capsys):
    with pytest.raises(SystemExit):
        main(arguments)
    assert f"{arguments[0]}: must be from" in capsys.readouterr().err
