"""What the tests of every operator share."""

import contextlib

import pytest
import torch

from tests.operators import (
    map_tensors,
    tensors_in,
)


def refusal(sample, text):
    return pytest.raises((TypeError, ValueError, IndexError), match=rf"gpuops\.{sample.name}\S*: .*{text}")


def with_each_tensor(arguments, change):
    """Yields each tensor argument's name, with the arguments in which it alone is changed."""
    for name, value in arguments.items():
        if tensors_in(value):
            yield name, arguments | {name: map_tensors(change, value)}


@contextlib.contextmanager
def deterministic():
    # The public function imports the compiler, which takes seconds.
    torch._C._set_deterministic_algorithms(True)
    try:
        yield
    finally:
        torch._C._set_deterministic_algorithms(False)
