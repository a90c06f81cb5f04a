"""torch's private APIs are all used in one module, and are all still there.

The package is read and not imported, so that these tests still run when a missing API stops its import.
"""

import ast
import functools
import pkgutil
import re
import sys
from pathlib import Path

import pytest
import torch

PACKAGE = Path(__file__).parents[2] / "torch_gpuops"
HOME = PACKAGE / "_torch_private.py"
PRIVATE_PART = re.compile(r"\._(?!_)")


def private_apis(source):
    """Private names under `torch`, imported or quoted, and private attributes of whatever may be torch's.

    `self` is not, and neither is a module of the standard library, whose `os._exit` is public.
    """
    nodes = list(ast.walk(ast.parse(source)))
    imports = [alias for node in nodes if isinstance(node, ast.Import) for alias in node.names]
    standard = {alias.asname or alias.name for alias in imports if alias.name in sys.stdlib_module_names}
    not_torch = {"self", "cls", "super()", *standard}
    names, attributes = set(), set()
    for node in nodes:
        if isinstance(node, ast.Import):
            names |= {alias.name for alias in node.names}
        elif isinstance(node, ast.ImportFrom):
            names |= {f"{node.module}.{alias.name}" for alias in node.names}
        elif isinstance(node, ast.Constant) and isinstance(node.value, str):
            names |= set(re.findall(r"\btorch(?:\.\w+)+", node.value))
        elif isinstance(node, ast.Attribute) and ast.unparse(node.value) not in not_torch:
            attributes.add(f".{node.attr}")
    return sorted(filter(PRIVATE_PART.search, attributes | {n for n in names if n.startswith("torch.")}))


def test_every_way_to_reach_a_private_api_is_seen():
    source = "import torch._a, os._b; from torch.c import _d, e; f._g; self._h; f.__name__; 'torch._i' in j"
    assert private_apis(source) == ["._g", "torch._a", "torch._i", "torch.c._d"]


def test_only_the_standard_librarys_own_attributes_are_let_through():
    source = "import os, torch as sys; os._exit(1); sys._a; os.b._c; code._d"
    assert private_apis(source) == ["._a", "._c", "._d"]


def test_no_other_module_uses_a_private_api():
    found = {path: private_apis(path.read_text()) for path in PACKAGE.rglob("*.py")}
    assert [path for path in found if found[path]] == [HOME], found


@pytest.mark.parametrize("api", private_apis(HOME.read_text()))
def test_torch_still_has(api):
    if api == "._current_level":
        find = functools.partial(getattr, torch.autograd.forward_ad, api[1:])
    elif api.startswith("."):  # The module reads other attributes only of overloads.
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
