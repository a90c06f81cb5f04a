"""Finds the cases that the families keep in their own folders, for the tests that all of them share."""

import importlib
import sys
from pathlib import Path

import pytest


def modules_named(name):
    """Imports `tests/<family>/<name>.py` of each family that has one."""
    paths = sorted(Path(__file__).parents[1].glob(f"*/{name}.py"))
    modules = [f"tests.{path.parent.name}.{name}" for path in paths]
    pytest.register_assert_rewrite(*(module for module in modules if module not in sys.modules))
    return list(map(importlib.import_module, modules))
