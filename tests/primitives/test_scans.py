"""Scans and reductions across a warp and a block, with operators of every kind."""

import numpy as np
import pytest
import torch
from numpy.testing import assert_array_equal as assert_equal

from tests.support.probes import IDENTITY_MAP, compose, inclusive_scan, on_a_gpu, shifted

# The dtype, the function and its identity, in the order of visit_operator in scans.cu.
OPERATORS = {
    "add int32": (np.int32, np.add, 0),
    "add uint64": (np.uint64, np.add, 0),
    "add float32": (np.float32, np.add, 0),
    "multiply": (np.uint32, np.multiply, 1),
    "min uint64": (np.uint64, np.minimum, 2**64 - 1),
    "max int32": (np.int32, np.maximum, -(2**31)),
    "min float64": (np.float64, np.minimum, np.inf),
    "or": (np.uint32, np.bitwise_or, 0),
    "compose": (np.uint64, compose, IDENTITY_MAP),
}
each_operator = pytest.mark.parametrize("operator", OPERATORS)


def values_for(operator, shape):
    """Values on which the operator is exact, and none of which hides all the others."""
    dtype, bits = (
        OPERATORS[operator][0],
        np.random.default_rng(0).integers(2**64, size=shape, dtype=np.uint64),
    )
    if operator == "or":
        return (1 << bits % 400 % 64).astype(dtype)
    if operator == "min uint64":  # The high words tie.
        return bits % 2**34
    if operator == "min float64":
        return np.where(bits % 200 == 0, np.nan, bits % 1000 - 500.0)
    return (bits % 1000 if operator == "add float32" else bits | 1).astype(dtype)


def results_of(run, probe, operator, values, count, *numbers):
    """The `count` results of each thread, as that many arrays in the shape of the values."""
    as_bytes, index = torch.from_numpy(values.view(np.uint8)), list(OPERATORS).index(operator)
    (results,) = run(probe, [as_bytes], [count * values.nbytes], index, *numbers, dtype=torch.uint8)
    return np.moveaxis(results.view(values.dtype).reshape(*values.shape, count), -1, 0)


def expected_for(operator, values):
    _, combine, identity = OPERATORS[operator]
    inclusive = inclusive_scan(values, combine)
    return inclusive, shifted(inclusive, identity), np.broadcast_to(inclusive[:, -1:], values.shape)


@on_a_gpu
@each_operator
@pytest.mark.parametrize("width", [1, 2, 8, 32])
def test_groups_of_lanes(run, operator, width):
    values = values_for(operator, (256 // width, width))
    inclusive, before, total = expected_for(operator, values)
    found = results_of(run, "across_warps", operator, values, 6, 256, width)
    assert_equal(found[:5], [inclusive, before, total, total, inclusive])


@on_a_gpu
@each_operator
def test_segments_of_lanes(run, operator):
    values = values_for(operator, (8, 32))
    expected = [expected_for(operator, segment)[0] for segment in np.split(values, [11, 22], 1)]
    assert_equal(results_of(run, "across_warps", operator, values, 6, 256, 32)[5], np.hstack(expected))


@on_a_gpu
def test_the_tree_scan_of_floats_never_falls_and_ends_on_the_warps_sum(run):
    values = (4 * torch.randn(32, 32)).exp().where(torch.rand(32, 32) < 0.5, 0).numpy()
    *_, total, sums, _ = results_of(run, "across_warps", "add float32", values, 6, 1024, 32)
    assert (np.diff(sums) >= 0).all()
    assert_equal(sums[:, -1], total[:, 0])


@on_a_gpu
@each_operator
@pytest.mark.parametrize("threads", [32, 96, 256, 1024])
def test_blocks_of_any_size(run, operator, threads):
    values = values_for(operator, (2, threads))
    _, before, total = expected_for(operator, values)
    assert_equal(results_of(run, "across_a_block", operator, values, 3, threads), [before, total, total])


def test_the_oracle_composes_maps_in_order():
    maps, x = values_for("compose", 100), 12345
    whole = int(inclusive_scan(maps, compose)[-1])
    expected = (whole * x + (whole >> 32)) % 2**32
    for each in map(int, maps):
        x = (each * x + (each >> 32)) % 2**32
    assert x == expected
