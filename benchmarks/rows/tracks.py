"""The track finder of examples/track_finder, and the designs that it was chosen over."""

import functools
from collections.abc import Iterator, Sequence

import torch
from torch import Tensor

from examples.track_finder.data import Hits, Tracks
from examples.track_finder.scoring import score
from examples.track_finder.simulator import Simulation, simulate_stream
from examples.track_finder.stream import DEFAULT_BUNCH_NS, find_tracks

from ..case import Call, Case, row
from ..peers.tracks.grading import Grading

_EVENTS = {2: 30_000, 20: 10_000}
_QUALITY = {2: (0.88, 0.05), 20: (0.62, 0.20)}  # The least efficiency and the greatest fake rate.
_LAUNCH_BUNCHES_NS = (2_000, 200_000)


@functools.cache
def _simulation(rate_mhz: int) -> Simulation:
    return simulate_stream(_EVENTS[rate_mhz], rate_mhz, seed=7)


def _is_good(simulation: Simulation, rate_mhz: int, tracks: Tracks) -> bool:
    result = score(tracks, simulation)
    efficiency, fake_rate = _QUALITY[rate_mhz]
    return (result.efficiency or 0) >= efficiency and (result.fake_rate or 0) <= fake_rate


def _stream_case(rate_mhz: int, detail: str, call: Call) -> Case:
    simulation = _simulation(rate_mhz)
    work = f"find tracks in {len(simulation.source):,} hits at {rate_mhz} MHz{detail}"
    return Case(work, call, functools.partial(_is_good, simulation, rate_mhz), clock="wall")


def _comparison(work: str, ours: Call, peers: dict[str, Call]) -> Case:
    """A case in which every peer must give our result, bit for bit."""

    def is_right(result: Sequence[Tensor]) -> bool:
        pairs = (pair for peer in peers.values() for pair in zip(result, peer(), strict=True))
        return all(torch.equal(a.view(torch.uint8), b.view(torch.uint8)) for a, b in pairs)

    return Case(work, ours, is_right, peers, clock="wall")


def _duration(ns: int) -> str:
    return f"{ns / 1e6:g} ms" if ns >= 1_000_000 else f"{ns / 1e3:g} µs"


def _grading() -> tuple[Grading, str]:
    grading = Grading(_simulation(2).hits.to("cuda"))
    return grading, f"associate hits with {grading.count:,} candidates"


@row("tracks/whole-stream")
def _end_to_end() -> Iterator[Case]:
    hits = _simulation(2).hits.to("cuda")
    yield _stream_case(2, "", lambda: find_tracks(hits))
    pinned = Hits(*(column.pin_memory() for column in _simulation(2).hits))
    yield _stream_case(2, ", from and to host memory", lambda: find_tracks(pinned.to("cuda")).to("cpu"))
    crowded = _simulation(20).hits.to("cuda")
    yield _stream_case(20, "", lambda: find_tracks(crowded))


@row("tracks/bunch-sizes")
def _bunch_sizes() -> Iterator[Case]:
    stream = _simulation(2).hits.to("cuda")
    # Short bunches are so slow that they get a short stream.
    for length, bunches in [(15_000_000, [20_000_000, 2_000_000, 200_000]), (100_000, [20_000, 2_000])]:
        hits = Hits(*(column[stream.time < length] for column in stream))
        yield _comparison(
            f"find tracks in {len(hits.time):,} hits at 2 MHz, in bunches of {_duration(DEFAULT_BUNCH_NS)}",
            functools.partial(find_tracks, hits),
            {f"bunches of {_duration(ns)}": functools.partial(find_tracks, hits, ns) for ns in bunches},
        )


@row("tracks/layout-and-search")
def _layout_and_search() -> Iterator[Case]:
    grading, work = _grading()
    peers = {"array of structures": grading.array_of_structures(), "all tubes": grading.all_tubes()}
    yield _comparison(f"{work}: structure of arrays, sector rows", grading.joined, peers)


@row("tracks/host-streams")
def _host_streams() -> Iterator[Case]:
    grading, work = _grading()
    peers = {f"host streams, {_duration(ns)} a launch": grading.host_streams(ns) for ns in _LAUNCH_BUNCHES_NS}
    yield _comparison(f"{work}: one joined launch", grading.joined, peers)


@row("tracks/dynamic-parallelism")
def _dynamic_parallelism() -> Iterator[Case]:
    grading, work = _grading()
    peers = {
        f"dynamic parallelism, {_duration(ns)} a launch": grading.dynamic_parallelism(ns)
        for ns in _LAUNCH_BUNCHES_NS
    }
    yield _comparison(f"{work}: one joined launch", grading.joined, peers)


@row("tracks/whole-stream", "cpu")
def _on_the_cpu() -> Iterator[Case]:
    simulation = simulate_stream(5000, 2, seed=7)
    yield Case(
        f"find tracks in {len(simulation.source):,} hits at 2 MHz",
        lambda: find_tracks(simulation.hits),
        lambda tracks: _is_good(simulation, 2, tracks),
        clock="wall",
    )
