"""Runs `torch.utils.cpp_extension` on a recipe, in a child process.

cpp_extension is steered through the environment, and loads whatever it builds. A child keeps both out of
the caller's process, which can then build several libraries at once, and for GPUs that it does not have.
"""

import errno
import json
import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import torch

from . import toolchain
from .recipe import CSRC, Recipe

_CHILD = """
import json, sys
from torch.utils import cpp_extension
cpp_extension.TORCH_LIB_PATH = "torch_lib"
try:
    cpp_extension.load(**json.loads(sys.argv[1]), is_python_module=False, verbose=True)
except OSError as error:
    sys.exit(str(error.__cause__ or error))
except RuntimeError as error:
    sys.exit(str(error))
"""
_PROGRESS = re.compile(r"^(\[\d+/\d+\] |ptxas info| +\d+ bytes stack frame).*\n", re.MULTILINE)


class Compiler:
    """Finds the tools that a recipe needs, or raises a BuildError that says how to get them."""

    def __init__(self, recipe: Recipe) -> None:
        toolchain.find_cxx()
        self._recipe = recipe
        self._nvcc_flags = recipe.nvcc_flags()
        self._environment = os.environ | {
            "PATH": os.pathsep.join([*_ninja_folders(), os.environ.get("PATH", os.defpath)]),
            "PYTHONPATH": os.pathsep.join(str(Path(entry).absolute()) for entry in sys.path),
        }
        if recipe.backend == "cuda":
            toolkit = toolchain.find_cuda()
            self._nvcc_flags += toolchain.gencode_flags(toolkit, recipe.architectures)
            self._environment["CUDA_HOME"] = str(toolkit.home)
            self._environment.setdefault("PYTORCH_NVCC", shlex.quote(str(toolkit.nvcc)))

    def run(self, folder: Path) -> tuple[Path, str]:
        """Builds in an empty folder. Returns the library, and what the compilers printed."""
        # cpp_extension does not quote every path. Relative links have no spaces to quote.
        (folder / "csrc").symlink_to(CSRC)
        (folder / "torch_lib").symlink_to(Path(torch.__file__).parent / "lib")
        recipe = self._recipe
        arguments = {
            "name": recipe.name,
            "sources": [str(source) for source in recipe.sources()],
            "extra_cflags": [*recipe.cxx_flags(), "-Icsrc"],
            "extra_cuda_cflags": [*self._nvcc_flags, "-Icsrc"],
            "extra_ldflags": ["-Wl,--as-needed"],  # Drops libtorch_python: any Python may load the result.
            "build_directory": str(folder),
        }
        child = subprocess.run(
            [sys.executable, "-c", _CHILD, json.dumps(arguments)],
            cwd=folder,
            env=self._environment,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            check=False,
        )
        log = child.stdout.decode(errors="replace")
        if child.returncode == 0:
            return folder / f"{recipe.name}.so", log
        log = _PROGRESS.sub("", log)
        for code in (errno.ENOSPC, errno.EDQUOT):
            if os.strerror(code) in log:
                raise OSError(code, os.strerror(code))
        raise toolchain.BuildError(
            f"torch_gpuops could not compile {recipe.name}. It needs g++ 11 or later, in a version that nvcc "
            f"supports: set CXX and CC to one. `python -m torch_gpuops info` shows what is in use.\n\n{log}"
        )


def _ninja_folders() -> list[str]:
    """ninja is not on PATH when its virtual environment has not been activated."""
    try:
        import ninja
    except ImportError:
        return []
    return [ninja.BIN_DIR] if ninja.BIN_DIR else []
