"""The functions of torch that the family `select` serves. See `tests/support/opinfo.py`."""

from tests.support.accelerate import (
    but_for_ties,
)
from tests.support.opinfo import Served, argument


def greatest_values(sample):
    return but_for_ties(sample.input, argument(sample, 1, "dim", -1), argument(sample, 3, "sorted", True))


def one_value(position_of_dim):
    return lambda sample: but_for_ties(sample.input, argument(sample, position_of_dim, "dim", -1))


SERVED = [
    Served("topk", comparison=greatest_values),
    Served("kthvalue", comparison=one_value(1)),
    Served("median", comparison=one_value(0)),
    Served("nanmedian", comparison=one_value(0)),
    Served("quantile"),
    Served("nanquantile"),
]
