"""`accelerate` puts our kernels behind torch's own functions. `csrc/accelerate` decides each call."""

import ctypes
import itertools
from collections import Counter
from collections.abc import Collection, Iterable

import torch

# The families whose kernels each function may call.
FUNCTIONS = {
    "sort": ["sort"],
    "argsort": ["sort"],
    "msort": ["sort"],
    "topk": ["select", "sort"],
    "kthvalue": ["select", "sort"],
    "median": ["select", "sort"],
    "nanmedian": ["select", "sort"],
    "quantile": ["select", "sort"],
    "nanquantile": ["select", "sort"],
    "cumsum": ["scan"],
    "nonzero": ["compact"],
    "masked_select": ["compact"],
    "x[mask]": ["compact"],
    "unique": ["unique", "sort"],
    "unique_consecutive": ["unique"],
    "bincount": ["histogram"],
    "histc": ["histogram"],
    "histogram": ["histogram"],
    "repeat_interleave": ["compact"],
}
_DEVICES = ("cpu", "cuda")


def accelerate(
    devices: str | Iterable[str] = ("cpu", "cuda"),
    only: str | Iterable[str] | None = None,
    skip: str | Iterable[str] = (),
) -> "Acceleration":
    """Serves torch's own sort, topk, quantile, cumsum, unique, nonzero, bincount and their like.

    It holds for the whole process, until the handle's `undo` or the end of its `with` block. Gradients,
    shapes, strides and errors stay torch's; docs/accelerate.md says what may differ. A call that torch serves
    as fast is left to torch.

    All libraries are built and loaded here, so that none is later. If one cannot be, this raises `BuildError`
    and nothing has changed.

    Args:
        devices: "cpu", "cuda" or both. With no GPU, there is nothing to do for "cuda".
        only: The names of the functions to serve, such as "topk" or "x[mask]". By default, all.
        skip: The names of those to leave alone.
    """
    skipped = _names("skip", skip, FUNCTIONS)
    chosen = _names("only", FUNCTIONS if only is None else only, FUNCTIONS)
    functions = [function for function in chosen if function not in skipped]
    devices = _names("devices", devices, _DEVICES)
    return Acceleration(*_load(functions, devices), functions)


class Acceleration:
    """What `accelerate` returns. Printed, it is a table of the calls, with the reasons for those left."""

    def __init__(self, ledger: "_Ledger", devices: list[str], functions: list[str]) -> None:
        self._ledger, self._devices, self._functions = ledger, devices, functions
        self._at_start = self._read()
        self._at_end: dict[str, Counter[str]] | None = None
        self._add_handles(1)

    def undo(self) -> None:
        """Gives back to torch every function that no other handle asks for. The report stops counting."""
        if self._at_end is None:
            self._at_end = self._read()
            self._add_handles(-1)

    def report(self) -> dict[str, tuple[int, int]]:
        """For each function, the calls that we served and the calls that we left to torch."""
        return {name: (calls.pop("served", 0), calls.total()) for name, calls in self._calls().items()}

    def __enter__(self) -> "Acceleration":
        return self

    def __exit__(self, *_: object) -> None:
        self.undo()

    def __str__(self) -> str:
        lines = []
        for function, calls in self._calls().items():
            if calls:
                served = calls.pop("served", 0)
                reasons = "; ".join(f"{reason}: {count:,}" for reason, count in calls.most_common())
                lines.append(f"{function:20}{served:>10,}{calls.total():>15,}  {reasons}".rstrip())
        header = f"{'function':20}{'served':>10}{'left to torch':>15}  why"
        return "\n".join([header, *lines]) if lines else "none of the accelerated functions was called"

    def _add_handles(self, handles: int) -> None:
        for function, device in itertools.product(self._functions, self._devices):
            self._ledger.add_handles(function, device, handles)

    def _read(self) -> dict[str, Counter[str]]:
        return {function: self._ledger.calls(function, self._devices) for function in self._functions}

    def _calls(self) -> dict[str, Counter[str]]:
        now = self._read() if self._at_end is None else self._at_end
        return {function: calls - self._at_start[function] for function, calls in now.items()}


class _Ledger:
    """The switches and counters of `csrc/accelerate/ledger.h`."""

    def __init__(self, library: ctypes.CDLL) -> None:
        self._library = library
        library.gpuops_outcome_text.restype = ctypes.c_char_p
        library.gpuops_calls.restype = ctypes.c_int64
        texts = itertools.takewhile(bool, map(library.gpuops_outcome_text, itertools.count()))
        self._outcomes = [text.decode() for text in texts]

    def add_handles(self, function: str, device: str, handles: int) -> None:
        self._library.gpuops_add_handles(function.encode(), device == "cuda", handles)

    def calls(self, function: str, devices: list[str]) -> Counter[str]:
        calls: Counter[str] = Counter()
        for device, (index, outcome) in itertools.product(devices, enumerate(self._outcomes)):
            calls[outcome] += self._library.gpuops_calls(function.encode(), device == "cuda", index)
        return calls


def _names(argument: str, given: str | Iterable[str], known: Collection[str]) -> list[str]:
    names = [given] if isinstance(given, str) else list(given)
    for name in names:
        if name not in known:
            raise ValueError(f"accelerate: {argument} must name some of {', '.join(known)}, got {name!r}")
    return [name for name in known if name in names]


def _load(functions: list[str], devices: list[str]) -> tuple[_Ledger, list[str]]:
    """Returns the ledger, and the devices that there are."""
    # Not at the top, where they would slow the import of the package.
    from . import _methods
    from ._jit import cache, toolchain
    from ._jit.recipe import CSRC, OVERRIDES, Recipe

    has_gpu = "cuda" in devices and torch.version.cuda and torch.cuda.device_count() > 0
    architectures = {"cpu": (), "cuda": toolchain.architectures_without_starting_cuda() if has_gpu else ()}
    devices = [device for device in devices if device == "cpu" or architectures[device]]
    families = sorted({family for function in functions for family in FUNCTIONS[function]})
    recipes = [
        Recipe(CSRC / family, device, architectures[device]) for device in devices for family in families
    ]
    missing = [recipe for recipe in [*recipes, OVERRIDES] if not cache.is_loaded(recipe)]
    cache.for_each_in_parallel(cache.ensure_built, missing)
    for recipe in missing:
        _methods.attach(cache.load(recipe.folder, recipe.backend, recipe.architectures))
    return _Ledger(ctypes.CDLL(str(cache.load(OVERRIDES.folder, OVERRIDES.backend)))), devices
