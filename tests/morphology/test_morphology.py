"""Erosion, dilation, opening and closing, against scikit-image, scipy and torch."""

from math import inf, nan

import numpy as np
import pytest
import skimage.data
import skimage.morphology
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage
from skimage.morphology import ball, disk
from torch.nn import functional
from torchvision import tv_tensors

import torch_gpuops
from tests.support import DTYPES, FLOATS, as_numpy, layouts, random_bits, random_values, seeds, shapes
from tests.support.morphology import check
from torch_gpuops import closing, dilation, erosion, opening, transforms

pytestmark = pytest.mark.filterwarnings("ignore:invalid value encountered")
each_width = pytest.mark.parametrize(
    "dtype", [torch.uint8, torch.float16, torch.float32, torch.int64], ids=str
)
NAMES = ["erosion", "dilation", "opening", "closing"]


@given(seeds, st.sampled_from(DTYPES), shapes(0, 2, 2), st.integers(2, 3), layouts, st.booleans(), st.data())
def test_any_window_dtype_and_layout(device, seed, dtype, batch, dims, layout, mirror, data):
    torch.manual_seed(seed)
    extent, window = (
        data.draw(st.lists(st.integers(1, most), min_size=dims, max_size=dims)) for most in (19, 9)
    )
    if data.draw(st.booleans()):
        window = torch.rand(window) < data.draw(st.sampled_from([0.05, 0.5, 0.95]))
        window.view(-1)[data.draw(st.integers(0, window.numel() - 1))] = True
        window = window.to(data.draw(st.sampled_from(["cpu", device])))
    image = data.draw(st.sampled_from([random_bits, random_values]))(batch + extent, dtype)
    check(image, device, window, mirror, layout)


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_every_dtype_across_tiles(device, dtype):
    image = random_bits([70, 272], dtype)
    check(image, device, [3, 2])
    check(image, device, torch.tensor([[1, 0, 0], [1, 0, 1]]))


@each_width
def test_boxes_around_the_sizes_of_runs_and_tiles(device, dtype):
    """Rare extremes on a ramp let a window that is one element off show at every size."""
    boxes = [(1, 1), (7, 8), (8, 9), (9, 7), (16, 17), (51, 51), (79, 129), (82, 130), (1, 400), (500, 3)]
    for index, box in enumerate(boxes):
        height, width = [(65, 528), (97, 497), (260, 131)][index % 3]
        ramp = (torch.arange(height)[:, None] + torch.arange(width)) // 4
        spikes = torch.randint(256, ramp.shape).where(torch.rand(ramp.shape) < 1 / np.prod(box), ramp)
        check(spikes.to(dtype), device, box, index % 2 == 0, ["contiguous", "offset"][index % 4 == 3])


@each_width
def test_long_signals_and_many_small_images(device, dtype):
    walk = torch.randint(-1, 2, [30_001]).cumsum(0).to(dtype)
    for size in (2, 40, 700, 9001):
        check(walk[None], device, [1, size])
        check(walk[:, None], device, [size, 1])
    check(random_values([700, 6, 7], dtype), device, [3, 4])
    check(random_values([2, 70, 5, 60], dtype), device, [45, 2, 3])


def test_a_box_may_have_any_size(device):
    volume = torch.randn(3, 50, 70, device=device)
    assert (dilation(volume, [1 << 62] * 3) == volume.max()).all()
    assert (erosion(volume, 10_001) == volume.amin((1, 2), keepdim=True)).all()


@each_width
@pytest.mark.parametrize("shape", [(33, 35), (2, 100), (70, 3), (3, 2, 33)], ids=str)
def test_footprints_of_several_pieces(device, dtype, shape):
    footprint = torch.rand(shape) < 0.02
    footprint[..., 0] = True
    check(random_values([2, 37, 131], dtype), device, footprint, shape[0] % 2 == 1)
    check(random_values([1, 2, 3], dtype), device, footprint.to(device))


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize(
    "footprint",
    [
        np.ones([3, 3]),
        np.ones([4, 4]),
        np.ones([2, 15]),
        disk(1),
        disk(9),
        np.tri(4, 5),
        np.array([[0, 0, 1]]),
    ],
    ids=lambda footprint: f"{footprint.sum():.0f} of {footprint.shape}",
)
def test_a_photo_equals_scikit_image(device, name, footprint):
    photo = skimage.data.coins()[40:120, :290]
    for image in (photo, photo > 120, photo.astype(np.float32) - 99):
        result = getattr(torch_gpuops, name)(torch.from_numpy(image).to(device), footprint=footprint)
        expected = getattr(skimage.morphology, name)(image, footprint, mode="ignore")
        np.testing.assert_array_equal(as_numpy(result), expected)


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize(
    "footprint", [np.ones([3, 3, 3]), np.ones([2, 4, 1]), ball(2)], ids=["cube", "even", "ball"]
)
def test_a_volume_equals_scikit_image(device, name, footprint):
    volume = random_values([9, 35, 130], torch.int16)
    result = getattr(torch_gpuops, name)(volume.to(device), footprint=torch.from_numpy(footprint))
    expected = getattr(skimage.morphology, name)(volume.numpy(), footprint, mode="ignore")
    np.testing.assert_array_equal(as_numpy(result), expected)


def test_a_mirrored_dilation_is_scipys(device):
    image, footprint = torch.rand(20, 30), np.tri(3, 5)
    result = dilation(image.to(device), footprint=footprint, mirror=True)
    expected = ndimage.grey_dilation(image, footprint=footprint, mode="constant", cval=-inf)
    np.testing.assert_array_equal(as_numpy(result), expected)


def test_an_opening_adds_nothing_and_a_closing_removes_nothing(device):
    row = torch.tensor([[0, 7, 7, 0, 4, 0]], device=device)
    assert opening(row, footprint=[[1, 1, 0]]).tolist() == [[0, 7, 7, 0, 0, 0]]
    image = torch.rand(40, 50, device=device)
    for window in ({"kernel_size": 4}, {"footprint": torch.ones(4, 3).tril()}):
        opened, closed = opening(image, **window), closing(image, **window)
        assert (opened <= image).all() and (image <= closed).all()
        assert opening(opened, **window).equal(opened) and closing(closed, **window).equal(closed)


@pytest.mark.parametrize(
    "value",
    [nan, -nan, torch.tensor(-0x7FFFFF, dtype=torch.int32).view(torch.float32)],
    ids=["+", "-", "last"],
)
@pytest.mark.parametrize(
    "window", [{"kernel_size": (1, 3)}, {"footprint": [[1, 0, 1]]}], ids=["box", "footprint"]
)
def test_nan_is_greatest(device, value, window):
    row = torch.tensor([[0, 0, 0, 5, 5, 5.0]])
    row[0, :3] = value
    assert erosion(row.to(device), **window).isnan().tolist() == [[True] * 2 + [False] * 4]
    assert dilation(row.to(device), **window).isnan().tolist() == [[True] * 4 + [False] * 2]


def test_a_footprint_that_covers_nothing(device):
    image = torch.ones(1, 2, device=device, requires_grad=True)
    for function, nothing in [(erosion, inf), (dilation, -inf)]:
        result = function(image, footprint=[[0, 0, 1]])
        assert result.tolist() == [[1, nothing]]
        assert torch.autograd.grad(result.sum(), image)[0].tolist() == [[0, 1]]
    assert erosion(image < 0, footprint=[[0, 0, 1]]).view(torch.uint8).tolist() == [[0, 1]]
    with pytest.raises(ValueError, match="footprint must have a nonzero element"):
        erosion(image, footprint=torch.zeros(3, 3))
    if device == "cuda":
        assert erosion(image, footprint=torch.zeros(3, 3, device=device)).tolist() == [[inf, inf]]


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
@pytest.mark.parametrize("side", [3, 15])
def test_tied_elements_get_the_gradients_of_max_pool2d(device, dtype, side):
    signs = torch.randint(2, [2, 40, 300]) * 2.0 - 1  # The zeros have either sign.
    image = (torch.randint(2, signs.shape) * signs).double().requires_grad_()
    weights = (torch.rand(image.shape) < 0.2).double()
    for function, sign in [(dilation, 1), (erosion, -1)]:
        expected = sign * functional.max_pool2d(sign * image, side, 1, side // 2)
        result = function(image.to(device, dtype), side).to("cpu", torch.float64)
        ours, torchs = (torch.autograd.grad(one, image, weights)[0] for one in (result, expected))
        assert result.equal(expected) and ours.equal(torchs)


@pytest.mark.parametrize(
    "window", [{"kernel_size": (2, 4, 3)}, {"kernel_size": (3, 4, 6)}, {"footprint": np.tri(2, 4)}]
)
@pytest.mark.parametrize("mirror", [False, True])
def test_each_gradient_goes_to_the_element_that_was_copied(device, window, mirror):
    places = torch.randperm(2 * 5 * 6 * 7)
    volumes = places.view(2, 5, 6, 7).to(device, torch.float32).requires_grad_()
    for function in (erosion, dilation):
        result = function(volumes, **window, mirror=mirror)
        copies = torch.bincount(result[result.isfinite()].long().cpu(), minlength=len(places))
        assert torch.autograd.grad(result.sum(), volumes)[0].flatten().cpu().equal(copies[places].float())


def test_searching_for_copies_equals_counting_them(device):
    volumes, weights = (
        torch.rand(2, 4, 5, 6, device=device),
        torch.randint(9, [2, 4, 5, 6], device=device).half(),
    )
    sources = torch.ops.gpuops._morphology_sources(volumes, False, (2, 3, 4))
    expected = (
        torch.zeros_like(weights).flatten(1).scatter_add(1, sources.flatten(1).long(), weights.flatten(1))
    )
    assert torch.ops.gpuops._sum_to_sources(weights, sources, (2, 3, 4), False).flatten(1).equal(expected)


def test_the_sources_of_too_large_an_image_are_refused(device):
    image = torch.zeros((), device=device).expand(1 << 20, 1 << 20)
    with pytest.raises(ValueError, match=r"gpuops\.dilation: .* at most 2\^30 elements"):
        torch.ops.gpuops._morphology_sources(image, True)


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("apply_to", ["images", "masks", "both"])
def test_transforms_act_on_images_and_masks(device, name, apply_to):
    image, labels = torch.rand(3, 20, 30, device=device), torch.randint(4, [20, 30], device=device)
    transform = getattr(transforms, name.title())(footprint=disk(1), apply_to=apply_to)
    new_image, new_mask, number = transform(image, tv_tensors.Mask(labels), torch.tensor(3))
    assert isinstance(new_mask, tv_tensors.Mask) and number == 3
    for before, after, is_left in [
        (image, new_image, apply_to == "masks"),
        (labels, new_mask, apply_to == "images"),
    ]:
        assert after.equal(before if is_left else getattr(torch_gpuops, name)(before, footprint=disk(1)))


def test_a_transform_names_its_bad_arguments():
    with pytest.raises(ValueError, match="Erosion: apply_to must be"):
        transforms.Erosion(apply_to="mask")
    with pytest.raises(ValueError, match="Closing: the window must be 2-D"):
        transforms.Closing((3, 3, 3))
    with pytest.raises(ValueError, match="Opening: kernel_size must be one or two sizes, got a footprint"):
        transforms.Opening(disk(1))
    for size in (0, 2.5, (3, -1)):
        with pytest.raises(ValueError, match="Dilation: the window's sizes must be positive integers"):
            transforms.Dilation(size)


def test_a_transform_takes_the_windows_of_numpy():
    image, reversed_rows = torch.rand(6, 7), np.tri(3)[::-1]
    assert transforms.Erosion(np.int64(5))(image).equal(erosion(image, 5))
    assert transforms.Erosion(footprint=reversed_rows)(image).equal(erosion(image, footprint=reversed_rows))
