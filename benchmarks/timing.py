"""Times calls by the host's clock or the GPU's."""

import math
import statistics
import time
import timeit
from collections.abc import Callable

import torch

from .case import Call, Clock

CPU_THREADS = 2
# A block of calls is long enough to hide the cost of reading the clock.
_BLOCK_SECONDS = {"cuda": 0.004, "cpu": 0.05}
_SLOW_SECONDS = {"cuda": 0.03, "cpu": 0.2}
_CALLS_IN_GRAPH = 10
_ALONE_IN_GRAPH_MS = 1
_BRIEF_CALLS = 3
_ALONE_BUDGET_MS, _FEWEST_ALONE, _MOST_ALONE = 20, 3, 101


class _EventClock:
    """A clock for `timeit` that reads the GPU's time, in seconds."""

    def __init__(self) -> None:
        self._seconds = 0.0
        self._last = self._record()

    def __call__(self) -> float:
        event = self._record()
        event.synchronize()
        self._seconds += self._last.elapsed_time(event) / 1000
        self._last = event
        return self._seconds

    @staticmethod
    def _record() -> torch.cuda.Event:
        event = torch.cuda.Event(enable_timing=True)
        event.record()
        return event


def _synchronized_wall() -> float:
    torch.cuda.synchronize()
    return time.perf_counter()


def _brief_ms(call: Call) -> float:
    """The clock starts while the GPU is still at the warm-up, so it counts no wait for the host."""
    call()
    start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
    start.record()
    for _ in range(_BRIEF_CALLS):
        call()
    end.record()
    end.synchronize()
    return start.elapsed_time(end) / _BRIEF_CALLS


def _alone_ms(call: Call) -> float:
    start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))

    def once() -> float:
        torch.cuda.synchronize()
        start.record()
        call()
        end.record()
        end.synchronize()
        return start.elapsed_time(end)

    once()
    calls = min(max(round(_ALONE_BUDGET_MS / once()), _FEWEST_ALONE), _MOST_ALONE)
    return statistics.median(once() for _ in range(calls))


def graph_of(call: Call) -> tuple[Call, int]:
    """Returns a graph's replay, and its number of calls. Short calls are repeated, to hide its launch."""
    times = _CALLS_IN_GRAPH if _brief_ms(call) < _ALONE_IN_GRAPH_MS else 1
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        for _ in range(times):
            call()
    return graph.replay, times


def mean_wall_ms(call: Call, device: str, times: int) -> float:
    """Times one block of calls by the host's clock, so that launches, allocations and waits count."""
    read_clock = _synchronized_wall if device == "cuda" else time.perf_counter
    start = read_clock()
    for _ in range(times):
        call()
    return 1000 * (read_clock() - start) / times


def median_ms(call: Call, device: str, clock: Clock = "events") -> float:
    """The median over several blocks of back-to-back calls, after a warm-up."""
    if device == "cuda" and clock == "graph":
        replay, times = graph_of(call)
        return median_ms(replay, device) / times
    if device == "cuda" and clock == "brief":
        return _brief_ms(call)
    if device == "cuda" and clock == "alone":
        return _alone_ms(call)
    read_clock: Callable[[], float] = time.perf_counter
    if device == "cuda":
        read_clock = _EventClock() if clock == "events" else _synchronized_wall
    seconds_of = timeit.Timer(call, timer=read_clock).timeit
    call()
    first = seconds_of(1)
    if first > _SLOW_SECONDS[device]:
        return 1000 * statistics.median([first, seconds_of(1), seconds_of(1)])
    calls = math.ceil(_BLOCK_SECONDS[device] / first)
    return 1000 * statistics.median(seconds_of(calls) for _ in range(7)) / calls


def peak_mib(call: Call) -> float:
    """The most GPU memory that a call holds, with its outputs and without the allocator's rounding."""
    torch.cuda.reset_peak_memory_stats()
    before = torch.cuda.memory_stats()["requested_bytes.all.current"]
    call()
    return (torch.cuda.memory_stats()["requested_bytes.all.peak"] - before) / 2**20
