"""Keeps built libraries on disk, and loads each into the process once.

A library is `<name>-<key>-<architectures>-<bytes>.so`. It appears by rename, so readers need no lock; its
length is in its name, because loading a cut-off copy would kill the process with SIGBUS. Beside a CUDA
library lies its build's `.log`, which has the registers and the spills of each kernel.

A wheel's libraries have the same names. They lie in the package, and are looked for first.
"""

import contextlib
import os
import queue
import re
import shutil
import sys
import tempfile
import threading
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

import torch

from . import cures
from .compiler import Compiler
from .recipe import SHIPPED, Recipe
from .toolchain import BuildError, core_count, default_architectures, runs_on

_ENTRY = re.compile(r"\w+_(cpu|cuda)(_kernels|_binding)?-[0-9a-f]{16}[-.](.*\.so|.*\.log|lock|building.*)")
_HOST = "host"
_CHOOSE_CACHE = "Set TORCH_GPUOPS_CACHE to a writable folder with free space."

_Job = TypeVar("_Job")

_loaded: dict[tuple[Path, str], Path] = {}
_unloadable: set[Path] = set()  # Of the wheel's libraries.
_loading = threading.Lock()


def _forget_lock_holder() -> None:
    global _loading
    _loading = threading.Lock()


if sys.platform != "win32":
    os.register_at_fork(after_in_child=_forget_lock_holder)


def directory() -> Path:
    if chosen := os.environ.get("TORCH_GPUOPS_CACHE"):
        return Path(chosen).expanduser().absolute()
    try:
        return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache").absolute() / "torch_gpuops"
    except RuntimeError:  # A container may run as a user who has no home.
        raise BuildError(f"torch_gpuops found no home folder for its cache. {_CHOOSE_CACHE}") from None


def is_loaded(recipe: Recipe) -> bool:
    return (recipe.folder, recipe.name) in _loaded


def load(*recipes: Recipe) -> list[Path]:
    """Loads the libraries in turn, and builds them first if need be. A binding then registers its operators.

    A recipe that names no architecture is for the visible GPUs.
    """
    while wanted := [_with_architectures(recipe) for recipe in recipes if not is_loaded(recipe)]:
        for recipe, library in zip(wanted, ensure_built(*wanted), strict=True):
            if not _load_one(recipe, library):
                break
    return [_loaded[recipe.folder, recipe.name] for recipe in recipes]


def _with_architectures(recipe: Recipe) -> Recipe:
    is_open = recipe.has_gpu_code and not recipe.architectures
    return replace(recipe, architectures=default_architectures()) if is_open else recipe


def _load_one(recipe: Recipe, library: Path) -> bool:
    """Returns False if the library is the wheel's and does not load here, as under an older C++ runtime."""
    with _loading:
        if is_loaded(recipe):
            return True
        try:
            torch.ops.load_library(str(library))
        except OSError as error:
            cause = str(error.__cause__ or error)
            if library.parent != SHIPPED:
                raise BuildError(
                    cures.explain(f"could not load {library}. {_discard(library)}", cause)
                ) from None
            _unloadable.add(library)
            sys.stderr.write(f"torch_gpuops: the wheel's {recipe.name} does not load here: {cause}\n")
            return False
        _loaded[recipe.folder, recipe.name] = library
    return True


def _discard(library: Path) -> str:
    """The key does not see the compiler, so a library that stayed would outlast the cure."""
    try:
        library.unlink(missing_ok=True)
        library.with_suffix(".log").unlink(missing_ok=True)
    except OSError:
        return f"It cannot be removed from there either. {_CHOOSE_CACHE}"
    return "It is now removed, and the next call builds it again."


def find(recipe: Recipe, exactly: bool = False) -> Path | None:
    """A whole library that serves the recipe. Unless `exactly`, one for further architectures will do."""
    pattern, wanted = f"{recipe.name}-{recipe.key()}-*.so", set(_targets_of(recipe))
    for library, built in _whole_libraries(SHIPPED, pattern):
        # A wheel cannot list every GPU, and its user may have no compiler.
        serves = built == wanted if exactly else all(runs_on(built, gpu) for gpu in wanted)
        if serves and library not in _unloadable:
            return library
    for library, built in _whole_libraries(directory(), pattern):
        if built == wanted if exactly else built >= wanted:
            return library
    return None


def _targets_of(recipe: Recipe) -> tuple[str, ...]:
    return recipe.architectures or (_HOST,)


def _whole_libraries(folder: Path, pattern: str) -> Iterator[tuple[Path, set[str]]]:
    """Each comes with the architectures that it was built for."""
    with contextlib.suppress(OSError):
        for library in sorted(folder.glob(pattern)):
            architectures, _, length = library.stem.split("-", 2)[2].rpartition("-")
            if length == str(library.stat().st_size):
                yield library, set(architectures.split("+"))


def ensure_built(*recipes: Recipe, exactly: bool = False) -> list[Path]:
    """Builds the missing libraries side by side, with one message. Give kernels before their binding."""
    found = {recipe: library for recipe in recipes if (library := find(recipe, exactly))}
    if compilers := {recipe: Compiler(recipe) for recipe in recipes if recipe not in found}:
        cache = directory()
        try:
            # The cache holds code that we run, so it is private unless the user chose the place.
            mode = 0o777 if os.environ.get("TORCH_GPUOPS_CACHE") else 0o700
            cache.mkdir(mode=mode, parents=True, exist_ok=True)
            found |= _build_unless_others_have(compilers, cache, exactly)
        except OSError as error:
            raise BuildError(
                f"torch_gpuops cannot write to its cache, {cache}: {error.strerror}. {_CHOOSE_CACHE}"
            ) from None
    return [found[recipe] for recipe in recipes]


def for_each_in_parallel(build: Callable[[_Job], object], jobs: Sequence[_Job]) -> None:
    """Raises the first failure at once, and then starts no further build.

    The threads are plain daemons. An executor's would hold up Ctrl-C, and multiprocessing's ThreadPool would
    fix the program's start method.
    """
    outcomes: queue.SimpleQueue[BaseException | None] = queue.SimpleQueue()

    def attempt(job: _Job) -> None:
        try:
            build(job)
        except BaseException as error:
            outcomes.put(error)
        else:
            outcomes.put(None)

    threads = [threading.Thread(target=attempt, args=[job], daemon=True) for job in jobs]
    at_once = max(core_count() // 2, 2)  # Each build runs several compilers itself.
    for thread in threads[:at_once]:
        thread.start()
    for finished in range(len(threads)):
        if error := outcomes.get():
            raise error
        if finished + at_once < len(threads):
            threads[finished + at_once].start()
    for thread in threads:
        thread.join()


def _build_unless_others_have(
    compilers: dict[Recipe, Compiler], cache: Path, exactly: bool
) -> dict[Recipe, Path]:
    stems = {recipe: f"{recipe.name}-{recipe.key()}" for recipe in compilers}
    with contextlib.ExitStack() as stack:
        for stem in sorted(stems.values()):  # All processes lock in one order, so none waits in a circle.
            stack.enter_context(_exclusive(cache / f"{stem}.lock"))
        found = {recipe: library for recipe in compilers if (library := find(recipe, exactly))}
        missing = [recipe for recipe in compilers if recipe not in found]
        if missing:
            _announce(missing, max(compilers[recipe].expected_seconds() for recipe in missing), cache)
        builds = []
        for recipe in missing:
            folder = stack.enter_context(_workspace(cache, stems[recipe]))
            builds.append(stack.enter_context(compilers[recipe].start(folder)))
        # A build whose output fills its pipe pauses until its turn here. A binding prints too little.
        for recipe, finish in zip(missing, builds, strict=True):
            found[recipe] = _store(recipe, cache / stems[recipe], *finish())
    return found


def _announce(recipes: list[Recipe], seconds: int, cache: Path) -> None:
    names = " and ".join(f"{recipe.name} ({'+'.join(_targets_of(recipe))})" for recipe in recipes)
    subject = "it is" if len(recipes) == 1 else "they are"
    sys.stderr.write(
        f"torch_gpuops: building {names} once, in about {seconds} s; {subject} cached in {cache}\n"
    )


@contextlib.contextmanager
def _workspace(cache: Path, stem: str) -> Iterator[Path]:
    for abandoned in cache.glob(f"{stem}.building*"):
        shutil.rmtree(abandoned, ignore_errors=True)
    with tempfile.TemporaryDirectory(
        prefix=f"{stem}.building", dir=cache, ignore_cleanup_errors=True
    ) as folder:
        yield Path(folder)


def _store(recipe: Recipe, stem: Path, built: Path, log: str) -> Path:
    with built.open("rb") as file:
        os.fsync(file.fileno())
    library = Path(f"{stem}-{'+'.join(_targets_of(recipe))}-{built.stat().st_size}.so")
    if recipe.backend == "cuda":
        library.with_suffix(".log").write_text(log, encoding="utf-8")
    return built.replace(library)


@contextlib.contextmanager
def _exclusive(path: Path) -> Iterator[None]:
    """The kernel drops this lock when its holder dies, so a killed build blocks nobody."""
    import fcntl  # Windows has none, and must still be able to import this module.

    with path.open("a") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        try:
            yield
        finally:
            fcntl.flock(file, fcntl.LOCK_UN)  # Closing is not enough if we were forked meanwhile.


def entries() -> list[Path]:
    """What we put into the cache folder. The user may keep other files there."""
    return sorted(path for path in directory().glob("*") if _ENTRY.fullmatch(path.name))


def clear() -> None:
    for path in entries():
        if path.is_dir():
            shutil.rmtree(path)
        else:
            path.unlink()
