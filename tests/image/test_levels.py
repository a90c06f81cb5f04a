"""equalize and clahe of scientific images: black and white, bins, small planes and small tiles."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torchvision.transforms.v2 import functional as tv

from tests.support import assert_same_bits, seeds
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
from torch_gpuops._methods import forcing

RANGES = [
    (torch.uint16, 0, 65535),
    (torch.uint16, 0, 4095),
    (torch.uint16, 60000, 60001),
    (torch.int16, -32768, 32767),
    (torch.int16, -1024, 3071),
    (torch.int16, -160, 240),
]


def scan(shape, dtype, black, white, seed=0):
    """Mostly dark, with some samples beyond black and white."""
    values = black + (noise(shape, torch.float64, seed) ** 2 * 1.1 - 0.05) * (white - black)
    return values.round().clamp(torch.iinfo(dtype).min, torch.iinfo(dtype).max).to(dtype)


def exact_equalize(image, black, white, mask=None):
    planes = image.long().clamp(black, white).flatten(-2).flatten(0, -2).numpy()
    masks = np.broadcast_to(True if mask is None else mask.numpy(), image.shape).reshape(planes.shape)
    results = []
    for plane, is_counted in zip(planes, masks, strict=True):
        counted = np.sort(plane[is_counted])
        darker = np.searchsorted(counted, counted[-1]) if len(counted) else 0
        share = np.minimum(np.searchsorted(counted, plane) / max(darker, 1), 1)
        results.append(black + share * (white - black) if darker else plane)
    return np.reshape(results, image.shape)


@pytest.mark.parametrize("method", ["equalize.planes.sparse", "equalize.planes.dense"])
@given(image_shapes((1, 3)), st.sampled_from(RANGES), image_layouts, st.booleans(), seeds)
def test_equalize_spreads_ranks_from_black_to_white(device, method, shape, levels, layout, is_masked, seed):
    dtype, black, white = levels
    image, mask = (
        scan(shape, *levels, seed),
        noise(shape[-3:], torch.float32, seed + 1) < 0.6 if is_masked else None,
    )
    with forcing(method) as taken:
        result = equalize(
            placed(image, layout, device),
            mask=None if mask is None else mask.to(device),
            min=black,
            max=white,
        )
    assert result.dtype == dtype and method in taken
    assert_within(result, exact_equalize(image, black, white, mask), 0.500001)


MASK_VIEWS = {
    "whole": lambda mask: mask,
    "channels last": lambda mask: mask.contiguous(memory_format=torch.channels_last),
    "transposed": lambda mask: mask.mT.contiguous().mT,
    "cropped": lambda mask: torch.cat([mask, ~mask], -1)[..., : mask.shape[-1]],
    "one for each image": lambda mask: mask[:, :1],
    "one for each channel": lambda mask: mask[0],
    "one plane": lambda mask: mask[0, 0],
    "one row": lambda mask: mask[:, :, :1],
    "one column": lambda mask: mask[0, 0, :, :1],
}


@both_formats
@pytest.mark.parametrize("method", ["equalize.planes.sparse", "equalize.planes.dense"])
@pytest.mark.parametrize("shape", [(2, 3, 9, 14), (1, 2, 1, 33), (3, 1, 33, 1), (1, 1, 8, 8)], ids=str)
def test_a_mask_may_have_any_strides(device, layout, method, shape):
    image, full = scan(shape, torch.uint16, 0, 999), (noise(shape, torch.float32, 1) < 0.6).to(device)
    on_device = placed(image, layout, device)
    floats = on_device.float()
    for view in MASK_VIEWS.values():
        mask = view(full)
        with forcing(method):
            result = equalize(on_device, mask=mask, max=999)
        assert_within(result, exact_equalize(image, 0, 999, mask.cpu()), 0.500001)
        assert_same_bits(equalize(floats, mask=mask), equalize(floats, mask=mask.expand(shape).contiguous()))


def test_a_sparse_plane_with_every_level(device):
    """On a GPU its counters take turns."""
    image = noise((2, 1, 500, 600), torch.uint16)
    with forcing("equalize.planes.sparse"):
        assert_within(equalize(image.to(device)), exact_equalize(image, 0, 65535), 0.500001)


@pytest.mark.parametrize("operator", [equalize, clahe])
def test_int16_is_uint16_moved_down(device, operator):
    image = noise((2, 50, 60), torch.int16)
    moved = (image.int() + 32768).to(torch.uint16)
    assert_same_bits(operator(image.to(device)), (operator(moved.to(device)).cpu().int() - 32768).short())


@pytest.mark.parametrize("operator", [equalize, clahe])
@pytest.mark.parametrize("dtype", [torch.float32, torch.float64], ids=str)
def test_floats_are_clamped_to_black_and_white(device, operator, dtype):
    units = scan((1, 64, 80), torch.int16, -500, 520)
    result = operator(units.to(device, dtype), min=-500, max=520)
    assert (result.cpu() - operator(units, min=-500, max=520)).abs().mean() < 2
    assert result.min() >= -500 and result.max() == 520


def test_bytes_take_torchvision_s_steps_between_black_and_white(device):
    image = photo(90, 120)
    assert_same_bits(equalize(image.to(device), min=0, max=255), tv.equalize(image))
    assert_within(equalize(image.to(device), min=16, max=235), exact_equalize(image, 16, 235), 6)


@given(
    st.sampled_from([*RANGES, (torch.uint8, 0, 255), (torch.uint8, 16, 235)]),
    st.sampled_from([2, 50, 255, 1000, 4095]),
    st.sampled_from([0, 1.0, 3.5, 40]),
    st.tuples(st.integers(1, 3), st.integers(1, 3)),
    image_layouts,
)
def test_clahe_with_any_range_and_bins(device, levels, bins, clip_limit, grid, layout):
    dtype, black, white = levels
    bins = min(bins, 255) if dtype == torch.uint8 else bins  # With more, the rule is OpenCV's.
    image = scan((2, 16 * grid[0], 32 * grid[1]), *levels)
    result = clahe(placed(image, layout, device), clip_limit, grid, min=black, max=white, bins=bins)
    used = min(bins, white - black + 1)
    assert result.dtype == dtype
    assert_within(
        result, by_plane(lambda plane: exact_clahe(plane, clip_limit, grid, black, white, used), image), 0.6
    )


def test_clahe_of_16_bits_in_256_bins_is_the_8_bit_picture(device):
    bands = torch.arange(100, 104).repeat_interleave(16).expand(1, 64, 64).byte()
    for image, clip_limit, grid in [(bands, 40, (1, 1)), (photo(512, 512), 3, (2, 2))]:
        result = clahe((image.int() * 257).to(torch.uint16).to(device), clip_limit, grid, bins=256)
        assert_within(result.double() / 257, opencv_clahe(image, clip_limit, grid), 2)


@both_formats
def test_clahe_of_one_large_tile(device, layout):
    image = photo(500, 701)
    assert_within(clahe(placed(image, layout, device), 3.0, 1), opencv_clahe(image, 3.0, (1, 1)), 1)


def test_clahe_with_more_tiles_than_pixels(device):
    image = photo(9, 13)
    assert_within(clahe(image.to(device), 300.0, (40, 50)), opencv_clahe(image, 300.0, (40, 50)), 1)


def with_largest_allocation(call):
    with torch.profiler.profile(
        activities=[torch.profiler.ProfilerActivity.CPU], profile_memory=True
    ) as profile:
        result = call()
    return result, max(event.nbytes() for event in profile.profiler.kineto_results.events())


@both_formats
def test_many_small_planes_take_little_scratch(device, layout):
    image, mask = noise((10_000, 4, 4), torch.uint16), torch.rand(10_000, 1, 4) < 0.8
    on_device = placed(image, layout, device)
    result, most = with_largest_allocation(lambda: equalize(on_device, mask=mask.to(device)))
    assert image.nbytes <= most < 2**22
    assert_within(result, exact_equalize(image, 0, 65535, mask), 0.500001)


@both_formats
def test_the_tables_of_many_channels_take_bounded_scratch(device, layout):
    image, mask = noise((700, 4, 4), torch.uint16), torch.rand(700, 1, 4) < 0.8
    on_device = placed(image, layout, device)
    with forcing("equalize.planes.dense"):
        result, most = with_largest_allocation(lambda: equalize(on_device, mask=mask.to(device)))
    assert most <= 2**28 and result.stride() == on_device.stride()
    assert_within(result, exact_equalize(image, 0, 65535, mask), 0.500001)


def test_tiles_outside_the_image_take_no_scratch(device):
    image = noise((3, 16, 16), torch.uint16).to(device)
    result, most = with_largest_allocation(lambda: clahe(image, grid=1024, bins=4096))
    assert most < 2**24
    assert_same_bits(result, clahe(image, grid=17, bins=4096))


def test_the_tables_of_many_tiles_take_bounded_scratch(device):
    image, grid = scan((1, 300, 256), torch.uint16, 0, 4095), (150, 128)  # They would take 300 MiB.
    result, most = with_largest_allocation(lambda: clahe(image.to(device), 500.0, grid, max=4095, bins=4096))
    assert most <= 2**28
    rows = [0, 248, 249, 250, 251, 299]  # The second band starts among them.
    assert_within(
        result.cpu().int()[0, rows], exact_clahe(image[0].numpy(), 500, grid, 0, 4095, 4096, rows), 0.6
    )
