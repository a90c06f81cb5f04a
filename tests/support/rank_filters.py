"""Checks of the rank filters against scipy."""

import numpy as np
import torch
from numpy.lib.stride_tricks import sliding_window_view

from tests.support import as_numpy, bits_of, laid_out
from torch_gpuops import median_filter, rank_filter

METHODS = [
    "rank_filter.networks",
    "rank_filter.whole_sorts",
    "rank_filter.histograms",
    "rank_filter.ranks_in_tiles",
]


NUMPY_MODES = {"reflect": "reflect", "symmetric": "symmetric", "replicate": "edge", "constant": "constant"}
SCIPY_MODES = {"reflect": "mirror", "symmetric": "reflect", "replicate": "nearest", "constant": "constant"}


def by_definition(image, footprint, rank, mode):
    """scipy has no order for NaN, and rounds 64-bit integers."""
    margins = [(0, 0)] * (image.ndim - footprint.ndim) + [(n // 2, (n - 1) // 2) for n in footprint.shape]
    padded = np.pad(image, margins, NUMPY_MODES[mode])
    windows = sliding_window_view(padded, footprint.shape, tuple(range(-footprint.ndim, 0)))[..., footprint]
    return np.sort(windows)[..., windows.shape[-1] // 2 if rank is None else rank]


def filtered(image, window, rank, mode):
    options = {
        "footprint" if isinstance(window, torch.Tensor) else "kernel_size": window,
        "padding_mode": mode,
    }
    return median_filter(image, **options) if rank is None else rank_filter(image, rank, **options)


def check(image, device, window, rank=None, mode="reflect", layout="contiguous"):
    result = filtered(laid_out(image, layout, device), window, rank, mode)
    assert (result.dtype, result.shape, result.is_contiguous()) == (image.dtype, image.shape, True)
    footprint = as_numpy(window) != 0 if isinstance(window, torch.Tensor) else np.ones(window, bool)
    np.testing.assert_array_equal(as_numpy(result), by_definition(as_numpy(image), footprint, rank, mode))
    assert np.isin(
        bits_of(result.cpu()), [0, *bits_of(image).unique()] if mode == "constant" else bits_of(image)
    ).all()
