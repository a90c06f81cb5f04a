"""The functions of torch that the family `scan` serves. See `tests/support/opinfo.py`."""

from tests.support.accelerate import (
    but_for_rounding,
)
from tests.support.opinfo import Served


def sums(sample):
    input = sample.input
    return but_for_rounding(input.abs().sum().item() if input.is_floating_point() else input.numel())


SERVED = [Served("cumsum", comparison=sums)]
