"""Checks of erosion and dilation against their definition."""

import numpy as np
import torch
from scipy import ndimage

from tests.support import as_numpy, laid_out
from torch_gpuops import dilation, erosion


def by_scipy(function, image, window, mirror=False):
    """scipy has no order for NaN, and rounds 64-bit integers, so it filters the ranks of the elements."""
    levels, ranks = np.unique(image, return_inverse=True)
    if image.dtype.kind == "f":
        least, greatest = -np.inf, np.inf
    else:
        least, greatest = (
            (0, 1) if image.dtype == bool else (np.iinfo(image.dtype).min, np.iinfo(image.dtype).max)
        )
    # A window that covers nothing gives the rank of the padding.
    is_dilation = function is dilation
    levels = np.append(levels, np.array(least if is_dilation else greatest, image.dtype))
    footprint = np.flip(window) if mirror else window
    best = (ndimage.maximum_filter if is_dilation else ndimage.minimum_filter)(
        ranks.reshape(image.shape),
        footprint=footprint,
        origin=[0 if mirror else size % 2 - 1 for size in window.shape],
        mode="constant",
        cval=-1 if is_dilation else len(levels) - 1,
        axes=range(image.ndim - window.ndim, image.ndim),
    )
    return levels[best]


def check(image, device, window, mirror=False, layout="contiguous"):
    """`window` is a footprint, or the sizes of a box."""
    is_footprint = isinstance(window, torch.Tensor)
    inside = as_numpy(window) != 0 if is_footprint else np.ones(window, bool)
    options = {"footprint" if is_footprint else "kernel_size": window, "mirror": mirror}
    for function in (erosion, dilation):
        result = function(laid_out(image, layout, device), **options)
        assert (result.dtype, result.shape, result.is_contiguous()) == (image.dtype, image.shape, True)
        np.testing.assert_array_equal(as_numpy(result), by_scipy(function, as_numpy(image), inside, mirror))
