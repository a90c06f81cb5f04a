"""Checks and times cases, and describes the machine that did it."""

import functools
import importlib
import pkgutil
import platform
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import torch

from . import rows
from .case import ROWS, Case, Row
from .timing import CPU_THREADS, median_ms, peak_mib

Result = dict[str, Any]
_CEILING_BYTES = 1 << 30


def all_rows() -> list[Row]:
    for module in pkgutil.iter_modules(rows.__path__):
        importlib.import_module(f"{rows.__name__}.{module.name}")
    return ROWS


@functools.cache
def ceilings() -> dict[str, float]:
    """GB/s of a kernel that only reads, and of a copy, which counts the bytes read and those written."""
    from .peers import native

    source = torch.randint(256, [_CEILING_BYTES], dtype=torch.uint8, device="cuda")
    target = torch.empty_like(source)
    return {
        "read": _CEILING_BYTES / median_ms(lambda: native().read(source), "cuda") / 1e6,
        "copy": 2 * _CEILING_BYTES / median_ms(lambda: target.copy_(source), "cuda") / 1e6,
    }


def machine(device: str) -> dict[str, Any]:
    if device == "cuda":
        software = f"torch {torch.__version__}, CUDA {torch.version.cuda}"
        return {"hardware": torch.cuda.get_device_name(), "software": software, "ceilings": ceilings()}
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    hardware = f"{model[1] if model else platform.machine()}, {CPU_THREADS} threads"
    return {"hardware": hardware, "software": f"torch {torch.__version__}"}


def measure(row: Row) -> Iterator[Result]:
    """A result for each case. One that is wrong, or raises, has an `error` in place of times."""
    torch.manual_seed(0)
    try:
        for case in row.cases():
            try:
                result = _measure_case(case, row.device)
            except Exception as error:
                result = _failure(error)
            yield {"row": row.name, "work": case.work} | result
    except Exception as error:
        yield {"row": row.name, "work": "making the inputs"} | _failure(error)


def _failure(error: Exception) -> Result:
    return {"error": f"{type(error).__name__}: {error}"}


def _measure_case(case: Case, device: str) -> Result:
    if not case.is_right(case.ours()):
        return {"error": "the result is wrong"}
    ours = median_ms(case.ours, device, case.clock)
    peers = {name: median_ms(peer, device, case.clock) for name, peer in case.peers.items()}
    result: Result = {"clock": case.clock, "ours_ms": ours, "peers_ms": peers}
    if case.point:
        result["series"], result["x"] = case.point
    if device == "cuda":
        calls = {"ours": case.ours} | case.peers
        result["peak_mib"] = {name: peak_mib(call) for name, call in calls.items()}
        if case.most_mib:
            result["memory"] = _verdict(
                f"{case.most_mib:,.0f} MiB",
                f"{result['peak_mib']['ours']:,.0f} MiB",
                result["peak_mib"]["ours"] <= case.most_mib,
            )
        if case.read:
            peers["floor"] = (case.read + case.written) / ceilings()["copy" if case.written else "read"] / 1e6
    for kind, target in (("must", case.must), ("goal", case.goal)):
        if target:
            measured = target.measured(ours, peers)
            result[kind] = _verdict(
                target.describe(target.amount), target.describe(measured), target.is_met_by(measured)
            )
    return result


def _verdict(target: str, measured: str, is_met: bool) -> Result:
    return {"target": target, "measured": measured, "is_met": is_met}
