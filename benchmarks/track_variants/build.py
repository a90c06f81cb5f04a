"""Builds a `.cu` of this folder into a plain C library.

Dynamic parallelism needs a device link, which `load_extension` does not do. nvcc does it unasked when it
makes the whole library, and with no torch in the library that takes seconds.
"""

import ctypes
import functools
import subprocess
import tempfile
from pathlib import Path

from examples.track_finder.kernels import SOURCES
from torch_gpuops import BuildError
from torch_gpuops._jit import toolchain

_FLAGS = ("-O3", "-std=c++20", "-shared", "-Xcompiler=-fPIC")
_EXTRA_FLAGS = {"variants": (), "dynamic": ("-rdc=true", "-lcudadevrt")}


@functools.cache
def library(name: str, architectures: tuple[str, ...] = ()) -> ctypes.CDLL:
    """By default it is built for the GPUs that are here."""
    toolkit = toolchain.find_cuda()
    targets = toolchain.gencode_flags(toolkit, architectures or toolchain.default_architectures())
    source = Path(__file__).with_name(f"{name}.cu")
    with tempfile.TemporaryDirectory() as folder:
        output = Path(folder, f"{name}.so")
        # Toolkits from pip and conda keep their libraries in lib, where nvcc may not look.
        paths = [f"-I{SOURCES}", f"-L{toolkit.home / 'lib'}", str(source), "-o", str(output)]
        command = [str(toolkit.nvcc), *_FLAGS, *targets, *paths, *_EXTRA_FLAGS[name]]
        run = subprocess.run(command, capture_output=True, text=True, check=False)
        if run.returncode != 0:
            raise BuildError(f"could not build {source}:\n{run.stdout}{run.stderr}")
        return ctypes.CDLL(str(output))
