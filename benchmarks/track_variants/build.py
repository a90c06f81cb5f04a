"""Builds a `.cu` of this folder into a plain C library.

Dynamic parallelism needs a device link, which `load_extension` does not do. nvcc does it unasked when it
makes the whole library, and with no torch in the library that takes seconds.
"""

import ctypes
import functools
from pathlib import Path

from examples.track_finder.kernels import SOURCES

from ..extension import plain_library

_FLAGS = {"variants": ["-std=c++20"], "dynamic": ["-std=c++20", "-rdc=true", "-lcudadevrt"]}


@functools.cache
def library(name: str, architectures: tuple[str, ...] = ()) -> ctypes.CDLL:
    """By default it is built for the GPUs that are here."""
    source = Path(__file__).with_name(f"{name}.cu")
    return plain_library(source, _FLAGS[name], [SOURCES], architectures=architectures)
