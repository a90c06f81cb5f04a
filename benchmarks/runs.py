"""Stores a run as JSON Lines. The first line describes the machine, and each further line is one result."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

Result = dict[str, Any]
"""One case's `row` and `work`, with its times, an `error`, or the reason why it was `left_out`."""

PUBLISHED = Path(__file__).parent / "results"
"""The folder of the runs that the docs show: `<device>.jsonl` and `survey-<device>.jsonl`."""


@dataclass
class Run:
    machine: dict[str, Any]
    results: list[Result] = field(default_factory=list)

    @classmethod
    def read(cls, path: Path) -> "Run":
        try:
            machine, *results = map(json.loads, path.read_text(encoding="utf-8").splitlines())
        except ValueError as error:
            raise ValueError(f"{path} does not hold one JSON object a line: {error}") from None
        if not (isinstance(machine, dict) and {"hardware", "software"} <= machine.keys()):
            raise ValueError(f"the first line of {path} does not describe a machine")
        return cls(machine, results)

    def write(self, path: Path) -> None:
        """Replaces the file in one step, so that a run that is interrupted loses no stored result."""
        lines = (json.dumps(line, ensure_ascii=False) + "\n" for line in (self.machine, *self.results))
        path.parent.mkdir(parents=True, exist_ok=True)
        unfinished = path.with_name(f"{path.name}.unfinished")
        unfinished.write_text("".join(lines), encoding="utf-8")
        unfinished.replace(path)

    @classmethod
    def continued(cls, path: Path, machine: dict[str, Any]) -> "Run":
        """Reads a run that `machine` will add to. The report names one machine for all of a run's figures."""
        run = cls.read(path)
        if (stored := describe(run.machine)) != (other := describe(machine)):
            raise ValueError(f"{path} was timed on {stored}, and not on {other}")
        return run

    def update(self, results: list[Result], rows: Sequence[str]) -> None:
        """Replaces the rows that `results` has, and keeps the others.

        `rows` names all the rows that exist, in order. The results of any other row are dropped.
        """
        replaced = {result["row"] for result in results}
        kept = [result for result in self.results if result["row"] not in replaced]
        ranks = {name: rank for rank, name in enumerate(rows)}
        current = [result for result in kept + results if result["row"] in ranks]
        self.results = sorted(current, key=lambda result: ranks[result["row"]])

    def rows(self) -> set[str]:
        return {result["row"] for result in self.results}

    def timed(self) -> list[Result]:
        return [result for result in self.results if "ours_ms" in result and "error" not in result]


def describe(machine: dict[str, Any]) -> str:
    return f"{machine['hardware']}, {machine['software']}"
