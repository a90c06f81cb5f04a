"""Installs the package, offline, into a new environment."""

import os
import shutil
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import pytest

from tests.support.processes import ROOT, TIMEOUT_SECONDS


def run(*command, cwd, **variables):
    command = list(map(str, command))
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    environment |= {name: str(value) for name, value in variables.items()}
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


@pytest.fixture
def project(tmp_path):
    """A copy, since building litters its source."""
    copy = tmp_path / "the project"
    for folder in ("torch_gpuops", "csrc", "tests"):
        shutil.copytree(ROOT / folder, copy / folder, ignore=shutil.ignore_patterns("__pycache__"))
    for file in ("pyproject.toml", "setup.py", "Makefile", "README.md"):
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
