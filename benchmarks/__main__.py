"""Checks each operator's result, then times it beside its peers. Without a GPU, runs the CPU rows."""

import argparse
import faulthandler
import math
import re
import sys
import time
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import NoReturn, TypeVar

import cv2
import torch
from tqdm import tqdm

from .ablation import methods
from .ablation.measure import Ablation, survey_rows
from .ablation.summary import summary
from .case import Row, is_chosen
from .catalog import rows_of
from .programs.measure import Plan, measure_program, summary_of
from .programs.program import Program
from .runner import all_rows, ceilings, is_gpu_broken, machine, measure, time_ours
from .runs import PUBLISHED, Result, Run
from .timing import CPU_THREADS

# These compare designs, or repeat the inputs of other rows, so `--ablate` runs them only if they are named.
_NOT_ABLATED = ("classic", "growth", "tracks")
_UNFINISHED = "the process ended during this row"
_Row = TypeVar("_Row", bound=Row | Program)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument(
        "rows",
        nargs="*",
        help="families, names or regular expressions: sort, sort/rows, '.*/every-size'; default: all",
    )
    parser.add_argument("--device", choices=["cuda", "cpu"], help="by default cuda if there is a GPU")
    parser.add_argument(
        "--json", type=Path, help="where to write the results, one a line; default: out/<device>.jsonl"
    )
    parser.add_argument(
        "--timeout",
        type=float,
        metavar="SECONDS",
        help="end the process if one row takes longer, as in a hang",
    )
    mode = parser.add_mutually_exclusive_group()
    mode.add_argument(
        "--update",
        action="store_true",
        help="replace only these rows of a stored run; default: benchmarks/results/<device>.jsonl",
    )
    mode.add_argument(
        "--resume",
        action="store_true",
        help="go on with a run that was cut short: skip the rows that its file has, even those that failed",
    )
    mode.add_argument(
        "--only-ours", action="store_true", help="no peers and no checks: quick, for benchmarks.compare"
    )
    mode.add_argument(
        "--ablate",
        action="store_true",
        help="turn each method off in turn, and show the rows and the survey's draws that slow down",
    )
    programs = parser.add_argument_group("for the rows of programs")
    programs.add_argument(
        "--no-deterministic", action="store_true", help="do not time them in deterministic mode too"
    )
    programs.add_argument(
        "--operators",
        action="store_true",
        help="show the operators with the most device time, plain and accelerated",
    )
    programs.add_argument(
        "--seconds",
        type=float,
        default=Plan.seconds,
        help=f"the most time for a program's turns, after the first three; default: {Plan.seconds}",
    )
    ablation = parser.add_argument_group("with --ablate")
    ablation.add_argument(
        "--methods",
        default="",
        metavar="PATTERN",
        help="turn off only those that this regular expression finds",
    )
    ablation.add_argument(
        "--draws", type=int, default=50, help="the cases of each row survey/<operator>; default: 50"
    )
    ablation.add_argument(
        "--enough",
        type=float,
        default=math.inf,
        metavar="RATIO",
        help="save time: leave a method on once it has made some input this many times faster",
    )
    return parser


def _choose(rows: Sequence[_Row], patterns: list[str]) -> list[_Row]:
    chosen: set[str] = set()
    for pattern in patterns or [".*"]:
        try:
            matches = {row.name for row in rows if is_chosen(row.name, pattern)}
        except re.error as error:
            raise ValueError(f"{pattern} is not a regular expression: {error}") from None
        if not matches:
            raise ValueError(f"no row matches {pattern}. There are: {' '.join(row.name for row in rows)}")
        chosen |= matches
    return [row for row in rows if row.name in chosen]


def _summary(result: Result) -> str:
    if is_chosen(result["row"], "programs"):
        return summary_of(result)
    case = f"{result['row']}: {result['work']}"
    if "error" in result:
        return f"{case}: FAILED: {result['error']}"
    peers = ", ".join(f"{name} {ms:.4g}" for name, ms in result["peers_ms"].items())
    left_out = "".join(f"\n  LEFT OUT {name}: {why}" for name, why in result.get("left_out", {}).items())
    return f"{case}: {result['ours_ms']:.4g} ms{f' | {peers}' if peers else ''}{left_out}"


def _measure_rows(
    rows: list[_Row],
    measure_row: Callable[[_Row], Iterable[Result]],
    store: Callable[[list[Result]], None],
    timeout: float | None,
) -> list[Result]:
    """Stores the results after each row, so that a run that is cut short keeps what it has."""
    torch.set_num_threads(CPU_THREADS)
    cv2.setNumThreads(CPU_THREADS)
    results = []
    for row in tqdm(rows, unit="row", disable=None):
        start = time.monotonic()
        if (
            timeout
        ):  # A thread in C ends the process, since Python never gets control back from a hung kernel.
            faulthandler.dump_traceback_later(timeout, exit=True)
        for result in measure_row(row):
            if "methods" not in result:  # An ablation is summed up by method, at its end.
                tqdm.write(_summary(result))
            results.append(result)
        store(results)
        tqdm.write(f"{row.name} took {time.monotonic() - start:.1f} s", file=sys.stderr)
        if is_gpu_broken():
            sys.exit(f"{row.name} left the GPU unusable for this process. Go on with --resume.")
        if timeout:
            faulthandler.cancel_dump_traceback_later()
    return results


def _time(options: argparse.Namespace, device: str, refuse: Callable[[str], NoReturn]) -> list[Result]:
    available = rows_of(device)
    path = options.json or (PUBLISHED if options.update else Path("out")) / f"{device}.jsonl"
    try:
        chosen = _choose(available, options.rows)
        is_continued = options.update or (options.resume and path.exists())
        run = Run.continued(path, machine(device)) if is_continued else Run(machine(device))
    except (OSError, ValueError) as error:
        refuse(str(error))
    if options.resume:
        chosen = [row for row in chosen if row.name not in run.rows()]
    has_peers = not options.only_ours and any(isinstance(row, Row) for row in chosen)
    if device == "cuda" and has_peers and "ceilings" not in run.machine:
        run.machine["ceilings"] = ceilings()
    is_deterministic_too = not options.no_deterministic and not options.only_ours
    plan = Plan(
        device, deterministic=is_deterministic_too, operators=options.operators, seconds=options.seconds
    )

    def store(results: list[Result]) -> None:
        run.update(results, [row.name for row in available])
        run.write(path)

    def measure_row(row: Row | Program) -> Iterable[Result]:
        if row.name not in run.rows():  # If the row ends the process, this stays, and --resume skips the row.
            store([{"row": row.name, "work": row.name, "error": _UNFINISHED}])
            run.results = [result for result in run.results if result["row"] != row.name]
        if isinstance(row, Program):
            return [measure_program(row, plan)]
        return measure(row, time_ours if options.only_ours else None)

    results = _measure_rows(chosen, measure_row, store, options.timeout)
    print(f"wrote {path}")
    return results


def _ablate(options: argparse.Namespace, device: str, refuse: Callable[[str], NoReturn]) -> list[Result]:
    available = [row for row in all_rows() if row.device == device] + survey_rows(device, options.draws)
    if not options.rows:
        available = [row for row in available if not is_chosen(row.name, *_NOT_ABLATED)]
    path = options.json or Path("out", f"ablation-{device}.jsonl")
    try:
        chosen = _choose(available, options.rows)
        wanted = set(filter(re.compile(options.methods).search, methods.in_sources(device)))
    except (ValueError, re.error) as error:
        refuse(str(error))
    if not wanted:
        refuse(
            f"no method matches {options.methods}. There are: {' '.join(sorted(methods.in_sources(device)))}"
        )
    ablation = Ablation(wanted, options.enough)
    description = machine(device) | {"methods": sorted(wanted)}
    results = _measure_rows(
        chosen,
        lambda row: measure(row, ablation.measure),
        lambda results: Run(description, results).write(path),
        options.timeout,
    )
    print(f"{summary(results, wanted)}\n\nwrote {path}")
    return results


def main(arguments: list[str] | None = None) -> None:
    parser = _parser()
    options = parser.parse_args(arguments)
    device = options.device or ("cuda" if torch.cuda.is_available() else "cpu")
    if device == "cuda" and not torch.cuda.is_available():
        parser.error("there is no GPU here")
    results = (_ablate if options.ablate else _time)(options, device, parser.error)
    sys.exit("\n".join(_summary(result) for result in results if "error" in result) or None)


if __name__ == "__main__":
    main()
