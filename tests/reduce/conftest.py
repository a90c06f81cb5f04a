import pytest

from tests.support.reductions import METHODS
from torch_gpuops._methods import forcing


def with_each_method(but=None):
    @pytest.fixture(
        params=[
            pytest.param((device, method), marks=[pytest.mark.cuda] if device == "cuda" else [])
            for device, methods in METHODS.items()
            for method in methods
            if but not in method
        ],
        ids=lambda param: "-".join([param[0], *param[1]]).replace("reduce.", ""),
    )
    def fixture(request):
        device, method = request.param
        with forcing(*method):
            yield device

    return fixture


# These give each device, with each of its methods forced in turn.
forced_device = with_each_method()
# Atomics add straight into float32 only for calls that are too short to lose accuracy that way.
device_for_long_sums = with_each_method(but="reduce.totals.narrow")
