"""Shows, or overrules, the choices that operators make among their kernels. See `csrc/core/method.h`."""

import contextlib
import ctypes
import os
import sys
from collections.abc import Iterator
from pathlib import Path

Hook = ctypes.CFUNCTYPE(ctypes.c_bool, ctypes.c_char_p, ctypes.c_bool, ctypes.c_bool)
"""The type of `gpuops_method_hook`."""

_hooks: dict[Path, ctypes.c_void_p] = {}
_forced: dict[str, str] = {}
_taken: list[str] | None = None
_replacement: "ctypes._FuncPointer | None" = None
_is_printing = os.environ.get("TORCH_GPUOPS_SHOW_METHODS", "0") not in ("", "0")


@Hook
def _decide(name: bytes, is_preferred: bool, is_last: bool) -> bool:
    method = name.decode()
    forced = _forced.get(_choice_of(method))
    is_taken = is_last or (is_preferred if forced is None else forced == method)
    if is_taken and _taken is not None:
        _taken.append(method)
    if is_taken and _is_printing:
        sys.stderr.write(f"torch_gpuops: {method}\n")
    return is_taken


def _choice_of(method: str) -> str:
    return method.rpartition(".")[0]


def _update_hooks() -> None:
    function = _replacement or (_decide if _is_printing or _taken is not None else None)
    for hook in _hooks.values():
        hook.value = ctypes.cast(function, ctypes.c_void_p).value if function else None


def attach(library: Path) -> None:
    """Takes in a library of ours, once it is loaded."""
    with contextlib.suppress(ValueError):  # It may have no choice to make.
        _hooks[library] = ctypes.c_void_p.in_dll(ctypes.CDLL(str(library)), "gpuops_method_hook")
    _update_hooks()


@contextlib.contextmanager
def forcing(*methods: str) -> Iterator[list[str]]:
    """Takes these methods wherever they can serve, in all threads. Yields the list of every method taken."""
    global _forced, _taken
    before = _forced, _taken
    _forced, _taken = _forced | {_choice_of(method): method for method in methods}, []
    _update_hooks()
    try:
        yield _taken
    finally:
        _forced, _taken = before
        _update_hooks()


@contextlib.contextmanager
def hooked(function: "ctypes._FuncPointer") -> Iterator[None]:
    """Lets this `Hook` make every choice, in all threads. A native one costs next to nothing."""
    global _replacement
    before, _replacement = _replacement, function
    _update_hooks()
    try:
        yield
    finally:
        _replacement = before
        _update_hooks()
