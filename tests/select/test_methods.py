"""Every method of the selection operators, forced in turn, with few enough rows and calls for racecheck."""

import pytest
import torch

from tests.support.selection_methods import METHODS, every_method

# 64-bit keys have kernels of their own.
KINDS_BY_DTYPE = {
    torch.float32: ["normal", "rising", "two values"],
    torch.float64: ["normal", "within 100 ulps", "mostly least"],
    torch.bfloat16: ["periodic", "constant"],
}


@every_method
@pytest.mark.parametrize("dtype", KINDS_BY_DTYPE, ids=str)
def test_forced(device, method, dtype):
    for case in METHODS[device, method]:
        case.run(device, method, dtype, KINDS_BY_DTYPE[dtype], is_varied=dtype == torch.bfloat16)
