"""Imports a module of ours only if, and as soon as, the program imports a slow one that it extends."""

import importlib
import sys
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any


def import_after(trigger: str, follower: str) -> None:
    if trigger in sys.modules:
        importlib.import_module(follower)
    else:
        sys.meta_path.insert(0, _Watcher(trigger, follower))


class _Watcher:
    """Lets Python's own finders and loader import the trigger, then imports the follower and steps down."""

    def __init__(self, trigger: str, follower: str) -> None:
        self._trigger, self._follower = trigger, follower
        self._loader: Any = None

    def find_spec(self, name: str, path: Any, target: ModuleType | None = None) -> ModuleSpec | None:
        if name != self._trigger:
            return None
        for finder in sys.meta_path[sys.meta_path.index(self) + 1 :]:
            if spec := finder.find_spec(name, path, target):
                self._loader, spec.loader = spec.loader, self  # type: ignore[assignment]
                return spec
        return None

    def create_module(self, spec: ModuleSpec) -> ModuleType | None:
        return self._loader.create_module(spec)

    def exec_module(self, module: Any) -> None:
        module.__loader__ = module.__spec__.loader = self._loader
        self._loader.exec_module(module)
        # A new list, because other threads may be walking the old one.
        sys.meta_path = [finder for finder in sys.meta_path if finder is not self]
        importlib.import_module(self._follower)
