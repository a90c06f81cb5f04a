"""The examples' reader, on files that other libraries write here in the forms that people have."""

import io
import os

import cv2
import numpy as np
import PIL.Image
import PIL.ImageCms
import PIL.ImageOps
import pytest
import tifffile
import torch

from examples.photo_files import Photo, read, write_png

from .image_support import assert_within
from .photo_support import DEEP, RADIANCE, RGB, orientation, pixels_in, png_of, write_exr

pytest.importorskip("OpenImageIO")


@pytest.mark.parametrize(
    ("name", "mode", "seen_as"),
    [
        ("a.png", "L", "L"),
        ("a.png", "1", "L"),
        ("a.png", "LA", "LA"),
        ("a.png", "RGBA", "RGBA"),
        ("a.png", "P", "RGB"),
        ("a.gif", "P", "RGBA"),
        ("a.tga", "LA", "LA"),
        ("a.tga", "RGBA", "RGBA"),
        ("a.jp2", "RGBA", "RGBA"),
        ("a.pgm", "L", "L"),
        ("a.tif", "RGBA", "RGBA"),
        ("a.tif", "1", "L"),
        ("a.bmp", "RGB", "RGB"),
    ],
)
def test_8_bit_modes(tmp_path, name, mode, seen_as):
    image = PIL.Image.fromarray(np.dstack([RGB, RGB[::-1, :, 0]]))
    image = (image if "A" in mode else image.convert("RGB")).convert(mode)
    image.save(tmp_path / name)
    np.testing.assert_array_equal(pixels_in(tmp_path / name), np.atleast_3d(image.convert(seen_as)))


def test_a_cmyk_jpeg_is_not_inverted_even_under_the_wrong_name(tmp_path):
    PIL.Image.fromarray(RGB).convert("CMYK").save(tmp_path / "a.png", "JPEG", quality=100)
    with pytest.warns(UserWarning, match="For true colors, save it as RGB"):
        assert_within(torch.from_numpy(pixels_in(tmp_path / "a.png")), RGB, 3)


@pytest.mark.parametrize("name", ["a.png", "a.jpg", "a.tif", "a.webp"])
def test_a_color_profile_is_applied_and_a_broken_one_ignored(tmp_path, name):
    least_loss = {"a.jpg": {"quality": 100, "subsampling": 0}, "a.webp": {"lossless": True}}.get(name, {})
    srgb = PIL.ImageCms.ImageCmsProfile(PIL.ImageCms.createProfile("sRGB")).tobytes()
    swapped = srgb.replace(b"rXYZ", b"....").replace(b"bXYZ", b"rXYZ").replace(b"....", b"bXYZ")
    for profile, expected in ((swapped, RGB[..., ::-1]), (b"junk", RGB)):
        PIL.Image.fromarray(RGB).save(tmp_path / name, icc_profile=profile, **least_loss)
        assert_within(torch.from_numpy(pixels_in(tmp_path / name)), expected, 4 if name == "a.jpg" else 1)


@pytest.mark.parametrize("name", ["a.png", "a.tif"])
@pytest.mark.parametrize("stored", [RGB, RGB[..., 0], DEEP[..., 0]], ids=["color", "grey", "16 bits"])
@pytest.mark.parametrize("code", range(1, 9))
def test_photos_are_turned_upright(tmp_path, name, stored, code):
    image = PIL.Image.fromarray(stored)
    image.save(tmp_path / name, exif=orientation(code))
    upright = PIL.ImageOps.exif_transpose(PIL.Image.open(io.BytesIO(png_of(stored, code))))
    np.testing.assert_array_equal(pixels_in(tmp_path / name), np.atleast_3d(upright))


def test_a_phones_jpeg_is_turned_upright(tmp_path):
    PIL.Image.fromarray(np.rot90(RGB)).save(
        tmp_path / "a.jpg", exif=orientation(6), quality=100, subsampling=0
    )
    assert_within(torch.from_numpy(pixels_in(tmp_path / "a.jpg")), RGB, 4)


def test_radiance_and_float_tiff_files_are_true_floats(tmp_path):
    cv2.imwrite(str(tmp_path / "a.hdr"), RADIANCE[..., ::-1])
    # A pixel's channels have 8 bits each, under one exponent.
    assert (abs(pixels_in(tmp_path / "a.hdr") - RADIANCE) <= RADIANCE.max(2, keepdims=True) / 128).all()
    tifffile.imwrite(tmp_path / "a.tif", RADIANCE, photometric="rgb")
    np.testing.assert_array_equal(pixels_in(tmp_path / "a.tif"), RADIANCE)
    tifffile.imwrite(tmp_path / "a.tif", (DEEP[..., 0] / 65535).astype(np.float32))
    np.testing.assert_array_equal(pixels_in(tmp_path / "a.tif"), DEEP[..., :1])


def test_nan_does_not_make_a_float_tiff_hdr(tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", np.float32([[0.2, np.nan, 1]]))
    assert read(tmp_path / "a.tif").colors.tolist() == [[[13107, 0, 65535]]]


@pytest.mark.parametrize(("name", "pixels"), [("a.ppm", DEEP[..., :3]), ("a.pfm", RADIANCE)])
def test_deep_netpbm_files_keep_every_bit(tmp_path, name, pixels):
    cv2.imwrite(str(tmp_path / name), pixels[..., ::-1])
    np.testing.assert_array_equal(pixels_in(tmp_path / name), pixels)


@pytest.mark.parametrize("dtype", [np.int8, np.int16, np.int32])
def test_signed_tiffs_are_read_unless_a_value_is_negative(tmp_path, dtype):
    tifffile.imwrite(tmp_path / "a.tif", dtype([[7, 127]]))
    assert read(tmp_path / "a.tif").colors.tolist() == [[[7, 127]]]
    tifffile.imwrite(tmp_path / "a.tif", dtype([[-7, 9]]))
    with pytest.raises(ValueError, match="-7 to 9"):
        read(tmp_path / "a.tif")


def test_a_tiff_may_have_its_planes_apart(tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", DEEP[..., :3].transpose(2, 0, 1), photometric="rgb", planarconfig=2)
    np.testing.assert_array_equal(pixels_in(tmp_path / "a.tif"), DEEP[..., :3])


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
@pytest.mark.parametrize(("alpha", "factor"), [("assocalpha", 3), ("unassalpha", 1)])
def test_only_premultiplied_colors_are_divided_by_alpha(tmp_path, dtype, alpha, factor):
    third = np.iinfo(dtype).max // 3
    stored = dtype([[[10, 20, third, third], [0, 0, 0, 0]]])
    tifffile.imwrite(tmp_path / "a.tif", stored, photometric="rgb", extrasamples=[alpha])
    np.testing.assert_array_equal(pixels_in(tmp_path / "a.tif"), stored * [factor, factor, factor, 1])


def test_the_padding_of_a_32_bit_bmp_is_not_alpha(tmp_path):
    PIL.Image.fromarray(np.dstack([RGB, 0 * RGB[..., 0]])).save(tmp_path / "a.bmp")
    np.testing.assert_array_equal(pixels_in(tmp_path / "a.bmp"), RGB)


def test_a_photo_of_200_megapixels_is_read(tmp_path):
    image = PIL.Image.new("L", (16320, 12240), 40)
    image.paste(200, (16000, 12000, 16320, 12240))
    image.save(tmp_path / "a.jpg")
    colors = read(tmp_path / "a.jpg").colors
    assert colors.shape == (1, 12240, 16320) and (colors[0, 0, 0], colors[0, -1, -1]) == (40, 200)


def test_a_jpeg_with_a_harmless_quirk_is_read(tmp_path):
    clean = saved_as("JPEG")
    (tmp_path / "clean.jpg").write_bytes(clean)
    (tmp_path / "padded.jpg").write_bytes(clean[:-2] + bytes(40) + clean[-2:] + b"a motion photo's video")
    np.testing.assert_array_equal(pixels_in(tmp_path / "padded.jpg"), pixels_in(tmp_path / "clean.jpg"))


def saved_as(file_format):
    file = io.BytesIO()
    PIL.Image.fromarray(RGB).save(file, file_format)
    return file.getvalue()


@pytest.mark.parametrize("file_format", ["JPEG", "PNG", "TIFF", "BMP", "GIF", "WEBP", "JPEG2000", "PPM"])
def test_a_file_that_is_cut_off_is_refused(tmp_path, file_format):
    (tmp_path / "a").write_bytes(saved_as(file_format)[:-100])
    with pytest.raises(ValueError, match="cut off"):
        read(tmp_path / "a")


def test_files_that_cannot_be_shown_say_why(tmp_path):
    write_exr(tmp_path / "depth.exr", Z=RADIANCE[..., 0])
    tifffile.imwrite(tmp_path / "negative.tif", DEEP[..., 0], photometric="miniswhite")
    tifffile.imwrite(tmp_path / "lzma.tif", RGB, compression="lzma")
    PIL.Image.fromarray(RGB).save(tmp_path / "a.pcx")
    causes = {
        "depth.exr": "needs channels R, G and B, or Y alone, but has Z",
        "negative.tif": "Save it with black as 0",
        "lzma.tif": "LZMA.*save it from one as PNG",
        "a.pcx": "not an image that OpenImageIO reads.*save it from one as PNG",
    }
    for name, cause in causes.items():
        with pytest.raises(ValueError, match=cause):
            read(tmp_path / name)


@pytest.mark.parametrize("channels", [1, 2, 3, 4])
def test_what_is_written_is_a_png_under_any_name(tmp_path, channels):
    path = tmp_path / os.fsdecode(b"\xe9t\xe9") / "100%d <UDIM>.png"
    pixels = (DEEP[..., :channels] >> 8).astype(np.uint8)
    write_png(path, Photo.of(pixels))
    np.testing.assert_array_equal(np.atleast_3d(PIL.Image.open(path, formats=["PNG"])), pixels)
    np.testing.assert_array_equal(pixels_in(path), pixels)
