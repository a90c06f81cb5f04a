"""match_template and remove_red_eye."""

import numpy as np
import pytest
import skimage.data
import skimage.feature
import torch
from hypothesis import given
from hypothesis import strategies as st

from tests.support import FLOATS, as_numpy, assert_same_bits, seeds
from tests.support.image_oracles import exact_match
from tests.support.images import (
    SAMPLES,
    assert_within,
    both_formats,
    every_sample_type,
    image_layouts,
    image_shapes,
    noise,
    photo,
    placed,
    top_of,
)
from torch_gpuops import match_template, remove_red_eye
from torch_gpuops._methods import forcing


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


@pytest.mark.parametrize("side", [21, 23, 201, 301])
@pytest.mark.parametrize(
    ("dtype", "level", "spot"), [(torch.uint8, 200, 13), (torch.float32, 0.7, 0.7000001)]
)
def test_a_nearly_flat_image_matches_itself(device, side, dtype, level, spot):
    image = torch.full((1, side, side), level, dtype=dtype, device=device)
    image[0, side // 2, side // 2] = spot
    matches = match_template(image, image)
    assert matches[0, side // 2, side // 2] > 1 - 1e-4
    assert_within(matches.flatten().sort().values[:-1], np.full(side**2 - 1, -1 / (side**2 - 1)), 1e-4)


@given(
    image_shapes((1, 3), 70), st.sampled_from(SAMPLES), image_layouts, st.integers(1, 20), st.integers(1, 20)
)
def test_match_by_fourier_transforms(device, shape, dtype, layout, height, width):
    image, template = noise(shape[-4:], dtype), noise((shape[-3], height, width), torch.float32, seed=1)
    with forcing("match_template.sums.fourier") as taken:
        matches = match_template(placed(image, layout, device), template.to(device))
    assert taken == ["match_template.sums.fourier"]
    assert_within(matches, exact_match(image, template), 1e-6)


@pytest.mark.parametrize(
    ("shape", "size"), [((300, 700), (101, 64)), ((3, 2500), (1, 1024)), ((1100, 2), (600, 2))]
)
def test_match_of_large_templates(device, shape, size):
    image, template = noise((1, *shape), torch.int16), noise((1, *size), torch.uint8, seed=1)
    border = [(side // 2, (side - 1) // 2) for side in size]
    expected = skimage.feature.match_template(
        np.pad(image[0].double().numpy(), border, "edge"), template[0].double().numpy()
    )
    assert_within(match_template(image.to(device), template.to(device))[0], expected, 1e-6)


@pytest.mark.parametrize(("side", "tolerance"), [(9, 1e-4), (25, 1e-6)])
def test_a_huge_sample_spoils_no_window_but_its_own(device, side, tolerance):
    image, template = torch.rand(1, 50, 90), torch.rand(1, side, side)
    image[0, 3, 4], image[0, 20:, 60:] = -3e38, 0.25
    matches, expected = match_template(image.to(device), template.to(device)), exact_match(image, template)
    assert_within(matches, expected, tolerance)
    np.testing.assert_array_equal(as_numpy(matches) == 0, expected == 0)


@pytest.mark.cuda
def test_a_match_that_takes_several_rounds():
    images, template = noise((60, 5, 200, 210), torch.uint8).cuda(), torch.rand(5, 40, 40, device="cuda")
    assert_same_bits(
        match_template(images, template), torch.stack([match_template(one, template) for one in images])
    )


def test_match_with_a_flat_template_is_zero(device):
    template = torch.full((3, 9, 9), 0.1, dtype=torch.float64, device=device)
    assert not match_template(photo(20, 20).to(device), template).any()


both_sums = pytest.mark.parametrize("method", ["match_template.sums.direct", "match_template.sums.fourier"])


@both_sums
@both_formats
@pytest.mark.parametrize("size", [(9, 9), (2, 5)])
@pytest.mark.parametrize("dtype", FLOATS, ids=str)
def test_only_the_windows_that_hold_nan_or_an_infinity_are_nan(device, method, layout, size, dtype):
    image, template = noise((2, 2, 40, 70), dtype), noise((2, *size), torch.float32, seed=1)
    image[0, 0, 5, 5], image[0, 1, 20, 9], image[1, 1, 39, 69] = torch.nan, torch.inf, -torch.inf
    image[1, 0, 10:30, 20:50], image[1, 0, 20, 30] = 0.5, torch.nan
    with forcing(method):
        matches = match_template(placed(image, layout, device), template.to(device))
    expected = exact_match(image.nan_to_num(torch.nan, torch.nan, torch.nan), template)
    assert np.isnan(expected[0, 0]).sum() == size[0] * size[1]
    np.testing.assert_allclose(as_numpy(matches), expected, atol=1e-4)


@both_sums
@pytest.mark.parametrize("dtype", [torch.uint8, torch.float32], ids=str)
@pytest.mark.parametrize("value", [torch.nan, torch.inf])
def test_a_channel_of_the_template_that_is_not_finite_matches_nan(device, method, dtype, value):
    image, template = noise((2, 20, 30), dtype), torch.rand(2, 9, 9)
    template[0, 3, 4] = value
    with forcing(method):
        matches = match_template(image.to(device), template.to(device))
    assert matches[0].isnan().all()
    assert_within(matches[1:], exact_match(image[1:], template[1:]), 1e-4)


@pytest.mark.parametrize("side", [9, 25])
@pytest.mark.parametrize(
    ("dtype", "scale", "offset"),
    [(torch.float32, 1e-25, 0), (torch.float32, 1e25, 0), (torch.float64, 1, 1e9), (torch.float64, 1e-60, 0)],
)
def test_match_does_not_depend_on_the_unit(device, side, dtype, scale, offset):
    image, template = noise((1, 30, 40), dtype), torch.rand(1, side, side)
    matches = match_template((image * scale + offset).to(device), template.to(device))
    assert_within(matches, exact_match(image, template), 1e-4)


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


@given(image_shapes((3,)), st.integers(0, 30), st.integers(0, 45), seeds)
def test_squares_of_any_radius_are_repainted(device, shape, candidates, radius, seed):
    images, eye = noise(shape, torch.int16, seed).view(-1, *shape[-3:]), red_eye().to(device)
    result = remove_red_eye(images.to(device), eye, candidates, radius, 0)
    for image, matches, found in zip(
        images, match_template(images.to(device), eye).cpu(), result, strict=True
    ):
        red, green, blue = matches.clamp(min=0).numpy()
        assert_same_bits(found, repainted(image, red * green * blue, candidates, radius, 0))


def test_every_pixel_may_be_the_centre_of_a_square_that_covers_all(device):
    """Square by square, this would take hours."""
    image = noise((3, 700, 700), torch.uint8)
    result = remove_red_eye(image.to(device), red_eye().to(device), 2**62, 2**62, min_score=0)
    assert_same_bits(result, repainted(image, np.zeros((700, 700)), 1, 700, 0))


def test_windows_with_nan_do_not_crowd_out_a_red_eye(device):
    face = photo(48, 64) / 255
    face[:, 10:21, 12:23], face[:, 30:, 40:] = red_eye(), torch.nan
    result = remove_red_eye(face.to(device), red_eye().to(device), 1, 3).cpu()
    assert result[0, 15, 17] == (face[1, 15, 17] + face[2, 15, 17]) / 2
    assert torch.equal(result.isnan(), face.isnan())


def test_a_photo_with_no_eyes_is_unchanged(device):
    image = torch.from_numpy(skimage.data.rocket()[100:250, 200:400]).permute(2, 0, 1)
    assert_same_bits(remove_red_eye(image.to(device), red_eye().to(device)), image)
