"""Joins several partial runs from one machine into one. Rows that no longer exist are dropped."""

import argparse
from pathlib import Path

from .catalog import rows_of
from .runs import Run


def joined(paths: list[Path], rows: list[str]) -> Run:
    """A later file's row replaces an earlier one's, unless only the earlier one has times."""
    whole = Run(Run.read(paths[0]).machine)
    for path in paths:
        part = Run.continued(path, whole.machine)
        kept = {result["row"] for result in whole.timed()} - {result["row"] for result in part.timed()}
        whole.machine |= part.machine
        whole.update([result for result in part.results if result["row"] not in kept], rows)
    return whole


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.join", description=__doc__)
    parser.add_argument("parts", type=Path, nargs="+", help="the results of runs of `python -m benchmarks`")
    parser.add_argument("--device", choices=["cuda", "cpu"], required=True, help="whose rows they hold")
    parser.add_argument("--json", type=Path, required=True, help="where to write")
    options = parser.parse_args(arguments)
    rows = [row.name for row in rows_of(options.device)]
    try:
        whole = joined(options.parts, rows)
        whole.write(options.json)
    except (OSError, ValueError) as error:
        parser.error(str(error))
    failed = dict.fromkeys(result["row"] for result in whole.results if "error" in result)
    missing = [row for row in rows if row not in whole.rows()]
    print(f"wrote {len(whole.rows())} of {len(rows)} rows to {options.json}")
    for title, names in {"with a failure": failed, "missing": missing}.items():
        if names:
            print(f"{title}: {' '.join(names)}")


if __name__ == "__main__":
    main()
