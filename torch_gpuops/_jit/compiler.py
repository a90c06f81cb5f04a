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
from collections.abc import Callable, Iterable, Iterator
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
_KERNELS_NICENESS = 5
_EMPTY_ARCHIVE = b"!<arch>\n"


class Compiler:
    """Finds the tools that a recipe needs, or raises a BuildError that says how to get them."""

    def __init__(self, recipe: Recipe) -> None:
        toolchain.find_cxx()
        self._recipe = recipe
        self._toolkit = toolchain.find_cuda() if recipe.backend == "cuda" else None
        self._targets: list[str] = []
        if self._toolkit and recipe.has_gpu_code:
            self._targets = toolchain.gencode_flags(self._toolkit, recipe.architectures)

    def expected_seconds(self) -> int:
        """A rough figure, for the person who waits."""
        cores, jobs = toolchain.core_count(), os.environ.get("MAX_JOBS", "")
        if jobs.isdigit() and 0 < int(jobs) < cores:
            cores = int(jobs)
        rounds = math.ceil(len(self._recipe.sources()) / cores) * max(len(self._recipe.architectures), 1)
        return round(_SECONDS_TO_START + _SECONDS_PER_SOURCE * rounds, -1)

    @contextlib.contextmanager
    def start(self, folder: Path) -> Iterator[Callable[[], tuple[Path, str]]]:
        """Starts to build in an empty folder. Leaving the block stops a build that is still running.

        It yields a function that waits, and returns the library and what the compilers printed.
        """
        with contextlib.closing(Aliases()) as aliases:
            arguments, environment = self._arguments(folder, aliases), self._environment(folder, aliases)
            with _child(folder, aliases.of(sys.base_prefix), arguments, environment) as process:
                if not self._recipe.links_torch:
                    _lower_priority(process.pid)

                def finish() -> tuple[Path, str]:
                    log = aliases.restored(process.communicate()[0].decode(errors="replace"))
                    self._check(process.returncode, log)
                    return folder / f"{self._recipe.name}.so", log

                yield finish

    def _check(self, status: int, log: str) -> None:
        if status == 0:
            return
        for code in (errno.ENOSPC, errno.EDQUOT):
            if os.strerror(code) in log:
                raise OSError(code, os.strerror(code))
        failure = f"could not compile {self._recipe.name}"
        failure += " into a library that loads." if status == child.CANNOT_LOAD else "."
        raise toolchain.BuildError(cures.explain(failure, _PROGRESS.sub("", log)))

    def _arguments(self, folder: Path, aliases: Aliases) -> dict[str, Any]:
        """Those of `cpp_extension.load`. The links that they name are made in the folder."""
        links = {"csrc": CSRC}
        self._offer_torch(folder / "torch_lib")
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
            "extra_cuda_cflags": _for_ninja(
                [*self._recipe.nvcc_flags(), *self._targets, *include_flags], aliases
            ),
            "extra_ldflags": self._device_link(aliases) + _for_ninja(link_flags, aliases),
            "build_directory": str(folder),
            "with_cuda": self._toolkit is not None,
        }

    def _offer_torch(self, folder: Path) -> None:
        """Makes the folder in which the linker finds torch's libraries, which cpp_extension always names.

        Kernels get empty libraries there. --as-needed would not keep them free of the real ones, which also
        export parts of the C++ runtime.
        """
        real = Path(torch.__file__).parent / "lib"
        if self._recipe.links_torch:
            folder.symlink_to(real)
            return
        folder.mkdir()
        for library in (*real.glob("libc10*.so"), *real.glob("libtorch*.so")):
            (folder / f"{library.stem}.a").write_bytes(_EMPTY_ARCHIVE)

    def _device_link(self, aliases: Aliases) -> list[str]:
        """Relocatable device code needs a step that `load` lacks, so the linker's shell runs it first."""
        if not (self._toolkit and self._targets and "-rdc=true" in self._recipe.nvcc_flags()):
            return []
        libraries: list[str | Path] = ["-lcudadevrt"]
        if runtime := self._toolkit.runtime():
            libraries += ["-L", runtime.parent]
        command: list[str | Path] = [self._toolkit.nvcc, "-dlink", "-Xcompiler=-fPIC", *self._targets]
        command += self._toolkit.include_flags()
        step = " ".join(_for_ninja([*command, *libraries], aliases))
        return [f"$$({step} *.o -o device_link.o >&2)", "device_link.o", *_for_ninja(libraries, aliases)]

    def _environment(self, folder: Path, aliases: Aliases) -> dict[str, str]:
        ninja_folders = [str(aliases.of(ninja_folder)) for ninja_folder in _ninja_folders()]
        environment = os.environ | {
            "PATH": os.pathsep.join([*ninja_folders, os.environ.get("PATH", os.defpath)]),
            # The child finds torch here, and so names torch's headers by these paths.
            "PYTHONPATH": os.pathsep.join(str(aliases.of(entry)) for entry in sys.path),
            "TMPDIR": str(aliases.of(tempfile.gettempdir())),
            # cpp_extension wants one even for a binding, which has no .cu file. Our flags overrule it.
            "TORCH_CUDA_ARCH_LIST": "8.0",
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


@contextlib.contextmanager
def _child(
    folder: Path, python_prefix: Path, arguments: dict[str, Any], environment: dict[str, str]
) -> Iterator["subprocess.Popen[bytes]"]:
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
            yield process
        finally:
            if process.returncode is None:
                process.kill()
                process.communicate()  # The pipe closes once ninja has stopped the compilers.


def _lower_priority(pid: int) -> None:
    """Kernels are many short jobs. A binding is one long job, which should not share its core with them.

    On a busy machine the priority stays, or the kernels would give way to other programs too.
    """
    with contextlib.suppress(OSError):  # The build is as right without this.
        if os.getloadavg()[0] < toolchain.core_count() / 2:
            os.setpriority(os.PRIO_PROCESS, pid, os.getpriority(os.PRIO_PROCESS, pid) + _KERNELS_NICENESS)


def _ninja_folders() -> list[str]:
    """ninja is not on PATH when its virtual environment has not been activated."""
    try:
        import ninja
    except ImportError:
        return []
    return [ninja.BIN_DIR] if ninja.BIN_DIR else []
