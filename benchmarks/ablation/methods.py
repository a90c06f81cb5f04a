"""Lists the methods that can be turned off, finds those that a call takes, and turns one off.

A method that `prefers` names can be turned off. One that `settle_for` names is the last resort, and cannot.
"""

import contextlib
import ctypes
import functools
import re
from collections.abc import Iterator
from pathlib import Path

from torch_gpuops._jit import cache
from torch_gpuops._jit.recipe import CSRC
from torch_gpuops._methods import Hook, hooked

from ..case import Call

_NOT_A_CHOICE = re.compile(r'//.*|#include.*|\.impl\(.*|settle_for\(".*?"')


def in_sources(device: str) -> set[str]:
    """`accelerate`'s choice between us and torch is left out, since the survey measures that."""
    methods = set()
    for path in CSRC.rglob("*.*"):
        is_for_cpu = path.name.startswith("cpu") or path.parent.name == "host"
        is_for_other_device = is_for_cpu if device == "cuda" else path.suffix in (".cu", ".cuh")
        if not is_for_other_device and path.parent.name != "accelerate":
            code = _NOT_A_CHOICE.sub("", path.read_text(encoding="utf-8"))
            methods.update(re.findall(r'"([a-z_]+(?:\.\w+)+)"', code))
    return methods


def taken_by(call: Call) -> set[str]:
    """Makes the call once."""
    taken = set()

    def record(method: bytes, is_faster: bool, is_last: bool) -> bool:
        if is_faster and not is_last:
            taken.add(method.decode())
        return is_faster

    with hooked(Hook(record)):
        call()
    return taken


@functools.cache
def _library() -> ctypes.CDLL:
    return ctypes.CDLL(str(cache.load(Path(__file__).resolve().parent, "cpu")))


@contextlib.contextmanager
def without(method: str) -> Iterator[None]:
    """An empty name turns nothing off, but makes the calls pay for the same hook."""
    _library().turn_off(method.encode())
    with hooked(Hook(("decide", _library()))):
        yield
