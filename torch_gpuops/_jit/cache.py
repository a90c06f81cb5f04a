"""Keeps built libraries on disk, and loads each into the process once.

A library is `<name>-<key>-<architectures>-<bytes>.so`. It appears by rename, so readers need no lock; its
length is in its name, because loading a cut-off copy would kill the process with SIGBUS. Beside a CUDA
library lies its build's `.log`, which has the registers and the spills of each kernel.
"""

import contextlib
import os
import queue
import re
import shutil
import sys
import tempfile
import threading
from collections.abc import Callable, Iterator
from pathlib import Path

import torch

from . import cures
from .compiler import Compiler
from .recipe import Recipe
from .toolchain import BuildError, core_count, default_architectures

_ENTRY = re.compile(r"\w+_(cpu|cuda)-[0-9a-f]{16}[-.](.*\.so|.*\.log|lock|building.*)")
_HOST = "host"
_CHOOSE_CACHE = "Set TORCH_GPUOPS_CACHE to a writable folder with free space."

_loaded: dict[tuple[Path, str], Path] = {}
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
    return (recipe.folder, recipe.backend) in _loaded


def load(folder: Path, backend: str, architectures: tuple[str, ...] = ()) -> Path:
    """Loads the library made of `folder`, whose kernels then register themselves. Builds it if need be."""
    if (folder, backend) in _loaded:
        return _loaded[folder, backend]
    recipe = Recipe(folder, backend, (architectures or default_architectures()) if backend == "cuda" else ())
    library = ensure_built(recipe)
    with _loading:
        if (folder, backend) in _loaded:
            return _loaded[folder, backend]
        try:
            torch.ops.load_library(str(library))
        except OSError as error:
            failure = f"could not load {library}. {_discard(library)}"
            raise BuildError(cures.explain(failure, str(error.__cause__ or error))) from None
        _loaded[folder, backend] = library
    return library


def _discard(library: Path) -> str:
    """The key does not see the compiler, so a library that stayed would outlast the cure."""
    try:
        library.unlink(missing_ok=True)
        library.with_suffix(".log").unlink(missing_ok=True)
    except OSError:
        return f"It cannot be removed from there either. {_CHOOSE_CACHE}"
    return "It is now removed, and the next call builds it again."


def find(recipe: Recipe) -> Path | None:
    """A whole cached library that serves the recipe. One built for further architectures will do."""
    with contextlib.suppress(OSError):
        for library in sorted(directory().glob(f"{recipe.name}-{recipe.key()}-*.so")):
            architectures, _, length = library.stem.split("-", 2)[2].rpartition("-")
            is_whole = length == str(library.stat().st_size)
            if is_whole and set(recipe.architectures or [_HOST]) <= set(architectures.split("+")):
                return library
    return None


def ensure_built(recipe: Recipe) -> Path:
    if library := find(recipe):
        return library
    compiler = Compiler(recipe)
    cache = directory()
    stem = f"{recipe.name}-{recipe.key()}"
    try:
        # The cache holds code that we run, so it is private unless the user chose the place.
        cache.mkdir(
            mode=0o777 if os.environ.get("TORCH_GPUOPS_CACHE") else 0o700, parents=True, exist_ok=True
        )
        with _exclusive(cache / f"{stem}.lock"):
            return find(recipe) or _build(recipe, compiler, cache, stem)
    except OSError as error:
        raise BuildError(
            f"torch_gpuops cannot write to its cache, {cache}: {error.strerror}. {_CHOOSE_CACHE}"
        ) from None


def for_each_in_parallel(build: Callable[[Recipe], object], recipes: list[Recipe]) -> None:
    """Raises the first failure at once, and then starts no further build.

    The threads are plain daemons. An executor's would hold up Ctrl-C, and multiprocessing's ThreadPool would
    fix the program's start method.
    """
    outcomes: queue.SimpleQueue[BaseException | None] = queue.SimpleQueue()

    def attempt(recipe: Recipe) -> None:
        try:
            build(recipe)
        except BaseException as error:
            outcomes.put(error)
        else:
            outcomes.put(None)

    threads = [threading.Thread(target=attempt, args=[recipe], daemon=True) for recipe in recipes]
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


def _build(recipe: Recipe, compiler: Compiler, cache: Path, stem: str) -> Path:
    for abandoned in cache.glob(f"{stem}.building*"):
        shutil.rmtree(abandoned, ignore_errors=True)
    target = "+".join(recipe.architectures) or _HOST
    sys.stderr.write(
        f"torch_gpuops: building {recipe.name} ({target}) once, in about {compiler.expected_seconds()} s; "
        f"it is cached in {cache}\n"
    )
    with tempfile.TemporaryDirectory(
        prefix=f"{stem}.building", dir=cache, ignore_cleanup_errors=True
    ) as folder:
        built, log = compiler.run(Path(folder))
        with built.open("rb") as file:
            os.fsync(file.fileno())
        library = cache / f"{stem}-{target}-{built.stat().st_size}.so"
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
