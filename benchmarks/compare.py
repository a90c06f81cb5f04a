"""Lists the cases that are slower in one run than in another, and fails if there are any."""

import argparse
import statistics
import sys
from pathlib import Path

from .runs import Run

_Times = dict[str, float | None]
"""Our time for each case, or None if the case failed."""


def _read(path: Path) -> _Times:
    return {
        f"{result['row']}: {result['work']}": None if "error" in result else result["ours_ms"]
        for result in Run.read(path).results
        if "error" in result or "ours_ms" in result  # The others were left out.
    }


def _compare(before: _Times, after: _Times, percent: float) -> bool:
    """Prints the losses, worst first, and says whether there are none."""
    timed = {case: (old, new) for case, old in before.items() if old and (new := after.get(case))}
    ratios = {case: new / old for case, (old, new) in timed.items()}
    slower = [case for case, ratio in ratios.items() if ratio > 1 + percent / 100]
    for case in sorted(slower, key=ratios.__getitem__, reverse=True):
        print(f"{ratios[case] - 1:+7.1%}  {case}: {timed[case][0]:.4g} ms, now {timed[case][1]:.4g}")
    failed = [case for case, ms in after.items() if ms is None]
    for case in failed:
        print(f" failed  {case}")
    print(f"{len(slower)} of {len(timed)} cases are over {percent:g}% slower.", end=" ")
    print(f"In the geometric mean, times changed by {statistics.geometric_mean(ratios.values()) - 1:+.1%}.")
    if unmatched := len(before.keys() | after.keys()) - len(timed):
        print(f"Not timed in both runs: {unmatched}.")
    return not slower and not failed


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.compare", description=__doc__)
    parser.add_argument("before", type=Path, help="the results of a run of `python -m benchmarks`")
    parser.add_argument("after", type=Path, help="those of another, on the same machine")
    parser.add_argument("--percent", type=float, default=3, help="the loss to overlook; default: 3")
    options = parser.parse_args(arguments)
    try:
        before, after = _read(options.before), _read(options.after)
    except (OSError, ValueError) as error:
        parser.error(str(error))
    if not any(ms and after.get(case) for case, ms in before.items()):
        parser.error("no case was timed in both runs")
    sys.exit(0 if _compare(before, after, options.percent) else 1)


if __name__ == "__main__":
    main()
