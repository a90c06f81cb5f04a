"""The transforms as torchvision's users meet them. The operators' own values are tested elsewhere."""

import math
import os
import pickle
import subprocess
import sys
from pathlib import Path

import cv2
import numpy as np
import pytest
import scipy.ndimage
import skimage.data
import skimage.filters.rank
import skimage.morphology
import torch
from torch import nn
from torch._dynamo.testing import CompileCounter
from torchvision import tv_tensors
from torchvision.transforms import v2
from torchvision.transforms.v2.functional import pil_to_tensor, to_pil_image

import torch_gpuops
from tests.support import DTYPES, assert_same_bits
from tests.support.images import assert_within, both_formats, by_plane, noise, photo, placed
from tests.support.transforms import EXAMPLES, EYE, every_transform
from torch_gpuops import transforms


def run_python(script, **environment):
    options = {"cwd": Path(__file__).parents[2], "env": os.environ | environment, "timeout": 500}
    return subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, **options)


def test_every_transform_has_an_example():
    assert sorted(type(each).__name__ for each in EXAMPLES) == transforms.__all__


@pytest.mark.parametrize("memory_format", [torch.contiguous_format, torch.channels_last])
def test_median_blur_equals_scipy_in_the_images_format(device, memory_format):
    images = photo(32, 48)[None].to(device).contiguous(memory_format=memory_format)
    result = transforms.MedianBlur((3, 5))(images)
    assert result.is_contiguous(memory_format=memory_format)
    assert (
        result.cpu().numpy() == scipy.ndimage.median_filter(images.cpu(), (1, 1, 3, 5), mode="mirror")
    ).all()
    with pytest.raises(ValueError, match="MedianBlur: the window must be 2-D"):
        transforms.MedianBlur((3, 3, 3))


@every_transform
def test_only_the_images_of_a_sample_change(device, transform):
    image = photo(32, 48).to(device)
    others = {
        "mask": tv_tensors.Mask(image),
        "boxes": tv_tensors.BoundingBoxes([[1, 2, 9, 8]], format="XYXY", canvas_size=(32, 48)),
        "points": tv_tensors.KeyPoints([[3, 4]], canvas_size=(32, 48)),
        "labels": torch.tensor([7]),
        "name": "astronaut",
    }
    images = {"image": tv_tensors.Image(image), "video": tv_tensors.Video(torch.stack([image, image]))}
    result, expected = transform(others | images), transform(image)
    assert all(result[name] is other for name, other in others.items())
    assert [type(each) for each in (expected, result["image"], result["video"])] == [
        torch.Tensor,
        tv_tensors.Image,
        tv_tensors.Video,
    ]
    assert expected.device == image.device and not torch.equal(expected.float(), image.float())
    assert torch.equal(result["image"], expected) and torch.equal(result["video"][1], expected)
    assert_same_bits(image, photo(32, 48))


@every_transform
def test_of_plain_tensors_only_the_first_is_an_image(transform):
    mask, label = tv_tensors.Mask(photo(32, 48)), torch.tensor(3)
    same_mask, image, same_label = transform(mask, photo(32, 48), label)
    assert same_mask is mask and same_label is label
    assert_same_bits(image, transform(photo(32, 48)))


@every_transform
def test_containers_and_pickles(device, transform):
    image = photo(32, 48).to(device)
    expected = transform(image)
    copy = pickle.loads(pickle.dumps(transform))
    assert isinstance(copy, v2.Transform) and not copy.state_dict()
    for pipeline in (v2.Compose([copy]), v2.RandomApply([copy], p=1), nn.Sequential(copy).to(device)):
        assert_same_bits(pipeline(image), expected)


@every_transform
def test_a_transform_compiles_and_refuses_torchscript(device, transform):
    image = photo(32, 48).to(device)
    is_random = isinstance(transform, v2.RandomEqualize)  # It branches on a number that it drew.
    torch.compiler.reset()
    assert_same_bits(
        torch.compile(transform, backend="eager", fullgraph=not is_random)(image), transform(image)
    )
    with pytest.raises(RuntimeError, match="cannot be JIT scripted"):
        transform.__prepare_scriptable__()


@pytest.mark.parametrize(
    ("name", "arguments", "tolerance"),
    [
        ("Grayscale", {}, 1),
        ("Grayscale", {"num_output_channels": 3}, 1),
        ("GaussianBlur", {"kernel_size": 7}, 1),
        ("GaussianBlur", {"kernel_size": (3, 9), "sigma": (1, 4)}, 1),
        ("RandomEqualize", {}, 0),
    ],
)
@pytest.mark.parametrize("channels", [1, 3])
def test_changing_the_import_is_enough(device, name, arguments, tolerance, channels):
    image = photo(40, 56)[:channels]

    def results(module, image):
        torch.manual_seed(1)
        return [getattr(module, name)(**arguments)(image) for _ in range(6)]

    for ours, theirs in zip(results(transforms, image.to(device)), results(v2, image), strict=True):
        assert_within(ours, theirs, tolerance)
    for ours, theirs in zip(*(results(each, to_pil_image(image)) for each in (transforms, v2)), strict=True):
        assert ours.mode == theirs.mode
        assert_within(pil_to_tensor(ours), pil_to_tensor(theirs), tolerance)


@pytest.mark.parametrize("dtype", [dtype for dtype in DTYPES if not dtype.is_floating_point], ids=str)
def test_every_dtype_that_torchvision_takes(device, dtype):
    top = 1 if dtype == torch.bool else min(torch.iinfo(dtype).max, 100_000)
    image = (photo(40, 56).double() / 255 * top).round().to(dtype)
    for name, arguments in [("Grayscale", (3,)), ("GaussianBlur", (5, 1.2))]:
        ours, theirs = (getattr(module, name)(*arguments) for module in (transforms, v2))
        result = ours(image.to(device))
        assert result.dtype == dtype
        assert_within(
            result, theirs(image.double()), 0.51 + top * 1.1e-4
        )  # Its grey weights add up to 0.9999.


@pytest.mark.parametrize("dtype", [torch.int32, torch.int64, torch.uint32, torch.uint64], ids=str)
def test_white_does_not_wrap_around(device, dtype):
    white = torch.tensor(torch.iinfo(dtype).max, dtype=dtype).expand(3, 8, 8)
    for transform in (transforms.Grayscale(3), transforms.GaussianBlur(5)):
        assert_within(transform(white.to(device)), white, torch.iinfo(dtype).max * 1e-15)


@pytest.mark.parametrize("dtype", [torch.int8, torch.int16, torch.int32, torch.int64], ids=str)
def test_random_equalize_of_signed_integers(device, dtype):
    image = v2.functional.to_dtype(photo(200, 300) // 2, dtype, scale=True)
    result = transforms.RandomEqualize(1)(image.to(device))
    assert result.dtype == dtype
    assert_within(result, v2.RandomEqualize(1)(image), 3 * 128 if dtype == torch.int16 else 0)


@pytest.mark.parametrize("dtype", [torch.int8, torch.int16, torch.int32, torch.int64], ids=str)
def test_random_equalize_keeps_negative_integers(device, dtype):
    scan = torch.randint(-100, 40, (1, 90, 100)).to(device, dtype)
    scans = torch.stack([scan, scan.abs()])
    result = transforms.RandomEqualize(1)(scans)
    assert_same_bits(result[0], transforms.Equalize()(scan))
    assert len(result[0].unique()) == 140 and result[1].min() == 0


def test_equalize_keeps_the_levels_of_twelve_bits_in_int32(device):
    image = torch.randint(595, (1, 64, 64), dtype=torch.int32, device=device)
    assert len(transforms.Equalize()(image).unique()) == len(image.unique())


@every_transform
def test_a_matrix_is_a_grey_image(device, transform):
    gray = photo(32, 48)[0].to(device)
    assert_same_bits(transform(gray), transform(gray[None]).squeeze(0))


@pytest.mark.parametrize("shape", [(40, 56), (2, 2, 5, 20, 30), (0, 3, 8, 8), (3, 0, 8)])
@pytest.mark.parametrize("dtype", [torch.uint8, torch.float32], ids=str)
def test_random_equalize_takes_every_shape_that_torchvision_does(device, shape, dtype):
    image = v2.functional.to_dtype(noise(shape, torch.uint8) // 2, dtype, scale=True)
    assert_same_bits(transforms.RandomEqualize(1)(image.to(device)), v2.RandomEqualize(1)(image))


@both_formats
@pytest.mark.parametrize(
    "transform",
    [
        transforms.Grayscale(),
        transforms.Grayscale(3),
        transforms.GaussianBlur(3, 0.8),
        transforms.MedianBlur(3),
        transforms.Opening(2),
    ],
    ids=str,
)
def test_gradients_flow_through(device, layout, transform):
    image = placed(noise((3, 4, 5), torch.float64), layout, device).requires_grad_()
    assert torch.autograd.gradcheck(transform, image, fast_mode=True, nondet_tol=1e-12)
    wrapped = transform(tv_tensors.Image(image))
    assert_within(
        *(torch.autograd.grad(x.square().sum(), image)[0] for x in (wrapped, transform(image))), 1e-12
    )


@pytest.mark.parametrize("transform", [*EXAMPLES[3:-4], transforms.LocalEntropy(normalize=True)], ids=str)
def test_a_gradient_is_never_lost_silently(device, transform):
    result = transform((photo(32, 48) / 255).to(device).requires_grad_())
    with pytest.raises(RuntimeError, match="detach"):
        result.sum().backward()


def test_a_grey_image_keeps_its_gradient_through_red_eye_removal():
    image = torch.rand(1, 4, 5, requires_grad=True)
    assert (torch.autograd.grad(transforms.RemoveRedEye()(image).sum(), image)[0] == 1).all()


def test_black_white_and_bins_are_passed_on(device):
    image, window = (
        torch.randint(-1024, 3072, (1, 40, 56), dtype=torch.int16, device=device),
        {"min": -160, "max": 240},
    )
    for transform in (transforms.Equalize(**window), transforms.RandomEqualize(1, **window)):
        assert_same_bits(transform(image), torch_gpuops.equalize(image, **window))
    assert_same_bits(transforms.Equalize()(image), torch_gpuops.equalize(image))
    assert_same_bits(
        transforms.CLAHE(3, 2, bins=32, **window)(image), torch_gpuops.clahe(image, 3, 2, bins=32, **window)
    )


def test_a_compiled_blur_draws_new_sigmas_in_one_graph(device):
    image, transform, counter = photo(32, 48).to(device), transforms.GaussianBlur(5), CompileCounter()
    torch.compiler.reset()

    def results(function):
        torch.manual_seed(1)
        return torch.stack([function(image) for _ in range(12)])

    compiled = results(torch.compile(transform, backend=counter))
    assert counter.frame_count == 1
    assert len(compiled.cpu().unique(dim=0)) > 6
    assert_same_bits(compiled, results(transform))


@both_formats
def test_three_grey_channels_keep_the_memory_format(device, layout):
    image = placed(photo(8, 9), layout, device)
    gray = transforms.Grayscale(3)(image)
    assert gray.stride() == image.stride()


def test_clahe_and_entropy_pass_their_arguments_on(device):
    image, disk = photo(40, 56), skimage.morphology.disk(2)
    clahe = transforms.CLAHE(clip_limit=4, grid=(2, 7))(image.to(device))
    assert_within(clahe, by_plane(cv2.createCLAHE(4, (7, 2)).apply, image), 1)
    for window, arguments in ((disk, {"footprint": disk}), (np.ones((3, 7)), {"kernel_size": (3, 7)})):
        bits = by_plane(lambda plane, window=window: skimage.filters.rank.entropy(plane, window), image // 32)
        assert_within(transforms.LocalEntropy(**arguments, bins=8)(image.to(device)), bits, 1e-5)


@pytest.mark.parametrize(
    ("dtype", "size", "bins", "most"),
    [
        (torch.uint8, 3, None, 9),
        (torch.uint8, 5, 4, 4),
        (torch.uint8, 17, None, 256),
        (torch.uint16, 17, None, 289),
        (torch.float32, 17, None, 256),
    ],
)
def test_normalized_entropy_is_a_share_of_the_most_possible(device, dtype, size, bins, most):
    image = noise((1, 24, 24), dtype).to(device)
    bits = torch_gpuops.local_entropy(image, size, bins=bins)
    assert_within(
        transforms.LocalEntropy(size, bins=bins, normalize=True)(image), bits / math.log2(most), 1e-6
    )


@pytest.mark.parametrize("dtype", [torch.uint8, torch.uint16, torch.int16], ids=str)
def test_tone_map_of_integers_keeps_their_dtype(device, dtype):
    image, top = noise((3, 20, 30), dtype).to(device), torch.iinfo(dtype).max
    mapped = transforms.ToneMap()(image)
    assert mapped.dtype == dtype
    assert_within(mapped, torch_gpuops.tone_map(image.float() / top) * top, 0.51)


def test_a_template_may_be_a_pil_image_and_has_the_operators_defaults():
    expected = torch_gpuops.remove_red_eye(photo(32, 48), EYE)
    assert_same_bits(transforms.RemoveRedEye(to_pil_image(EYE))(photo(32, 48)), expected)


@pytest.mark.parametrize("name", ["astronaut", "chelsea", "coffee", "rocket", "camera"])
def test_the_drawn_eye_is_not_found_in_photos_without_red_eyes(device, name):
    image = torch.from_numpy(np.atleast_3d(getattr(skimage.data, name)())).permute(2, 0, 1)
    assert_same_bits(transforms.RemoveRedEye()(image.to(device)), image)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: transforms.Grayscale(2), "num_output_channels must be 1 or 3, got 2"),
        (lambda: transforms.GaussianBlur(4), "odd"),
        (lambda: transforms.LocalEntropy((3, 3, 3)), "must be 2-D"),
        (lambda: transforms.LocalEntropy(footprint=torch.ones(3, 3, 3)), "must be 2-D"),
        (lambda: transforms.RemoveRedEye(torch.ones(5, 5, 3)), r"\[3, h, w\], got \[5, 5, 3\]"),
        (lambda: transforms.RemoveRedEye(pupil_radius=0), "pupil_radius must be from 1"),
        (lambda: transforms.CLAHE(-1)(photo(8, 8)), "clip_limit must be"),
    ],
)
def test_bad_arguments_are_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def test_only_the_transforms_need_torchvision():
    script = "import sys; sys.modules['torchvision'] = None; import torch_gpuops; print('imported')"
    child = run_python(script + "; import torch_gpuops.transforms")
    assert child.stdout == "imported\n"
    assert "torch_gpuops.transforms needs torchvision" in child.stderr


LOADERS = """
import torch
from torch.utils.data import DataLoader
from torch_gpuops.transforms import LocalEntropy

images = torch.randint(256, (4, 3, 200, 200), dtype=torch.uint8)
transform = LocalEntropy(3)

def start(method, workers):
    options = dict(collate_fn=transform, num_workers=workers, multiprocessing_context=method)
    return iter(DataLoader(list(images), batch_size=None, **options))

cold = [start("fork", 2), start("spawn", 1)]
results = [torch.stack(list(loader)) for loader in cold]
expected = transform(images)  # From here on, a fork inherits the library and a used thread pool.
results.append(torch.stack(list(start("fork", 2))))
print([torch.equal(result, expected) for result in results])
"""


@pytest.mark.cold
def test_forked_and_spawned_workers_share_one_build_in_a_cold_cache(tmp_path):
    child = run_python(LOADERS, TORCH_GPUOPS_CACHE=str(tmp_path), TORCH_GPUOPS_CXXFLAGS="-O0")
    assert child.stdout == "[True, True, True]\n", child.stderr
    assert child.stderr.count("torch_gpuops: building") == 1


@pytest.mark.parametrize("built_on", ["meta", "cpu"])
@pytest.mark.parametrize(
    "make",
    [
        transforms.RemoveRedEye,
        lambda: transforms.RemoveRedEye(EYE),
        lambda: transforms.LocalEntropy(footprint=skimage.morphology.disk(2)),
    ],
    ids=["drawn eye", "given eye", "footprint"],
)
def test_settings_outlive_the_meta_device(device, make, built_on):
    with torch.device(built_on):
        model = nn.Sequential(make())
    model.to("meta").to_empty(device=device).load_state_dict({})
    (setting,), (expected,) = model.buffers(), make().buffers()
    assert setting.device.type == device
    assert_same_bits(setting, expected)
