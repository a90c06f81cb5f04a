"""The functions of torch that the family `compact` serves. See `tests/support/opinfo.py`."""

from tests.support.opinfo import Served, with_indices_on_the_device

SERVED = [
    Served("nonzero", has_gradient=False),
    Served("masked_select"),
    Served("x[mask]", "__getitem__", more_samples=with_indices_on_the_device),
    Served("masked_scatter"),
    Served("repeat_interleave"),
]
