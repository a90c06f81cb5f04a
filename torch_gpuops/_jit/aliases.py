"""Gives the build tools a plain name for each path that one of them would read as syntax.

Quoting is not enough. cpp_extension writes paths into a ninja file, where `$` and `:` are syntax. PATH and
PYTHONPATH split at `:`. nvcc splits its options at commas, and pastes paths into commands for a shell.
"""

import itertools
import os
import re
import shutil
import tempfile
from pathlib import Path

from .toolchain import BuildError

_PLAIN = re.compile(r"[A-Za-z0-9_./+-]*")


def is_plain(text: str | Path) -> bool:
    return _PLAIN.fullmatch(str(text)) is not None


class Aliases:
    """A temporary folder of links, which is made only if some path needs one."""

    def __init__(self) -> None:
        self._folder: Path | None = None
        self._links: dict[Path, Path] = {}
        self._numbers = itertools.count()

    def close(self) -> None:
        if self._folder:
            shutil.rmtree(self._folder, ignore_errors=True)

    def of(self, path: str | Path) -> Path:
        """A plain, absolute path to the same file or folder. It keeps the plain end of the path."""
        path = Path(path).absolute()
        if is_plain(path):
            return path
        if is_plain(path.name):  # A program or a header then still finds what lies around it.
            return self.of(path.parent) / path.name
        if path not in self._links:
            self._links[path] = self._new_path("link")
            self._links[path].symlink_to(path)
        return self._links[path]

    def of_source(self, source: Path) -> Path:
        """A file to compile in its place. A link will not do, since nvcc follows it and pastes its target."""
        if is_plain(source.absolute()) and is_plain(source.resolve()):
            return source
        if re.search(r'["\n]', source.name):
            raise BuildError(f"torch_gpuops cannot compile {source}: no #include can name it. Rename it.")
        stand_in = self._new_path("source").with_suffix(source.suffix)
        stand_in.write_bytes(os.fsencode(f'#include "{self.of(source.parent) / source.name}"\n'))
        return stand_in

    def restored(self, log: str) -> str:
        """What the tools printed, with the paths that the user knows."""
        for path, link in self._links.items():
            log = log.replace(str(link), str(path))
        return log

    def _new_path(self, kind: str) -> Path:
        if self._folder is None:
            usual = os.path.realpath(tempfile.gettempdir())
            self._folder = Path(tempfile.mkdtemp(prefix="gpuops-", dir=usual if is_plain(usual) else "/tmp"))
        # The number comes first, so that no name is the start of another.
        return self._folder / f"{next(self._numbers)}-{kind}"
