"""A small check for each method of the family `image`. See `tests/support/methods.py`."""

import torch
import torchvision.transforms.v2.functional as torchvision_functional

import torch_gpuops
from tests.support import (
    assert_same_bits,
    image_oracles,
)
from tests.support.images import assert_within, noise, photo, placed, rounding_of
from tests.support.methods import BOTH, CUDA, SHARED_KIB_NEEDED, forced

SHARED_KIB_NEEDED.update(a_blur_whose_halo_overlaps_the_sums=88)


@forced(CUDA, "gaussian_blur.tiled", "gaussian_blur.two_passes")
def a_blur(device):
    for dtype, layout in [(torch.uint8, "channels last"), (torch.float32, "contiguous")]:
        image = noise([3, 41, 67], dtype)
        blurred = torch_gpuops.gaussian_blur(placed(image, layout, device), (5, 9))
        assert_within(blurred, image_oracles.exact_blur(image, (5, 9)), rounding_of(dtype))


@forced(CUDA, "gaussian_blur.two_passes")
def a_blur_of_long_rows(device):
    """Only in a long row does a thread have a batch of samples that are all far from the ends."""
    image = noise([3, 12, 1700], torch.float32)
    for layout in ("contiguous", "channels last"):
        for padding_mode in ("reflect", "symmetric", "replicate", "constant"):
            blurred = torch_gpuops.gaussian_blur(placed(image, layout, device), (7, 5), None, padding_mode)
            exact = image_oracles.exact_blur(image, (7, 5), padding_mode=padding_mode)
            assert_within(blurred, exact, rounding_of(torch.float32))


@forced(CUDA, "gaussian_blur.tiled")
def a_blur_whose_halo_overlaps_the_sums(device):
    for width, size in [(300, (5, 23)), (67, (23, 45))]:
        image = noise([2, 101, width], torch.float32)
        blurred = torch_gpuops.gaussian_blur(image.to(device), size)
        assert_within(blurred, image_oracles.exact_blur(image, size), rounding_of(torch.float32))


@forced(CUDA, *(f"gaussian_blur.{way}" for way in ("whole_rasters", "as_planes", "tiled", "two_passes")))
def blurs_with_their_own_sigmas(device):
    for dtype in (torch.uint8, torch.int16, torch.float16):
        image_oracles.check_own_sigmas(device, [5, 3, 11, 19], dtype, "channels last", (9, 5), device)


@forced(CUDA, "equalize.shared_tables", "equalize.one_by_one")
@forced(BOTH, "equalize.planes.sparse", "equalize.planes.dense")
def an_equalization(device):
    image = photo(41, 67)
    assert_same_bits(torch_gpuops.equalize(image.to(device)), torchvision_functional.equalize(image))


@forced(BOTH, "clahe.packed_tables", "clahe.one_by_one")
@forced(CUDA, "clahe.tiles.in_parts", "clahe.tiles.whole")
def tiles(device):
    image = photo(41, 67)
    equalized = torch_gpuops.clahe(image.to(device), 2.0, (3, 4))
    assert_within(equalized, image_oracles.opencv_clahe(image, 2.0, (3, 4)), 1)


@forced(CUDA, "tone_map.counters.shared", "tone_map.counters.global")
def a_tone_map(device):
    image = (3 * torch.randn(3, 41, 67)).exp()
    image_oracles.assert_tone_mapped(torch_gpuops.tone_map(image.to(device), 64), image, 64)


@forced(BOTH, "match_template.stacked", "match_template.single")
@forced(BOTH, "match_template.sums.direct", "match_template.sums.fourier")
def a_match(device):
    image, template = noise([2, 21, 37], torch.uint8), noise([2, 9, 4], torch.float32, seed=1)
    matches = torch_gpuops.match_template(image.to(device), template.to(device))
    assert_within(matches, image_oracles.exact_match(image, template), 1e-4)
