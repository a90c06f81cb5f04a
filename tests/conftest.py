"""Every test that takes `device` runs on the CPU and on CUDA. Without a GPU the CUDA half is skipped."""

import pytest
import torch
from hypothesis import HealthCheck, settings

from torch_gpuops._jit.toolchain import core_count

pytest.register_assert_rewrite("tests.support", "tests.distributed")
pytest_plugins = ["tests.support.fixtures", "tests.support.installs"]

HUGE_BYTES = 70 << 30
# Each worker holds torch and may run a compiler, and the longest files leave little to gain from more.
MOST_WORKERS = 8

# The fixtures hold no state, and the first example may wait for a build.
settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=60,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture(params=["cpu", pytest.param("cuda", marks=pytest.mark.cuda)])
def device(request):
    return request.param


@pytest.fixture(autouse=True)
def _seed():
    torch.manual_seed(0)


@pytest.fixture(autouse=True)
def _release_huge_tensors(request):
    yield
    if request.node.get_closest_marker("huge"):
        torch.cuda.empty_cache()


@pytest.hookimpl(optionalhook=True)
def pytest_xdist_auto_num_workers():
    """With a GPU there is one process, since the largest tests fill its memory."""
    return 0 if torch.cuda.is_available() else min(core_count(), MOST_WORKERS)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    has_gpu = torch.cuda.is_available()
    has_room = has_gpu and torch.cuda.get_device_properties(0).total_memory >= HUGE_BYTES
    for item in items:
        if {"cold_cache", "awkward", "first_build"} & set(item.fixturenames):
            item.add_marker(pytest.mark.cold)
        if item.get_closest_marker("huge"):
            item.add_marker(pytest.mark.cuda)
            item.add_marker(pytest.mark.skipif(has_gpu and not has_room, reason="needs a GPU with 70 GiB"))
        if item.get_closest_marker("cuda") and not has_gpu:
            item.add_marker(pytest.mark.skip(reason="needs a GPU"))
