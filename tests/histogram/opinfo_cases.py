"""The functions of torch that the family `histogram` serves. See `tests/support/opinfo.py`."""

import functools

import torch

from tests.support.opinfo import Served


def weighted_counts(sample):
    return functools.partial(torch.testing.assert_close, rtol=1e-5, atol=1e-4)


SERVED = [
    Served("bincount", comparison=weighted_counts, has_gradient=False, usual_dtype=torch.int64),
    Served("histc", has_gradient=False),
    Served("histogram", has_gradient=False),
]
