"""Builds a `.cu` of this folder into a plain C library.

Dynamic parallelism needs a device link, which `load_extension` does not do. nvcc does it unasked when it
makes the whole library, and with no torch in the library that takes seconds.
"""

import ctypes
import functools
import tempfile
from pathlib import Path

from examples.track_finder.kernels import SOURCES
from torch_gpuops._jit import toolchain

from ..extension import build_plain_library

_FLAGS = ("-std=c++20", f"-I{SOURCES}")
_EXTRA_FLAGS = {"variants": (), "dynamic": ("-rdc=true", "-lcudadevrt")}


@functools.cache
def library(name: str, architectures: tuple[str, ...] = ()) -> ctypes.CDLL:
    """By default it is built for the GPUs that are here."""
    source, flags = Path(__file__).with_name(f"{name}.cu"), _FLAGS + _EXTRA_FLAGS[name]
    with tempfile.TemporaryDirectory() as folder:
        output = Path(folder, f"{name}.so")
        build_plain_library(source, output, flags, architectures or toolchain.default_architectures())
        return ctypes.CDLL(str(output))
