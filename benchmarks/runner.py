"""Checks and times cases, and describes the machine that did it."""

import functools
import importlib
import pkgutil
import platform
import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch

from . import rows
from .case import ROWS, Call, Case, Peer, Row
from .peers.baselines import native
from .runs import Result
from .timing import CPU_THREADS, median_ms, peak_mib

_CEILING_BYTES = 1 << 30
_WRONG = "the result is wrong"


def all_rows() -> list[Row]:
    for module in pkgutil.iter_modules(rows.__path__):
        importlib.import_module(f"{rows.__name__}.{module.name}")
    # The jobs come last: they load `accelerate`, which makes even the calls that it leaves a little slower.
    return sorted(ROWS, key=lambda row: row.name.startswith("jobs/"))


@functools.cache
def ceilings() -> dict[str, float]:
    """GB/s of a kernel that only reads, and of a copy, which counts the bytes read and those written."""
    source = torch.randint(256, [_CEILING_BYTES], dtype=torch.uint8, device="cuda")
    target = torch.empty_like(source)
    return {
        "read": _CEILING_BYTES / median_ms(lambda: native().read(source), "cuda") / 1e6,
        "copy": 2 * _CEILING_BYTES / median_ms(lambda: target.copy_(source), "cuda") / 1e6,
    }


def machine(device: str) -> dict[str, Any]:
    if device == "cuda":
        software = f"torch {torch.__version__}, CUDA {torch.version.cuda}"
        return {"hardware": torch.cuda.get_device_name(), "software": software}
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    hardware = f"{model[1] if model else platform.machine()}, {CPU_THREADS} threads"
    return {"hardware": hardware, "software": f"torch {torch.__version__}"}


def measure(row: Row, measure_case: Callable[[Case, str], Result] | None = None) -> Iterator[Result]:
    """Yields a result for each case. One that is wrong, or raises, has an `error` in place of times.

    By default a case is checked, and timed beside its peers.
    """
    torch.manual_seed(0)
    _leave_memory_for_peers()
    try:
        for case in row.cases():
            try:
                result = (measure_case or _check_and_time)(case, row.device)
            except Exception as error:
                result = {"error": describe_error(error)}
            yield {"row": row.name, "work": case.work} | result
    except Exception as error:
        yield {"row": row.name, "work": "making the inputs", "error": describe_error(error)}


def _leave_memory_for_peers() -> None:
    """CuPy has an allocator of its own, and cannot use what torch's has cached for earlier rows."""
    if torch.cuda.is_initialized():
        free, total = torch.cuda.mem_get_info()
        if free < total / 2:
            torch.cuda.empty_cache()


def is_gpu_broken() -> bool:
    """After a fault in a kernel, every CUDA call fails until the process ends."""
    try:
        if torch.cuda.is_initialized():
            torch.cuda.synchronize()
    except RuntimeError:
        return True
    return False


def describe_error(error: Exception) -> str:
    return f"{type(error).__name__}: {error}"


def time_ours(case: Case, device: str) -> Result:
    ours = median_ms(case.ours, device, case.clock)
    result: Result = {"clock": case.clock, "ours_ms": ours, "peers_ms": {}}
    return result | ({"series": case.point[0], "x": case.point[1]} if case.point else {})


def _check_and_time(case: Case, device: str) -> Result:
    if not case.is_right(case.ours()):
        return {"error": _WRONG}
    result = time_ours(case, device)
    case = replace(case, peers=case.peers | case.find_peers())
    times, left_out = _time_peers(case, device)
    for _ in range(case.rounds - 1):
        result["ours_ms"] = min(result["ours_ms"], median_ms(case.ours, device, case.clock))
        again, amiss = _time_peers(case, device)
        times = {name: min(ms, again[name]) for name, ms in times.items() if name in again}
        left_out |= amiss
    quickest = _quickest_variants(times)
    peers = result["peers_ms"] = {library: times[name] for library, name in quickest.items()}
    if variants := {name: ms for name, ms in times.items() if name not in peers}:
        result["variants_ms"] = variants
    if left_out:
        result["left_out"] = left_out
    if device == "cuda":
        calls = {"ours": case.ours} | {library: case.peers[name] for library, name in quickest.items()}
        result["peak_mib"] = {name: _peak_mib_of(_as_peer(call)) for name, call in calls.items()}
        if case.read:
            peers["floor"] = (case.read + case.written) / ceilings()["copy" if case.written else "read"] / 1e6
    return result


def _as_peer(call: Call) -> Peer:
    return call if isinstance(call, Peer) else Peer(call)


def _peak_mib_of(peer: Peer) -> float:
    with peer.setting():
        return peak_mib(peer.call)


def _time_peers(case: Case, device: str) -> tuple[dict[str, float], dict[str, str]]:
    """The times of the peers that work, and what is amiss with the others."""
    times, left_out = {}, {}
    for name, call in case.peers.items():
        peer = _as_peer(call)
        try:
            with peer.setting():
                if peer.is_right and not peer.is_right(peer()):
                    left_out[name] = _WRONG
                else:
                    times[name] = median_ms(peer.call, device, peer.clock or case.clock)
        except Exception as error:
            left_out[name] = describe_error(error)
    return times, left_out


def _quickest_variants(times: dict[str, float]) -> dict[str, str]:
    """For each library, the full name of its quickest variant."""
    variants: dict[str, list[str]] = {}
    for name in times:
        variants.setdefault(name.partition(": ")[0], []).append(name)
    return {library: min(names, key=times.__getitem__) for library, names in variants.items()}
