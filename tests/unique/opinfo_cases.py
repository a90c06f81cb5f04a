"""The functions of torch that the family `unique` serves. See `tests/support/opinfo.py`."""

from tests.support.opinfo import Served

SERVED = [Served("unique", has_gradient=False), Served("unique_consecutive", has_gradient=False)]
