"""Exact results for the image operators, and checks against them."""

import cv2
import numpy as np
import scipy.ndimage
import torch
from numpy.lib.stride_tricks import sliding_window_view

from tests.support import as_numpy
from tests.support.images import (
    assert_within,
    by_plane,
    noise,
    placed,
    rounding_of,
)
from tests.support.rank_filters import SCIPY_MODES
from torch_gpuops import gaussian_blur


def exact_blur(image, size, sigma=None, padding_mode="reflect"):
    result = image.double().numpy()
    for axis, taps, spread in zip(
        (-1, -2, -3)[: len(size)], size, sigma or [0.15 * taps + 0.35 for taps in size], strict=True
    ):
        mode = SCIPY_MODES[padding_mode]
        result = scipy.ndimage.gaussian_filter1d(result, spread, axis, mode=mode, radius=taps // 2)
    return result


def check_own_sigmas(device, shape, dtype, layout, size, sigma_device):
    images, sigmas = noise(shape, dtype), 0.1 + 5 * torch.rand(*shape[:-3], len(size))
    blurred = gaussian_blur(placed(images, layout, device), size, sigmas.to(sigma_device))
    pairs = zip(images.view(-1, *shape[-3:]), sigmas.view(-1, len(size)).tolist(), strict=True)
    expected = np.stack([exact_blur(image, size, sigma) for image, sigma in pairs])
    assert_within(blurred, expected.reshape(shape), rounding_of(dtype))


def opencv_clahe(image, clip_limit=2.0, grid=(8, 8)):
    return by_plane(cv2.createCLAHE(clip_limit, grid[::-1]).apply, image)


def exact_tone_map(image, bins=1024):
    """Returns the result, and which pixels are too close to an edge for float32 to be sure of their bin."""
    radiance = image.double().numpy().clip(0)
    luminance = radiance[0] if len(radiance) == 1 else np.tensordot([0.2126, 0.7152, 0.0722], radiance, 1)
    is_finite = np.isfinite(luminance)
    brightness = np.log10(luminance + 1e-4)
    counts, edges = np.histogram(brightness[is_finite], bins)
    below = counts.cumsum() - counts

    def bin_of(values):
        return (np.searchsorted(edges, values, "right") - 1).clip(0, bins - 1)

    is_flat = np.ptp(brightness[is_finite]) == 0 or below[-1] == 0
    wanted = 0.5 if is_flat else below[bin_of(brightness)] / below[-1]
    with np.errstate(all="ignore"):
        mapped = np.where(luminance > 0, radiance * wanted / luminance, 0).clip(0, 1)
    return np.where(is_finite, mapped, luminance.clip(0, 1)), bin_of(brightness - 1e-6) != bin_of(
        brightness + 1e-6
    )


def assert_tone_mapped(result, image, bins=1024):
    assert result.dtype == torch.float32
    for found, one in zip(
        result.reshape(-1, *image.shape[-3:]), image.reshape(-1, *image.shape[-3:]), strict=True
    ):
        expected, is_unsure = exact_tone_map(one, bins)
        # A pixel that changes its bin moves the curve by one count, which blue shows up to 14 times over.
        errors = np.nan_to_num(np.abs(as_numpy(found) - expected))[:, ~is_unsure]
        np.testing.assert_array_equal(np.isnan(as_numpy(found)), np.isnan(expected))
        assert errors.max(initial=0) <= 1e-5 + 14 * min(is_unsure.sum(), 8) / is_unsure.size


def exact_match(image, template):
    """Each window on its own, in float64."""
    height, width = template.shape[-2:]
    border = [(0, 0)] * (image.dim() - 2) + [(side // 2, (side - 1) // 2) for side in (height, width)]
    windows = sliding_window_view(np.pad(image.double().numpy(), border, "edge"), (height, width), (-2, -1))

    def centred(values):
        values = values - values[..., :1, :1]
        return values - values.mean((-2, -1), keepdims=True)

    windows, pattern = centred(windows), centred(template.double().numpy())[:, None, None]
    norms = np.sqrt((windows**2).sum((-2, -1)) * (pattern**2).sum((-2, -1)))
    return (windows * pattern).sum((-2, -1)) / np.where(norms == 0, 1, norms)


def exact_clahe(plane, clip_limit, grid, black, white, bins, rows=slice(None)):
    """In float64, for a grid that divides the plane. Bin b ends at b / (bins - 1) of the way to white."""
    places = (plane.astype(float).clip(black, white) - black) * (bins - 1) / (white - black)
    height, width = plane.shape[0] // grid[0], plane.shape[1] // grid[1]

    def curve(row, column):
        tile = places[row * height : (row + 1) * height, column * width : (column + 1) * width]
        shares = np.bincount(np.ceil(tile).astype(int).ravel(), minlength=bins) / tile.size
        kept = np.minimum(shares, clip_limit / bins) if clip_limit else shares
        return kept.cumsum() + (1 - kept.sum()) * np.linspace(0, 1, bins)

    def weights(tiles, size):
        return [
            np.interp(np.arange(tiles * size) / size - 0.5, np.arange(tiles), one) for one in np.eye(tiles)
        ]

    result, acrosses = np.zeros(plane.shape)[rows], weights(grid[1], width)
    for row, down in enumerate(weights(grid[0], height)):
        for column, across in enumerate(acrosses if down[rows].any() else []):
            result += np.outer(down[rows], across) * np.interp(
                places[rows], np.arange(bins), curve(row, column)
            )
    return black + result * (white - black)
