"""Times a case with and without each method that it takes. Its input is made once, and no peer runs."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial

from ..case import Case, Row
from ..runner import describe_error
from ..runs import Result
from ..survey.draw import Draw
from ..survey.families import TWINS
from ..timing import graph_of, mean_wall_ms
from . import methods

# These are the survey's defaults, so that `python -m benchmarks.survey OPERATOR --only N` repeats a draw.
_SEED, _EXPONENTS = 0, {"cuda": (12, 26), "cpu": (12, 22)}
_BLOCK_MS = 1
_FEWEST_TURNS, _MOST_TURNS = 3, 10
# A slowdown in this range gets the most turns, since noise could decide whether the method is worth keeping.
_IN_DOUBT = (1.05, 1.5)
# Noise cannot explain a slowdown this large, of a call this long, so one turn is enough.
_BEYOND_DOUBT, _LONG_MS = 3, 10


def survey_rows(device: str, draws: int) -> list[Row]:
    """Makes a row `survey/<operator>` for each operator of the survey, with a case for each draw."""

    def cases(operator: str) -> Iterator[Case]:
        for index in range(draws):
            draw = Draw(f"{_SEED} {operator} {index}", device, _EXPONENTS[device])
            twins = TWINS[operator](draw)
            is_right = partial(lambda twins, result: twins.is_right(result, twins.theirs()), twins)
            yield Case(f"#{index}: {draw}", twins.ours, is_right, clock="wall")

    return [Row(f"survey/{operator}", device, partial(cases, operator)) for operator in TWINS]


class _Side:
    """One side of a comparison: the case without one method, or with all of them if the name is empty."""

    def __init__(self, case: Case, device: str, method: str = "") -> None:
        self._device, self._method = device, method
        with methods.without(method):
            case.ours()  # The first call loads kernels and fills the allocator's cache.
            is_replayed = device == "cuda" and case.clock == "graph"
            self._run, self._calls_per_run = graph_of(case.ours) if is_replayed else (case.ours, 1)
        self._runs = 1

    def time_block_ms(self) -> float:
        """Returns the time of one call. Each block's time sets the length of the next block."""
        with methods.without(self._method):
            ms = mean_wall_ms(self._run, self._device, self._runs)
        self._runs = math.ceil(_BLOCK_MS / ms)
        return ms / self._calls_per_run


def _compare(on: _Side, off: _Side) -> Result:
    """The sides take turns, and each one's least time counts, since noise only adds to a time."""
    on_ms = off_ms = math.inf
    for turn in range(1, _MOST_TURNS + 1):
        on_ms, off_ms = min(on_ms, on.time_block_ms()), min(off_ms, off.time_block_ms())
        if off_ms > max(_BEYOND_DOUBT * on_ms, _LONG_MS):
            break
        if turn >= _FEWEST_TURNS and not _IN_DOUBT[0] < off_ms / on_ms < _IN_DOUBT[1]:
            break
    return {"on_ms": on_ms, "off_ms": off_ms}


@dataclass
class Ablation:
    """Turns off the `wanted` methods, each until some input has slowed down by the factor `enough`."""

    wanted: set[str]
    enough: float = math.inf
    _proven: set[str] = field(default_factory=set)

    def measure(self, case: Case, device: str) -> Result:
        """Gives each method its two times, or the `error` that the call raises without it."""
        chosen = sorted(methods.taken_by(case.ours) & (self.wanted - self._proven))
        if not chosen:
            return {"methods": {}}
        on = _Side(case, device)
        outcomes: dict[str, Result] = {}
        for method in chosen:
            try:
                outcome = outcomes[method] = _compare(on, _Side(case, device, method))
            except Exception as error:
                outcomes[method] = {"error": describe_error(error)}
            else:
                if outcome["off_ms"] >= self.enough * outcome["on_ms"]:
                    self._proven.add(method)
        return {"methods": outcomes}
