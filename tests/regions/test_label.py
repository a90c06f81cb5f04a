"""`label`, against scikit-image."""

from math import inf, nan

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import torch_gpuops as g
from benchmarks.masks import awkward_masks, blobs, checkerboard, spiral
from tests.support import DTYPES, around, layouts, seeds
from tests.support.regions import check_labels

NEIGHBOURHOODS = [(2, 1), (2, 2), (3, 1), (3, 2), (3, 3)]
each_neighbourhood = pytest.mark.parametrize(("ndim", "connectivity"), NEIGHBOURHOODS)


@given(
    seed=seeds,
    shape=st.lists(st.sampled_from([1, 2, 3, 7, 16, 33]), min_size=3, max_size=3),
    batch=st.sampled_from([[], [3], [2, 1]]),
    neighbourhood=st.sampled_from(NEIGHBOURHOODS),
    density=st.sampled_from([0.15, 0.4, 0.6, 0.95]),
    dtype=st.sampled_from(DTYPES),
    layout=layouts,
)
def test_any_shape_dtype_and_layout(device, seed, shape, batch, neighbourhood, density, dtype, layout):
    torch.manual_seed(seed)
    ndim, connectivity = neighbourhood
    shape = batch + shape[-ndim:]
    classes = torch.randint(1, 3, shape) * (torch.rand(shape) < density)
    check_labels(classes.to(dtype), device, connectivity, ndim, layout)


@each_neighbourhood
def test_rows_that_start_anywhere_in_a_word(ndim, connectivity, device):
    for width in [1, 2, 5, *around(32, 64), 100]:
        shape = [2, *[4, 9, width][-ndim:]]
        check_labels(torch.rand(shape) < 0.6 / connectivity, device, connectivity, ndim)
        check_labels(torch.randint(0, 4, shape, dtype=torch.uint8), device, connectivity, ndim)


@each_neighbourhood
def test_patterns_that_span_many_blocks(ndim, connectivity, device):
    shape = [515, 700] if ndim == 2 else [40, 67, 130]
    for _, mask in [("blobs", blobs(shape, "cpu", 8)), *awkward_masks(shape, "cpu")]:
        check_labels(mask, device, connectivity, ndim)


@pytest.mark.parametrize(
    ("ndim", "connectivity", "density"),
    [(2, 1, 0.593), (2, 2, 0.407), (3, 1, 0.312), (3, 2, 0.137), (3, 3, 0.098)],
)
def test_noise_at_the_percolation_threshold(ndim, connectivity, density, device):
    """Regions are at their most tangled there, so the most trees are joined at once."""
    check_labels(
        torch.rand([1000, 1001] if ndim == 2 else [99, 100, 101]) < density, device, connectivity, ndim
    )


@pytest.mark.parametrize("flipped", [[], [0], [1]])
def test_a_spiral_is_one_region(flipped, device):
    path = spiral([2001, 2001], device).flip(flipped)
    labels, count = g.label(path)
    assert count == 1 and labels.equal(path.int())


def test_a_checkerboard_has_a_region_for_each_pixel(device):
    board = checkerboard([1001, 1003], device)
    labels, count = g.label(board)
    assert count == board.sum() and labels[board].equal(torch.arange(1, count + 1, device=device).int())
    assert g.label(board, 2)[0].equal(board.int())


def test_long_combs_and_columns(device):
    comb = torch.zeros(300, 2049, dtype=torch.bool)
    comb[:, ::2] = True
    serpent = comb.clone()
    comb[-1] = serpent[0, 1::4] = serpent[-1, 3::4] = True
    for mask in (comb, serpent, serpent.T, torch.ones(100_000, 1), torch.ones(1, 100_000)):
        assert check_labels(mask, device) == 1


def test_every_pixel_may_be_a_region(device):
    distinct = torch.arange(1, 70_001, dtype=torch.int32, device=device).view(200, 350)
    assert g.label(distinct, 2)[0].equal(distinct)


def test_a_batch_of_many_images(device):
    images = (torch.rand(50, 5, 3) < 0.5).to(device)
    check_labels(images.cpu(), device, 2)
    # The CPU takes this many in two batches.
    for many, few in zip(g.label(images.expand(6000, -1, -1, -1), 2), g.label(images, 2), strict=True):
        assert many.equal(few.expand_as(many))


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.float32, torch.float64], ids=str)
def test_floats_are_compared_by_value(dtype, device):
    row = torch.tensor([[0.5, 0.5, 0.25, -0.25, -0.0, 0.0, nan, -nan, inf, -inf]], dtype=dtype, device=device)
    expected = [1, 1, 2, 3, 0, 0, 4, 4, 5, 6]
    assert g.label(row)[0].flatten().tolist() == g.label(row.T)[0].flatten().tolist() == expected


def test_wide_integers_differ_in_any_bit(device):
    row = torch.tensor([[2**62, 2**62 + 1, 2**62 + 1, -(2**63), 2**32, 0]], device=device)
    assert g.label(row)[0].flatten().tolist() == g.label(row.T)[0].flatten().tolist() == [1, 2, 2, 3, 4, 0]


def test_any_nonzero_byte_of_a_bool_is_true(device):
    mask = torch.tensor([[1, 2, 0, 128], [255, 0, 0, 3]], dtype=torch.uint8, device=device).view(torch.bool)
    assert g.label(mask)[0].tolist() == [[1, 1, 0, 2], [1, 0, 0, 2]]


@pytest.mark.parametrize("shape", [[0, 4, 4], [2, 0, 4], [2, 4, 0]], ids=str)
@pytest.mark.parametrize("ndim", [2, 3])
def test_empty_input(shape, ndim, device):
    check_labels(torch.zeros(shape), device, ndim=ndim)
