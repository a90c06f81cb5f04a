"""Checks and times random calls of each operator that has a twin in torch, and prints the worst."""

import argparse
import dataclasses
import json
import math
import sys
import time
from pathlib import Path

import torch

from ..runner import is_gpu_broken, machine
from ..runs import Run
from ..timing import CPU_THREADS
from .draw import Draw
from .families import TORCH_CALLS, TWINS
from .trial import Trial, figures, run_trial, summary

_GREATEST_EXPONENTS = {"cuda": 26, "cpu": 22}
# Programs call our operators for large jobs, but `accelerate` meets all their calls.
_LEAST_EXPONENT, _TINIEST_EXPONENT = 12, 4


def _parse(arguments: list[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.survey", description=__doc__)
    parser.add_argument(
        "operators",
        nargs="*",
        help=f"default: all of {' '.join(TWINS)}; with --accelerate, all of {' '.join(TORCH_CALLS)}",
    )
    parser.add_argument(
        "--accelerate",
        action="store_true",
        help="draw torch's own calls, and run them with accelerate on and off",
    )
    parser.add_argument("--device", choices=["cuda", "cpu"], help="by default cuda if there is a GPU")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--draws", type=int, default=200, help="for each operator; default: 200")
    parser.add_argument(
        "--seconds", type=float, default=math.inf, help="draw fewer, so as to end in about this time"
    )
    parser.add_argument(
        "--only", type=int, nargs="+", metavar="N", help="repeat the draws with these numbers"
    )
    parser.add_argument(
        "--smallest",
        type=float,
        metavar="E",
        help=f"sizes start at 2^E; default: {_LEAST_EXPONENT}, or {_TINIEST_EXPONENT} with --accelerate",
    )
    parser.add_argument(
        "--largest", type=float, metavar="E", help="sizes end at 2^E; default: 26 on cuda, 22 on cpu"
    )
    parser.add_argument(
        "--threads", type=int, default=CPU_THREADS, help=f"on the CPU; default: {CPU_THREADS}"
    )
    parser.add_argument("--worst", type=int, default=5, help="how many cases to list; default: 5")
    parser.add_argument("--json", type=Path, metavar="FILE", help="write each draw there, as a line of JSON")
    parser.add_argument(
        "--summary",
        type=Path,
        metavar="FILE",
        help="store each operator's figures there, for the report; those of other operators stay",
    )
    options = parser.parse_args(arguments)

    known = TORCH_CALLS if options.accelerate else TWINS
    options.operators = options.operators or list(known)
    options.device = options.device or ("cuda" if torch.cuda.is_available() else "cpu")
    if options.smallest is None:
        options.smallest = _TINIEST_EXPONENT if options.accelerate else _LEAST_EXPONENT
    if options.largest is None:
        options.largest = _GREATEST_EXPONENTS[options.device]
    if options.device == "cuda" and not torch.cuda.is_available():
        parser.error("there is no GPU here")
    if unknown := [name for name in options.operators if name not in known]:
        parser.error(f"{' '.join(unknown)}: the survey knows {' '.join(known)}")
    if not _TINIEST_EXPONENT <= options.smallest <= options.largest or options.draws < 1:
        parser.error(f"--smallest must be from {_TINIEST_EXPONENT} to --largest, and --draws at least 1")
    try:
        is_continued = options.summary and options.summary.exists()
        here = machine(options.device)
        options.run = Run.continued(options.summary, here) if is_continued else Run(here)
    except (OSError, ValueError) as error:
        parser.error(str(error))
    return options


def _store(operator: str, trials: list[Trial], options: argparse.Namespace) -> None:
    rows = [f"operators/{name}" for name in TWINS] + [f"accelerated/{name}" for name in TORCH_CALLS]
    row = f"{'accelerated' if options.accelerate else 'operators'}/{operator}"
    options.run.update([{"row": row, "work": operator, "seed": options.seed} | figures(trials)], rows)
    options.run.write(options.summary)


def _trials_of(operator: str, seconds: float, options: argparse.Namespace) -> list[Trial]:
    trials: list[Trial] = []
    deadline = math.inf
    for index in options.only or range(options.draws):
        draw = Draw(f"{options.seed} {operator} {index}", options.device, (options.smallest, options.largest))
        trials.append(run_trial(operator, index, draw, options.accelerate))
        # The clock starts after the first draw, which may have to build a library.
        deadline = min(deadline, time.monotonic() + seconds)
        if time.monotonic() > deadline:
            break
    return trials


def main(arguments: list[str] | None = None) -> None:
    options = _parse(arguments)
    torch.set_num_threads(options.threads)
    if options.device == "cuda":
        # The allocator gets one block to cut up, or it would ask the driver at each new size.
        size = min(int(100 * 2**options.largest), torch.cuda.mem_get_info()[0] // 2)
        torch.empty(size, dtype=torch.uint8, device="cuda")
    everything: list[Trial] = []
    end = time.monotonic() + options.seconds
    for place, operator in enumerate(options.operators):
        # An operator gets its share of the time that is left, but at least half of an even share.
        seconds = (end - time.monotonic()) / (len(options.operators) - place)
        trials = _trials_of(operator, max(seconds, options.seconds / len(options.operators) / 2), options)
        print(summary(operator, trials, options.worst), flush=True)
        everything += trials
        if options.json:
            options.json.write_text("".join(json.dumps(dataclasses.asdict(one)) + "\n" for one in everything))
        if options.summary:
            _store(operator, trials, options)
        if is_gpu_broken():
            sys.exit(f"the GPU is unusable. Not surveyed: {' '.join(options.operators[place + 1 :])}")
    if len(options.operators) > 1:
        print(summary("in all", everything, options.worst))
    if failures := sum(bool(trial.error) for trial in everything):
        sys.exit(f"{failures} of {len(everything)} draws failed")


if __name__ == "__main__":
    main()
