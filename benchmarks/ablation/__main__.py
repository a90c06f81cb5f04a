"""Sums up the stored results of one or more runs of `python -m benchmarks --ablate`."""

import argparse
from pathlib import Path

from ..runs import Run, describe
from .summary import summary


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.ablation", description=__doc__)
    parser.add_argument("files", nargs="+", type=Path)
    parser.add_argument("--worst", type=int, default=5, help="inputs to list for each method; default: 5")
    options = parser.parse_args(arguments)
    try:
        runs = [Run.read(path) for path in options.files]
    except (OSError, ValueError) as error:
        parser.error(str(error))
    if not all("methods" in run.machine for run in runs) or len({describe(run.machine) for run in runs}) > 1:
        parser.error("the files must all come from --ablate, and from one machine")
    wanted = {method for run in runs for method in run.machine["methods"]}
    results = [result for run in runs for result in run.results]
    print(summary(results, wanted, options.worst))


if __name__ == "__main__":
    main()
