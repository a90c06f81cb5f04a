"""The family `unique` at sizes where 32-bit offsets and counters fail."""

import pytest

import torch_gpuops as ops
from tests.support.huge import LENGTHS, PERIOD, is_arange, occurrences, pattern
from torch_gpuops._methods import forcing

pytestmark = pytest.mark.huge


def test_distinct_values():
    length = LENGTHS[-1]
    values, counts = pattern(length), occurrences(length)
    counts[(length - 1) % PERIOD] -= 1
    values[-1] = PERIOD
    # The direct table, and with ids that lie far apart the hash table.
    for factor in (1, 2**23):
        keys = values if factor == 1 else values.int().mul_(factor)
        found = ops.unique(keys, return_counts=True, return_index=True)
        assert found.values.tolist() == [value * factor for value in range(PERIOD + 1)]
        assert found.counts.tolist() == [*counts, 1]
        assert found.index.tolist() == [*range(PERIOD), length - 1]
    del keys
    inverse = ops.unique(values, return_inverse=True, size=1).inverse
    assert all(
        own.equal(part.long()) for own, part in zip(inverse.split(2**28), values.split(2**28), strict=True)
    )
    del inverse
    with forcing("unique.sort"):
        assert ops.unique(values, return_counts=True).counts.tolist() == [*counts, 1]


def test_runs():
    values = pattern(LENGTHS[-1])
    runs = ops.unique_consecutive(values, return_inverse=True)
    assert runs.values.equal(values) and is_arange(runs.inverse)
    del runs
    values.zero_()[-2:] = 1
    runs = ops.unique_consecutive(values, return_counts=True, return_index=True)
    assert runs.counts.tolist() == [2**32 + 3, 2] and runs.index.tolist() == [0, 2**32 + 3]
