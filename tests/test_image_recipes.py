"""The recipes of docs/images.md, taken from the page itself, against scikit-image."""

import numpy as np
import pytest
import skimage.data
import skimage.exposure
import skimage.filters
import torch

import torch_gpuops

from .processes import ROOT
from .test_docs import blocks_of

PHOTO, OTHER = (getattr(skimage.data, name)().transpose(2, 0, 1).copy() for name in ("astronaut", "coffee"))
PLANES = {"photo": PHOTO, "few levels": PHOTO // 64 * 50 + 7, "flat": np.full((2, 5, 7), 90, np.uint8)}


@pytest.fixture(scope="module")
def recipes():
    (code,) = (
        code for code in blocks_of(ROOT / "docs" / "images.md", "python") if "def otsu_threshold" in code
    )
    names = {"torch": torch, "torch_gpuops": torch_gpuops}
    exec(code.rpartition("print(")[0], names)
    return names


@pytest.mark.parametrize("kind", PLANES)
def test_otsu_threshold(recipes, device, kind):
    levels = recipes["otsu_threshold"](torch.from_numpy(PLANES[kind]).to(device))
    assert levels.tolist() == [skimage.filters.threshold_otsu(plane) for plane in PLANES[kind]]


@pytest.mark.parametrize("planes", [PHOTO, PHOTO.astype(np.int16) * 12 - 1000], ids=["uint8", "Hounsfield"])
def test_stretch_contrast(recipes, device, planes):
    stretched = recipes["stretch_contrast"](torch.from_numpy(planes).to(device), 0.2, 0.9)
    for plane, result in zip(planes, stretched.cpu(), strict=True):
        bounds = tuple(np.percentile(plane, [20, 90]))
        np.testing.assert_allclose(
            result, skimage.exposure.rescale_intensity(plane, bounds, (0, 1)), atol=1e-6
        )


def test_match_histogram(recipes, device):
    matched = recipes["match_histogram"](*(torch.from_numpy(x).to(device) for x in (PHOTO, OTHER)))
    for plane, reference, result in zip(PHOTO, OTHER, matched.cpu(), strict=True):
        between_levels, levels = skimage.exposure.match_histograms(plane, reference), np.unique(reference)
        np.testing.assert_array_equal(result, levels[np.searchsorted(levels, between_levels - 1e-9)])
