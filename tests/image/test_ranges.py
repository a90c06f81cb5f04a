"""equalize and clahe with no `min` or `max`: every image keeps its levels, whatever its dtype and range."""

import numpy as np
import pytest
import skimage.exposure
import torch
from hypothesis import given
from hypothesis import strategies as st
from torchvision.transforms.v2 import functional as tv

from tests.support import FLOATS, as_numpy, assert_same_bits, seeds
from tests.support.image_oracles import exact_clahe, opencv_clahe
from tests.support.images import (
    assert_within,
    both_formats,
    by_plane,
    image_layouts,
    image_shapes,
    noise,
    photo,
    placed,
)
from torch_gpuops import clahe, equalize

both_operators = pytest.mark.parametrize("operator", [equalize, clahe])


def twelve_bits(height=192, width=256):
    """int64 `[1, height, width]`: a photo with noise in its four low bits, and a flat background."""
    coarse = photo(height, width)[:1].long()
    return (coarse * 16 + noise(coarse.shape, torch.uint8) // 16) * (coarse > 0)


def count_levels(image):
    return len(np.unique(as_numpy(image)))


def assert_equalized(result, image, black, white, tolerance, reach=0):
    """Each result is the rank of a sample within `reach` of its own, as a share of the brightest sample's."""
    plane = as_numpy(image).astype(np.float64)
    ordered = np.sort(plane, axis=None)
    brightest = np.searchsorted(ordered, ordered[-1])
    least = np.searchsorted(ordered, plane - reach) / brightest
    greatest = (np.searchsorted(ordered, plane + reach, "right") - 1) / brightest
    shares = (as_numpy(result).astype(np.float64) - black) / (white - black)
    assert (shares >= least - tolerance).all() and (shares <= greatest + tolerance).all()


SCANS = {
    "Hounsfield units": (lambda x: x.float() - 1024, (-1024, 3071)),
    "divided by 65535": (lambda x: x / 65535, (0, 1)),
    "tiny": (lambda x: x * 1e-30, (0, 1)),
    "huge": (lambda x: (x - 2048) * 2.0**116, (-(2.0**127), 2047 * 2.0**116)),
    "float64 far from 0": (lambda x: x.double() + 1e12, (1e12, 1e12 + 4095)),
    "int32": (lambda x: x.int(), (0, 2**31 - 1)),
    "signed int32": (lambda x: x.int() - 1024, (-(2**31), 2**31 - 1)),
    "uint32": (lambda x: x.to(torch.uint32), (0, 2**32 - 1)),
    "int64": (lambda x: x + 2**40, (0, 2**63 - 1024)),
    "uint64": (lambda x: x.to(torch.uint64), (0, 2**64 - 2048)),
}


@pytest.mark.parametrize("kind", SCANS)
def test_equalize_keeps_the_levels_of_a_scan(device, kind):
    convert, (black, white) = SCANS[kind]
    levels = twelve_bits()
    levels[0, 0, 0] = 4095
    image = convert(levels)
    result = equalize(image.to(device))
    assert result.dtype == image.dtype
    assert count_levels(result) == count_levels(image) > 3000
    assert (as_numpy(result).min(), as_numpy(result).max()) == (black, white)
    assert_equalized(result, image, black, white, 0.005)


def test_floats_outside_0_to_1_are_taken_over_their_own_range(device):
    images = torch.tensor([[10.0, 20, 30, 40], [40, 11, 10, 12], [0.5, 0.11, 0.1, 0.12], [7, 7, 7, 7]])
    expected = torch.tensor([[10.0, 20, 30, 40], [40, 20, 10, 30], [1, 1 / 3, 0, 2 / 3], [7, 7, 7, 7]])
    assert_within(equalize(images.view(4, 1, 2, 2).to(device)).view(4, 4), expected, 1e-5)


@both_operators
def test_continuous_floats_keep_as_many_levels_as_in_scikit_image(device, operator):
    image = noise((1, 300, 300), torch.float32) ** 2
    theirs = skimage.exposure.equalize_hist(image.numpy())
    assert count_levels(operator(image.to(device))) > 0.98 * count_levels(torch.from_numpy(theirs))


@given(image_shapes(), st.sampled_from(FLOATS), image_layouts, st.sampled_from([0.4, 900]), seeds)
def test_equalize_of_any_floats_keeps_their_order(device, shape, dtype, layout, size, seed):
    images = (noise(shape, torch.float64, seed) ** 3 * size - int(size > 1)).to(dtype)
    results = equalize(placed(images, layout, device)).cpu()
    for image, result in zip(*(x.reshape(-1, *shape[-3:]).double() for x in (images, results)), strict=True):
        is_inside = image.min() >= 0 and image.max() <= 1
        black, white = (0, 1) if is_inside else (image.min().item(), image.max().item())
        for before, after in zip(image, result, strict=True):
            assert (after.flatten()[before.flatten().argsort()].diff() >= 0).all()
            if before.numel() > 20:  # A few 16-bit floats may happen to be an 8-bit picture.
                assert_equalized(after, before, black, white, 0.01, reach=(white - black) / 500)


@pytest.mark.parametrize("outlier", [-9999, 1e6, -3e38])
def test_an_outlier_does_not_stop_equalization(device, outlier):
    image = (twelve_bits() + noise((1, 192, 256), torch.uint8) * 4) / 4095 + 0.1
    image[0, 5, 5] = outlier
    result = equalize(image.to(device))
    assert count_levels(result) > 0.99 * count_levels(image)
    assert_equalized(
        result, image, image.min().item(), image.max().item(), 0.001, reach=image.abs().numpy() / 4
    )


@both_formats
def test_pixels_outside_the_mask_do_not_set_the_range(device, layout):
    image, mask = noise((3, 40, 50), torch.float32) * 50 + 2, torch.arange(50) < 30
    image[..., 30:40], image[..., 40:] = -1e9, 1e9
    result = equalize(placed(image, layout, device), mask=mask.to(device)).cpu()
    assert_within(result[..., :30], equalize(image[..., :30]), 1e-5)
    assert (result[..., 30:40] == image[..., :30].min()).all()
    assert (result[..., 40:] == image[..., :30].max()).all()
    assert_same_bits(equalize(image.to(device), mask=torch.tensor(False, device=device)), image)


@both_operators
@pytest.mark.parametrize("dtype", FLOATS, ids=str)
@pytest.mark.parametrize("white", [1, 700])
def test_nan_stays_and_is_not_counted(device, operator, dtype, white):
    image = (photo(64, 80).double() / 255 * white).to(dtype)
    options = {"grid": 1} if operator is clahe else {}
    result = operator(torch.cat([image, torch.full_like(image, torch.nan)], -1).to(device), **options)
    assert result[..., 80:].isnan().all()
    assert_within(result[..., :80], operator(image, **options), white * 2 * max(torch.finfo(dtype).eps, 2e-3))


def test_clahe_beside_tiles_of_nothing_but_nan(device):
    image = noise((1, 64, 64), torch.float32)
    image[..., :32] = torch.nan
    assert_within(clahe(image.to(device), 1.0, 2)[..., 32:], image[..., 32:], 0.05)


@both_operators
def test_infinities_are_black_and_white(device, operator):
    image = twelve_bits().float() - 1024
    black, white = image.min(), image.max()
    infinite = image.where(image > black, -torch.inf).where(image < white, torch.inf)
    infinite[0, 0, :2] = image[0, 0, :2] = torch.stack([black, white])
    assert_same_bits(operator(infinite.to(device)), operator(image.to(device)))


@both_operators
@both_formats
def test_each_image_of_a_batch_has_its_own_range(device, operator, layout):
    picture = photo(60, 70) / 255
    images = torch.stack([picture, picture * 0.9, picture * 900 - 70, picture / 100, picture * 0 + 5])
    expected = torch.stack([operator(image) for image in images])
    assert_same_bits(operator(placed(images, layout, device)), expected)


@both_operators
@pytest.mark.parametrize("dtype", [*FLOATS, torch.int8, torch.int32, torch.int64], ids=str)
def test_an_8_bit_picture_gets_the_uint8_result_in_any_batch(device, operator, dtype):
    picture = photo(60, 70) // 4 * 2
    image, expected = (tv.to_dtype(x, dtype, scale=True) for x in (picture, operator(picture)))
    assert_same_bits(operator(image.to(device)), expected)
    assert_same_bits(operator(torch.stack([image, -image]).to(device))[0], expected)


@both_operators
def test_a_matrix_is_a_grey_image(device, operator):
    image = twelve_bits(30, 40).to(device)
    assert_same_bits(operator(image[0]), operator(image)[0])


@both_operators
def test_channels_share_a_range_even_if_they_are_worked_on_in_slices(device, operator):
    channels, options = (17_000, {}) if operator is equalize else (300, {"grid": 8, "bins": 4096})
    few = noise((2, 1, 8, 8), torch.float32) * torch.tensor([5.0, 90])[:, None, None, None]
    few = torch.cat([few, few / 7], 1)
    result = operator(few.repeat(1, channels // 2, 1, 1).to(device), **options)
    assert_same_bits(result[:, -2:], operator(few, **options))


@both_formats
@pytest.mark.parametrize("size", [(50, 37), (256, 320)])
@pytest.mark.parametrize("darker", [1, 3])
def test_clahe_of_a_photo_times_257_is_the_photo_s(device, layout, size, darker):
    picture = photo(*size) // darker
    images = torch.stack([picture.int() * 257, twelve_bits(*size).int().expand(3, -1, -1)]).to(torch.uint16)
    for batch in (images, images[:1]):  # The CPU has a quicker path for a batch of nothing but such photos.
        result = clahe(placed(batch, layout, device))[0].cpu().int()
        assert_same_bits(result, clahe(picture).int() * 257)
        assert_within(result / 257, opencv_clahe(picture), 1)


@pytest.mark.parametrize(
    ("dtype", "step", "black"),
    [
        (torch.uint16, 1, 0),
        (torch.uint16, 1, 29000),
        (torch.int16, 1, -1024),
        (torch.int32, 1000, -5),
        (torch.float32, 1, -1024),
        (torch.float32, 1 / 65535, 0),
        (torch.float64, 1, 1e12),
    ],
)
def test_clahe_of_twelve_bits_looks_like_that_of_eight(device, dtype, step, black):
    levels = twelve_bits(512, 512)
    levels[0, 0, 0] = 4095
    image = (levels.double() * step + black).to(dtype)
    result = clahe(image.to(device))
    assert result.dtype == dtype and count_levels(result) > 3900
    found = (as_numpy(result).astype(np.float64) - black) / step
    eight_bits = (levels // 16).byte()
    assert np.abs(found / 4095 * 255 - opencv_clahe(eight_bits)).mean() < 2
    assert_within(
        torch.from_numpy(found), by_plane(lambda x: exact_clahe(x, 2, (8, 8), 0, 4095, 256), levels), 3
    )


@pytest.mark.parametrize("darker", [1, 3])
def test_a_resized_photo_in_floats_keeps_its_look(device, darker):
    image = tv.resize(photo(400, 400) // darker / 255, [512, 512])
    picture = (image * 255).round().byte()
    assert (clahe(image.to(device)).cpu() * 255 - clahe(picture)).abs().mean() < 2
    assert (equalize(image.to(device)).cpu() * 255 - equalize(picture)).abs().mean() < 2


@both_operators
@pytest.mark.parametrize(
    ("dtype", "level"), [(torch.uint16, 0), (torch.int32, 0), (torch.int64, -7), (torch.float32, 1e30)]
)
def test_a_flat_image_is_left_alone(device, operator, dtype, level):
    image = torch.full((2, 20, 20), level, dtype=dtype)
    assert_same_bits(operator(image.to(device)), image)


@both_operators
def test_a_bound_that_is_left_out_is_found(device, operator):
    image = (twelve_bits().float() - 1024).to(device)
    least, greatest = image.min().item(), image.max().item()
    assert_same_bits(operator(image), operator(image, min=least, max=greatest))
    assert_same_bits(operator(image, min=200), operator(image, min=200, max=greatest))
    assert_same_bits(operator(image, max=-5), operator(image, min=least, max=-5))
    assert (operator(image, min=5000) == 5000).all()
