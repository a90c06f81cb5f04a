"""`distance_transform`, against scipy."""

from math import nan

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import torch_gpuops as g
from benchmarks.masks import awkward_masks, blobs, specks
from tests.support import DTYPES, around, layouts, seeds
from tests.support.regions import check_distances


@given(
    seed=seeds,
    shape=st.lists(st.sampled_from([1, 2, 3, 7, 33, 70]), min_size=3, max_size=3),
    batch=st.sampled_from([[], [3], [2, 1]]),
    ndim=st.sampled_from([2, 3]),
    zeros=st.sampled_from([0.001, 0.03, 0.5]),
    spacing=st.none() | st.lists(st.sampled_from([1, 0.3, 2.5, 1e-3, 700.0]), min_size=3, max_size=3),
    dtype=st.sampled_from(DTYPES),
    layout=layouts,
)
def test_any_shape_dtype_and_layout(device, seed, shape, batch, ndim, zeros, spacing, dtype, layout):
    torch.manual_seed(seed)
    images = (torch.rand(batch + shape[-ndim:]) > zeros).to(dtype)
    check_distances(images, device, ndim, spacing and spacing[-ndim:], layout)


@pytest.mark.parametrize("length", around(32, 64, 1024))
def test_each_axis_on_both_sides_of_a_band(length, device):
    for shape in ([length, 5], [5, length], [length, 3, 4], [3, length, 4], [3, 4, length]):
        check_distances(~specks([2, *shape], "cpu", 7), device, len(shape))


@pytest.mark.parametrize("shape", [[300, 530], [35, 67, 100]], ids=str)
@pytest.mark.parametrize("spacing", [None, [3.0, 0.7, 0.8]], ids=str)
def test_patterns(shape, spacing, device):
    for _, mask in [("blobs", blobs(shape, "cpu", 16)), *awkward_masks(shape, "cpu")]:
        check_distances(mask, device, len(shape), spacing and spacing[-len(shape) :])


def test_zeros_on_a_circle_and_on_a_diagonal(device):
    """At the circle's centre all zeros nearly tie. Beside the diagonal, every parabola wins somewhere."""
    y, x = torch.meshgrid(torch.arange(-200, 201), torch.arange(-200, 201), indexing="ij")
    check_distances(torch.stack([y * y + x * x < 199**2, y != x, 3 * y != -x]), device)


def test_distances_past_4096(device):
    row = torch.ones(1, 6000, device=device)
    row[0, 5000] = 0
    expected = (torch.arange(6000, device=device) - 5000).abs().float()
    assert g.distance_transform(row)[0].equal(expected) and g.distance_transform(row.T)[:, 0].equal(expected)


@pytest.mark.parametrize("length", [12_000, 32_700, 32_769, 70_000])
def test_long_lines_whose_squares_pass_24_and_32_bits(length, device):
    image = torch.ones(2, 3, length, dtype=torch.bool)
    image[0, 0, 0] = image[1, 2, -1] = image[1, 0, length // 3] = False
    check_distances(image, device)
    check_distances(image.mT, device)
    check_distances(image.mT, device, 3, [3.0, 0.5, 7.0])


def test_large_batches(device):
    """On a GPU, a block then takes many lines. The CPU takes the images in several batches."""
    for shape in ([7, 9, 11], [7, 5, 40, 70]):
        images, ndim = torch.rand(shape) > 0.01, len(shape) - 1
        check_distances(images, device, ndim)
        many = images.to(device).expand(3_000_000 // images.numel(), *shape)
        for spacing in (None, [0.5] * ndim):
            expected = g.distance_transform(many[0], ndim=ndim, spacing=spacing).expand_as(many)
            assert g.distance_transform(many, ndim=ndim, spacing=spacing).equal(expected)


def test_an_image_with_no_zero_is_infinite_beside_others(device):
    images = torch.ones(3, 4, 40, 50)
    images[1, 2, 3, 4] = 0
    for ndim in (2, 3):
        check_distances(images, device, ndim)
        check_distances(images, device, ndim, [0.5] * ndim)


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.float32, torch.float64], ids=str)
def test_only_the_two_zeros_of_a_float_are_zero(dtype, device):
    subnormal = torch.finfo(dtype).smallest_normal / 2
    row = torch.tensor([[-0.0, nan, subnormal, -1.0, 0.0]], dtype=dtype, device=device)
    assert g.distance_transform(row).tolist() == [[0, 1, 2, 1, 0]]


@pytest.mark.parametrize("shape", [[0, 4, 4], [2, 0, 4], [2, 4, 0]], ids=str)
@pytest.mark.parametrize("ndim", [2, 3])
def test_empty_input(shape, ndim, device):
    check_distances(torch.zeros(shape), device, ndim)


@pytest.mark.parametrize("ndim", [2, 3])
def test_one_spacing_serves_all_axes(ndim, device):
    images = (torch.arange(60, device=device) % 23).view(3, 4, 5)
    halves = g.distance_transform(images, ndim=ndim, spacing=0.5)
    assert halves.equal(g.distance_transform(images, ndim=ndim) / 2)
