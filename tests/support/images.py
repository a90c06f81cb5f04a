"""Inputs and comparisons that the tests of the image operators share."""

import functools

import numpy as np
import pytest
import skimage.data
import torch
from hypothesis import strategies as st

from tests.support import FLOATS, LAYOUTS, as_numpy, laid_out

SAMPLES = [torch.uint8, torch.uint16, torch.int16, *FLOATS]

both_formats = pytest.mark.parametrize("layout", ["contiguous", "channels last"])
every_sample_type = pytest.mark.parametrize("dtype", SAMPLES, ids=str)
image_layouts = st.sampled_from([*LAYOUTS, "channels last", "channels last, offset"])


def image_shapes(channels=(1, 2, 3, 4, 5), longest=40):
    sides = st.integers(1, longest)
    return st.tuples(st.lists(st.integers(1, 2), max_size=2), st.sampled_from(channels), sides, sides).map(
        lambda parts: (*parts[0], *parts[1:])
    )


def placed(image, layout, device):
    if not layout.startswith("channels last"):
        return laid_out(image, layout, device)
    inner = "offset" if layout.endswith("offset") else "contiguous"
    return laid_out(image.movedim(-3, -1), inner, device).movedim(-1, -3)


@functools.cache
def _astronaut():
    return torch.from_numpy(skimage.data.astronaut()).permute(2, 0, 1)


def photo(height, width):
    """uint8 `[3, height, width]`, with smooth areas, edges and flat black."""
    resized = torch.nn.functional.interpolate(_astronaut()[None].float(), (height, width), mode="bilinear")
    return resized[0].round().byte().contiguous()


def top_of(dtype):
    return 1 if dtype.is_floating_point else torch.iinfo(dtype).max


def noise(shape, dtype, seed=0):
    values = torch.rand(shape, dtype=torch.float64, generator=torch.Generator().manual_seed(seed))
    if dtype.is_floating_point:
        return values.to(dtype)
    limits = torch.iinfo(dtype)
    return (limits.min + values * (limits.max - limits.min)).round().to(dtype)


def by_plane(function, image):
    """Applies a function of one 2-D array to every plane."""
    planes = as_numpy(image).reshape(-1, *image.shape[-2:])
    return np.stack([function(np.ascontiguousarray(plane)) for plane in planes]).reshape(image.shape)


def assert_within(actual, expected, tolerance):
    expected = as_numpy(expected) if isinstance(expected, torch.Tensor) else expected
    assert actual.shape == expected.shape
    actual = as_numpy(actual).astype(np.float64)
    np.testing.assert_allclose(actual, expected.astype(np.float64), rtol=0, atol=tolerance, equal_nan=False)


def rounding_of(dtype):
    """How far a well-rounded result may be from the exact one."""
    if not dtype.is_floating_point:
        return 0.502 if dtype == torch.uint8 else 0.55
    return {torch.float32: 1e-6, torch.float64: 1e-14}.get(dtype, torch.finfo(dtype).eps / 2)
