"""The functions of torch that the family `sort` serves. See `tests/support/opinfo.py`."""

from tests.support.accelerate import (
    but_for_ties,
)
from tests.support.opinfo import Served, argument


def sorted_values(sample):
    return but_for_ties(sample.input, argument(sample, 0, "dim", -1))


def orders(sample):
    input, dim = sample.input, argument(sample, 0, "dim", -1)
    if not input.is_complex() and not input.dtype.is_signed:  # torch cannot gather all unsigned dtypes.
        input = input.double()
    compare = but_for_ties(input, dim)
    return lambda *both: compare(*([input.gather(dim, order), order] for (order,) in both))


SERVED = [
    Served("sort", comparison=sorted_values),
    Served("argsort", comparison=orders, has_gradient=False),
    Served("msort"),
]
