"""Does something only if, and as soon as, the program imports a slow module.

`_accelerate/startup` loads this file by itself, so it imports nothing of the package.
"""

import importlib
import sys
from collections.abc import Callable
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any


def import_after(trigger: str, follower: str) -> None:
    after_import(trigger, lambda: importlib.import_module(follower))


def after_import(trigger: str, action: Callable[[], object]) -> None:
    if trigger in sys.modules:
        action()
    else:
        sys.meta_path.insert(0, _Watcher(trigger, action))


class _Watcher:
    """Lets Python's own finders and loader import the trigger, then steps down and acts."""

    def __init__(self, trigger: str, action: Callable[[], object]) -> None:
        self._trigger, self._action = trigger, action
        self._loader: Any = None

    def find_spec(self, name: str, path: Any, target: ModuleType | None = None) -> ModuleSpec | None:
        if name != self._trigger:
            return None
        for finder in sys.meta_path[sys.meta_path.index(self) + 1 :]:
            if spec := finder.find_spec(name, path, target):
                self._loader, spec.loader = spec.loader, self  # type: ignore[assignment]
                return spec
        return None

    def __getattr__(self, name: str) -> Any:
        """A program may look for the trigger without importing it, and ask the loader for its files."""
        return getattr(vars(self).get("_loader") if name.startswith(("get_", "is_")) else None, name)

    def create_module(self, spec: ModuleSpec) -> ModuleType | None:
        return self._loader.create_module(spec)

    def exec_module(self, module: Any) -> None:
        module.__loader__ = module.__spec__.loader = self._loader
        self._loader.exec_module(module)
        # A new list, because other threads may be walking the old one.
        sys.meta_path = [finder for finder in sys.meta_path if finder is not self]
        self._action()
