"""Passes `accelerate` on to new processes, through the environment. A forked child has it already.

The variable holds the options and the tallies. `startup/sitecustomize.py` acts on it in each new Python,
which finds that file through PYTHONPATH, or through the .pth file of an install.
"""

import json
import os
import runpy
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from .options import Options
from .tally import Address

VARIABLE = "TORCH_GPUOPS_ACCELERATE"
STARTUP = Path(__file__).absolute().with_name("startup")


class Inheritance(NamedTuple):
    wanted: Sequence[Options]
    tallies: Sequence[Address]
    is_prepared: bool  # Whether an ancestor has checked the compilers and built what it was asked to.

    def encode(self) -> str:
        return json.dumps([sys.prefix, *self])

    @staticmethod
    def decode(text: str) -> "Inheritance":
        _, wanted, tallies, is_prepared = json.loads(text)
        return Inheritance([Options(*o) for o in wanted], [Address(*t) for t in tallies], is_prepared)

    def variables(self) -> dict[str, str]:
        return {VARIABLE: self.encode(), "PYTHONPATH": os.pathsep.join([str(STARTUP), *_other_paths()])}


_published: str | None = None
_replaced: str | None = None


def is_published(text: str) -> bool:
    """Whether this value of the variable is this process's own work, and so is in force here."""
    return text == _published


def publish(inheritance: Inheritance) -> None:
    """With nothing wanted, this takes back all that it has put into the environment."""
    global _published, _replaced
    if _published is None:
        _replaced = os.environ.get(VARIABLE)
    if inheritance.wanted:
        os.environ.update(inheritance.variables())
        _published = os.environ[VARIABLE]
    else:
        paths = _other_paths()
        _set(VARIABLE, _replaced)
        _set("PYTHONPATH", os.pathsep.join(paths) if paths else None)
        _published = None
    _update_fork_server_children()


def _other_paths() -> list[str]:
    paths = os.environ["PYTHONPATH"].split(os.pathsep) if "PYTHONPATH" in os.environ else []
    return [path for path in paths if path != str(STARTUP)]


def _set(name: str, value: str | None) -> None:
    if value is None:
        os.environ.pop(name, None)
    else:
        os.environ[name] = value


def _update_fork_server_children() -> None:
    """A fork server's children have the environment of the moment when it started, which may be outdated.

    multiprocessing pickles a process's settings for each child, and has no public way to add to them.
    """
    import multiprocessing

    settings = vars(multiprocessing.current_process())["_config"]
    if _published or "multiprocessing.forkserver" in sys.modules:
        settings[VARIABLE] = _Discarded(_RunStartup())
    else:
        settings.pop(VARIABLE, None)


class _RunStartup:
    """When a child unpickles this, it runs the startup file with the variable's present value.

    The pickle names only the standard library, since importing our package would import torch.
    """

    def __reduce__(self) -> tuple[Any, ...]:
        value = {"FROM_PARENT": os.environ.get(VARIABLE, "0")}
        return runpy.run_path, (str(STARTUP / "sitecustomize.py"), value)


class _Discarded:
    """Unpickles its content, and leaves a bool in its place, which the child can pickle in its turn."""

    def __init__(self, content: object) -> None:
        self._content = content

    def __reduce__(self) -> tuple[Any, ...]:
        return bool, (self._content,)
