"""Median and rank filters, against scipy and OpenCV, and against their definition where those fall short."""

from math import nan

import cv2
import numpy as np
import pytest
import skimage.data
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage
from skimage.morphology import ball, disk

from tests.support import DTYPES, as_numpy, layouts, random_bits, random_values, seeds, shapes
from tests.support.rank_filters import METHODS, SCIPY_MODES, check, filtered
from torch_gpuops import median_filter, rank_filter
from torch_gpuops._methods import forcing

pytestmark = pytest.mark.filterwarnings("ignore:invalid value encountered")


def photo(height, width, dtype=np.uint8):
    return skimage.data.camera()[100 : 100 + height, 50 : 50 + width].astype(dtype)


@pytest.mark.parametrize("method", METHODS[1:])
@given(seeds, st.sampled_from(DTYPES), shapes(0, 2, 2), st.integers(2, 3), layouts, st.data())
def test_any_window_rank_dtype_and_layout(device, method, seed, dtype, batch, dims, layout, data):
    torch.manual_seed(seed)
    extent, window = (
        data.draw(st.lists(st.integers(1, most), min_size=dims, max_size=dims)) for most in (11, 6)
    )
    area = int(np.prod(window))
    if data.draw(st.booleans()):
        window = torch.rand(window) < 0.5
        window.view(-1)[data.draw(st.integers(0, area - 1))] = True
        area, window = int(window.sum()), window.to(data.draw(st.sampled_from(["cpu", device])))
    image = data.draw(st.sampled_from([random_bits, random_values]))(batch + extent, dtype)
    rank = data.draw(st.none() | st.integers(-area, area - 1))
    with forcing(method):
        check(image, device, window, rank, data.draw(st.sampled_from(list(SCIPY_MODES))), layout)


@pytest.mark.parametrize("side", [3, 5, 7, 9])
@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_small_squares(device, dtype, side):
    for index, shape in enumerate([(1, 1), (3, 2, 5), (1, 300), (290, 3), (70, 131), (2, 36, 260)]):
        mode, layout = list(SCIPY_MODES)[(index + side // 2) % 4], ["contiguous", "offset"][index % 3 == 0]
        check(random_bits(shape, dtype), device, [side, side], None, mode, layout)


@pytest.mark.parametrize("mode", SCIPY_MODES)
def test_three_by_three_on_rows_of_whole_vectors(device, mode):
    for dtype in (torch.uint8, torch.int8, torch.int16, torch.bfloat16, torch.float32):
        for shape in [(2, 16), (3, 3, 16), (2, 4, 32), (2, 5, 48), (71, 272)]:
            check(random_bits(shape, dtype), device, [3, 3], None, mode)


@pytest.mark.parametrize("side", [3, 5, 7, 9])
def test_networks_on_zeros_and_ones(device, side):
    """A network that is right on all of these is right on anything, and half ones is where it would err."""
    image = (torch.rand(500, 500) < 0.5).to(torch.uint8)
    ones = ndimage.correlate(image.numpy().astype(int), np.ones([side, side], int), mode="mirror")
    np.testing.assert_array_equal(as_numpy(median_filter(image.to(device), side)), ones > side * side // 2)


@pytest.mark.parametrize(
    ("dtype", "mode"),
    [*zip([np.uint8, np.int16, np.float32, np.float64] * 2, sorted([*SCIPY_MODES] * 2), strict=True)],
)
@pytest.mark.parametrize(
    "footprint",
    [
        np.ones([4, 4]),
        np.ones([1, 5]),
        np.ones([2, 41]),
        np.ones([41, 1]),
        np.ones([16, 17]),
        disk(2),
        disk(6),
    ],
    ids=lambda footprint: f"{footprint.sum():.0f} of {footprint.shape}",
)
def test_a_photo_equals_scipy(device, footprint, dtype, mode):
    image = photo(75, 290, dtype)
    for rank, place in [(None, "cpu"), (1, device), (-1, "cpu")]:
        result = filtered(
            torch.from_numpy(image).to(device), torch.from_numpy(footprint).to(place), rank, mode
        )
        rank = np.count_nonzero(footprint) // 2 if rank is None else rank
        expected = ndimage.rank_filter(image, rank, footprint=footprint, mode=SCIPY_MODES[mode])
        np.testing.assert_array_equal(as_numpy(result), expected)


@pytest.mark.parametrize("dtype", [torch.uint8, torch.int16])
@pytest.mark.parametrize("footprint", [np.ones([3, 3, 3]), np.ones([1, 3, 3]), np.ones([35, 1, 1]), ball(2)])
def test_volumes_equal_scipy(device, footprint, dtype):
    volumes = random_values([2, 37, 20, 45], dtype)
    result = median_filter(volumes.to(device), footprint=torch.from_numpy(footprint))
    expected = ndimage.median_filter(volumes.numpy(), footprint=footprint[None], mode="mirror")
    np.testing.assert_array_equal(as_numpy(result), expected)


@pytest.mark.parametrize("dtype", [torch.uint8, torch.float32])
@pytest.mark.parametrize("side", [3, 9, 15, 31, 101, 255])
def test_squares_equal_opencv(device, side, dtype):
    image = photo(280, 310)
    result = median_filter(torch.from_numpy(image).to(device, dtype), side, padding_mode="replicate")
    np.testing.assert_array_equal(as_numpy(result), cv2.medianBlur(image, side))


@pytest.mark.parametrize(("dtype", "side"), [(torch.uint8, 11), (torch.uint8, 5), (torch.int16, 11)])
def test_more_tiles_than_one_batch(device, dtype, side):
    rows = 6100 if device == "cuda" else 1100
    image = torch.randint(256, [rows, rows + 1], dtype=torch.uint8)
    with forcing("rank_filter.whole_sorts"):
        result = median_filter(image.to(device, dtype), side, padding_mode="replicate")
    np.testing.assert_array_equal(as_numpy(result), cv2.medianBlur(image.numpy(), side))


@pytest.mark.parametrize("dtype", [torch.uint8, torch.float32])
def test_signals_and_many_small_images(device, dtype):
    check(random_values([1, 70_001], dtype), device, [1, 65])
    check(random_values([70_001, 1], dtype), device, [5, 1], -2)
    check(random_values([700, 6, 7], dtype), device, [9, 8])
    check(random_values([701, 6, 7], dtype), device, [3, 3])


@pytest.mark.parametrize("dtype", [torch.uint8, torch.float32])
def test_answers_that_jump(device, dtype):
    """Stripes move the median from one end of the values to the other at every step."""
    stripes = torch.arange(90)[:, None] % 2 * 250 + torch.randint(5, [90, 80])
    for rank in (None, 0, -1):
        check(stripes.to(dtype), device, [11, 11], rank)


def test_flat_images_keep_their_value(device):
    assert (median_filter(torch.full([6, 6], 0.4, device=device), 5) == 0.4).all()
    for dtype in (torch.uint8, torch.int32):
        for side in (15, 16, 255):  # A byte counts to 255, and two to 65,535.
            assert (median_filter(torch.full([300, 300], 9, dtype=dtype, device=device), side) == 9).all()


def test_nan_is_greatest_whatever_its_sign(device):
    for value in (nan, -nan):
        row = torch.tensor([[1, 1, value, 5, 5]], device=device)
        assert median_filter(row, (1, 3), padding_mode="replicate").tolist() == [[1, 1, 5, 5, 5]]
        assert rank_filter(row, -1, (1, 3)).isnan().tolist() == [[False, True, True, True, False]]


def test_a_footprint_on_the_host_is_counted(device):
    image = torch.zeros(4, 4, device=device)
    with pytest.raises(ValueError, match="rank must be from -3 to 2, got 3"):
        rank_filter(image, 3, footprint=torch.eye(3))
    with pytest.raises(ValueError, match="footprint must have a nonzero element"):
        median_filter(image, footprint=torch.zeros(3, 3))


@pytest.mark.cuda
@pytest.mark.parametrize("dtype", [torch.uint8, torch.float32])
@pytest.mark.parametrize("side", [3, 7])
def test_a_footprint_on_the_gpu_gives_the_nearest_rank(dtype, side):
    image, diagonal = random_values([20, 30], dtype).cuda(), torch.eye(side)
    for beyond, nearest in [(side, -1), (-side - 1, 0)]:
        result = rank_filter(image, beyond, footprint=diagonal.cuda())
        assert torch.equal(result, rank_filter(image, nearest, footprint=diagonal))
    assert torch.equal(median_filter(image, footprint=torch.zeros(side, side, device="cuda")), image)
