import pytest

from tests.support.cumulative import METHODS
from torch_gpuops._methods import forcing


@pytest.fixture(params=METHODS, ids=lambda case: f"{case[0]}-{case[1][-1]}")
def shape(request, device):
    """A shape as [outer, length, inner]. On a GPU, the test must take the methods that go with it."""
    shape, methods = request.param
    with forcing(*methods if device == "cuda" else []) as taken:
        yield shape
    assert device == "cpu" or set(methods) <= set(taken)
