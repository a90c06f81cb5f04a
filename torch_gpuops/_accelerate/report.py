"""Turns a reading of a tally into the tables that users see."""

import shlex
from collections import Counter
from collections.abc import Iterable, Sequence

from .options import COMPILED, Options
from .tally import Calls, Reading

_MOST_LEFT_CALLS = 10


class Report:
    def __init__(self, options: Options, reading: Reading) -> None:
        self._options, self._reading = options, reading
        self._outcomes: dict[str, Counter[str]] = {function: Counter() for function in options.functions}
        self._timed: list[Calls] = []
        self._rewritten: list[Calls] = []
        for calls in reading.calls.values():
            if calls.function in options.functions and calls.device in options.devices:
                if calls.function == COMPILED:
                    self._rewritten.append(calls)
                if calls.function == COMPILED or not calls.arguments:
                    self._outcomes[calls.function][calls.outcome] += calls.number
                elif calls.torchs:
                    self._timed.append(calls)

    def counts(self) -> dict[str, tuple[int, int]]:
        """For each function, the calls that were served, and those that were left to torch."""
        return {name: (n["served"], n.total() - n["served"]) for name, n in self._outcomes.items()}

    def times(self) -> dict[str, tuple[float, float]]:
        """For each function, the seconds that its served calls took, and would have taken torch."""
        return {
            function: (sum(c.number * c.ours for c in groups), sum(c.number * c.torchs for c in groups))
            for function in self._options.functions
            if (groups := self._served_and_timed(function))
        }

    def __str__(self) -> str:
        if not any(self._outcomes.values()):
            return "none of the accelerated functions was called"
        tables = [self._table_of_counts(), self._table_of_rewritten()]
        if self._options.profile:
            tables += [self._table_of_savings(), self._table_of_left_calls()]
        return "\n\n".join(filter(None, tables))

    def _served_and_timed(self, function: str) -> list[Calls]:
        return [calls for calls in self._timed if calls.function == function and calls.are_served]

    def _table_of_counts(self) -> str:
        rows = []
        for function, (served, left) in self.counts().items():
            reasons = [pair for pair in self._outcomes[function].most_common() if pair[0] != "served"]
            if served or left:
                why = "; ".join(f"{reason}: {number:,}" for reason, number in reasons)
                rows.append([function, f"{served:,}", f"{left:,}", why])
        return _table(["function", "served", "left to torch", "why"], "<>><", rows)

    def _table_of_rewritten(self) -> str:
        ordered = sorted(self._rewritten, key=lambda calls: (-calls.number, calls.arguments))
        rows = [[calls.arguments, calls.device, f"{calls.number:,}"] for calls in ordered]
        return _table(["rewritten in compiled code", "device", "calls"], "<<>", rows)

    def _table_of_savings(self) -> str:
        times, rows = self.times(), []
        for function, (served, _) in self.counts().items():
            ours, torchs = times.get(function, (0, 0))
            notes = [f"SLOWER: avoid it with --skip {shlex.quote(function)}"] if ours > torchs else []
            if (untimed := served - sum(calls.number for calls in self._served_and_timed(function))) > 0:
                notes.append(f"{untimed:,} not timed")
            if served:
                durations = map(_duration, (ours, torchs, torchs - ours)) if torchs else "---"
                rows.append([function, f"{served:,}", *durations, "; ".join(notes)])
        table = _table(["function", "served", "ours", "torch", "saved", ""], "<>>>><", rows)
        return f"{table}\n{self._verdict(sum(torchs - ours for ours, torchs in times.values()))}".lstrip()

    def _verdict(self, saved: float) -> str:
        # Savings add up over the processes, so the time that they are a share of must too.
        run = max(self._reading.wall_time, self._reading.running_time) - self._reading.overhead
        without_us = max(run + saved, abs(saved), 1e-9)
        return (
            f"{'saved' if saved >= 0 else 'LOST'} {_duration(abs(saved))} in all: "
            f"{abs(saved) / without_us:.1%} of the {_duration(without_us)} that the run would have taken"
        )

    def _table_of_left_calls(self) -> str:
        left = [calls for calls in self._timed if not calls.are_served]
        left.sort(key=lambda calls: calls.number * calls.torchs, reverse=True)
        rows = [
            [
                c.function,
                f"{c.number:,}",
                _duration(c.number * c.torchs),
                f"{c.device} {c.arguments}",
                c.outcome,
            ]
            for c in left[:_MOST_LEFT_CALLS]
        ]
        return _table(["slowest left to torch", "calls", "time", "arguments, such as", "why"], "<>><<", rows)


def _duration(seconds: float) -> str:
    if abs(seconds) >= 1:
        return f"{seconds:,.2f} s"
    return f"{seconds * 1e3:.1f} ms" if abs(seconds) >= 1e-3 else f"{seconds * 1e6:.1f} us"


def _table(header: list[str], alignments: str, rows: Sequence[list[str]]) -> str:
    def line(cells: Iterable[str]) -> str:
        columns = zip(cells, alignments, widths, strict=True)
        return "  ".join(f"{cell:{alignment}{width}}" for cell, alignment, width in columns).rstrip()

    widths = [max(map(len, column)) for column in zip(header, *rows, strict=True)]
    return "\n".join(map(line, [header, *rows])) if rows else ""
