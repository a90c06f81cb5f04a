"""The tile pipeline and its look-back, with operators other than addition."""

import numpy as np
import pytest
import torch
from numpy.testing import assert_array_equal as assert_equal

from tests.support.probes import IDENTITY_MAP, compose, inclusive_scan, on_a_gpu, random_maps
from torch_gpuops._methods import forcing


@on_a_gpu
@pytest.mark.parametrize(
    ("shape", "method"),
    [
        ((1, 1), "pipeline.block_per_row"),
        ((3, 120_001), "pipeline.block_per_row"),
        ((3, 120_001), "pipeline.tickets"),
        ((1, 2_000_003), "pipeline.tickets"),  # More tiles than blocks, and than a look-back reads at once.
    ],
    ids=str,
)
def test_the_pipeline_keeps_the_order_of_an_operator_that_does_not_commute(run, shape, method):
    maps = random_maps(shape)
    with forcing(method):
        (found,) = run("compose_rows", [maps], [shape], *shape)
    assert_equal(found.view(np.uint64), inclusive_scan(maps.numpy().view(np.uint64), compose))


@on_a_gpu
@pytest.mark.parametrize("commutes", [False, True])
@pytest.mark.parametrize("step", [1, 32, 45, 384, 777])
@pytest.mark.parametrize("restarts", [[], [0, 31, 32, 500, 501, 1535]], ids=["whole", "restarts"])
def test_the_look_back_takes_strides_of_any_length(run, commutes, step, restarts):
    totals = random_maps([2000])
    flags = torch.zeros(2000, dtype=torch.bool)
    flags[restarts] = True
    combine, identity = (np.multiply, 1) if commutes else (compose, IDENTITY_MAP)
    scans = [inclusive_scan(part, combine) for part in np.split(totals.numpy().view(np.uint64), restarts)]
    expected = np.concatenate([np.array([identity], np.uint64), *scans])[:-1:step]
    (found,) = run("look_back", [totals, flags], [len(expected)], commutes, 2000, step)
    assert_equal(found.view(np.uint64), expected)
