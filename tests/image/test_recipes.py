"""The recipes of docs/images.md, taken from the page itself, against scikit-image."""

import numpy as np
import pytest
import skimage.data
import skimage.exposure
import torch

import torch_gpuops
from tests.support.docs import blocks_of
from tests.support.processes import ROOT

PHOTO, OTHER = (getattr(skimage.data, name)().transpose(2, 0, 1).copy() for name in ("astronaut", "coffee"))
DEEP = PHOTO.astype(np.uint16) * 12 + np.random.default_rng(0).integers(12, size=PHOTO.shape, dtype=np.uint16)
PLANES = {
    "photo": PHOTO,
    "uint16": DEEP,
    "int16": DEEP.astype(np.int16) - 1000,
}


@pytest.fixture(scope="module")
def recipes():
    (code,) = (
        code for code in blocks_of(ROOT / "docs" / "images.md", "python") if "def match_histogram" in code
    )
    names = {"torch": torch, "torch_gpuops": torch_gpuops}
    exec(code.rpartition("print(")[0], names)
    return names


@pytest.mark.parametrize("kind", ["photo", "uint16", "int16"])
def test_stretch_contrast(recipes, device, kind):
    planes = PLANES[kind]
    stretched = recipes["stretch_contrast"](torch.from_numpy(planes).to(device), 0.2, 0.9)
    for plane, result in zip(planes, stretched.cpu(), strict=True):
        bounds = tuple(np.percentile(plane, [20, 90]))
        np.testing.assert_allclose(
            result, skimage.exposure.rescale_intensity(plane, bounds, (0, 1)), atol=1e-6
        )


def test_stretch_contrast_passes_over_nan_and_infinity(recipes, device):
    plane = PHOTO[0].astype(np.float32)
    plane[0, :3] = np.nan, np.inf, -np.inf
    stretched = recipes["stretch_contrast"](torch.from_numpy(plane).to(device), 0, 0.9)
    black, white = np.percentile(plane[np.isfinite(plane)], [0, 90])
    np.testing.assert_allclose(stretched.cpu(), ((plane - black) / (white - black)).clip(0, 1), atol=1e-6)


def test_stretch_contrast_of_a_flat_image_is_black(recipes, device):
    assert recipes["stretch_contrast"](torch.full((3, 3), 7, device=device)).tolist() == [[0] * 3] * 3


@pytest.mark.parametrize("kinds", [("photo", "photo"), ("uint16", "int16"), ("int16", "photo")], ids=str)
def test_match_histogram(recipes, device, kinds):
    planes, references = PLANES[kinds[0]], OTHER if kinds[1] == "photo" else PLANES[kinds[1]][:, :99, 200:]
    matched = recipes["match_histogram"](*(torch.from_numpy(x).to(device) for x in (planes, references)))
    assert matched.cpu().numpy().dtype == references.dtype
    for plane, reference, result in zip(planes, references, matched.cpu(), strict=True):
        between_levels = skimage.exposure.match_histograms(plane.astype(float), reference.astype(float))
        levels = np.unique(reference)
        np.testing.assert_array_equal(result, levels[np.searchsorted(levels, between_levels - 1e-9)])


@pytest.mark.parametrize("dtype", [torch.float32, torch.int32], ids=str)
def test_match_histogram_refuses_other_dtypes(recipes, dtype):
    image, other = torch.zeros(4, 4, dtype=torch.uint8), torch.zeros(4, 4, dtype=dtype)
    with pytest.raises(TypeError, match="8- or 16-bit integers"):
        recipes["match_histogram"](image, other)
