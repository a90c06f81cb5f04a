"""The functions that clean and measure regions, against scipy and scikit-image."""

import numpy as np
import pytest
import skimage.measure
import torch
from scipy import ndimage

import torch_gpuops as g
from benchmarks.masks import checkerboard
from tests.support import DTYPES, as_numpy
from tests.support.regions import each_image

each_ndim = pytest.mark.parametrize("ndim", [2, 3])


def noise(ndim, density):
    """A batch of noise, with an empty image, a full one and a checkerboard, which has the most regions."""
    shape = [7, 9, 35][-ndim:]
    special = [torch.zeros(shape) > 0, torch.ones(shape) > 0, checkerboard(shape, "cpu")]
    return torch.stack([*(torch.rand(2, *shape) < density), *special, ~special[-1]]).unflatten(0, [2, 3])


def regions_and_areas(image, connectivity):
    labels = skimage.measure.label(image, connectivity=connectivity)
    return labels, np.bincount(labels.ravel(), minlength=2)


@each_ndim
def test_fill_holes(ndim, device):
    masks = noise(ndim, 0.65)
    filled = g.fill_holes(masks.to(device), ndim=ndim)
    assert (filled.dtype, filled.shape) == (torch.bool, masks.shape)
    for mask, ours in zip(each_image(masks, ndim), each_image(filled, ndim), strict=True):
        np.testing.assert_array_equal(ours, ndimage.binary_fill_holes(mask))


@pytest.mark.parametrize(("ndim", "connectivity"), [(2, 1), (2, 2), (3, 1), (3, 3)])
@pytest.mark.parametrize("classes", [False, True])
def test_small_and_largest_regions(ndim, connectivity, classes, device):
    masks = noise(ndim, 0.45 / connectivity)
    masks = masks * torch.randint(1, 3, masks.shape) if classes else masks
    cleaned = g.remove_small_regions(masks.to(device), 3, connectivity, ndim=ndim)
    largest = g.largest_region(masks.to(device), connectivity, ndim=ndim)
    assert cleaned.dtype == largest.dtype == masks.dtype
    for mask, *ours in zip(*(each_image(one, ndim) for one in (masks, cleaned, largest)), strict=True):
        labels, areas = regions_and_areas(mask, connectivity)
        np.testing.assert_array_equal(ours[0], mask * (areas[labels] >= 3))
        np.testing.assert_array_equal(ours[1], mask * (labels == areas[1:].argmax() + 1))


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_masks_of_any_dtype(dtype, device):
    mask = torch.tensor([[1, 1, 1, 0, 1], [1, 0, 1, 0, 0], [1, 1, 1, 0, 0]]).to(device, dtype)
    ring = [[1, 1, 1, 0, 0], [1, 0, 1, 0, 0], [1, 1, 1, 0, 0]]
    assert g.remove_small_regions(mask, np.int64(8)).tolist() == g.largest_region(mask).tolist() == ring
    assert not as_numpy(g.remove_small_regions(mask, 9)).any()
    assert g.fill_holes(mask)[1].tolist() == [1, 1, 1, 0, 0]
    if not dtype.is_floating_point:
        stats = g.region_stats(mask, 1, mask)
        assert (stats.area.item(), stats.mean.item(), stats.max.item()) == (9, 1, 1)


@each_ndim
def test_region_stats(ndim, device):
    labels, _ = g.label(noise(ndim, 0.3).to(device), ndim=ndim)
    intensity = torch.randn(*labels.shape, 2, dtype=torch.float64, device=device)
    size = 40  # Some images have more regions than this, and some have fewer.
    stats = g.region_stats(labels, size, intensity, ndim=ndim)
    assert [one.shape[3:] for one in stats] == [(), (ndim,), (2 * ndim,), (2,), (2,), (2,)]
    assert [one.dtype for one in stats[:3]] == [torch.int64, torch.float64, torch.int64]
    names = ["area", "centroid", "bbox", "intensity_mean", "intensity_min", "intensity_max"]
    for index in np.ndindex(2, 3):
        regions = skimage.measure.regionprops(as_numpy(labels[index]), as_numpy(intensity[index]))[:size]
        for name, field in zip(names, stats, strict=True):
            rows = as_numpy(field[index])
            expected = np.reshape([region[name] for region in regions], [-1, *rows.shape[1:]])
            np.testing.assert_allclose(rows[: len(regions)], expected, atol=1e-12)
            assert len(rows) == size and not rows[len(regions) :].any()


def test_labels_that_are_out_of_range_reach_no_other_image(device):
    labels = torch.tensor([[[3, 1, 2**32 + 1]], [[0, -1, 2]]], device=device)
    stats = g.region_stats(labels, 2)
    assert stats.area.tolist() == [[1, 0], [0, 1]] and stats[3:] == (None, None, None)
    assert stats.box.tolist() == [[[0, 1, 1, 2], [0, 0, 0, 0]], [[0, 0, 0, 0], [0, 2, 1, 3]]]


def test_the_count_of_label_serves_as_the_size(device):
    labels, count = g.label(torch.tensor([[1, 0, 1, 1]], device=device))
    assert g.region_stats(labels, count).centroid.tolist() == [[0, 0], [0, 2.5]]


def test_intensities_and_float_masks_have_gradients(device):
    labels = torch.tensor([[1, 1, 0, 2]], device=device)
    image = torch.tensor([[2.0, 2.0, 0.0, 7.0]], device=device, requires_grad=True)
    stats = g.region_stats(labels, 3, image)
    assert torch.autograd.grad(stats.mean.sum() + stats.max[1], image)[0].tolist() == [[0.5, 0.5, 0, 2]]
    assert torch.autograd.grad(g.largest_region(image).sum(), image)[0].tolist() == [[1, 1, 0, 0]]


def clean_and_measure(mask):
    kept = g.remove_small_regions(g.fill_holes(mask), 3)
    return g.largest_region(kept), *g.region_stats(g.label(kept)[0], 9, mask.float())


@pytest.mark.parametrize("shape", [[0, 4, 4], [2, 0, 4], [2, 4, 0], [1, 1]], ids=str)
def test_empty_input(shape, device):
    largest, area, *_ = clean_and_measure(torch.zeros(shape, dtype=torch.bool, device=device))
    assert list(largest.shape) == shape and area.equal(area.new_zeros(*shape[:-2], 9))


def test_under_vmap_and_compiled_for_any_size(device):
    compiled = torch.compile(clean_and_measure, fullgraph=True, dynamic=True, backend="aot_eager")
    masks = torch.rand(3, 20, 30, device=device) < 0.5
    torch.testing.assert_close(torch.vmap(clean_and_measure)(masks), clean_and_measure(masks))
    torch.testing.assert_close(compiled(masks), clean_and_measure(masks))
    others = torch.rand(4, 17, 11, device=device) < 0.5
    with torch.compiler.set_stance("fail_on_recompile"):
        torch.testing.assert_close(compiled(others), clean_and_measure(others))


@pytest.mark.cuda
def test_a_cuda_graph_replays_on_new_masks():
    masks, graph = torch.rand(2, 200, 300, device="cuda") < 0.3, torch.cuda.CUDAGraph()
    clean_and_measure(masks)
    with torch.cuda.graph(graph):
        results = clean_and_measure(masks)
    masks.copy_(torch.rand(masks.shape) < 0.55)
    graph.replay()
    torch.testing.assert_close(results, clean_and_measure(masks.cpu()), check_device=False)


IMAGE = torch.zeros(3, 4, dtype=torch.int32)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: g.fill_holes([[0]]), "fill_holes: mask must be a tensor, got list"),
        (lambda: g.fill_holes(IMAGE, ndim=3), r"fill_holes: mask must be \[..., D, H, W\], got \[3, 4\]"),
        (lambda: g.fill_holes(IMAGE, ndim=2.0), "fill_holes: ndim must be 2 or 3, got 2.0"),
        (lambda: g.fill_holes(IMAGE, ndim=1), "fill_holes: ndim must be 2 or 3, got 1"),
        (
            lambda: g.fill_holes(IMAGE[0, 0].expand(2**20, 2**20)),
            "fill_holes: mask must be images of at most",
        ),
        (lambda: g.largest_region(IMAGE, 8), "largest_region: connectivity must be from 1 to 2, got 8"),
        (lambda: g.largest_region(IMAGE[0, 0].expand(2**15, 2**15)), "at most 1073741822 pixels each"),
        (lambda: g.largest_region(IMAGE * 1j), "largest_region: mask must be real, got complex64"),
        (
            lambda: g.remove_small_regions(IMAGE, 0.5),
            "remove_small_regions: min_size must be an int, got float",
        ),
        (lambda: g.region_stats(IMAGE.float(), 1), "region_stats: labels must be an integer type"),
        (lambda: g.region_stats(IMAGE, -1), "region_stats: size must be from 0 to 1073741824"),
        (lambda: g.region_stats(IMAGE, 1, IMAGE.T), "region_stats: intensity must start with the shape"),
        (lambda: g.region_stats(IMAGE, 1, IMAGE.to("meta")), "intensity must be on the same device"),
    ],
)
def test_a_bad_argument_is_named(call, message):
    with pytest.raises((TypeError, ValueError), match=message):
        call()
