"""torch's private APIs are all used in one module, and are all still there.

The package is read and not imported, so that these tests still run when a missing API stops its import.
"""

import ast
import functools
import pkgutil
import re
from pathlib import Path

import pytest
import torch

PACKAGE = Path(__file__).parent.parent / "torch_gpuops"
HOME = PACKAGE / "_torch_private.py"
PRIVATE_PART = re.compile(r"\._(?!_)")


def private_apis(source):
    """Private names under `torch`, imported or quoted, and private attributes of anything but `self`."""
    names, attributes = set(), set()
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            names |= {alias.name for alias in node.names}
        elif isinstance(node, ast.ImportFrom):
            names |= {f"{node.module}.{alias.name}" for alias in node.names}
        elif isinstance(node, ast.Constant) and isinstance(node.value, str):
            names |= set(re.findall(r"\btorch(?:\.\w+)+", node.value))
        elif isinstance(node, ast.Attribute) and ast.unparse(node.value) not in ("self", "cls", "super()"):
            attributes.add(f".{node.attr}")
    return sorted(filter(PRIVATE_PART.search, attributes | {n for n in names if n.startswith("torch.")}))


def test_every_way_to_reach_a_private_api_is_seen():
    source = "import torch._a, os._b; from torch.c import _d, e; f._g; self._h; f.__name__; 'torch._i' in j"
    assert private_apis(source) == ["._g", "torch._a", "torch._i", "torch.c._d"]


def test_no_other_module_uses_a_private_api():
    found = {path: private_apis(path.read_text()) for path in PACKAGE.rglob("*.py")}
    assert [path for path in found if found[path]] == [HOME], found


@pytest.mark.parametrize("api", private_apis(HOME.read_text()))
def test_torch_still_has(api):
    if api.startswith("."):  # The module reads attributes only of overloads.
        find = functools.partial(getattr, torch.ops.aten.add.Tensor, api[1:])
    else:
        find = functools.partial(pkgutil.resolve_name, api)
    try:
        find()
    except (ImportError, AttributeError):
        pytest.fail(f"torch {torch.__version__} has dropped {api}, which {HOME.name} uses")


def test_torch_still_has_the_dispatch_key_of_vmap():
    assert "FuncTorchBatched" in HOME.read_text()
    assert hasattr(torch.DispatchKey, "FuncTorchBatched")
