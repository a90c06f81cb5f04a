"""The package, installed offline in each way into a new environment, runs from outside the checkout."""

import json
import shutil
from importlib import metadata
from pathlib import Path

import pytest

from tests.support.installs import REQUIREMENTS, install, run
from tests.support.processes import ROOT

# Importing pip would break a later import of setuptools.
pytestmark = pytest.mark.skipif(not list(metadata.distributions(name="pip")), reason="needs pip")

USE = """
import json, pathlib, torch, torch_gpuops
from importlib.metadata import version
from torch_gpuops._jit.recipe import CSRC
x = torch.tensor([[3, 1], [2, 0]], dtype=torch.uint8)
print(json.dumps({
    "package": str(pathlib.Path(torch_gpuops.__file__).parent),
    "csrc": str(CSRC),
    "versions": [version("torch_gpuops"), torch_gpuops.__version__],
    "results": [
        torch.ops.gpuops.histogram(x)[:5].tolist(),
        torch.ops.gpuops.local_entropy(x, 3).round(decimals=4).tolist(),
        torch.ops.gpuops.compact(x, x > 1)[0].tolist(),
        torch.ops.gpuops.radix_sort(x)[0].tolist(),
    ],
}))
"""


def files_in(folder, pattern):
    return sorted(path.relative_to(folder) for path in folder.rglob(pattern) if path.is_file())


@pytest.mark.parametrize("way", REQUIREMENTS)
def test_an_install_runs_the_four_operators(way, project, python, tmp_path):
    install(python, *REQUIREMENTS[way](project), cwd=tmp_path)
    if way != "editable":
        shutil.rmtree(project)

    report = json.loads(run(python, "-c", USE, cwd=tmp_path))
    package = Path(report["package"])
    assert report["results"] == [[1, 1, 1, 1, 0], [[2, 2], [2, 2]], [3, 2], [[1, 3], [0, 2]]]
    assert report["versions"][0] == report["versions"][1]
    assert package.is_relative_to(project if way == "editable" else python.parent.parent)
    assert (package / "py.typed").is_file()
    assert files_in(package, "*.py") == files_in(ROOT / "torch_gpuops", "*.py")
    assert files_in(Path(report["csrc"]), "*") == files_in(ROOT / "csrc", "*")
    assert not (package.parent / "tests").exists()


def test_mypy_finds_the_types_of_an_editable_install(project, python, tmp_path):
    pytest.importorskip("mypy")
    install(python, "--editable", project, cwd=tmp_path)
    program = "import torch_gpuops\ntorch_gpuops.load_extension(1, 'cpu')  # type: ignore[arg-type]\n"
    (tmp_path / "program.py").write_text(program)
    # Reading torch's types would take a minute.
    settings = "[mypy]\nwarn_unused_ignores = true\n[mypy-torch.*,numpy.*]\nfollow_imports = skip\n"
    (tmp_path / "mypy.ini").write_text(settings + "follow_imports_for_stubs = true\n")
    assert "Success" in run(python, "-m", "mypy", "program.py", cwd=tmp_path)
