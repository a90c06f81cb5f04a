"""Checks of the compaction operators against numpy."""

import numpy as np
import torch
from hypothesis import strategies as st

from tests.support import (
    as_numpy,
    assert_same_bits,
    bits_of,
)
from torch_gpuops import expand_counts, nonzero

WIDTHS = [torch.uint8, torch.int16, torch.float32, torch.int64]


sizes = st.none() | st.integers(0, 40)


def padded(kept, size, fill):
    if size is None:
        return kept
    result = torch.full([size, *kept.shape[1:]], fill, dtype=kept.dtype)
    result[: len(kept)] = kept[:size]
    return result


def check_result(result, count, kept, size=None, fill=0):
    assert_same_bits(count, torch.tensor(len(kept)))
    assert count.device == result.device
    assert_same_bits(result, padded(kept, size, fill))
    assert result.untyped_storage().nbytes() == result.nbytes


def indexed(input, mask):
    return bits_of(input)[mask].view(input.dtype)


def check_nonzero(input, on_device, size=None):
    check_result(
        *nonzero(on_device, size=size, fill=-7), torch.from_numpy(np.argwhere(as_numpy(input))), size, -7
    )
    assert torch.ops.gpuops._nonzero_transposed(on_device).T.equal(nonzero(on_device)[0])


def check_expansion(counts, on_device, size=None):
    repeats = np.maximum(as_numpy(counts).ravel().astype(np.int64), 0)
    owners = np.repeat(np.arange(len(repeats)), repeats)
    ranks = np.arange(len(owners)) - (np.cumsum(repeats) - repeats)[owners]
    *results, count = expand_counts(on_device, size=size)
    for result, expected in zip(results, (owners, ranks), strict=True):
        check_result(result, count, torch.from_numpy(expected), size, -1)
