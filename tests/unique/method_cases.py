"""A small check for each method of the family `unique`. See `tests/support/methods.py`."""

from tests.support import (
    unique,
)
from tests.support.methods import BOTH, CUDA, forced


@forced(BOTH, *unique.METHODS)
@forced(CUDA, "unique.runs.in_one_pass", "unique.runs.by_marks", beside=["unique.sort"])
@forced(CUDA, "unique.inverse.by_windows", "unique.inverse.at_once", beside=["unique.sort"])
def distinct_values(device):
    unique.check_kinds_of_keys(device, 9_001)
    unique.check_kinds_of_slices(device, 2_501)
