"""Checks and times a program with and without `accelerate`, in torch's default and deterministic modes."""

import contextlib
import gc
import math
import os
import statistics
import time
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import torch
from torch.autograd import DeviceType
from torch.profiler import ProfilerActivity, profile

from torch_gpuops import accelerate

from ..modes import deterministic
from ..runner import describe_error
from ..runs import Result
from ..timing import mean_wall_ms
from .checks import Replay, difference
from .program import Program, Size, Step, real_size

# Turns go on until the speed-up's standard error is `_QUIET`, or until their time is used up. A program that
# is still `_NOISY` by then, as those that wait for the host are, gets several times as long.
_QUIET, _NOISY, _TURNS_TO_JUDGE_NOISE, _PATIENCE = 0.005, 0.012, 5, 4
# Switching `accelerate` leaves the host's caches cold, so a step shorter than this is timed the second time.
_SHORT_MS = 30
_MOST_OPERATORS = 10
# Some models hold cycles. Collecting those takes as long as timing a program, so it waits for this much.
_MOST_LEFTOVER_BYTES = 4 << 30


@dataclass(frozen=True)
class Plan:
    """What to measure. The turns of the two modes get `seconds` and a third of that, for each program."""

    device: str
    size: Size = real_size
    deterministic: bool = True
    operators: bool = False
    seconds: float = 1.5


@contextlib.contextmanager
def _as_programs_run() -> Iterator[None]:
    """Matrix products use TF32 on a GPU. The libraries' warnings would bury the results."""
    was_allowed, torch.backends.cuda.matmul.allow_tf32 = torch.backends.cuda.matmul.allow_tf32, True
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            yield
    finally:
        torch.backends.cuda.matmul.allow_tf32 = was_allowed


def _confine_threads(cores: set[int]) -> None:
    for thread in Path("/proc/self/task").iterdir():
        with contextlib.suppress(ProcessLookupError):  # It has just ended.
            os.sched_setaffinity(int(thread.name), cores)


@contextlib.contextmanager
def _on_one_core(device: str) -> Iterator[None]:
    """On a GPU, the main thread and autograd's take turns. Waking one on another core takes a varying time.

    With both on one core, the programs that wait for the host are faster either way, and far less noisy.
    """
    cores = sorted(os.sched_getaffinity(0))
    _confine_threads({cores[os.getpid() % len(cores)]} if device == "cuda" else set(cores))
    try:
        yield
    finally:
        _confine_threads(set(cores))


def _settled_ms(step: Step, device: str) -> float:
    first = mean_wall_ms(step.run, device, 1)
    return first if first > _SHORT_MS else mean_wall_ms(step.run, device, 1)


def _noise(ratios: list[float]) -> float:
    """The relative standard error of their median, from the median deviation, which outliers leave alone."""
    middle = statistics.median(ratios)
    return 1.86 * statistics.median(abs(ratio / middle - 1) for ratio in ratios) / math.sqrt(len(ratios))


def _time_both_ways(step: Step, device: str, is_plain_first: bool) -> tuple[float, float]:
    """Returns the plain and the accelerated time."""
    plain = _settled_ms(step, device) if is_plain_first else None
    with accelerate(device):
        accelerated = _settled_ms(step, device)
    return plain or _settled_ms(step, device), accelerated


def _take_turns(step: Step, device: str, fewest: int, seconds: float) -> Result:
    """Reports the turn with the median speed-up. The host's speed drifts, but hardly within one turn."""
    turns: list[tuple[float, float]] = []
    start = time.monotonic()
    while True:
        with _on_one_core(device):
            turns.append(_time_both_ways(step, device, is_plain_first=len(turns) % 2 == 0))
        noise = _noise([plain / accelerated for plain, accelerated in turns])
        allowed = seconds * (_PATIENCE if noise > _NOISY else 1)
        is_quiet = len(turns) >= _TURNS_TO_JUDGE_NOISE and noise < _QUIET
        if is_quiet or (len(turns) >= fewest and time.monotonic() - start > allowed):
            break
    plain, accelerated = sorted(turns, key=lambda turn: turn[0] / turn[1])[(len(turns) - 1) // 2]
    return {"ours_ms": accelerated, "peers_ms": {"torch": plain}, "turns": len(turns), "noise": noise}


def _check(replay: Replay, device: str) -> Result:
    """These two runs also warm both ways up."""
    expected = replay()
    with accelerate(device) as handle:
        found = replay()
    calls = {function: counts for function, counts in handle.report().items() if any(counts)}
    return {"difference": difference(expected, found), "calls": calls}


def _busiest_operators(step: Step, device: str) -> dict[str, float]:
    """The milliseconds that the device spends in all operators, and in each of the busiest by itself."""
    is_cuda = device == "cuda"
    with profile(activities=[ProfilerActivity.CPU, *[ProfilerActivity.CUDA] * is_cuda]) as profiler:
        mean_wall_ms(step.run, device, 1)
    times = {
        event.key: (event.self_device_time_total if is_cuda else event.self_cpu_time_total) / 1000
        for event in profiler.key_averages()
        if event.device_type == DeviceType.CPU and "::" in event.key
    }
    busiest = sorted(times, key=times.__getitem__, reverse=True)[:_MOST_OPERATORS]
    return {"all": sum(times.values())} | {name.removeprefix("aten::"): times[name] for name in busiest}


def _measure(program: Program, plan: Plan) -> Result:
    if reason := program.why_unavailable():
        return {"left_out": {"the program": reason}}
    torch.manual_seed(0)
    with torch.device(plan.device):
        step = program.setup(plan.size)
    replay = Replay(step)
    result = _check(replay, plan.device) | _take_turns(step, plan.device, 3, plan.seconds)
    if plan.operators:
        result["operators_ms"] = {"torch": _busiest_operators(step, plan.device)}
        with accelerate(plan.device):
            result["operators_ms"]["ours"] = _busiest_operators(step, plan.device)
    if plan.deterministic and program.not_deterministic:
        result["left_out"] = {"deterministic mode": program.not_deterministic}
    elif plan.deterministic:
        with deterministic():
            checked = _check(replay, plan.device)
            result["deterministic"] = checked | _take_turns(step, plan.device, 2, plan.seconds / 3)
    worst = max(mode["difference"] for mode in (result, result.get("deterministic", result)))
    if worst > program.tolerance:
        result["error"] = f"the results differ by {worst:.3g}, and may by {program.tolerance}"
    return result


def measure_program(program: Program, plan: Plan) -> Result:
    """A program that is wrong, or raises, has an `error`. One that lacks a library has only `left_out`."""
    try:
        with _as_programs_run():
            result = _measure(program, plan)
    except Exception as error:
        result = {"error": describe_error(error)}
    if plan.device == "cuda" and torch.cuda.memory_allocated() > _MOST_LEFTOVER_BYTES:
        gc.collect()
    return {"row": program.name, "work": program.work} | result


def _summary_of_mode(title: str, mode: Result) -> str:
    plain, ours = mode["peers_ms"]["torch"], mode["ours_ms"]
    calls = ", ".join(f"{name} {served}/{served + left}" for name, (served, left) in mode["calls"].items())
    return (
        f"{title}: torch {plain:.4g} ms, accelerated {ours:.4g} = {plain / ours:.2f}x "
        f"± {mode['noise']:.1%} in {mode['turns']} turns; results differ by {mode['difference']:.2g}\n"
        f"    served: {calls or 'no calls'}"
    )


def summary_of(result: Result) -> str:
    lines = [f"{result['row']}: {result['work']}"]
    modes = {"default": result, "deterministic": result.get("deterministic", {})}
    lines += [_summary_of_mode(title, mode) for title, mode in modes.items() if "ours_ms" in mode]
    for way, times in result.get("operators_ms", {}).items():
        lines.append(f"operators, {way}: {', '.join(f'{name} {ms:.3g}' for name, ms in times.items())}")
    lines += [f"LEFT OUT {what}: {why}" for what, why in result.get("left_out", {}).items()]
    return "\n  ".join(lines + ([f"FAILED: {result['error']}"] if "error" in result else []))
