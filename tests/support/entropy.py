"""Local entropy by its definition."""

import numpy as np
import torch
from numpy.lib.stride_tricks import sliding_window_view

from tests.support import as_numpy


def by_definition(levels, footprint):
    """Of one image, in which -1 is in no bin."""
    margins = [(size // 2, (size - 1) // 2) for size in footprint.shape]
    windows = sliding_window_view(np.pad(levels, margins, constant_values=-1), footprint.shape)[
        ..., footprint != 0
    ]
    is_present = windows >= 0
    equals = (windows[..., :, None] == windows[..., None, :]).sum(-1)
    present = np.maximum(is_present.sum(-1, keepdims=True), 1)
    return (is_present * np.log2(present / equals) / present).sum(-1)


def assert_close(actual, expected):
    assert (actual.dtype, actual.shape) == (torch.float32, expected.shape)
    assert not actual.signbit().any()
    np.testing.assert_allclose(as_numpy(actual), expected, rtol=0, atol=1e-5)
