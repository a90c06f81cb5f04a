"""The functions of torch that the family `search` serves. See `tests/support/opinfo.py`."""

from tests.support.opinfo import Served

SERVED = [Served(name, has_gradient=False) for name in ("searchsorted", "bucketize", "isin")]
