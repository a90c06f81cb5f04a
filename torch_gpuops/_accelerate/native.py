"""Builds and loads the library of `csrc/accelerate`. The kernels' libraries wait until a call needs them."""

import contextlib
import ctypes
import functools
import itertools
import os
import traceback
from collections.abc import Iterable, Iterator, Sequence
from types import CodeType

import torch

from .. import _libraries
from .._jit import cache, toolchain
from .._jit.recipe import OVERRIDES, Recipe, family_recipes
from .._torch_private import forget_kernels
from . import compiled
from .options import COMPILED, DEVICES, FUNCTIONS, Options
from .tally import Address

# With this many cores for each, further libraries are ready at about the same time as the first.
_CORES_FOR_A_GUESS = 4
# These gain or lose a kernel as they are switched. See csrc/accelerate/autograd_overrides.h.
_COMPOSITES = ("argsort", "msort", "quantile", "nanquantile")


class Switches:
    """The functions that `csrc/accelerate/op.cpp` exports."""

    def __init__(self) -> None:
        (path,) = _libraries.load(OVERRIDES)
        self._library = ctypes.CDLL(str(path))
        self._library.gpuops_attach_tally.restype = ctypes.c_bool

    def set(self, wanted: Sequence[Options]) -> None:
        """Turns on all that any of the options ask for, and turns off the rest."""

        def is_on(function: str, device: str) -> bool:
            return any(function in options.functions and device in options.devices for options in wanted)

        devices, thresholds = _supported(DEVICES), all(options.thresholds for options in wanted)
        for function, device in itertools.product(FUNCTIONS.keys() - {COMPILED}, devices):
            self._library.gpuops_want(function.encode(), device == "cuda", is_on(function, device))
        self._library.gpuops_configure(any(options.profile for options in wanted), thresholds)
        compiled.switch([device for device in devices if is_on(COMPILED, device)], thresholds)
        for operator in (getattr(torch.ops.aten, name) for name in _COMPOSITES):
            for overload in operator.overloads():
                forget_kernels(getattr(operator, overload))

    def attach(self, tally: Address) -> bool:
        return tally.is_current() and self._library.gpuops_attach_tally(os.fsencode(tally.path))

    def count_compiled(self, device: str, description: str) -> None:
        self._library.gpuops_count(f"{COMPILED}\t{device}\tserved\t{description}".encode())

    def add_startup(self, seconds: float) -> None:
        self._library.gpuops_add_startup(ctypes.c_int64(round(seconds * 1e9)))


@functools.cache
def switches() -> Switches:
    return Switches()


def prepare(options: Options) -> None:
    """Does all that can fail before anything is turned on, and raises `BuildError` if it does."""
    families = sorted({family for function in options.functions for family in FUNCTIONS[function]})
    devices = _supported(options.devices)
    for device in devices:
        _require_compiler(families, device)
    if options.build_first:
        groups = [[OVERRIDES], *(group for device in devices for group in _recipes(families, device))]
        missing = [group for group in groups if not all(map(cache.is_loaded, group))]
        cache.for_each_in_parallel(lambda group: cache.ensure_built(*group), missing)
        for group in missing:
            _libraries.load(*group)
    elif not cache.is_loaded(OVERRIDES) and not cache.find(OVERRIDES):
        cache.for_each_in_parallel(_build_unless_guess_fails, [[OVERRIDES], *likely_recipes(options)])
    switches()


def has_gpu() -> bool:
    return bool(torch.version.cuda) and torch.cuda.device_count() > 0


def likely_recipes(options: Options) -> list[list[Recipe]]:
    """The libraries of the functions that the main program names, as far as there are cores to spare.

    A first start has to wait for one build anyway. Without this guess, those that the program needs next
    would each follow it in turn, on a machine that is mostly idle.
    """
    frames = (frame for frame, _ in traceback.walk_stack(None))
    code = [frame.f_code for frame in frames if frame.f_globals.get("__name__") == "__main__"]
    words = list(itertools.chain.from_iterable(map(_words_in, code)))
    families = list(dict.fromkeys(FUNCTIONS[word][0] for word in words if word in options.functions))
    names_cuda = any(word.startswith("cuda") for word in words)
    on_gpu = "cuda" in options.devices and (names_cuda or "cpu" not in options.devices) and has_gpu()
    device = "cuda" if on_gpu else "cpu"
    most = toolchain.core_count() // _CORES_FOR_A_GUESS if device in options.devices else 0
    return _recipes(families[:most], device)


def _words_in(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _words_in(constant)
        elif isinstance(constant, str):
            yield constant


def _build_unless_guess_fails(group: list[Recipe]) -> None:
    # If a guess cannot be built, the call that needs it raises the error.
    with contextlib.nullcontext() if OVERRIDES in group else contextlib.suppress(toolchain.BuildError):
        cache.ensure_built(*group)


def _supported(devices: Iterable[str]) -> list[str]:
    """ROCm presents AMD's GPUs as CUDA devices, and we have no kernels for them."""
    return [device for device in devices if device == "cpu" or torch.version.cuda]


def _recipes(families: list[str], device: str) -> list[list[Recipe]]:
    """Has a list for each family."""
    if device == "cpu":
        return [family_recipes(family, device) for family in families]
    architectures = toolchain.architectures_without_starting_cuda() if has_gpu() else ()
    return [family_recipes(family, device, architectures) for family in families if architectures]


def _require_compiler(families: list[str], device: str) -> None:
    """A wheel or a cache that has every library needs no compiler."""
    try:
        _find_compilers(device)
    except toolchain.BuildError:
        recipes = itertools.chain.from_iterable(_recipes(families, device))
        if not all(cache.is_loaded(recipe) or cache.find(recipe) for recipe in recipes):
            raise


@functools.cache
def _find_compilers(device: str) -> None:
    toolchain.find_cxx()
    if device == "cuda" and has_gpu():
        toolchain.find_cuda()
