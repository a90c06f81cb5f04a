"""Simulates the straw tracker's stream of hits, finds the tracks in it, and scores them."""

import argparse
import dataclasses
import json
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import torch

from torch_gpuops import BuildError

from .data import Hits, Tracks
from .scoring import score
from .simulator import simulate_single_tracks, simulate_stream
from .stream import DEFAULT_BUNCH_NS, find_tracks


def _between(kind: type, low: float, high: float) -> Callable[[str], Any]:
    def parse(text: str) -> Any:
        if not low <= (value := kind(text)) <= high:
            raise argparse.ArgumentTypeError(f"must be from {low:g} to {high:g}, got {text}")
        return value

    parse.__name__ = kind.__name__  # argparse puts it into its message.
    return parse


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="python -m examples.track_finder", description=__doc__)
    add = parser.add_argument
    add("--rate-mhz", type=_between(float, 1e-3, 100), default=2, help="the event rate; default: %(default)s")
    add("--events", type=_between(int, 0, 1e6), default=2000, help="how many; default: %(default)s")
    add("--seed", type=_between(int, 0, 1e18), default=1, help="of the simulation; default: %(default)s")
    add("--single", action="store_true", help="one track an event, far apart, in a clean detector")
    add(
        "--bunch-us",
        type=_between(float, 1e-3, 1e9),
        default=DEFAULT_BUNCH_NS / 1000,
        help="the length of a bunch, which changes only speed and memory; default: %(default)g",
    )
    add("--device", choices=["cuda", "cpu"], help="by default cuda if there is a GPU")
    add("--display", type=Path, help="where to save the event display; default: out/tracks.png")
    add("--json", action="store_true", help="print only a JSON object, and draw only if --display is given")
    return parser


def _timed(hits: Hits, bunch_ns: int) -> tuple[Tracks, float]:
    """The tracks and the seconds that they take, after a first run that builds and loads the kernels."""
    synchronize = torch.cuda.synchronize if hits.time.is_cuda else lambda: None
    find_tracks(hits)
    synchronize()
    start = time.perf_counter()
    tracks = find_tracks(hits, bunch_ns)
    synchronize()
    return tracks, time.perf_counter() - start


def _as_text(report: dict[str, Any]) -> str:
    def shown(key: str, style: str) -> str:
        return "none" if report[key] is None else format(report[key], style)

    return (
        f"hits           {report['hits']:,}\n"
        f"efficiency     {shown('efficiency', '.2%')} of {report['particles']:,} particles\n"
        f"fake rate      {shown('fake_rate', '.2%')} of {report['tracks']:,} tracks\n"
        f"pT error       {shown('pt_error', '.1%')} (median)\n"
        f"z slope error  {shown('z_slope_error', '.3f')} (median; "
        f"{shown('z_slope_share', '.0%')} of the tracks have one)\n"
        f"speed          {report['hits_per_second'] / 1e6:.3g} million hits a second on {report['device']}"
    )


def main(arguments: Sequence[str] | None = None) -> None:
    parser = _parser()
    options = parser.parse_args(arguments)
    device = options.device or ("cuda" if torch.cuda.is_available() else "cpu")
    if device == "cuda" and not torch.cuda.is_available():
        parser.error("there is no GPU here: use --device cpu")

    if options.single:
        simulation = simulate_single_tracks(options.events, options.seed)
    else:
        simulation = simulate_stream(options.events, options.rate_mhz, options.seed)
    try:
        tracks, seconds = _timed(simulation.hits.to(device), round(options.bunch_us * 1000))
    except BuildError as error:
        parser.exit(1, f"{error}\n")
    hit_count = len(simulation.source)
    report = dataclasses.asdict(score(tracks, simulation))
    report |= {"hits": hit_count, "hits_per_second": hit_count / seconds, "device": device}
    print(json.dumps(report) if options.json else _as_text(report))

    if options.display or not options.json:
        path = options.display or Path("out", "tracks.png")
        try:
            from .plot import save_display

            save_display(tracks, simulation, path)
        except (ImportError, OSError, ValueError) as error:
            parser.exit(1, f"could not save the event display to {path}: {error}\n")
        if not options.json:
            print(f"event display  {path}")


if __name__ == "__main__":
    main()
