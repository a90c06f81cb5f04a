"""threshold_otsu, against scikit-image."""

from math import inf, nan

import numpy as np
import pytest
import skimage.data
import skimage.filters
import torch

from tests.support import DTYPES, FLOATS, INTEGERS
from torch_gpuops import threshold_otsu

PHOTO = skimage.data.astronaut().transpose(2, 0, 1)[:, :256, :300].copy()
DEEP = PHOTO.astype(np.uint16) * 12 + np.random.default_rng(0).integers(12, size=PHOTO.shape, dtype=np.uint16)
PLANES = {
    "photo": PHOTO,
    "few levels": PHOTO // 64 * 50 + 7,
    "int8": PHOTO.view(np.int8),
    "uint16": DEEP,
    "int16": DEEP.astype(np.int16) - 1000,
    "small int16": DEEP[:, ::4, ::4].astype(np.int16) - 1000,
    "int32": DEEP.astype(np.int32) * 50 - 70_000,
    "float32": DEEP.astype(np.float32) / 7 - 100,
    "float64": np.sqrt(DEEP.astype(np.float64)),
}


@pytest.mark.parametrize("kind", PLANES)
def test_each_plane_equals_scikit_image(device, kind):
    planes = torch.from_numpy(PLANES[kind])
    levels = threshold_otsu(planes.to(device))
    assert levels.dtype == planes.dtype
    expected = [skimage.filters.threshold_otsu(plane) for plane in PLANES[kind]]
    np.testing.assert_allclose(levels.cpu(), expected, rtol=1e-6 if planes.is_floating_point() else 0)


def test_a_volume_equals_scikit_image(device):
    assert threshold_otsu(torch.from_numpy(PHOTO).to(device), ndim=3) == skimage.filters.threshold_otsu(PHOTO)


@pytest.mark.parametrize("dtype", INTEGERS, ids=str)
def test_integers_at_the_ends_of_their_range(device, dtype):
    least, greatest = torch.iinfo(dtype).min, torch.iinfo(dtype).max
    images = [[[least, least, greatest, greatest]], [[greatest - step for step in (9, 8, 1, 0)]]]
    assert threshold_otsu(torch.tensor(images, dtype=dtype).to(device)).tolist() == [least, greatest - 8]


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_an_image_of_one_value_gives_that_value(device, dtype):
    values = torch.tensor([0, 90, 1e-20], dtype=torch.float64).to(dtype)
    assert threshold_otsu(values.to(device)[:, None, None].expand(-1, 5, 7)).tolist() == values.tolist()


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64], ids=str)
def test_it_parts_two_neighbouring_floats(device, dtype):
    dark = 1 + torch.finfo(dtype).eps * torch.arange(2, dtype=dtype, device=device)
    images = torch.stack([dark, dark + torch.finfo(dtype).eps], -1)[:, None]
    assert threshold_otsu(images).equal(dark)


def test_a_mask_is_its_own_foreground(device):
    assert threshold_otsu(torch.eye(3, dtype=torch.bool, device=device)).item() is False


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
def test_nan_and_the_infinities_are_left_out(device, dtype):
    planes = torch.from_numpy(PHOTO[:2]).to(dtype)
    planes[0, 0, :3], planes[1] = torch.tensor([nan, inf, -inf]), nan
    level, none = threshold_otsu(planes.to(device)).tolist()
    finite = planes[0][planes[0].isfinite()].float().numpy()
    assert level == pytest.approx(skimage.filters.threshold_otsu(finite)) and np.isnan(none)


@pytest.mark.parametrize("kind", ["photo", "small int16", "int32", "float32"])
def test_compiled_mapped_and_captured(device, kind):
    planes = torch.from_numpy(PLANES[kind][:, :40, :50]).to(device)
    expected = threshold_otsu(planes)
    torch.compiler.reset()
    assert torch.compile(threshold_otsu, backend="aot_eager", fullgraph=True, dynamic=True)(planes).equal(
        expected
    )
    assert torch.vmap(threshold_otsu)(planes).equal(expected)
    assert threshold_otsu(planes[:0]).shape == (0,)
    if device == "cuda":
        with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
            levels = threshold_otsu(planes)
        planes.copy_(planes.flip(0))
        graph.replay()
        assert levels.equal(expected.flip(0))


def test_it_may_choose_pixels_under_torch_func(device):
    images = torch.rand(2, 5, 5, device=device)
    gradient = torch.vmap(torch.func.grad(lambda image: (image * (image > threshold_otsu(image))).sum()))
    assert gradient(images).equal((images > threshold_otsu(images)[:, None, None]).float())
    with pytest.raises(RuntimeError, match=r"gpuops\.threshold_otsu has no gradient"):
        torch.func.grad(threshold_otsu)(images[0])


def test_a_gradient_is_never_lost_silently(device):
    level = threshold_otsu(torch.rand(5, 5, device=device, requires_grad=True))
    with pytest.raises(RuntimeError, match=r"gpuops\.threshold_otsu has no gradient"):
        level.backward()


@pytest.mark.parametrize(
    ("input", "ndim", "error", "message"),
    [
        ([[1]], 2, TypeError, "input must be a tensor, got list"),
        (torch.zeros(2, 2, dtype=torch.complex64), 2, TypeError, "input must be real, got complex64"),
        (torch.zeros(2, 2), 1, ValueError, "ndim must be 2 or 3, got 1"),
        (torch.zeros(2, 2), 3, ValueError, r"input must be \[..., D, H, W\], got \[2, 2\]"),
        (torch.zeros(2, 0), 2, ValueError, "input must have a pixel in each image"),
    ],
)
def test_bad_arguments_are_named(input, ndim, error, message):
    with pytest.raises(error, match=f"gpuops.threshold_otsu: {message}"):
        threshold_otsu(input, ndim=ndim)
