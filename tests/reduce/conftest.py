import pytest

from tests.support.reductions import METHODS
from torch_gpuops._methods import forcing


@pytest.fixture(
    params=[
        pytest.param((device, method), marks=[pytest.mark.cuda] if device == "cuda" else [])
        for device, methods in METHODS.items()
        for method in methods
    ],
    ids=lambda param: "-".join([param[0], *param[1]]).replace("reduce.", ""),
)
def forced_device(request):
    """Each device, with each of its methods forced in turn."""
    device, method = request.param
    with forcing(*method):
        yield device
