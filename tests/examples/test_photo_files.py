"""The examples' reader, on files that other libraries write here in the forms that people have."""

import io
import os

import cv2
import numpy as np
import PIL.Image
import PIL.ImageOps
import pytest
import tifffile
import torch

from examples.photo_files import Photo, read, write_png
from tests.support.images import assert_within
from tests.support.photos import (
    DEEP,
    RADIANCE,
    RGB,
    orientation,
    pixels_in,
    png_of,
    write_exr,
    write_with_openimageio,
)

pytest.importorskip("OpenImageIO")
pytest.importorskip("pyvips")


@pytest.mark.parametrize(
    ("name", "mode", "seen_as"),
    [
        ("a.png", "L", "L"),
        ("a.png", "1", "L"),
        ("a.png", "LA", "LA"),
        ("a.png", "RGBA", "RGBA"),
        ("a.png", "P", "RGB"),
        ("a.gif", "P", "RGB"),
        ("a.tga", "LA", "LA"),
        ("a.tga", "RGBA", "RGBA"),
        ("a.jp2", "RGBA", "RGBA"),
        ("a.pgm", "L", "L"),
        ("a.tif", "RGBA", "RGBA"),
        ("a.tif", "1", "L"),
        ("a.tif", "LA", "LA"),
        ("a.bmp", "RGB", "RGB"),
    ],
)
def test_8_bit_modes(tmp_path, name, mode, seen_as):
    image = PIL.Image.fromarray(np.dstack([RGB, RGB[::-1, :, 0]]))
    image = (image if "A" in mode else image.convert("RGB")).convert(mode)
    image.save(tmp_path / name)
    np.testing.assert_array_equal(pixels_in(tmp_path / name), np.atleast_3d(image.convert(seen_as)))


@pytest.mark.parametrize("name", ["a.avif", "saved from the web.jpg", "no extension"])
def test_avif_is_read_upright_under_any_name(tmp_path, name):
    stored = PIL.Image.fromarray(np.rot90(RGB))
    stored.save(tmp_path / name, "AVIF", exif=orientation(6), quality=100, subsampling="4:4:4")
    assert_within(torch.from_numpy(pixels_in(tmp_path / name)), RGB, 3)


@pytest.mark.parametrize("pixels", [RGB, DEEP[..., :3]], ids=["8 bits", "16 bits"])
def test_jpeg_xl_is_read(tmp_path, pixels):
    write_with_openimageio(tmp_path / "a.jxl", pixels)
    found = pixels_in(tmp_path / "a.jxl")
    assert found.dtype == pixels.dtype
    # The decoder's profile for sRGB and libvips's differ a little.
    np.testing.assert_allclose(found, pixels.astype(float), atol=np.iinfo(pixels.dtype).max / 200)


@pytest.mark.parametrize("name", ["a.tif", "a.bmp"])
def test_a_png_under_the_wrong_name_is_read(tmp_path, name):
    (tmp_path / name).write_bytes(png_of(RGB))
    np.testing.assert_array_equal(pixels_in(tmp_path / name), RGB)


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


@pytest.mark.parametrize("dtype", [np.int16, np.int32, np.float32, np.float64])
def test_a_ct_slice_is_taken_over_its_own_range(tmp_path, dtype):
    hounsfield = np.arange(-1024, 3072).reshape(64, 64)
    tifffile.imwrite(tmp_path / "a.tif", hounsfield.astype(dtype))
    np.testing.assert_allclose(
        pixels_in(tmp_path / "a.tif")[..., 0], (hounsfield + 1024) / 4095 * 65535, atol=0.5
    )
    assert read(tmp_path / "a.tif").note == "-1024 is taken as black, and 3071 as white"


@pytest.mark.parametrize("outlier", [-3e38, 1e9, np.nan])
@pytest.mark.parametrize("unit", [1e-9, 1, 1e4])
def test_an_outlier_does_not_flatten_measurements_of_any_unit(tmp_path, unit, outlier):
    measured = np.linspace(2, 5, 1000, dtype=np.float32).reshape(10, 100) * unit
    measured[5, 50] = outlier
    tifffile.imwrite(tmp_path / "a.tif", measured)
    assert len(np.unique(pixels_in(tmp_path / "a.tif"))) >= 999


@pytest.mark.parametrize("way", ["packed", "uint16", "int16", "int32", "float32"])
def test_a_12_bit_tiff_is_not_black(tmp_path, way):
    levels = np.arange(4096).reshape(64, 64)
    expected = levels / 4095 * 65535
    if way == "packed":
        attributes = [("oiio:BitsPerSample", 12)]
        write_with_openimageio(tmp_path / "a.tif", expected.round().astype(np.uint16), attributes=attributes)
    else:
        tifffile.imwrite(tmp_path / "a.tif", (levels / 65535 if way == "float32" else levels).astype(way))
    np.testing.assert_allclose(pixels_in(tmp_path / "a.tif")[..., 0], expected, atol=1)


@pytest.mark.parametrize("outlier", [1.001, -0.001, 50])
def test_one_float_outside_0_and_1_changes_no_other_pixel(tmp_path, outlier):
    fractions = np.float32(RGB / 255)
    fractions[3, 4, 1] = outlier
    tifffile.imwrite(tmp_path / "a.tif", fractions, photometric="rgb")
    np.testing.assert_allclose(pixels_in(tmp_path / "a.tif"), fractions.clip(0, 1) * 65535, atol=0.51)
    np.testing.assert_array_equal(pixels_in(tmp_path / "a.tif", floats_are_radiance=True), fractions)


def test_an_8_bit_picture_held_in_floats_keeps_its_look(tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", np.float64(RGB), photometric="rgb")
    np.testing.assert_array_equal(pixels_in(tmp_path / "a.tif"), RGB.astype(np.uint16) * 257)


@pytest.mark.parametrize("grey", [RGB[..., 0], DEEP[..., 0]], ids=["8 bits", "16 bits"])
def test_a_tiff_whose_white_is_0(tmp_path, grey):
    tifffile.imwrite(tmp_path / "a.tif", ~grey, photometric="miniswhite")
    np.testing.assert_array_equal(pixels_in(tmp_path / "a.tif")[..., 0], grey)


@pytest.mark.parametrize("name", ["a.tif", "a.gif", "a.webp", "a.png"])
def test_a_stack_or_an_animation_is_refused_unless_a_frame_is_chosen(tmp_path, name):
    first, *others = (PIL.Image.new("RGB", (5, 4), (level, 0, 0)) for level in (10, 20, 30))
    first.save(tmp_path / name, save_all=True, append_images=others, lossless=True)
    with pytest.raises(ValueError, match=r"3 frames\. Choose one"):
        read(tmp_path / name)
    with pytest.raises(ValueError, match="no frame 3"):
        read(tmp_path / name, 3)
    assert (pixels_in(tmp_path / name, 0)[..., 0] == 10).all()
    if name == "a.png":
        with pytest.raises(ValueError, match="only frame 0"):
            read(tmp_path / name, 2)
    else:
        assert (pixels_in(tmp_path / name, 2)[..., 0] == 30).all()


def test_a_tiffs_thumbnail_and_pyramid_are_not_frames(tmp_path):
    with tifffile.TiffWriter(tmp_path / "a.tif") as file:
        for step in (4, 1, 2):
            file.write(RGB[::step, ::step])
    np.testing.assert_array_equal(pixels_in(tmp_path / "a.tif"), RGB)


def test_a_rendered_cut_out_keeps_its_alpha_unless_it_glows(tmp_path):
    alpha = np.float32([[1, 0.5, 0]])
    write_exr(tmp_path / "cut-out.exr", Y=8 * alpha, A=alpha)
    found = read(tmp_path / "cut-out.exr")
    assert (found.colors.tolist(), found.alpha.tolist()) == ([[[8, 8, 0]]], [[[65535, 32768, 0]]])
    write_exr(tmp_path / "flame.exr", Y=8 * alpha + 1, A=alpha)
    assert pixels_in(tmp_path / "flame.exr").tolist() == [[[9], [5], [1]]]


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


@pytest.mark.parametrize(
    "file_format", ["JPEG", "PNG", "TIFF", "BMP", "GIF", "WEBP", "AVIF", "JPEG2000", "PPM"]
)
def test_a_file_that_is_cut_off_is_refused(tmp_path, file_format):
    path = tmp_path / f"a.{file_format.replace('JPEG2000', 'jp2')}"
    path.write_bytes(saved_as(file_format)[:-100])
    with pytest.raises(ValueError, match="cut off"):
        read(path)


def test_files_that_cannot_be_shown_say_why(tmp_path):
    write_exr(tmp_path / "depth.exr", Z=RADIANCE[..., 0])
    tifffile.imwrite(tmp_path / "lzma.tif", RGB, compression="lzma")
    tifffile.imwrite(tmp_path / "stains.tif", DEEP, photometric="minisblack", planarconfig="contig")
    tifffile.imwrite(tmp_path / "imagej.tif", np.stack([DEEP[..., 0]] * 5), imagej=True, truncate=True)
    tifffile.imwrite(tmp_path / "photo.NEF", RGB)
    image = PIL.Image.fromarray(RGB)
    image.save(tmp_path / "a.pcx")
    image.convert("CMYK").save(tmp_path / "inks.jp2")
    image.convert("LAB").save(tmp_path / "lab.tif")
    PIL.Image.new("RGBA", (3, 3)).save(tmp_path / "blank.png")
    causes = {
        "depth.exr": "needs channels R, G and B, or Y alone, but has Z",
        "lzma.tif": "LZMA.*save it from one as PNG",
        "stains.tif": "4 channels that are not colors",
        "imagej.tif": "5 frames",
        "photo.NEF": "raw file",
        "a.pcx": "not an image of a format that is read",
        "inks.jp2": "it is CMYK",
        "lab.tif": "Lab of 8 bits",
        "blank.png": "every pixel of it is transparent",
    }
    for name, cause in causes.items():
        with pytest.raises(ValueError, match=cause):
            read(tmp_path / name)


@pytest.mark.parametrize("channels", [1, 2, 3, 4])
def test_what_is_written_is_a_png_under_any_name(tmp_path, channels):
    path = tmp_path / os.fsdecode(b"\xe9t\xe9") / "100%d <UDIM>[page=1].png"
    pixels = (DEEP[..., :channels] >> 8).astype(np.uint8)
    write_png(path, Photo.of(pixels))
    np.testing.assert_array_equal(np.atleast_3d(PIL.Image.open(path, formats=["PNG"])), pixels)
    np.testing.assert_array_equal(pixels_in(path), pixels)
