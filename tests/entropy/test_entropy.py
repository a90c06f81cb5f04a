"""Local entropy, against scikit-image, and against its definition where scikit-image does not reach."""

import numpy as np
import pytest
import skimage.data
import torch
from hypothesis import given
from hypothesis import strategies as st
from skimage.filters import rank
from skimage.morphology import ball, disk

from tests.support import DTYPES, as_numpy, assert_same_bits, laid_out, layouts, random_values, seeds, shapes
from tests.support.entropy import assert_close, by_definition
from torch_gpuops import local_entropy
from torch_gpuops._methods import forcing

pytestmark = pytest.mark.filterwarnings("ignore:Bad rank filter performance")


def even_levels(image, mask, bins):
    values = as_numpy(image).astype(
        np.float32 if image.is_floating_point() and image.itemsize < 8 else np.float64
    )
    low, high = (float(values[mask].min()), float(values[mask].max())) if mask.any() else (0, 1)
    if image.itemsize == 1:
        low, high = (-128, 128) if image.dtype == torch.int8 else (0, 256)
    edges = np.linspace(*((low - 0.5, high + 0.5) if low == high else (low, high)), bins + 1).astype(
        values.dtype
    )
    return np.where(mask, np.searchsorted(edges[:-1], values, side="right") - 1, -1)


def photo(height, width):
    return skimage.data.camera()[100 : 100 + height, 50 : 50 + width].copy()


@given(seeds, st.sampled_from(DTYPES), shapes(0, 2, 2), st.integers(2, 3), layouts, st.data())
def test_any_window_dtype_and_layout(device, seed, dtype, batch, dims, layout, data):
    torch.manual_seed(seed)
    extent, window = (
        data.draw(st.lists(st.integers(1, most), min_size=dims, max_size=dims)) for most in (9, 5)
    )
    input = random_values(batch + extent, dtype)
    mask = data.draw(st.sampled_from([None, torch.rand(extent) < 0.7]))
    footprint = data.draw(st.sampled_from([None, torch.rand(window) < 0.6]))
    bins = data.draw(st.sampled_from([1, 5, 16, 17, 256, 3000]))
    result = local_entropy(
        laid_out(input, layout, device),
        window,
        footprint=footprint
        if footprint is None
        else footprint.to(data.draw(st.sampled_from(["cpu", device]))),
        mask=mask if mask is None else mask.to(device),
        bins=bins,
    )
    kept = np.ones(extent, bool) if mask is None else mask.numpy()
    inside = np.ones(window) if footprint is None else footprint.numpy()
    expected = [by_definition(even_levels(image, kept, bins), inside) for image in input.view(-1, *extent)]
    assert_close(result, np.reshape(expected, input.shape))


@pytest.mark.parametrize("side", [3, 5, 7])
@pytest.mark.parametrize("shape", [(1, 1), (2, 9), (9, 2), (64, 128), (67, 129), (130, 66), (33, 255)])
def test_small_boxes_at_16_levels(device, side, shape):
    images = np.stack([photo(*shape), np.random.default_rng(0).integers(256, size=shape, dtype=np.uint8)])
    expected = np.stack([rank.entropy(image // 16, np.ones((side, side))) for image in images])
    input = laid_out(torch.from_numpy(images), "offset", device)
    assert_close(local_entropy(input, side, bins=16), expected)
    assert_close(local_entropy(input // 16, side, bins=16, max=16), expected)
    assert_close(local_entropy(input.float(), side, bins=16, min=0, max=256), expected)


@pytest.mark.parametrize(
    "footprint",
    [disk(1), disk(5), disk(9), disk(6) - np.pad(disk(3), 3), np.eye(6), np.ones((1, 12))]
    + [np.ones(shape) for shape in [(15, 17), (16, 16), (31, 31), (101, 101), (255, 255)]],
    ids=lambda footprint: f"{footprint.shape}-{int(footprint.sum())}",
)
def test_footprints_on_a_photo(device, footprint):
    image = photo(150, 131)
    input, mask = torch.from_numpy(image).to(device), image % 5 != 0
    assert_close(local_entropy(input, footprint=torch.from_numpy(footprint)), rank.entropy(image, footprint))
    masked = local_entropy(
        input, footprint=torch.from_numpy(footprint), mask=torch.from_numpy(mask).to(device)
    )
    assert_close(masked, rank.entropy(image, footprint, mask=mask))
    if footprint.all():
        assert_close(local_entropy(input, footprint.shape), rank.entropy(image, footprint))


@pytest.mark.parametrize(("side", "bins"), [(5, 16), (9, 256)])
def test_a_photo_large_enough_for_many_strips(device, side, bins):
    image = np.tile(skimage.data.camera(), (3, 2) if device == "cuda" else 1)[:-3, :-1] // (256 // bins)
    result = local_entropy(torch.from_numpy(image).to(device), side, bins=bins, max=bins)
    assert_close(result, rank.entropy(image, np.ones((side, side))))


@pytest.mark.parametrize("bits", [10, 12, 16])
@pytest.mark.parametrize("side", [5, 17])
def test_16_bit_images(device, bits, side):
    rng = np.random.default_rng(0)
    image = rng.integers(1 << bits, size=300, dtype=np.uint16)[rng.integers(300, size=(40, 35))]
    assert_close(
        local_entropy(torch.from_numpy(image).to(device), side), rank.entropy(image, np.ones((side, side)))
    )


def test_a_million_bins(device):
    image = torch.randint(1 << 20, [50])[torch.randint(50, [20, 30])]
    result = local_entropy(image.to(device), 5, bins=1 << 20, min=0, max=1 << 20)
    assert_close(result, by_definition(image.numpy(), np.ones((5, 5))))


@pytest.mark.parametrize("window", [(9, 9), (17, 16), (3, 5, 4), (1, 41), (25, 1)])
@pytest.mark.parametrize(("low", "high"), [(-1024, 3072), (-32768, 32768)])
def test_a_wide_range_of_levels_over_many_tiles(device, window, low, high):
    shape = [140, 45] if len(window) == 2 else [4, 30, 45]
    image = torch.randint(low, high, [500], dtype=torch.int16)[torch.randint(500, shape)]
    mask = torch.rand(shape) < 0.9
    expected = by_definition(np.where(mask, image.numpy().astype(int) - low, -1), np.ones(window))
    for method in ("by_label", "shared_if_they_fit"):
        with forcing(f"window.tables.{method}"):
            assert_close(local_entropy(image.to(device), window, mask=mask.to(device)), expected)


@pytest.mark.parametrize(
    ("shape", "window"),
    [
        ([1, 9001], (1, 33)),
        ([3001, 2], (5, 3)),
        ([700, 8], (5, 5)),
        ([301, 15], (4, 3)),
        ([9, 50, 3], (3, 3, 3)),
    ],
)
def test_signals_and_narrow_images(device, shape, window):
    images = torch.randint(20, [3, *shape], dtype=torch.uint8)
    expected = np.stack([by_definition(image.numpy().astype(int), np.ones(window)) for image in images])
    assert_close(local_entropy(images.to(device), window), expected)


def test_volumes(device):
    volume = np.random.default_rng(0).integers(20, size=(9, 20, 31), dtype=np.uint8)
    input = torch.from_numpy(volume).to(device)
    assert_close(local_entropy(input, footprint=torch.from_numpy(ball(2))), rank.entropy(volume, ball(2)))
    assert_close(local_entropy(input, (3, 5, 7)), rank.entropy(volume, np.ones((3, 5, 7))))


@pytest.mark.parametrize("options", [{"bins": 16}, {}, {"bins": 5000}])
@pytest.mark.parametrize("side", [3, 5, 7, 21])
def test_one_value_gives_exactly_zero(device, options, side):
    for shape in ([1, 1], [40, 50]):
        image = torch.full(shape, 80, dtype=torch.uint8, device=device)
        assert_same_bits(local_entropy(image, side, **options), torch.zeros(shape))
        nothing = torch.zeros(1, dtype=torch.bool, device=device)
        assert_same_bits(local_entropy(image, side, mask=nothing, **options), torch.zeros(shape))


@pytest.mark.parametrize("values", [torch.arange(-9, 0, dtype=torch.int16), 1e-4 + 1e-6 * torch.arange(9)])
def test_signed_and_tiny_values_stay_distinct(device, values):
    assert local_entropy(values.view(3, 3).to(device), 3)[1, 1].item() == pytest.approx(np.log2(9), abs=1e-5)


@pytest.mark.parametrize("bins", [8, 100, 4000])
def test_elements_in_no_bin_are_left_out(device, bins):
    levels = torch.randint(-3, 12, [30, 41])
    image = torch.where(levels == 11, np.nan, levels + 0.5)
    expected = by_definition(np.where(levels < 8, np.maximum(levels.numpy(), -1), -1), np.ones((5, 5)))
    assert_close(local_entropy(image.to(device), 5, bins=bins, min=0, max=8), expected)


@pytest.mark.parametrize("bins", [16, 256])
def test_more_images_than_a_grid_has_rows(device, bins):
    images = torch.randint(16, [7, 4, 4], dtype=torch.uint8)
    expected = np.stack([rank.entropy(image, np.ones((3, 3))) for image in images.numpy()])
    result = local_entropy(images.repeat(10_000, 1, 1).to(device), 3, bins=bins, max=bins)
    assert_close(result, np.tile(expected, (10_000, 1, 1)))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"kernel_size": 0}, "kernel_size must span from 1 to 65535 elements"),
        ({"kernel_size": 257}, "kernel_size must span from 1 to 65535 elements"),
        ({"kernel_size": (3, 3, 3)}, "input must have at least 3 dimensions, got 2"),
        ({"footprint": torch.ones(3)}, "footprint must be 2-D or 3-D"),
        ({"bins": 2**20 + 1}, "bins must be from 1 to 1048576"),
    ],
)
def test_bad_arguments(device, options, message):
    with pytest.raises(ValueError, match=message):
        local_entropy(torch.ones(4, 4, device=device), **options)
