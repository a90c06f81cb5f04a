"""rgb_to_grayscale and gaussian_blur."""

import re
import subprocess

import cv2
import pytest
import scipy.ndimage
import torch
from hypothesis import given
from hypothesis import strategies as st
from torchvision.transforms.v2 import functional as tv

from tests.support import around, as_numpy, assert_same_bits, seeds
from tests.support.image_oracles import check_own_sigmas, exact_blur
from tests.support.images import (
    SAMPLES,
    assert_within,
    both_formats,
    by_plane,
    every_sample_type,
    image_layouts,
    image_shapes,
    noise,
    photo,
    placed,
    rounding_of,
    top_of,
)
from tests.support.processes import ROOT
from tests.support.rank_filters import SCIPY_MODES
from torch_gpuops import gaussian_blur, rgb_to_grayscale

odd_sizes = st.integers(0, 15).map(lambda radius: 2 * radius + 1)


@both_formats
def test_grayscale_is_within_a_level_of_torchvision_and_opencv(device, layout):
    image = photo(130, 176)
    gray = rgb_to_grayscale(placed(image, layout, device))
    assert_within(gray, tv.rgb_to_grayscale(image), 1)
    assert_within(gray[0], cv2.cvtColor(image.permute(1, 2, 0).numpy(), cv2.COLOR_RGB2GRAY), 1)


@given(image_shapes((3, 4), 70), st.sampled_from(SAMPLES), image_layouts, seeds)
def test_grayscale_is_the_weighted_sum(device, shape, dtype, layout, seed):
    image = noise(shape, dtype, seed)
    red, green, blue = image.double().split(1, -3)[:3]
    gray = rgb_to_grayscale(placed(image, layout, device))
    assert gray.dtype == dtype
    assert_within(
        gray,
        0.299 * red + 0.587 * green + 0.114 * blue,
        0.9 if dtype in (torch.uint16, torch.int16) else rounding_of(dtype),
    )


@every_sample_type
def test_greys_stay_as_they_are(device, dtype):
    ramp = (
        (torch.linspace(0, 1, 4096, dtype=torch.float64) * top_of(dtype)).to(dtype).view(1, 64, 64).to(device)
    )
    assert_same_bits(rgb_to_grayscale(ramp.expand(3, -1, -1)), ramp)
    copy = rgb_to_grayscale(ramp)
    assert_same_bits(copy, ramp)
    assert copy.data_ptr() != ramp.data_ptr()


def test_grayscale_keeps_infinity(device):
    assert rgb_to_grayscale(torch.full((3, 1, 1), torch.inf, device=device)).item() == torch.inf


@both_formats
@pytest.mark.parametrize(
    ("size", "sigma"), [([9, 9], [1.7, 1.7]), ([3, 7], [0.8, 2.0]), ([23, 23], [1.0, 1.0])]
)
def test_blur_is_within_a_level_of_torchvision_and_opencv(device, layout, size, sigma):
    image = photo(300, 480)
    blurred = gaussian_blur(placed(image, layout, device), size, sigma)
    assert_within(blurred, tv.gaussian_blur(image, size, sigma), 1)
    assert_within(blurred, by_plane(lambda p: cv2.GaussianBlur(p, size, sigma[0], sigmaY=sigma[1]), image), 1)


def test_blur_has_the_default_sigma_of_torchvision(device):
    image = noise((3, 20, 30), torch.float32)
    assert_within(gaussian_blur(image.to(device), [5, 11]), tv.gaussian_blur(image, [5, 11]), 1e-6)


@given(
    image_shapes((1, 2, 3, 4, 9)),
    st.sampled_from(SAMPLES),
    image_layouts,
    st.tuples(odd_sizes, odd_sizes),
    st.none() | st.tuples(st.floats(0.1, 9), st.floats(0.1, 9)),
    st.sampled_from(list(SCIPY_MODES)),
)
def test_blur_is_well_rounded(device, shape, dtype, layout, size, sigma, mode):
    image = noise(shape, dtype)
    blurred = gaussian_blur(placed(image, layout, device), size, sigma, mode)
    assert blurred.dtype == dtype
    assert_within(blurred, exact_blur(image, size, sigma, mode), rounding_of(dtype))


@both_formats
@pytest.mark.parametrize("dtype", [torch.uint8, torch.float16, torch.float32], ids=str)
def test_blur_around_the_edges_of_tiles(device, layout, dtype):
    for height, width in zip(around(32, 64, 3), around(224, 240, 496), strict=True):
        image = noise((3, height, width), dtype)
        assert_within(
            gaussian_blur(placed(image, layout, device), 9), exact_blur(image, [9, 9]), rounding_of(dtype)
        )


@both_formats
@pytest.mark.parametrize("size", [[65, 5], [67, 193], [193, 3], [195, 401]])
@pytest.mark.parametrize("dtype", [torch.uint8, torch.float32], ids=str)
def test_blur_with_large_kernels(device, layout, size, dtype):
    image = noise((3, 35, 150), dtype)
    assert_within(
        gaussian_blur(placed(image, layout, device), size), exact_blur(image, size), rounding_of(dtype)
    )


@pytest.mark.parametrize(("dtype", "level"), [(torch.uint8, 80), (torch.uint8, 255), (torch.uint16, 65535)])
@pytest.mark.parametrize("shape", [(1, 2, 9), (3, 1, 1)])
@pytest.mark.parametrize("size", [5, 101, 1001])
def test_blur_leaves_a_small_flat_image_alone(device, dtype, level, shape, size):
    image = torch.full(shape, level, dtype=dtype)
    assert_same_bits(gaussian_blur(image.to(device), size), image)


@both_formats
@pytest.mark.parametrize("mode", ["symmetric", "constant"])
@pytest.mark.parametrize("dtype", [torch.uint8, torch.float32, torch.float64], ids=str)
def test_blur_pads_the_tiles_of_a_large_image(device, layout, dtype, mode):
    image = noise((3, 110, 531), dtype)
    for size in ([9, 5], [3, 61]):
        blurred = gaussian_blur(placed(image, layout, device), size, None, mode)
        assert_within(blurred, exact_blur(image, size, None, mode), rounding_of(dtype))


@given(
    image_shapes((1, 2, 9)),
    st.sampled_from(SAMPLES),
    image_layouts,
    st.tuples(odd_sizes, odd_sizes, odd_sizes),
    st.none() | st.tuples(*[st.floats(0.1, 9)] * 3),
    st.sampled_from(list(SCIPY_MODES)),
)
def test_the_blur_of_a_volume_is_well_rounded(device, shape, dtype, layout, size, sigma, mode):
    volume = noise(shape, dtype)
    blurred = gaussian_blur(placed(volume, layout, device), size, sigma, mode)
    assert blurred.dtype == dtype
    assert_within(blurred, exact_blur(volume, size, sigma, mode), rounding_of(dtype))


def test_the_blur_of_a_volume_equals_scipys_default(device):
    volume = noise((40, 50, 60), torch.float32)
    blurred = gaussian_blur(volume.to(device), (17, 17, 17), 2.0, "symmetric")
    assert_within(blurred, scipy.ndimage.gaussian_filter(volume, 2.0), 1e-6)


def test_each_volume_may_have_its_own_sigmas(device):
    for sigma_device in {"cpu", device}:
        check_own_sigmas(device, (3, 9, 20, 30), torch.int16, "contiguous", (5, 3, 7), sigma_device)


def test_a_matrix_is_blurred_as_one_plane(device):
    plane = noise((20, 30), torch.float32).to(device)
    assert_same_bits(gaussian_blur(plane, (5, 3), 1.5), gaussian_blur(plane[None], (5, 3), 1.5)[0])


@pytest.mark.parametrize(
    ("shape", "size", "sigma", "message"),
    [
        ((4, 4), (3, 3, 3), None, r"\[\.\.\., D, H, W\] for three sizes"),
        ((4, 4, 4), (3, 3, 3), (1, 2), "sigma must have 1 or 3 entries"),
        ((4, 4, 4), (3, 3, 3, 3), None, "1, 2 or 3 entries"),
        ((2, 1 << 20, 1 << 20), (3, 3, 3), None, r"at most 2\^29 samples in each slice"),
    ],
)
def test_bad_blurs_of_volumes_are_refused(device, shape, size, sigma, message):
    with pytest.raises(ValueError, match=message):
        gaussian_blur(torch.zeros((), device=device).expand(shape), size, sigma)


def test_a_nan_spreads_no_further_than_the_kernel(device):
    image = torch.rand(1, 40, 40)
    image[0, 20, 20] = torch.nan
    assert gaussian_blur(image.to(device), [5, 3]).isnan().sum() == 15


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64], ids=str)
@pytest.mark.parametrize("shape", [(1, 3, 4), (1, 3, 700)])
def test_a_blur_stays_within_black_and_white(device, dtype, shape):
    ones = torch.ones(shape, dtype=dtype, device=device)
    sigmas = torch.cat([torch.ones(1), 0.3 * 200 ** torch.rand(24)])
    for size in (3, 9, 23, 101, 301):
        one_by_one = torch.stack([gaussian_blur(ones, size, sigma) for sigma in sigmas.tolist()])
        at_once = gaussian_blur(ones.expand(len(sigmas), *shape), size, sigmas[:, None].to(device))
        for blurred in (one_by_one, at_once):
            assert 1 - 32 * torch.finfo(dtype).eps <= blurred.min() <= blurred.max() <= 1


@given(
    image_shapes((1, 3, 9)),
    st.sampled_from(SAMPLES),
    image_layouts,
    st.tuples(odd_sizes, odd_sizes),
    st.booleans(),
)
def test_each_image_may_have_its_own_sigmas(device, shape, dtype, layout, size, on_host):
    check_own_sigmas(device, shape, dtype, layout, size, "cpu" if on_host else device)


@both_formats
@pytest.mark.parametrize(
    ("shape", "size"), [((3, 3, 70, 600), (23, 9)), ((400, 3, 5, 7), (3, 3)), ((2, 2, 40, 60), (301, 5))]
)
def test_own_sigmas_for_wide_images_many_images_and_long_kernels(device, layout, shape, size):
    check_own_sigmas(device, shape, torch.uint8, layout, size, "cpu")


@pytest.mark.parametrize("shape", [(), (1,), (2,), (3, 1), (4, 1, 1), (4, 3, 2)])
def test_a_tensor_of_sigmas_broadcasts(device, shape):
    videos, sigma = noise((4, 3, 2, 9, 11), torch.float32).to(device), 0.5 + torch.rand(shape, device=device)
    pairs = zip(videos.flatten(0, 1), sigma.expand(4, 3, 2).reshape(-1, 2).tolist(), strict=True)
    expected = torch.stack([gaussian_blur(frame, 5, pair) for frame, pair in pairs]).view_as(videos)
    assert_within(gaussian_blur(videos, 5, sigma), expected, 2e-7)
    assert_within(gaussian_blur(videos, 5, as_numpy(sigma)), expected, 2e-7)


@every_sample_type
def test_a_sigma_of_0_in_a_tensor_blurs_nothing(device, dtype):
    images, sigmas = noise((4, 2, 40, 60), dtype), torch.tensor([[0], [-1], [torch.nan], [torch.inf]])
    for bad in sigmas[1:3]:
        with pytest.raises(ValueError, match="sigma must be positive, or 0 for no blur"):
            gaussian_blur(images.to(device), 7, bad)
    if device == "cpu":  # Only on a GPU, where the host cannot check them, do these count as 0.
        sigmas[1:3] = 0
    blurred = gaussian_blur(images.to(device), 7, sigmas.to(device))
    assert_same_bits(blurred[:3], images[:3])
    assert_within(
        blurred[3],
        scipy.ndimage.uniform_filter(images[3].double(), (1, 7, 7), mode="mirror"),
        rounding_of(dtype),
    )
    assert_same_bits(gaussian_blur(images.to(device), 7, torch.tensor(0)), images)


def test_vmap_over_sigmas(device):
    images, sigmas = noise((3, 2, 9, 11), torch.uint8).to(device), torch.tensor([0.5, 1, 2], device=device)
    together = torch.vmap(lambda image, sigma: gaussian_blur(image, 5, sigma))(images, sigmas)
    assert_same_bits(together, gaussian_blur(images, 5, sigmas[:, None]))
    of_one_batch = torch.vmap(lambda sigma: gaussian_blur(images, 5, sigma))(sigmas)
    assert_same_bits(of_one_batch, torch.stack([gaussian_blur(images, 5, sigma) for sigma in sigmas]))


def test_the_operator_tells_a_list_from_a_tensor(device):
    images, blur = noise((2, 1, 9, 11), torch.float32).to(device), torch.ops.gpuops.gaussian_blur
    pairs = torch.tensor([[0.5, 2.0], [3.0, 1.0]], device=device)
    assert_within(blur(images, 5, pairs)[1], blur(images[1], 5, [3.0, 1.0]), 2e-7)
    with pytest.raises(ValueError, match="sigma must be positive"):
        blur(images, 5, [0.0])


@both_formats
@pytest.mark.parametrize("shape", [(300, 5, 7, 7), (700, 2, 1, 30), (2, 12, 50, 45)])
def test_blur_of_feature_maps(device, layout, shape):
    image = noise(shape, torch.float32)
    assert_within(gaussian_blur(placed(image, layout, device), [5, 3]), exact_blur(image, [5, 3]), 1e-6)


def test_the_blur_compiles_to_keep_subnormals_under_fast_math(toolkit):
    """It reads integers as subnormal floats, which a user's --use_fast_math would flush to zero."""
    source = ROOT / "csrc" / "image" / "cuda" / "blur_tiled.cu"
    flags = ["-std=c++20", "--use_fast_math", "--expt-relaxed-constexpr", f"-I{ROOT / 'csrc'}"]
    command = [toolkit.nvcc, *flags, *toolkit.include_flags(), "-ptx", "-o", "/dev/stdout", source]
    ptx = subprocess.check_output(command, text=True)
    kernels = [kernel for kernel in ptx.split(".entry ") if re.match(r"\w*blur_kernelI[ht]", kernel)]
    assert len(kernels) == 6  # Three each for uint8 and uint16.
    assert all(
        "fma.rn.f32" in kernel and not re.search(r"(fma|mul)(\.rn)?\.ftz", kernel) for kernel in kernels
    )
