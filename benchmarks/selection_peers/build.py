"""Fetches the headers, and builds each `.cu` of this folder into a plain C library. All is kept in `out/`."""

import ctypes
import functools
import hashlib
import os
import subprocess
import sys
import tempfile
import warnings
import zipfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from torch_gpuops import BuildError
from torch_gpuops._jit import toolchain

from ..extension import build_plain_library

_HERE = Path(__file__).parent
_OUT = _HERE.parent.parent / "out"
_VERSION = "0.7.8"
_VARIABLE = "GPUOPS_BENCHMARK_FLASHINFER"
_INCLUDES = tuple(
    f"flashinfer/data/{folder}/"
    for folder in ("include", "cccl/cub", "cccl/libcudacxx/include", "cccl/thrust")
)
# Those that FlashInfer builds itself with.
_FLAGS = ("-std=c++17", "-DNDEBUG", "-use_fast_math", "--expt-relaxed-constexpr")


@functools.cache
def libraries() -> dict[str, ctypes.CDLL | None]:
    """By the name of the source, with None for one that does not build. Without the headers it is empty."""
    headers = _headers()
    if headers is None:
        return {}
    sources = sorted(_HERE.glob("*.cu"))
    with ThreadPoolExecutor(int(os.environ.get("MAX_JOBS") or os.cpu_count() or 1)) as pool:
        built = pool.map(functools.partial(_library, headers), sources)
        return {source.stem: library for source, library in zip(sources, built, strict=True)}


def _headers() -> Path | None:
    """The folder in which the wheel is unpacked."""
    given = os.environ.get(_VARIABLE)
    folder = Path(given or _OUT / f"flashinfer-{_VERSION}")
    if not given and not folder.exists():
        _download(folder)
    if all((folder / include).is_dir() for include in _INCLUDES):
        return folder
    warnings.warn(
        f"selection is timed without FlashInfer and CUB: their headers are not in {folder}. "
        f"Unpack the wheel of flashinfer-python {_VERSION}, and set {_VARIABLE} to its folder.",
        stacklevel=2,
    )
    return None


def _download(folder: Path) -> None:
    """If it fails, pip says why, and there is no folder."""
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder.parent) as work:
        options = ["--no-deps", "--only-binary=:all:", "--retries=1", "--dest", work]
        command = [sys.executable, "-m", "pip", "download", *options, f"flashinfer-python=={_VERSION}"]
        if subprocess.run(command, check=False).returncode == 0:
            unpacked = Path(work, "unpacked")
            with zipfile.ZipFile(next(Path(work).glob("*.whl"))) as wheel:
                wheel.extractall(unpacked, [name for name in wheel.namelist() if name.startswith(_INCLUDES)])
            unpacked.rename(folder)


def _library(headers: Path, source: Path) -> ctypes.CDLL | None:
    architectures = toolchain.default_architectures()
    inputs = (_VERSION, _FLAGS, architectures, source.read_bytes(), (_HERE / "job.cuh").read_bytes())
    key = hashlib.sha256(repr(inputs).encode()).hexdigest()[:16]
    library = _OUT / "selection-peers" / f"{source.stem}-{key}.so"
    try:
        if not library.exists():
            library.parent.mkdir(parents=True, exist_ok=True)
            includes = [f"-I{folder}" for folder in (_HERE, *(headers / include for include in _INCLUDES))]
            flags = [*_FLAGS, *includes, "-Xcompiler=-fvisibility=hidden"]
            unfinished = library.with_suffix(f".{os.getpid()}")
            build_plain_library(source, unfinished, flags, architectures)
            unfinished.rename(library)
        return ctypes.CDLL(str(library))
    except (BuildError, OSError) as error:
        warnings.warn(str(error), stacklevel=2)
        return None
