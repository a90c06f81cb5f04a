"""Fixtures that the tests of several folders use."""

import logging

import pytest
import torch

from tests.support.building import write_extension
from torch_gpuops import BuildError
from torch_gpuops._jit import toolchain


@pytest.fixture
def extension(tmp_path):
    return write_extension(tmp_path)


@pytest.fixture
def cold_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("TORCH_GPUOPS_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture
def no_compiler(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path / "nothing"))
    monkeypatch.delenv("CXX", raising=False)


@pytest.fixture
def toolkit():
    try:
        return toolchain.find_cuda()
    except BuildError:
        pytest.skip("needs nvcc")


@pytest.fixture
def set_threads():
    """`torch.set_num_threads`, whose effect ends with the test."""
    before = torch.get_num_threads()
    yield torch.set_num_threads
    torch.set_num_threads(before)


@pytest.fixture
def fresh_compiler(monkeypatch):
    # With pytest's handler on this logger, torch would write out every graph at every stage.
    monkeypatch.setattr(logging.getLogger("torch.__trace"), "handlers", [])
    yield
    torch.compiler.reset()
