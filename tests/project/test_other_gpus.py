"""The command that runs the CUDA tests as other GPUs, on a pretended H100."""

import subprocess
from types import SimpleNamespace

import pytest
import torch

from tests import other_gpus


@pytest.fixture
def pytest_runs(monkeypatch):
    """The arguments and the variables of each run of pytest. That of the A10 fails."""
    runs = []

    def run(command, cwd, env):
        if command[2] == "pytest":
            runs.append((command[3:], env))
        return SimpleNamespace(returncode=int(command[2] == "pytest" and env["TORCH_GPUOPS_SMS"] == "72"))

    monkeypatch.delenv("TORCH_GPUOPS_ARCH", raising=False)
    monkeypatch.setattr(subprocess, "run", run)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda: (9, 0))
    return runs


def test_names_come_before_pytests_arguments(pytest_runs):
    with pytest.raises(SystemExit, match=r"^0$"):
        other_gpus.main(["t4", "-k", "a10"])
    ((arguments, variables),) = pytest_runs
    assert arguments == ["-m", "cuda and not huge", "-k", "a10"]
    assert variables["TORCH_GPUOPS_SHARED_KIB"] == "64"


def test_all_run_by_default_and_a_failure_is_named(pytest_runs):
    with pytest.raises(SystemExit, match=r"^failed as: a10$"):
        other_gpus.main([])
    architectures = [variables.get("TORCH_GPUOPS_ARCH") for _, variables in pytest_runs]
    assert architectures == ["compute_75", "compute_86", "compute_80", None]
