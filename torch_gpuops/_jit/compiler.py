"""Runs `torch.utils.cpp_extension` on a recipe, in a child process.

cpp_extension is steered through the environment, and loads whatever it builds. A child keeps both out of
the caller's process, which can then build several libraries at once, and for GPUs that it does not have.
"""

import errno
import json
import math
import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import torch

from . import child, cures, toolchain
from .recipe import CSRC, Recipe

_PROGRESS = re.compile(r"^(\[\d+/\d+\] |ptxas info| +\d+ bytes stack frame).*\n", re.MULTILINE)
# Typical of our own families, on one core of a server.
_SECONDS_TO_START = 10
_SECONDS_PER_SOURCE = 8


class Compiler:
    """Finds the tools that a recipe needs, or raises a BuildError that says how to get them."""

    def __init__(self, recipe: Recipe) -> None:
        toolchain.find_cxx()
        self._recipe = recipe
        self._nvcc_flags = recipe.nvcc_flags()
        # cpp_extension does not quote every path. Relative links have no spaces to quote.
        self._links = {"csrc": CSRC, "torch_lib": Path(torch.__file__).parent / "lib"}
        self._include_flags = ["-Icsrc"]
        self._link_flags = ["-Wl,--as-needed"]  # Drops libtorch_python: any Python may load the result.
        self._link_flags += toolchain.cxx_runtime_flags()
        self._environment = os.environ | {
            "PATH": os.pathsep.join([*_ninja_folders(), os.environ.get("PATH", os.defpath)]),
            "PYTHONPATH": os.pathsep.join(str(Path(entry).absolute()) for entry in sys.path),
        }
        if recipe.backend == "cuda":
            self._use(toolchain.find_cuda())

    def _use(self, toolkit: toolchain.CudaToolkit) -> None:
        self._nvcc_flags += toolchain.gencode_flags(toolkit, self._recipe.architectures)
        self._include_flags += map(shlex.quote, toolkit.include_flags())
        self._environment.setdefault("PYTORCH_NVCC", shlex.quote(str(toolkit.nvcc)))
        self._environment["CUDA_HOME"] = str(toolkit.home)
        if shlex.quote(str(toolkit.home)) != str(toolkit.home):
            self._links["cuda"] = toolkit.home
            self._environment["CUDA_HOME"] = "cuda"
        if runtime := toolkit.runtime():  # A wheel holds no links, so pip's has no name that -lcudart finds.
            self._links["libcudart.so"] = runtime
            self._link_flags.append("-L.")

    def expected_seconds(self) -> int:
        """A rough figure, for the person who waits."""
        cores, jobs = toolchain.core_count(), os.environ.get("MAX_JOBS", "")
        if jobs.isdigit() and 0 < int(jobs) < cores:
            cores = int(jobs)
        rounds = math.ceil(len(self._recipe.sources()) / cores) * max(len(self._recipe.architectures), 1)
        return round(_SECONDS_TO_START + _SECONDS_PER_SOURCE * rounds, -1)

    def run(self, folder: Path) -> tuple[Path, str]:
        """Builds in an empty folder. Returns the library, and what the compilers printed."""
        for name, target in self._links.items():
            (folder / name).symlink_to(target)
        status, log = self._run_child(folder)
        if status == 0:
            return folder / f"{self._recipe.name}.so", log
        for code in (errno.ENOSPC, errno.EDQUOT):
            if os.strerror(code) in log:
                raise OSError(code, os.strerror(code))
        failure = f"could not compile {self._recipe.name}"
        failure += " into a library that loads." if status == child.CANNOT_LOAD else "."
        raise toolchain.BuildError(cures.explain(failure, _PROGRESS.sub("", log)))

    def _run_child(self, folder: Path) -> tuple[int, str]:
        recipe = self._recipe
        arguments = {
            "name": recipe.name,
            "sources": [str(source) for source in recipe.sources()],
            "extra_cflags": [*recipe.cxx_flags(), *self._include_flags],
            "extra_cuda_cflags": [*self._nvcc_flags, *self._include_flags],
            "extra_ldflags": self._link_flags,
            "build_directory": str(folder),
        }
        with subprocess.Popen(
            [sys.executable, child.__file__, str(os.getpid()), json.dumps(arguments)],
            cwd=folder,
            env=self._environment,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            start_new_session=True,
        ) as process:
            try:
                output, _ = process.communicate()
            except BaseException:
                process.kill()
                process.communicate()  # The pipe closes once ninja has stopped the compilers.
                raise
        return process.returncode, output.decode(errors="replace")


def _ninja_folders() -> list[str]:
    """ninja is not on PATH when its virtual environment has not been activated."""
    try:
        import ninja
    except ImportError:
        return []
    return [ninja.BIN_DIR] if ninja.BIN_DIR else []
