"""torch's searches under `accelerate`, where torch's own rules differ from those of our operators."""

import itertools
import math
from functools import partial

import pytest
import torch

from tests.support import FLOATS
from tests.support.accelerate import check, outcome_of
from tests.support.searches import edge_cases, in_order

pytestmark = pytest.mark.filterwarnings("ignore:torch.searchsorted")

SERVED, LEFT = (1, 0), (0, 1)
NUMBERS = [torch.uint8, torch.int8, torch.int32, torch.int64, *FLOATS]


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
@pytest.mark.parametrize("length", [1, 2, 3, 20, 33])
@pytest.mark.parametrize("right", [False, True])
def test_nans_give_torchs_positions(device, dtype, length, right):
    """Row i ends in i NaNs."""
    column = torch.arange(length, device=device)
    rows = torch.stack([column.where(column < length - nans, math.nan) for nans in range(length + 1)]).to(
        dtype
    )
    values = torch.tensor([-1, *range(length + 1), math.inf, math.nan], dtype=dtype, device=device)
    call = partial(torch.searchsorted, rows, values.repeat(length + 1, 1), right=right)
    assert check(device, call) == {"searchsorted": SERVED}
    call = partial(torch.bucketize, values.repeat(700), rows[1], right=right, out_int32=True)
    assert check(device, call) == {"bucketize": SERVED}


def test_mixed_dtypes_round_as_in_torch(device):
    for one, other in itertools.product(NUMBERS, NUMBERS):
        row, values = in_order(edge_cases(one)).to(device), edge_cases(other).to(device)
        assert check(device, partial(torch.searchsorted, row, values, side="right")) == {
            "searchsorted": SERVED
        }
        for test in (row, row[::9]):  # torch has one kernel for long tests, and another for short ones.
            assert check(device, partial(torch.isin, values, test)) == {"isin": SERVED}


def test_bad_arguments_get_torchs_errors(device):
    x = torch.arange(6.0, device=device)
    for function, call in [
        ("searchsorted", partial(torch.searchsorted, x, x, side="middle")),
        ("searchsorted", partial(torch.searchsorted, x, x, side="left", right=True)),
        ("searchsorted", partial(torch.searchsorted, x.view(2, 3), x.view(3, 2))),
        ("searchsorted", partial(torch.searchsorted, x.view(6, 1), x)),
        ("searchsorted", partial(torch.searchsorted, x, x, out=x.int())),
        ("bucketize", partial(torch.bucketize, x.view(2, 3), x.view(2, 3))),
        ("isin", partial(torch.isin, x > 0, x > 1)),
    ]:
        assert isinstance(outcome_of(call), Exception) and check(device, call) == {function: LEFT}
