"""Fetches the headers in FlashInfer's wheel into `out/`, and builds each `.cu` of this folder with them."""

import ctypes
import functools
import os
import subprocess
import sys
import tempfile
import warnings
import zipfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from torch_gpuops import BuildError

from ..build import PlainLibrary

_HERE = Path(__file__).parent
_OUT = _HERE.parents[2] / "out"
_VERSION = "0.7.8"
_VARIABLE = "GPUOPS_BENCHMARK_FLASHINFER"
_INCLUDES = tuple(
    f"flashinfer/data/{folder}/"
    for folder in ("include", "cccl/cub", "cccl/libcudacxx/include", "cccl/thrust")
)
_FLASHINFERS_OWN_FLAGS = ("-std=c++17", "-DNDEBUG", "-use_fast_math", "--expt-relaxed-constexpr")
# torch's builder defines these macros, which take away operators that the peers use.
_RESTORED = ("HALF_OPERATORS", "HALF2_OPERATORS", "HALF_CONVERSIONS", "BFLOAT16_CONVERSIONS")
_FLAGS = (
    *_FLASHINFERS_OWN_FLAGS,
    *(f"-U__CUDA_NO_{feature}__" for feature in _RESTORED),
    "-Xcompiler=-fvisibility=hidden",
    f"-DGPUOPS_FLASHINFER_RELEASE={_VERSION}",
    f"-I{_HERE}",
)


@functools.cache
def libraries() -> dict[str, ctypes.CDLL | None]:
    """Maps each source's name to its library, or to None if the build fails. Without headers it is empty."""
    headers = _headers()
    if headers is None:
        return {}
    sources = sorted(_HERE.glob("*.cu"))
    with ThreadPoolExecutor(int(os.environ.get("MAX_JOBS") or os.cpu_count() or 1)) as pool:
        built = pool.map(functools.partial(_library, headers), sources)
        return {source.stem: library for source, library in zip(sources, built, strict=True)}


def _headers() -> Path | None:
    """Returns the folder in which the wheel is unpacked, or warns and returns None."""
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
    """If the download fails, pip says why, and the folder is not made."""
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
    includes = tuple(headers / include for include in _INCLUDES)
    try:
        return PlainLibrary(_HERE, "cuda", stem=source.stem, flags=_FLAGS, released_headers=includes).load()
    except (BuildError, OSError) as error:
        warnings.warn(str(error), stacklevel=2)
        return None
