"""The package, installed offline in each way into a new environment, runs from outside the checkout."""

import json
import os
import shutil
import subprocess
import sys
import sysconfig
import venv
from importlib import metadata
from pathlib import Path

import pytest

from tests.processes import ROOT, TIMEOUT_SECONDS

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


def run(*command, cwd):
    command = list(map(str, command))
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    done = subprocess.run(
        command, cwd=cwd, env=environment, capture_output=True, text=True, timeout=TIMEOUT_SECONDS
    )
    assert done.returncode == 0, f"{command}\n{done.stdout}\n{done.stderr}"
    return done.stdout


def install(python, *requirements, cwd):
    offline = ["--no-index", "--no-deps", "--no-build-isolation", "--disable-pip-version-check"]
    run(
        python,
        "-m",
        "pip",
        "install",
        "--ignore-installed",
        "--no-cache-dir",
        *offline,
        *requirements,
        cwd=cwd,
    )


def files_in(folder, pattern):
    return sorted(path.relative_to(folder) for path in folder.rglob(pattern) if path.is_file())


@pytest.fixture
def project(tmp_path):
    """A copy, since building litters its source."""
    copy = tmp_path / "the project"
    for folder in ("torch_gpuops", "csrc", "tests"):
        shutil.copytree(ROOT / folder, copy / folder, ignore=shutil.ignore_patterns("__pycache__"))
    for file in ("pyproject.toml", "setup.py", "README.md"):
        shutil.copy(ROOT / file, copy)
    return copy


@pytest.fixture
def python(tmp_path):
    """An empty environment that sees our dependencies, but not the checkout."""
    folder = tmp_path / "an environment"
    venv.create(folder, symlinks=True)
    packages = Path(sysconfig.get_path("purelib", "posix_prefix", {"base": folder}))
    checkout = (ROOT, ROOT / ".editable")
    dependencies = [entry for entry in sys.path if entry and Path(entry).resolve() not in checkout]
    (packages / "dependencies.pth").write_text("\n".join(dependencies))
    return folder / "bin" / "python"


def distribution(kind, project):
    run(
        sys.executable,
        "-c",
        f"from setuptools import build_meta; build_meta.build_{kind}('dist')",
        cwd=project,
    )
    return list((project / "dist").iterdir())


def git_url(project):
    if shutil.which("git") is None:
        pytest.skip("needs git")
    settings = ["-c", "user.name=test", "-c", "user.email=test@localhost", "-c", "commit.gpgsign=false"]
    for arguments in (["init"], ["add", "."], ["commit", "--no-verify", "-m", "Copy"]):
        run("git", *settings, *arguments, cwd=project)
    return [f"git+{project.as_uri()}"]


REQUIREMENTS = {
    "wheel": lambda project: distribution("wheel", project),
    "sdist": lambda project: distribution("sdist", project),
    "git": git_url,
    "editable": lambda project: ["--editable", project],
}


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
