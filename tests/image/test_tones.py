"""equalize, clahe and tone_map."""

import numpy as np
import PIL.Image
import PIL.ImageOps
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torchvision.transforms.v2 import functional as tv

from tests.support import FLOATS, as_numpy, assert_same_bits, seeds
from tests.support.image_oracles import assert_tone_mapped, opencv_clahe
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
from torch_gpuops import clahe, equalize, tone_map


@both_formats
@pytest.mark.parametrize("size", [(128, 256), (201, 333)])
def test_equalize_is_torchvision_s(device, layout, size):
    images = torch.stack([photo(*size), photo(*size) // 3 + 40, torch.full((3, *size), 7, dtype=torch.uint8)])
    assert_same_bits(equalize(placed(images, layout, device)), tv.equalize(images))


@given(image_shapes(longest=60), st.sampled_from([torch.uint8, *FLOATS]), image_layouts, seeds)
def test_equalize_of_any_8_bit_picture(device, shape, dtype, layout, seed):
    levels = tv.to_dtype(noise(shape, torch.float32, seed) ** 2, torch.uint8, scale=True)
    image, expected = (tv.to_dtype(x, dtype, scale=True) for x in (levels, tv.equalize(levels)))
    assert_same_bits(equalize(placed(image, layout, device)), expected)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64], ids=str)
def test_equalize_of_a_photo_divided_by_255_is_torchvision_s(device, dtype):
    image = (photo(60, 70) / 255).to(dtype)
    assert_same_bits(equalize(image.to(device)), tv.equalize(image))


@both_formats
def test_equalize_counts_only_the_mask_as_pil_does(device, layout):
    image, mask = photo(90, 120), torch.zeros(90, 120, dtype=torch.bool)
    mask[10:60, 30:100] = True
    expected = PIL.ImageOps.equalize(tv.to_pil_image(image), PIL.Image.fromarray(mask.numpy()))
    assert_same_bits(
        equalize(placed(image, layout, device), mask=mask.to(device)), tv.pil_to_tensor(expected)
    )
    assert_same_bits(equalize(image.to(device), mask=torch.tensor(False, device=device)), image)


def equalized_by_rank(plane):
    below = np.searchsorted(np.sort(plane, axis=None), plane)
    return below / below.max() * 65535


@both_formats
def test_equalize_keeps_the_levels_of_twelve_bits(device, layout):
    image = torch.randint(4096, (2, 3, 90, 100)).to(torch.uint16)
    result = equalize(placed(image, layout, device))
    assert_within(result, by_plane(equalized_by_rank, image), 0.5)
    assert len(np.unique(as_numpy(result[0, 0]))) == len(np.unique(image[0, 0].numpy())) > 3000


def test_equalize_leaves_a_flat_16_bit_image_alone(device):
    image = torch.full((1, 9, 9), 30000, dtype=torch.uint16)
    assert_same_bits(equalize(image.to(device)), image)


@both_formats
@pytest.mark.parametrize(
    ("size", "clip_limit", "grid"),
    [
        ((128, 640), 2.0, (8, 8)),
        ((131, 597), 4.0, (3, 5)),
        ((128, 100), 0.0, (8, 8)),
        ((400, 64), 40.0, (1, 1)),
        ((20, 600), 3.0, (2, 150)),
    ],
)
def test_clahe_is_within_a_level_of_opencv(device, layout, size, clip_limit, grid):
    image = photo(*size)
    result, expected = (
        clahe(placed(image, layout, device), clip_limit, grid),
        opencv_clahe(image, clip_limit, grid),
    )
    assert_within(result, expected, 1)
    assert (as_numpy(result) != expected).mean() < 0.1  # Ties, which small tiles make common.


@given(
    image_shapes(longest=70), image_layouts, st.floats(0, 50), st.tuples(st.integers(1, 4), st.integers(1, 4))
)
def test_clahe_of_any_image(device, shape, layout, clip_limit, grid):
    image = noise(shape, torch.uint8) // 2
    assert_within(
        clahe(placed(image, layout, device), clip_limit, grid), opencv_clahe(image, clip_limit, grid), 1
    )


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64], ids=str)
def test_clahe_of_floats_is_that_of_their_levels(device, dtype):
    image = photo(64, 80).to(device)
    assert_within(clahe(image.to(dtype) / 255, 3.0, 4), clahe(image, 3.0, 4).double() / 255, 1e-6)


@pytest.mark.parametrize("side", [1, 16, 400])
def test_clahe_leaves_a_flat_16_bit_image_nearly_alone_in_any_range(device, side):
    image = torch.full((1, side, side), 30000, dtype=torch.uint16)
    assert_within(clahe(image.to(device), grid=2, min=0, max=65535, bins=4096), image, 32)


@both_formats
def test_clahe_of_16_bits_looks_like_that_of_8(device, layout):
    coarse = photo(300, 401)
    fine = (coarse.int() * 256 + torch.randint(256, coarse.shape)).to(torch.uint16)
    result = clahe(placed(fine, layout, device), 3.0, (2, 3))
    assert np.abs(as_numpy(result) / 257 - opencv_clahe(coarse, 3.0, (2, 3))).mean() < 2
    assert len(np.unique(as_numpy(result))) > 50000


def test_unlimited_clahe_of_one_16_bit_tile_is_equalization(device):
    image = torch.randint(4096, (1, 200, 200)).to(torch.uint16)
    assert_within(clahe(image.to(device), 0, 1), by_plane(equalized_by_rank, image) / 65535 * 4095, 8)


@both_formats
@pytest.mark.parametrize("bins", [2, 1024, 5000])
def test_tone_map_of_a_scene(device, layout, bins):
    scene = (photo(150, 203) / 255) ** 2.2 * torch.logspace(-2, 3, 203)
    scenes = torch.stack([scene, scene.flip(-1) * 40 + 1])
    assert_tone_mapped(tone_map(placed(scenes, layout, device), bins), scenes, bins)


@given(image_shapes((1, 3)), st.sampled_from(FLOATS), image_layouts, st.integers(1, 300), seeds)
def test_tone_map_of_any_image(device, shape, dtype, layout, bins, seed):
    image = (noise(shape, torch.float64, seed) * 14 - 7).exp().to(dtype)
    assert_tone_mapped(tone_map(placed(image, layout, device), bins), image, bins)


def test_tone_map_does_not_count_nan(device):
    image = (torch.rand(3, 20, 20) * 50 + 1).to(device)
    result = tone_map(torch.cat([image, torch.full_like(image, torch.nan)], -1))
    assert_same_bits(result[..., :20], tone_map(image))


def test_tone_map_of_odd_pixels(device):
    image = torch.rand(3, 20, 20) * 50
    inf, nan = torch.inf, torch.nan
    odd = [
        [0, 0, 0],
        [-1, -2, -3],
        [inf, 0, -inf],
        [nan, nan, nan],
        [-inf, 2, nan],
        [1e-44, 0, 0],
        [3e38, 3e38, 3e38],
    ]
    image[:, 0, : len(odd)] = torch.tensor(odd).T
    result = tone_map(image.to(device))
    assert result[:, 0, :3].T.tolist() == [[0, 0, 0]] * 2 + [[1, 1, 1]]
    assert result[:, 0, 3:5].isnan().all()
    assert_tone_mapped(result, image)


@pytest.mark.parametrize(("level", "expected"), [(3.0, 0.5), (1e30, 0.5), (0, 0), (torch.inf, 1)])
@pytest.mark.parametrize("channels", [1, 3])
def test_tone_map_of_a_flat_image(device, level, expected, channels):
    result = tone_map(torch.full((channels, 5, 7), float(level), device=device))
    assert_within(result, torch.full((channels, 5, 7), expected), 1e-6)
