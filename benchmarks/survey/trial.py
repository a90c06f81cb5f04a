"""Checks and times one draw, in a few milliseconds, and sums up many."""

import math
import statistics
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from torch import Tensor

import torch_gpuops

from ..case import Call
from ..runs import Result
from ..timing import mean_wall_ms
from .draw import Draw
from .families import TORCH_CALLS, TWINS

LOSS = 0.9
MISSED_GAIN = 3
_BLOCK_MS, _BLOCKS = 0.25, 3
# Pairs of a speed-up and a number of turns: a call gets that many turns for as long as it is under it.
_RETIMINGS = ((1.2, 3), (LOSS, 12))


@dataclass(frozen=True)
class Trial:
    """One that is wrong, or raises, has an `error` in place of times.

    If `accelerate` left the call to torch, `ours_ms` is its time with the thresholds off.
    """

    operator: str
    index: int
    work: str = ""
    ours_ms: float = math.nan
    torch_ms: float = math.nan
    is_left: bool = False
    error: str | None = None

    @property
    def speed_up(self) -> float:
        return self.torch_ms / self.ours_ms

    def __str__(self) -> str:
        outcome = f"{self.speed_up:6.2f}x {self.ours_ms:9.4f} ms, torch {self.torch_ms:9.4f}"
        if self.error:
            outcome = f"FAILED ({self.error})"
        return f"{outcome}  {self.operator} #{self.index}: {self.work}"


def _least_ms(call: Call, device: str) -> float:
    """Of a call that has run before. What disturbs a time only adds to it."""
    first = mean_wall_ms(call, device, 1)
    if first > _BLOCKS * _BLOCK_MS:
        return first
    return min(mean_wall_ms(call, device, math.ceil(_BLOCK_MS / first)) for _ in range(_BLOCKS))


def _timed(trial: Trial, time_ours: Callable[[], float], time_theirs: Callable[[], float]) -> Trial:
    """The sides take turns, so a busy machine slows both. A close call gets more turns, and a loss most."""

    def take_turn(trial: Trial) -> Trial:
        return replace(
            trial, ours_ms=min(trial.ours_ms, time_ours()), torch_ms=min(trial.torch_ms, time_theirs())
        )

    trial = take_turn(replace(trial, ours_ms=math.inf, torch_ms=math.inf))
    if trial.is_left:  # The program never sees its loss, and only a large gain is reported.
        return take_turn(trial)
    for speed_up, turns in _RETIMINGS:
        for _ in range(turns):
            trial = take_turn(trial) if trial.speed_up < speed_up else trial
    return trial


def _try_twins(trial: Trial, draw: Draw) -> Trial:
    twins = TWINS[trial.operator](draw)
    if not twins.is_right(twins.ours(), twins.theirs()):
        return replace(trial, error="the result is wrong")
    return _timed(
        trial, lambda: _least_ms(twins.ours, draw.device), lambda: _least_ms(twins.theirs, draw.device)
    )


def _observe(results: Any) -> tuple[list[Tensor], list[object]]:
    """Returns copies of a call's tensors, which `out=` might overwrite, and their layouts."""
    tensors = [results] if isinstance(results, Tensor) else results
    layouts: list[object] = [(x.dtype, list(x.shape), x.stride() if x.numel() else ()) for x in tensors]
    return [x.clone() for x in tensors], layouts


def _try_torch_call(trial: Trial, draw: Draw) -> Trial:
    drawn = TORCH_CALLS[trial.operator](draw)
    theirs, their_layouts = _observe(drawn.call())
    with torch_gpuops.accelerate(draw.device, only=trial.operator) as handle:
        results = drawn.call()
    is_left = handle.report()[trial.operator][0] == 0

    def run_accelerated(measure: Callable[[], Any]) -> Any:
        with torch_gpuops.accelerate(draw.device, only=trial.operator, thresholds=not is_left):
            return measure()

    ours, our_layouts = _observe(run_accelerated(drawn.call) if is_left else results)
    if our_layouts != their_layouts:
        return replace(trial, error=f"the layout is {our_layouts}, and torch's {their_layouts}")
    if not drawn.is_same(ours, theirs):
        return replace(trial, error="the result differs")
    del results, ours, theirs

    def time_call() -> float:
        return _least_ms(drawn.call, draw.device)

    return _timed(replace(trial, is_left=is_left), lambda: run_accelerated(time_call), time_call)


def run_trial(operator: str, index: int, draw: Draw, is_accelerated: bool) -> Trial:
    """With `is_accelerated`, `operator` is torch's function, which runs with `accelerate` on and off."""
    trial = Trial(operator, index)
    try:
        trial = (_try_torch_call if is_accelerated else _try_twins)(trial, draw)
    except Exception as error:
        trial = replace(trial, error=f"{type(error).__name__}: {error}".splitlines()[0])
    return replace(trial, work=str(draw))


def _ranked(trials: list[Trial]) -> tuple[list[Trial], list[Trial], list[Trial]]:
    """Returns those that failed, those that we served, and those left to torch, the slowest first."""
    timed = sorted((trial for trial in trials if not trial.error), key=lambda trial: trial.speed_up)
    served, left = ([trial for trial in timed if trial.is_left == is_left] for is_left in (False, True))
    return [trial for trial in trials if trial.error], served, left


def figures(trials: list[Trial]) -> Result:
    """What the report needs to know of one operator's draws. The speed-ups are those of served calls."""
    failed, served, left = _ranked(trials)
    counts: Result = {
        "draws": len(trials),
        "failed": len(failed),
        "served": len(served),
        "losses": sum(trial.speed_up < LOSS for trial in served),
        "missed": sum(trial.speed_up > MISSED_GAIN for trial in left),
    }
    if served:
        counts["mean"] = statistics.geometric_mean(trial.speed_up for trial in served)
        counts["worst"] = {"speed_up": served[0].speed_up, "index": served[0].index, "work": served[0].work}
    return counts


def summary(name: str, trials: list[Trial], worst: int) -> str:
    """The geometric mean and the share of losses, and then every failure and the `worst` of the others.

    Calls that were left to torch have a line of their own, and the greatest gains that they missed follow it.
    """
    (failed, served, left), counts = _ranked(trials), figures(trials)
    lines = [f"{name}: {len(trials)} draws, {len(failed)} failed"]
    if served:
        losses = counts["losses"] / len(served)
        lines[0] += f"; {counts['mean']:.2f}x torch by the geometric mean; {losses:.1%} under {LOSS}x"
    lines += [f"  {trial}" for trial in failed + served[:worst]]
    if left:
        missed = left[::-1][: counts["missed"]]
        lines.append(f"  left to torch: {len(left)}, of which {len(missed)} would gain over {MISSED_GAIN}x")
        lines += [f"  {trial}" for trial in missed[:worst]]
    return "\n".join(lines)
