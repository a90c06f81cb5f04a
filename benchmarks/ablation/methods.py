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
from torch_gpuops._jit.recipe import CSRC, Recipe
from torch_gpuops._methods import Hook, hooked

from ..case import Call

_NOT_A_CHOICE = re.compile(r'//.*|#include.*|\.impl\(.*|(settle_for|Call \w+)\(".*?"')
# The folders that have no method of each device.
_LEFT_OUT = {"cpu": {"cuda", "device", "accelerate"}, "cuda": {"cpu", "host", "accelerate"}}


def in_sources(device: str) -> set[str]:
    """`accelerate`'s choice between us and torch is left out, since the survey measures that."""
    methods = set()
    for path in CSRC.rglob("*.*"):
        if _LEFT_OUT[device].isdisjoint(path.relative_to(CSRC).parts):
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
    (library,) = cache.load(Recipe(Path(__file__).resolve().parent, "cpu"))
    return ctypes.CDLL(str(library))


@contextlib.contextmanager
def without(method: str) -> Iterator[None]:
    """An empty name turns nothing off, but makes the calls pay for the same hook."""
    _library().turn_off(method.encode())
    with hooked(Hook(("decide", _library()))):
        yield
