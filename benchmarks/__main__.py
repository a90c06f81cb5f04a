"""Checks each operator's result, then times it beside its peers. Without a GPU, runs the CPU rows."""

import argparse
import re
import sys
from pathlib import Path

import cv2
import torch
from tqdm import tqdm

from .case import Row, is_chosen
from .runner import all_rows, ceilings, machine, measure
from .runs import PUBLISHED, Result, Run, describe
from .timing import CPU_THREADS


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
    mode = parser.add_mutually_exclusive_group()
    mode.add_argument(
        "--update",
        action="store_true",
        help="replace only these rows of a stored run; default: benchmarks/results/<device>.jsonl",
    )
    mode.add_argument(
        "--only-ours", action="store_true", help="no peers and no checks: quick, for benchmarks.compare"
    )
    return parser


def _choose(rows: list[Row], patterns: list[str]) -> list[Row]:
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


def _stored_run(path: Path, device: str) -> Run:
    """The report names one machine for all the figures of a run, so only that machine may update it."""
    run = Run.read(path)
    if (stored := describe(run.machine)) != (here := describe(machine(device))):
        raise ValueError(f"{path} was timed on {stored}, and this is {here}")
    return run


def _summary(result: Result) -> str:
    case = f"{result['row']}: {result['work']}"
    if "error" in result:
        return f"{case}: FAILED: {result['error']}"
    peers = ", ".join(f"{name} {ms:.4g}" for name, ms in result["peers_ms"].items())
    left_out = "".join(f"\n  LEFT OUT {name}: {why}" for name, why in result.get("left_out", {}).items())
    return f"{case}: {result['ours_ms']:.4g} ms{f' | {peers}' if peers else ''}{left_out}"


def main(arguments: list[str] | None = None) -> None:
    parser = _parser()
    options = parser.parse_args(arguments)
    device = options.device or ("cuda" if torch.cuda.is_available() else "cpu")
    if device == "cuda" and not torch.cuda.is_available():
        parser.error("there is no GPU here")
    available = [row for row in all_rows() if row.device == device]
    path = options.json or (PUBLISHED if options.update else Path("out")) / f"{device}.jsonl"
    try:
        chosen = _choose(available, options.rows)
        run = _stored_run(path, device) if options.update else Run(machine(device))
    except (OSError, ValueError) as error:
        parser.error(str(error))

    torch.set_num_threads(CPU_THREADS)
    cv2.setNumThreads(CPU_THREADS)
    if device == "cuda" and not options.only_ours and "ceilings" not in run.machine:
        run.machine["ceilings"] = ceilings()
    results = []
    for row in tqdm(chosen, unit="row", disable=None):
        for result in measure(row, options.only_ours):
            tqdm.write(_summary(result))
            results.append(result)
        run.update(results, [row.name for row in available])
        run.write(path)
    print(f"wrote {path}")
    sys.exit("\n".join(_summary(result) for result in results if "error" in result) or None)


if __name__ == "__main__":
    main()
