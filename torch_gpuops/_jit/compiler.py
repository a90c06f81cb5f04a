"""Runs `torch.utils.cpp_extension` on a recipe, in a child process.

cpp_extension is steered through the environment, and loads whatever it builds. A child keeps both out of
the caller's process, which can then build several libraries at once, and for GPUs that it does not have.
"""

import contextlib
import errno
import json
import math
import os
import re
import shlex
import subprocess
import sys
import tempfile
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import torch

from . import child, cures, toolchain
from .aliases import Aliases, is_plain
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
        self._toolkit = toolchain.find_cuda() if recipe.backend == "cuda" else None
        if self._toolkit:
            self._nvcc_flags += toolchain.gencode_flags(self._toolkit, recipe.architectures)

    def expected_seconds(self) -> int:
        """A rough figure, for the person who waits."""
        cores, jobs = toolchain.core_count(), os.environ.get("MAX_JOBS", "")
        if jobs.isdigit() and 0 < int(jobs) < cores:
            cores = int(jobs)
        rounds = math.ceil(len(self._recipe.sources()) / cores) * max(len(self._recipe.architectures), 1)
        return round(_SECONDS_TO_START + _SECONDS_PER_SOURCE * rounds, -1)

    def run(self, folder: Path) -> tuple[Path, str]:
        """Builds in an empty folder. Returns the library, and what the compilers printed."""
        with contextlib.closing(Aliases()) as aliases:
            arguments, environment = self._arguments(folder, aliases), self._environment(folder, aliases)
            status, log = _run_child(folder, aliases.of(sys.base_prefix), arguments, environment)
            log = aliases.restored(log)
        if status == 0:
            return folder / f"{self._recipe.name}.so", log
        for code in (errno.ENOSPC, errno.EDQUOT):
            if os.strerror(code) in log:
                raise OSError(code, os.strerror(code))
        failure = f"could not compile {self._recipe.name}"
        failure += " into a library that loads." if status == child.CANNOT_LOAD else "."
        raise toolchain.BuildError(cures.explain(failure, _PROGRESS.sub("", log)))

    def _arguments(self, folder: Path, aliases: Aliases) -> dict[str, Any]:
        """Those of `cpp_extension.load`. The links that they name are made in the folder."""
        links = {"csrc": CSRC, "torch_lib": Path(torch.__file__).parent / "lib"}
        include_flags: list[str | Path] = ["-Icsrc"]
        # Without --as-needed the library would need libtorch_python, and so this very Python.
        link_flags = ["-Wl,--as-needed", *toolchain.cxx_runtime_flags()]
        if self._toolkit:
            include_flags += (
                word if word[0] == "-" else Path(word) for word in self._toolkit.include_flags()
            )
            # A wheel holds no links, so pip's runtime has no name that -lcudart finds.
            if runtime := self._toolkit.runtime():
                links["libcudart.so"] = runtime
                link_flags.append("-L.")
        for name, target in links.items():
            (folder / name).symlink_to(target)
        return {
            "name": self._recipe.name,
            "sources": [str(aliases.of_source(source)) for source in self._recipe.sources()],
            "extra_cflags": _for_ninja([*self._recipe.cxx_flags(), *include_flags], aliases),
            "extra_cuda_cflags": _for_ninja([*self._nvcc_flags, *include_flags], aliases),
            "extra_ldflags": _for_ninja(link_flags, aliases),
            "build_directory": str(folder),
        }

    def _environment(self, folder: Path, aliases: Aliases) -> dict[str, str]:
        ninja_folders = [str(aliases.of(ninja_folder)) for ninja_folder in _ninja_folders()]
        environment = os.environ | {
            "PATH": os.pathsep.join([*ninja_folders, os.environ.get("PATH", os.defpath)]),
            # The child finds torch here, and so names torch's headers by these paths.
            "PYTHONPATH": os.pathsep.join(str(aliases.of(entry)) for entry in sys.path),
            "TMPDIR": str(aliases.of(tempfile.gettempdir())),
        }
        for variable, name in (("CXX", "c++"), ("CC", "gcc")):
            if command := toolchain.command_in(variable):
                environment[variable] = _as_one_word(command, folder / name)
        if self._toolkit:
            environment.setdefault("PYTORCH_NVCC", str(aliases.of(self._toolkit.nvcc)))
            environment["CUDA_HOME"] = str(aliases.of(self._toolkit.home))
            # A build runs once, and ninja cannot read every path that nvcc would list for the next.
            environment["TORCH_EXTENSION_SKIP_NVCC_GEN_DEPENDENCIES"] = "1"
        return environment


def _for_ninja(words: Iterable[str | Path], aliases: Aliases) -> list[str]:
    """cpp_extension copies flags into the ninja file as they are, and ninja hands them to a shell."""
    # A relative path is one that the compiler is to search for.
    named = (aliases.of(word) if isinstance(word, Path) and word.is_absolute() else word for word in words)
    return [shlex.quote(str(word)).replace("$", "$$") for word in named]


def _as_one_word(command: list[str], script: Path) -> str:
    """A plain name for a compiler's command. Some releases of torch quote CXX, and others split it."""
    program = str(Path(command[0]).absolute()) if os.sep in command[0] else command[0]
    if len(command) == 1 and is_plain(program):
        return program
    script.write_bytes(os.fsencode(f'#!/bin/sh\nexec {shlex.join([program, *command[1:]])} "$@"\n'))
    script.chmod(0o700)
    return f"./{script.name}"


def _run_child(
    folder: Path, python_prefix: Path, arguments: dict[str, Any], environment: dict[str, str]
) -> tuple[int, str]:
    with subprocess.Popen(
        [sys.executable, child.__file__, str(os.getpid()), python_prefix, json.dumps(arguments)],
        cwd=folder,
        env=environment,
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
