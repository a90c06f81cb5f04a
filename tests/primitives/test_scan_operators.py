"""Every method of scanning, with an operator that does not commute, and one whose identity is not 0."""

from itertools import pairwise

import numpy as np
import pytest
import torch
from numpy.testing import assert_array_equal as assert_equal

from tests.support import DTYPES
from tests.support.probes import IDENTITY_MAP, compose, inclusive_scan, random_maps, shifted
from torch_gpuops._methods import forcing

# The shape as [outer, length, inner], and the methods that a GPU is to take for it.
EVEN = [
    ((70, 1, 1), ["scan.tiny_rows"]),
    ((70, 3, 1), ["scan.tiny_rows"]),
    ((70, 29, 1), ["scan.tiny_rows"]),
    ((9, 601, 1), ["scan.short_rows"]),
    ((9, 201, 3), ["scan.short_rows"]),
    ((3, 100_003, 1), ["scan.long_rows", "pipeline.tickets"]),
    ((3, 12_001, 1), ["scan.long_rows", "pipeline.block_per_row"]),
    ((5, 4, 77), ["scan.short_columns"]),
    ((2, 601, 35), ["scan.long_columns", "scan.columns.by_block"]),
    ((2, 601, 35), ["scan.long_columns", "scan.columns.whole"]),
    ((1, 9001, 35), ["scan.long_columns", "scan.columns.in_pieces"]),
]
RAGGED = [
    ((1, 300_001, 1), ["pipeline.tickets"]),
    ((1, 40_001, 5), ["scan.columns.in_pieces"]),
    ((1, 4001, 5), ["scan.columns.whole"]),
]


def expected_of(values, offsets, combine, identity, exclusive, reverse):
    lines = np.moveaxis(values, 1, -1)
    results = np.full_like(lines, identity) if exclusive else lines.copy()
    for begin, end in pairwise(offsets):
        order = slice(None, None, -1 if reverse else 1)
        inclusive = inclusive_scan(lines[..., begin:end][..., order], combine)
        results[..., begin:end] = (shifted(inclusive, identity) if exclusive else inclusive)[..., order]
    return np.moveaxis(results, -1, 1)


@pytest.mark.parametrize(
    ("shape", "methods", "is_ragged"), [(*case, case in RAGGED) for case in EVEN + RAGGED], ids=str
)
@pytest.mark.parametrize(("exclusive", "reverse"), [(False, False), (True, True)])
@pytest.mark.parametrize("operator", ["compose", "maximum"])
def test_other_operators(run, device, shape, methods, is_ragged, exclusive, reverse, operator):
    length = shape[1]
    if operator == "compose":
        values, combine, identity = random_maps(shape).view(torch.uint64), compose, IDENTITY_MAP
    else:  # All are negative, and they drift upwards as the scan goes, so that the maximum keeps moving.
        drift = torch.linspace(*((0, 500) if reverse else (500, 0)), length)[:, None]
        values, combine, identity = (-1 - drift - 20 * torch.rand(shape)).half(), np.maximum, -np.inf
    offsets = [2, 5, 5, 6, 700, length - 900, length - 3] if is_ragged else [0, length]
    numbers = DTYPES.index(values.dtype), *shape, exclusive, reverse, len(offsets) - 1 if is_ragged else 0
    with forcing(*methods if device == "cuda" else []) as taken:
        (found,) = run("other_scan", [values, torch.tensor(offsets)], [shape], *numbers, dtype=values.dtype)
    assert device == "cpu" or set(methods) <= set(taken)
    assert_equal(found, expected_of(values.numpy(), offsets, combine, identity, exclusive, reverse))
