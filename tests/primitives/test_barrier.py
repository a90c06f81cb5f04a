"""The barrier between the blocks of a cooperative launch."""

import numpy as np
import pytest
import torch
from numpy.testing import assert_array_equal as assert_equal

from tests.other_gpus import multiprocessors
from tests.support.probes import on_a_gpu

THREADS, ROUNDS = 64, 202


@on_a_gpu
@pytest.mark.parametrize("groups", [1, 3])
def test_blocks_see_what_others_wrote_before_the_barrier(run, groups):
    size = max(multiprocessors() // groups, 1)
    words = torch.randint(2**40, [groups, size, THREADS])
    (found,) = run("rotate_among_blocks", [words], [(2, *words.shape)], groups, size, ROUNDS)
    for group, start in enumerate(words.numpy()):
        rounds = ROUNDS + 2 * group
        assert_equal(found[0, group], np.roll(start, -rounds, axis=0) + rounds)
