"""Which code may depend on which."""

import ast
import functools
import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
SOURCES = sorted((ROOT / "csrc").rglob("*.*"))
MODULES = sorted((ROOT / "torch_gpuops").rglob("*.py"))
LAYERS = {
    "core": {"core"},
    "device": {"core", "device"},
    "host": {"core", "host"},
    "binding": {"core", "binding"},
}
# A family that compiles another's kernel templates for further types may include that family's headers.
TEMPLATES_FROM = {"cumulative": {"scan"}}
# A module may import those after it.
PYTHON_ORDER = ["transforms", "ops", "_dispatch", "_jit"]


@functools.cache
def includes(path):
    """The project's headers and the system's that a source includes, at any depth."""
    found = re.findall(r'^#include ([<"])(.+)[>"]', path.read_text(), re.MULTILINE)
    own, system = ({name for bracket, name in found if bracket == wanted} for wanted in '"<')
    family = path.relative_to(ROOT / "csrc").parts[0]
    for name in list(own):
        if name.endswith("/api.h") and name != f"{family}/api.h":
            continue  # What that includes is its own family's affair.
        more_own, more_system = includes(ROOT / "csrc" / name)
        own |= more_own
        system |= more_system
    return own, system


@pytest.mark.parametrize("path", SOURCES, ids=lambda path: str(path.relative_to(ROOT / "csrc")))
def test_includes(path):
    own, system = includes(path)
    folder, folders = path.relative_to(ROOT / "csrc").parts[0], {name.split("/")[0] for name in own}
    allowed = LAYERS.get(folder, {folder, *LAYERS, *TEMPLATES_FROM.get(folder, ())})
    of_others = {name for name in own if name.split("/")[0] not in allowed}
    assert all(name.endswith("/api.h") and folder not in LAYERS for name in of_others)
    assert not any(name.startswith(("cub/", "thrust/")) for name in system)
    from_torch = {name for name in system if name.startswith(("ATen/", "c10/", "torch/"))}
    assert not from_torch & {"torch/extension.h", "ATen/ATen.h", "ATen/cuda/CUDAContext.h"}
    if path.suffix in (".cu", ".cuh"):
        assert not from_torch
    else:
        assert "device" not in folders
    if path.stem != "op" and folder not in ("binding", "accelerate"):
        assert not from_torch
        assert not re.search(r"\bTensor\b|\bcudaMalloc", path.read_text())


def test_each_family_has_an_api_and_keeps_its_backends_apart():
    families = {path for path in (ROOT / "csrc").iterdir() if path.name not in (*LAYERS, "accelerate")}
    assert families and [family.name for family in families if not (family / "api.h").exists()] == []
    for path in (path for family in families for path in family.rglob("*.c*")):
        assert path.name == "op.cpp" or path.parent.name == ("cpu" if path.suffix == ".cpp" else "cuda")


def test_sources_of_a_family_have_different_names():
    """An object file is named after its source alone."""
    compiled = [path for path in SOURCES if path.suffix in (".cpp", ".cu")]
    names = [(path.relative_to(ROOT / "csrc").parts[0], path.name) for path in compiled]
    assert len(set(names)) == len(names)


@pytest.mark.parametrize("path", MODULES, ids=lambda path: str(path.relative_to(ROOT)))
def test_imports(path):
    imported = set()
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import | ast.ImportFrom):
            names = [alias.name for alias in node.names]
            imported |= {
                name.split(".")[0] for name in ([node.module] if getattr(node, "module", None) else names)
            }
    layer = path.relative_to(ROOT / "torch_gpuops").parts[0].removesuffix(".py")
    assert "torchvision" not in imported or layer == "transforms"
    if layer in PYTHON_ORDER:
        assert not imported & set(PYTHON_ORDER[: PYTHON_ORDER.index(layer)])


def test_no_test_imports_another():
    pattern = re.compile(r"^(?:from|import) .*\btest_\w+", re.MULTILINE)
    assert [path for path in (ROOT / "tests").rglob("*.py") if pattern.search(path.read_text())] == []
