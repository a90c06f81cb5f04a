"""`python -m torch_gpuops run`, which becomes the program, with `accelerate` waiting in its environment.

Python itself then starts the program, so its arguments, `sys.path`, tracebacks and exit status are as ever,
and torch is imported only when the program imports it.
"""

import argparse
import os
import shutil
import signal
import site
import sys
from pathlib import Path
from typing import NoReturn

from . import children, flags
from .report import Report
from .tally import Tally

_PACKAGE = "torch_gpuops"


def intercept() -> None:
    """`python -m` imports the package, and so torch, before it runs `__main__`. `run` starts before that."""
    if _interpreter_flags() is None:  # Some other module is being run, and imports ours.
        return
    if sys.argv[1:2] != ["run"]:
        os.environ.pop(children.VARIABLE, None)  # `info` and `clear` must not start a build.
        return
    parser = argparse.ArgumentParser(prog=f"python -m {_PACKAGE} run")
    add_arguments(parser)
    run(parser.parse_args(sys.argv[2:]))


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--report", action="store_true", help="at the end, print what was served")
    parser.add_argument("--profile", action="store_true", help="at the end, print that and the time saved")
    flags.add_flags(parser)
    parser.add_argument("-m", dest="form", action="store_const", const="-m", help="the program is a module")
    parser.add_argument(
        "-c", dest="form", action="store_const", const="-c", help="the program is Python code"
    )
    parser.add_argument(
        "program", nargs=argparse.REMAINDER, help="a script, or a command such as torchrun, and its arguments"
    )
    parser.set_defaults(run=run, refuse=parser.error)


def run(arguments: argparse.Namespace) -> NoReturn:
    program = arguments.program[1:] if arguments.program[:1] == ["--"] else arguments.program
    if not program:
        arguments.refuse("name a script or a command, or a module after -m, or code after -c")
    if sys.platform != "linux":
        sys.exit("torch_gpuops cannot build its kernels on this system. Run it on Linux.")
    if sys.flags.no_site or (sys.flags.ignore_environment and not _is_installed()):
        arguments.refuse("it does not work with python -S, nor with -E or -I unless the package is installed")
    options, command = flags.options_from(arguments), _command_for(arguments.form, program)
    tally = Tally() if arguments.report or arguments.profile else None
    os.environ.update(children.Inheritance([options], [tally.address] if tally else [], False).variables())
    if tally is None:
        _become(command)

    from .supervisor import exit_with, supervise

    at_start = tally.read()
    status = supervise(lambda: _become(command))
    title = _PACKAGE + (f", rank {os.environ['RANK']}" if "RANK" in os.environ else "")
    try:
        os.write(sys.stderr.fileno(), f"{title}:\n{Report(options, tally.read().since(at_start))}\n".encode())
    finally:
        exit_with(status)


def _command_for(form: str | None, program: list[str]) -> list[str]:
    name = program[0]
    if form is None and not Path(name).exists():
        # An environment's commands lie beside its Python, even if it has not been activated.
        folders = os.pathsep.join([str(Path(sys.executable).parent), *os.get_exec_path()])
        if found := shutil.which(name, path=folders):
            return [found, *program[1:]]
    return [sys.executable, *(_interpreter_flags() or []), *([form] if form else []), *program]


def _interpreter_flags() -> list[str] | None:
    """The words between `python` and `-m torch_gpuops`. None if this process was not started so."""
    words = sys.orig_argv[1 : len(sys.orig_argv) - len(sys.argv) + 1]
    last = "".join(words[-2:]) if words[-1:] == [_PACKAGE] else "".join(words[-1:])
    if not (last.startswith("-") and last.endswith(f"m{_PACKAGE}")):
        return None
    cluster = last.removesuffix(f"m{_PACKAGE}")  # As in -um torch_gpuops.
    return words[: -2 if words[-1] == _PACKAGE else -1] + ([cluster] if cluster != "-" else [])


def _is_installed() -> bool:
    folders = [*site.getsitepackages(), *([site.getusersitepackages()] if site.ENABLE_USER_SITE else [])]
    return any(Path(folder, f"{_PACKAGE}.pth").exists() for folder in folders)


def _become(command: list[str]) -> NoReturn:
    for ignored_by_python in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(ignored_by_python, signal.SIG_DFL)
    try:
        os.execv(command[0], command)
    except OSError as error:
        sys.stderr.write(f"torch_gpuops cannot run {command[0]}: {error.strerror}\n")
        os._exit(126)  # As a shell would.
