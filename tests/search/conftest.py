from functools import partial

import pytest

from torch_gpuops._methods import forcing

_SEARCHES = {
    "cpu": [()],
    "cuda": [
        ("searchsorted.in_place",),
        ("searchsorted.shared_rows",),
        ("searchsorted.tree", "searchsorted.nodes.narrow"),
        ("searchsorted.tree", "searchsorted.nodes.wide"),
    ],
}
_SETS = {
    "cpu": [("isin.bitmap",), ("isin.hash_table",)],
    "cuda": [("isin.shared_set",), ("isin.global_set",), ("isin.global_set", "isin.insertion.by_parts")],
}


def _with_each(methods_of, device, check, *arguments):
    for methods in methods_of[device]:
        with forcing(*methods):
            check(device, *arguments)


@pytest.fixture
def each_search(device):
    """Calls a check with each method of `searchsorted` on this device."""
    return partial(_with_each, _SEARCHES, device)


@pytest.fixture
def each_set(device):
    """The same for `isin`."""
    return partial(_with_each, _SETS, device)
