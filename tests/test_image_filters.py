"""rgb_to_grayscale, gaussian_blur, match_template and remove_red_eye."""

import cv2
import numpy as np
import pytest
import scipy.ndimage
import skimage.data
import skimage.feature
import torch
from hypothesis import given
from hypothesis import strategies as st
from numpy.lib.stride_tricks import sliding_window_view
from torchvision.transforms.v2 import functional as tv

from torch_gpuops import gaussian_blur, match_template, remove_red_eye, rgb_to_grayscale

from .image_support import (
    SAMPLES,
    assert_within,
    both_formats,
    by_plane,
    every_sample_type,
    image_layouts,
    image_shapes,
    noise,
    photo,
    placed,
    rounding_of,
    top_of,
)
from .support import around, as_numpy, assert_same_bits, seeds

odd_sizes = st.integers(0, 15).map(lambda radius: 2 * radius + 1)


@both_formats
def test_grayscale_is_within_a_level_of_torchvision_and_opencv(device, layout):
    image = photo(130, 176)
    gray = rgb_to_grayscale(placed(image, layout, device))
    assert_within(gray, tv.rgb_to_grayscale(image), 1)
    assert_within(gray[0], cv2.cvtColor(image.permute(1, 2, 0).numpy(), cv2.COLOR_RGB2GRAY), 1)


@given(image_shapes((3, 4), 70), st.sampled_from(SAMPLES), image_layouts, seeds)
def test_grayscale_is_the_weighted_sum(device, shape, dtype, layout, seed):
    image = noise(shape, dtype, seed)
    red, green, blue = image.double().split(1, -3)[:3]
    gray = rgb_to_grayscale(placed(image, layout, device))
    assert gray.dtype == dtype
    assert_within(
        gray, 0.299 * red + 0.587 * green + 0.114 * blue, 0.9 if dtype == torch.uint16 else rounding_of(dtype)
    )


@every_sample_type
def test_greys_stay_as_they_are(device, dtype):
    ramp = (
        (torch.linspace(0, 1, 4096, dtype=torch.float64) * top_of(dtype)).to(dtype).view(1, 64, 64).to(device)
    )
    assert_same_bits(rgb_to_grayscale(ramp.expand(3, -1, -1)), ramp)
    copy = rgb_to_grayscale(ramp)
    assert_same_bits(copy, ramp)
    assert copy.data_ptr() != ramp.data_ptr()


def test_grayscale_keeps_infinity(device):
    assert rgb_to_grayscale(torch.full((3, 1, 1), torch.inf, device=device)).item() == torch.inf


def exact_blur(image, size, sigma=None, padding_mode="reflect"):
    result = image.double().numpy()
    for axis, taps, spread in zip(
        (-1, -2), size, sigma or [0.15 * taps + 0.35 for taps in size], strict=True
    ):
        mode = "mirror" if padding_mode == "reflect" else "nearest"
        result = scipy.ndimage.gaussian_filter1d(result, spread, axis, mode=mode, radius=taps // 2)
    return result


@both_formats
@pytest.mark.parametrize(
    ("size", "sigma"), [([9, 9], [1.7, 1.7]), ([3, 7], [0.8, 2.0]), ([23, 23], [1.0, 1.0])]
)
def test_blur_is_within_a_level_of_torchvision_and_opencv(device, layout, size, sigma):
    image = photo(300, 480)
    blurred = gaussian_blur(placed(image, layout, device), size, sigma)
    assert_within(blurred, tv.gaussian_blur(image, size, sigma), 1)
    assert_within(blurred, by_plane(lambda p: cv2.GaussianBlur(p, size, sigma[0], sigmaY=sigma[1]), image), 1)


def test_blur_has_the_default_sigma_of_torchvision(device):
    image = noise((3, 20, 30), torch.float32)
    assert_within(gaussian_blur(image.to(device), [5, 11]), tv.gaussian_blur(image, [5, 11]), 1e-6)


@given(
    image_shapes((1, 2, 3, 4, 9)),
    st.sampled_from(SAMPLES),
    image_layouts,
    st.tuples(odd_sizes, odd_sizes),
    st.none() | st.tuples(st.floats(0.1, 9), st.floats(0.1, 9)),
    st.sampled_from(["reflect", "replicate"]),
)
def test_blur_is_well_rounded(device, shape, dtype, layout, size, sigma, mode):
    image = noise(shape, dtype)
    blurred = gaussian_blur(placed(image, layout, device), size, sigma, mode)
    assert blurred.dtype == dtype
    assert_within(blurred, exact_blur(image, size, sigma, mode), rounding_of(dtype))


@both_formats
@pytest.mark.parametrize("dtype", [torch.uint8, torch.float16, torch.float32], ids=str)
def test_blur_around_the_edges_of_tiles(device, layout, dtype):
    for height, width in zip(around(32, 64, 3), around(224, 240, 496), strict=True):
        image = noise((3, height, width), dtype)
        assert_within(
            gaussian_blur(placed(image, layout, device), 9), exact_blur(image, [9, 9]), rounding_of(dtype)
        )


@both_formats
@pytest.mark.parametrize("size", [[65, 5], [67, 193], [193, 3], [195, 401]])
@pytest.mark.parametrize("dtype", [torch.uint8, torch.float32], ids=str)
def test_blur_with_large_kernels(device, layout, size, dtype):
    image = noise((3, 35, 150), dtype)
    assert_within(
        gaussian_blur(placed(image, layout, device), size), exact_blur(image, size), rounding_of(dtype)
    )


@pytest.mark.parametrize(("dtype", "level"), [(torch.uint8, 80), (torch.uint8, 255), (torch.uint16, 65535)])
@pytest.mark.parametrize("shape", [(1, 2, 9), (3, 1, 1)])
@pytest.mark.parametrize("size", [5, 101, 1001])
def test_blur_leaves_a_small_flat_image_alone(device, dtype, level, shape, size):
    image = torch.full(shape, level, dtype=dtype)
    assert_same_bits(gaussian_blur(image.to(device), size), image)


def test_a_nan_spreads_no_further_than_the_kernel(device):
    image = torch.rand(1, 40, 40)
    image[0, 20, 20] = torch.nan
    assert gaussian_blur(image.to(device), [5, 3]).isnan().sum() == 15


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
    return (windows * pattern).sum((-2, -1)) / np.where(norms > 0, norms, 1)


@both_formats
@pytest.mark.parametrize("size", [(33, 33), (8, 5), (4, 10)])
def test_match_is_that_of_scikit_image(device, layout, size):
    image = photo(90, 131) // 2 + noise((3, 90, 131), torch.uint8) // 16
    template = image[:, 20 : 20 + size[0], 50 : 50 + size[1]]
    matches = match_template(placed(image, layout, device), template.to(device))
    assert matches.dtype == torch.float32
    for plane, pattern, found in zip(image.double().numpy(), template.double().numpy(), matches, strict=True):
        assert_within(
            found, skimage.feature.match_template(plane, pattern, pad_input=True, mode="edge"), 1e-4
        )
        assert divmod(found.argmax().item(), 131) == (20 + size[0] // 2, 50 + size[1] // 2)


@given(
    image_shapes((1, 3), 20), st.sampled_from(SAMPLES), image_layouts, st.integers(1, 12), st.integers(1, 12)
)
def test_match_of_any_template(device, shape, dtype, layout, height, width):
    image, template = noise(shape, dtype), noise((shape[-3], height, width), torch.float32, seed=1)
    matches = match_template(placed(image, layout, device), template.to(device))
    assert_within(matches, exact_match(image, template), 1e-4)


@pytest.mark.parametrize("side", [5, 33])
def test_match_is_accurate_where_a_bright_image_is_nearly_flat(device, side):
    image = torch.full((1, 60, 60), 65000)
    image[0, 12, 12] += 1
    image[0, 50:] = 3
    image, template = image.to(torch.uint16), noise((1, side, side), torch.uint8)
    matches, expected = match_template(image.to(device), template.to(device)), exact_match(image, template)
    assert_within(matches, expected, 1e-4)
    np.testing.assert_array_equal(as_numpy(matches) == 0, expected == 0)


def test_match_with_a_flat_template_is_zero(device):
    template = torch.full((3, 9, 9), 0.1, dtype=torch.float64, device=device)
    assert not match_template(photo(20, 20).to(device), template).any()


def test_match_takes_nan_and_infinity_for_zero(device):
    image, template = torch.rand(1, 30, 30), torch.rand(1, 9, 9)
    image[0, 5, 5], image[0, 20, 9], template[0, 0, 0] = torch.nan, torch.inf, torch.nan
    expected = exact_match(image.nan_to_num(0, 0), template.nan_to_num(0))
    assert_within(match_template(image.to(device), template.to(device)), expected, 1e-4)


def red_eye():
    distance = torch.hypot(*torch.meshgrid(torch.arange(-5.0, 6), torch.arange(-5.0, 6), indexing="ij"))
    return torch.where(
        distance < 3.5,
        torch.tensor([0.9, 0.15, 0.1])[:, None, None],
        torch.tensor([0.3, 0.5, 0.6])[:, None, None],
    )


def repainted(image, scores, candidates, radius, min_score):
    result, width = image.double().clone(), image.shape[-1]
    mean = (result[1] + result[2]) / 2
    lowered = torch.minimum(result[0], mean if image.is_floating_point() else mean.floor())
    for pixel in np.argsort(scores, axis=None, kind="stable")[::-1][:candidates]:
        y, x = divmod(pixel, width)
        if scores[y, x] >= min_score:
            square = slice(max(y - radius, 0), y + radius + 1), slice(max(x - radius, 0), x + radius + 1)
            result[0][square] = lowered[square]
    return result.to(image.dtype)


@both_formats
@every_sample_type
def test_red_eyes_are_repainted(device, layout, dtype):
    faces = photo(48, 64).double().repeat(2, 1, 1, 1) / 255
    faces[0, :, 10:21, 12:23] = faces[0, :, 11:22, 40:51] = faces[1, :, 37:, :11] = red_eye()
    faces = (faces * top_of(dtype)).to(dtype)
    result = remove_red_eye(placed(faces, layout, device), red_eye().to(device), 12, 6, 0.2)
    for face, found in zip(faces, result, strict=True):
        expected = repainted(face, exact_match(face, red_eye()).clip(0).prod(0), 12, 6, 0.2)
        assert not torch.equal(expected.double(), face.double())
        assert_same_bits(found, expected)


@pytest.mark.parametrize(("candidates", "radius"), [(0, 3), (3, 0), (10**12, 1), (1, 10**12)])
def test_tied_candidates_go_to_the_later_pixels(device, candidates, radius):
    image = torch.tensor([200, 11, 20], dtype=torch.uint8)[:, None, None].repeat(1, 5, 6)
    result = remove_red_eye(image.to(device), red_eye().to(device), candidates, radius, min_score=0)
    assert_same_bits(result, repainted(image, np.zeros((5, 6)), candidates, radius, 0))


def test_a_photo_with_no_eyes_is_unchanged(device):
    image = torch.from_numpy(skimage.data.rocket()[100:250, 200:400]).permute(2, 0, 1)
    assert_same_bits(remove_red_eye(image.to(device), red_eye().to(device)), image)
