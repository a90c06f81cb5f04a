"""Checks and times one draw, in a few milliseconds, and sums up many."""

import math
import statistics
import time
from dataclasses import dataclass

import torch

from ..case import Call
from .draw import Draw
from .twins import TWINS

LOSS = 0.9
_BLOCK_MS, _BLOCKS = 0.25, 3
_CLOSE = 1.2


@dataclass(frozen=True)
class Trial:
    """One that is wrong, or raises, has an `error` in place of times."""

    operator: str
    index: int
    work: str
    ours_ms: float = math.nan
    torch_ms: float = math.nan
    error: str | None = None

    @property
    def speed_up(self) -> float:
        return self.torch_ms / self.ours_ms

    def __str__(self) -> str:
        outcome = f"{self.speed_up:6.2f}x {self.ours_ms:9.4f} ms, torch {self.torch_ms:9.4f}"
        if self.error:
            outcome = f"FAILED ({self.error})"
        return f"{outcome}  {self.operator} #{self.index}: {self.work}"


def _mean_ms(call: Call, device: str, times: int = 1) -> float:
    """By the host's clock, so that launches, allocations and waits count."""
    wait = torch.cuda.synchronize if device == "cuda" else lambda: None
    wait()
    start = time.perf_counter()
    for _ in range(times):
        call()
    wait()
    return 1000 * (time.perf_counter() - start) / times


def _least_ms(call: Call, device: str) -> float:
    """Of a call that has run before. What disturbs a time only adds to it."""
    first = _mean_ms(call, device)
    if first > _BLOCKS * _BLOCK_MS:
        return first
    return min(_mean_ms(call, device, math.ceil(_BLOCK_MS / first)) for _ in range(_BLOCKS))


def run_trial(operator: str, index: int, seed: int, device: str, greatest_exponent: float) -> Trial:
    draw = Draw(f"{seed} {operator} {index}", device, greatest_exponent)
    try:
        twins = TWINS[operator](draw)
        if not twins.is_right(twins.ours(), twins.theirs()):
            return Trial(operator, index, str(draw), error="the result is wrong")
        ours, theirs = _least_ms(twins.ours, device), _least_ms(twins.theirs, device)
        # A close call gets more time, in turns.
        for _ in range(3 if theirs < _CLOSE * ours else 0):
            ours, theirs = (
                min(ours, _least_ms(twins.ours, device)),
                min(theirs, _least_ms(twins.theirs, device)),
            )
    except Exception as error:
        return Trial(operator, index, str(draw), error=f"{type(error).__name__}: {error}".splitlines()[0])
    return Trial(operator, index, str(draw), ours, theirs)


def summary(name: str, trials: list[Trial], worst: int) -> str:
    """The geometric mean and the share of losses, and then every failure and the `worst` of the others."""
    timed = sorted((trial for trial in trials if not trial.error), key=lambda trial: trial.speed_up)
    failed = [trial for trial in trials if trial.error]
    head = f"{name}: {len(trials)} draws, {len(failed)} failed"
    if timed:
        mean = statistics.geometric_mean(trial.speed_up for trial in timed)
        losses = sum(trial.speed_up < LOSS for trial in timed) / len(timed)
        head += f"; {mean:.2f}x torch by the geometric mean; {losses:.1%} under {LOSS}x"
    return "\n".join([head, *(f"  {trial}" for trial in failed + timed[:worst])])
