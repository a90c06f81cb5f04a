"""The transforms of PIL images: modes, depths and alpha."""

import math

import numpy as np
import PIL.Image
import PIL.ImageOps
import pytest
import torch
from torchvision.transforms import v2
from torchvision.transforms.v2.functional import pil_to_tensor, to_pil_image

import torch_gpuops
from tests.support.images import assert_within, noise, photo
from tests.support.transforms import every_transform
from torch_gpuops import transforms


@every_transform
@pytest.mark.parametrize(
    ("mode", "becomes"),
    [("L", "L"), ("1", "L"), ("LA", "LA"), ("RGB", "RGB"), ("RGBA", "RGBA"), ("P", "RGB"), ("CMYK", "RGB")],
)
def test_pil_images_are_worked_on_as_grey_or_rgb(transform, mode, becomes):
    image = to_pil_image(photo(32, 48)).convert(mode)
    result = transform(image)
    assert result.mode == ("RGB" if isinstance(transform, v2.Grayscale) else becomes)
    expected = transform(pil_to_tensor(image.convert(becomes.removesuffix("A"))))
    if isinstance(transform, transforms.LocalEntropy):
        expected = expected / math.log2(13) * 255
    assert_within(pil_to_tensor(result)[: len(expected)], expected, 0.501)


@pytest.mark.parametrize(
    ("stored", "dtype"),
    [("<u2", torch.uint16), (">u2", torch.uint16), ("i4", torch.uint16), ("f4", torch.float32)],
)
def test_deep_pil_images_keep_their_depth(stored, dtype):
    image = noise((1, 20, 30), dtype)
    result = transforms.CLAHE()(PIL.Image.fromarray(image[0].numpy().astype(stored)))
    assert result.mode == {"i4": "I", "f4": "F"}.get(stored, "I;16")
    np.testing.assert_array_equal(result, torch_gpuops.clahe(image)[0])


@every_transform
def test_mode_i_may_hold_any_int32(transform):
    scan = photo(32, 48)[0].int() * 1000 - 70_000
    result = transform(PIL.Image.fromarray(scan.numpy()))
    assert result.mode == ("RGB" if isinstance(transform, v2.Grayscale) else "I")
    assert len(np.unique(result)) > 10
    if not isinstance(transform, (v2.Grayscale, transforms.LocalEntropy)):
        np.testing.assert_array_equal(result, transform(scan))


@pytest.mark.parametrize(
    ("stored", "step", "black"),
    [("f4", 1 / 255, 0), ("f4", 1, 0), ("f4", 9, -1000), ("i4", 1, 0), ("u2", 257, 0)],
)
def test_three_grey_channels_of_a_deep_pil_image_are_not_clipped(stored, step, black):
    levels = np.arange(256).reshape(16, 16)
    result = transforms.Grayscale(3)(PIL.Image.fromarray((levels * step + black).astype(stored)))
    np.testing.assert_array_equal(result, np.dstack([levels] * 3))


@pytest.mark.parametrize("name", ["Grayscale", "GaussianBlur", "RandomEqualize"])
@pytest.mark.parametrize("mode", PIL.Image.MODES)
def test_the_twins_take_every_pil_mode(name, mode):
    arguments = {"GaussianBlur": (3,)}.get(name, (1,))
    assert getattr(transforms, name)(*arguments)(PIL.Image.new(mode, (9, 8))).size == (9, 8)


@pytest.mark.parametrize(
    "transform", [transforms.Equalize(), transforms.CLAHE(grid=1), transforms.ToneMap()], ids=str
)
def test_the_invisible_pixels_of_a_cut_out_are_not_counted(transform):
    visible, canvas = to_pil_image(photo(32, 48) // 2 + 60), PIL.Image.new("RGBA", (150, 32))
    canvas.paste(visible)
    np.testing.assert_array_equal(np.array(transform(canvas))[:, :48, :3], transform(visible))


def test_alpha_is_blurred_but_not_equalized():
    colors, alpha = to_pil_image(photo(32, 48)), to_pil_image(noise((1, 32, 48), torch.uint8) // 2)
    image = PIL.Image.merge("RGBA", [*colors.split(), alpha])
    equalized = transforms.Equalize()(image)
    np.testing.assert_array_equal(equalized.getchannel("A"), alpha)
    np.testing.assert_array_equal(equalized.convert("RGB"), PIL.ImageOps.equalize(colors, alpha))
    ours, theirs = (pil_to_tensor(each.GaussianBlur(5, 1.0)(image)) for each in (transforms, v2))
    assert_within(ours, theirs, 1)


def test_a_transparent_palette_entry_becomes_alpha():
    image = to_pil_image(photo(32, 48)).quantize(8)
    image.info["transparency"] = 2
    np.testing.assert_array_equal(np.array(transforms.CLAHE()(image))[..., 3] == 0, np.array(image) == 2)
