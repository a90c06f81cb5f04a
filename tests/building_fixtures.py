"""Fixtures for the tests of the builder, which name this module in `pytest_plugins`."""

import pytest

from tests.building import write_extension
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
