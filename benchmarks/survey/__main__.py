"""Checks and times random calls of each operator that has a twin in torch, and prints the worst."""

import argparse
import sys

import torch

from ..timing import CPU_THREADS
from .draw import LEAST_EXPONENT
from .trial import Trial, run_trial, summary
from .twins import TWINS

_GREATEST_EXPONENTS = {"cuda": 26, "cpu": 22}


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.survey", description=__doc__)
    parser.add_argument("operators", nargs="*", help=f"default: all of {' '.join(TWINS)}")
    parser.add_argument("--device", choices=["cuda", "cpu"], help="by default cuda if there is a GPU")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--draws", type=int, default=200, help="for each operator; default: 200")
    parser.add_argument(
        "--only", type=int, nargs="+", metavar="N", help="repeat the draws with these numbers"
    )
    parser.add_argument(
        "--largest",
        type=float,
        metavar="E",
        help=f"sizes run from 2^{LEAST_EXPONENT} to 2^E; default: 26 on cuda, 22 on cpu",
    )
    parser.add_argument("--worst", type=int, default=5, help="how many cases to list; default: 5")
    options = parser.parse_args(arguments)
    device = options.device or ("cuda" if torch.cuda.is_available() else "cpu")
    exponent = _GREATEST_EXPONENTS[device] if options.largest is None else options.largest
    if device == "cuda" and not torch.cuda.is_available():
        parser.error("there is no GPU here")
    if unknown := [name for name in options.operators if name not in TWINS]:
        parser.error(f"{' '.join(unknown)}: the operators with a twin are {' '.join(TWINS)}")
    if exponent < LEAST_EXPONENT or options.draws < 1:
        parser.error(f"--largest must be at least {LEAST_EXPONENT}, and --draws at least 1")

    torch.set_num_threads(CPU_THREADS)
    if (
        device == "cuda"
    ):  # One block for the allocator to cut up, or it would ask the driver at each new size.
        torch.empty(
            min(int(100 * 2**exponent), torch.cuda.mem_get_info()[0] // 2), dtype=torch.uint8, device=device
        )
    operators = options.operators or list(TWINS)
    everything: list[Trial] = []
    for operator in operators:
        indices = options.only or range(options.draws)
        trials = [run_trial(operator, index, options.seed, device, exponent) for index in indices]
        print(summary(operator, trials, options.worst), flush=True)
        everything += trials
    if len(operators) > 1:
        print(summary("in all", everything, options.worst))
    if failures := sum(bool(trial.error) for trial in everything):
        sys.exit(f"{failures} of {len(everything)} draws failed")


if __name__ == "__main__":
    main()
