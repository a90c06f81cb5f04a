"""The family `search` at sizes where 32-bit offsets and counters fail."""

import pytest
import torch

import torch_gpuops as ops
from tests.support.huge import pattern
from torch_gpuops._methods import forcing

pytestmark = pytest.mark.huge
LENGTH = 2**32 + 5


@pytest.mark.parametrize("method", ["searchsorted.in_place", "searchsorted.shared_rows"])
def test_many_values(method):
    values = pattern(LENGTH)
    with forcing(method):
        positions = ops.searchsorted(pattern(251), values, index_dtype=torch.int32)
    assert all(a.equal(b.int()) for a, b in zip(positions.split(2**28), values.split(2**28), strict=True))


def test_a_long_row():
    """Element i is i // 4, and the last five are 2^30."""
    row = torch.full([LENGTH], 2**30, dtype=torch.int32, device="cuda")
    row[: 2**32].view(-1, 4).copy_(torch.arange(2**30, dtype=torch.int32, device="cuda")[:, None])
    spread, last = torch.randint(2**30, [99_999], device="cuda"), torch.arange(2**30 - 9000, 2**30 + 1).cuda()
    for method in ("searchsorted.in_place", "searchsorted.tree"):
        for values in (spread, last):
            with forcing(method):
                positions = ops.searchsorted(row, values.int(), right=True)
            assert positions.equal(torch.where(values == 2**30, LENGTH, 4 * values + 4))


@pytest.mark.parametrize("method", ["isin.shared_set", "isin.global_set"])
def test_many_elements(method):
    elements = pattern(LENGTH)
    with forcing(method):
        assert ops.isin(elements, list(range(100))).equal(elements < 100)


def test_a_long_test():
    test = pattern(LENGTH).bitwise_and_(127)
    test[2**28 + 1], test[-1] = 200, 255
    elements = torch.arange(256, device="cuda")
    expected = (elements < 128) | (elements == 200) | (elements == 255)
    assert ops.isin(elements.byte(), test).equal(expected)
    assert ops.isin(elements.byte(), test, invert=True).equal(~expected)
