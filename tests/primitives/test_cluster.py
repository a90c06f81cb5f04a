"""Thread-block clusters, which are single blocks on GPUs that have none."""

import numpy as np
import pytest
import torch
from numpy.testing import assert_array_equal as assert_equal

from tests.support.probes import on_a_gpu

BLOCKS, THREADS, ROUNDS = 4096, 64, 37


@on_a_gpu
@pytest.mark.parametrize("wanted", [1, 2, 8, 16])
def test_blocks_read_each_others_shared_memory_after_a_barrier(run, wanted):
    words = torch.randint(2**40, [BLOCKS, THREADS])
    found, sizes = run("rotate_in_clusters", [words], [words.shape, (BLOCKS,)], BLOCKS, wanted, ROUNDS)
    (size,) = np.unique(sizes)
    assert size <= wanted
    clusters = words.numpy().reshape(-1, size, THREADS)
    assert_equal(found, np.roll(clusters, -ROUNDS, axis=1).reshape(words.shape) + ROUNDS)
