"""The examples' reader gives sRGB, from files of any depth that have other colors."""

import io
import struct

import numpy as np
import PIL.Image
import PIL.ImageCms
import PIL.PngImagePlugin
import pytest
import tifffile

from examples.photo_files import read
from tests.support.photos import RADIANCE, RGB, pixels_in, write_exr

pytest.importorskip("OpenImageIO")
pyvips = pytest.importorskip("pyvips")

SRGB = PIL.ImageCms.ImageCmsProfile(PIL.ImageCms.createProfile("sRGB")).tobytes()
# Under this profile, the first channel is blue and the last is red.
SWAPPED = SRGB.replace(b"rXYZ", b"....").replace(b"bXYZ", b"rXYZ").replace(b"....", b"bXYZ")
DEEP_RGB = RGB.astype(np.uint16) * 257


def assert_looks_like(path, expected, levels):
    """`expected` and `levels` are on the scale of 8 bits."""
    found = pixels_in(path)
    np.testing.assert_allclose(found * (255 / np.iinfo(found.dtype).max), expected, rtol=0, atol=levels)


def converted_by_pillow(image, profile):
    """The relative colorimetric intent, with black point compensation, is what photo editors use."""
    options = {"renderingIntent": 1, "flags": PIL.ImageCms.Flags.BLACKPOINTCOMPENSATION, "outputMode": "RGB"}
    return np.asarray(PIL.ImageCms.profileToProfile(image, io.BytesIO(profile), io.BytesIO(SRGB), **options))


@pytest.mark.parametrize("name", ["a.png", "a.jpg", "a.tif", "a.webp", "a.avif"])
def test_a_color_profile_is_applied_and_a_broken_one_ignored(tmp_path, name):
    least_loss = {
        "a.jpg": {"quality": 100, "subsampling": 0},
        "a.webp": {"lossless": True},
        "a.avif": {"quality": 100, "subsampling": "4:4:4"},
    }.get(name, {})
    for profile, expected in ((SWAPPED, RGB[..., ::-1]), (b"junk", RGB)):
        PIL.Image.fromarray(RGB).save(tmp_path / name, icc_profile=profile, **least_loss)
        assert_looks_like(tmp_path / name, expected, 4 if "quality" in least_loss else 1)


@pytest.mark.parametrize("stored", [DEEP_RGB, np.float32(RGB / 255)], ids=["16 bits", "floats"])
def test_a_deep_tiffs_profile_is_applied(tmp_path, stored):
    tifffile.imwrite(tmp_path / "a.tif", stored, photometric="rgb", iccprofile=SWAPPED)
    assert_looks_like(tmp_path / "a.tif", RGB[..., ::-1], 1)


def test_a_16_bit_pngs_profile_is_applied_and_its_alpha_kept(tmp_path):
    image = pyvips.Image.new_from_array(
        np.dstack([DEEP_RGB, DEEP_RGB[..., 1]]), interpretation="rgb16"
    ).copy()
    image.set_type(pyvips.GValue.blob_type, "icc-profile-data", SWAPPED)
    image.pngsave(tmp_path / "a.png")
    assert_looks_like(tmp_path / "a.png", RGB[..., [2, 1, 0, 1]], 1)
    assert pixels_in(tmp_path / "a.png").dtype == np.uint16


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
def test_a_grey_profile_is_applied(tmp_path, dtype):
    """The profile is sRGB's header, with a curve of gamma 1."""
    white = SRGB[68:80]
    tags = {b"wtpt": b"XYZ \0\0\0\0" + white, b"kTRC": b"curv" + bytes(8)}
    table = struct.pack(">I4sII4sII", 2, b"wtpt", 156, 20, b"kTRC", 176, 12)
    profile = struct.pack(">I", 188) + SRGB[4:16] + b"GRAY" + SRGB[20:128] + table + b"".join(tags.values())
    light = np.linspace(0.2, 1, 5)[None]
    tifffile.imwrite(
        tmp_path / "a.tif", (light * np.iinfo(dtype).max).round().astype(dtype), iccprofile=profile
    )
    assert_looks_like(tmp_path / "a.tif", 255 * (1.055 * light[..., None] ** (1 / 2.4) - 0.055), 1)


@pytest.mark.parametrize("has_profile", [True, False])
@pytest.mark.parametrize("name", ["a.jpg", "a.tif", "16 bits.tif"])
def test_cmyk_is_converted_by_its_profile_or_by_a_common_one(tmp_path, name, has_profile):
    press = pyvips.Operation.call("profile_load", "cmyk")
    inks, profile = PIL.Image.fromarray(RGB).convert("CMYK"), press if has_profile else None
    if name == "a.jpg":
        inks.save(tmp_path / name, quality=100, icc_profile=profile)
    else:
        samples = np.asarray(inks) if name == "a.tif" else np.uint16(inks) * 257
        tifffile.imwrite(tmp_path / name, samples, photometric="separated", iccprofile=profile)
    difference = pixels_in(tmp_path / name) / (257 if "16" in name else 1) - converted_by_pillow(inks, press)
    assert abs(difference).mean() < 1
    assert ("no color profile" in read(tmp_path / name).note) != has_profile


def test_a_16_bit_lab_tiff_is_converted(tmp_path):
    pyvips.Image.new_from_array(RGB, interpretation="srgb").colourspace("labs").tiffsave(tmp_path / "a.tif")
    assert_looks_like(tmp_path / "a.tif", RGB, 1)


def save_with_code_points(path, primaries, transfer):
    if path.suffix == ".png":
        chunks = PIL.PngImagePlugin.PngInfo()
        chunks.add(b"cICP", bytes([primaries, transfer, 0, 1]))
        PIL.Image.fromarray(RGB).save(path, pnginfo=chunks)
    else:
        PIL.Image.fromarray(RGB).save(path, quality=100, subsampling="4:4:4")
        before, box, after = path.read_bytes().partition(b"colrnclx")
        path.write_bytes(before + box + struct.pack(">HH", primaries, transfer) + after[4:])


@pytest.mark.parametrize("name", ["a.png", "a.avif"])
def test_display_p3_without_a_profile_is_converted_and_hdr_is_refused(tmp_path, name):
    save_with_code_points(tmp_path / name, 12, 13)
    expected = converted_by_pillow(PIL.Image.fromarray(RGB), pyvips.Operation.call("profile_load", "p3"))
    assert (
        abs(pixels_in(tmp_path / name) - expected.astype(int)).mean()
        < 1
        < abs(RGB - expected.astype(int)).mean()
    )
    save_with_code_points(tmp_path / name, 9, 16)
    with pytest.raises(ValueError, match=r"HDR or of a wide gamut.*primaries 9, transfer 16"):
        read(tmp_path / name)


def test_radiance_gets_the_primaries_of_srgb(tmp_path):
    swapped = ("chromaticities", "float[8]", (0.15, 0.06, 0.3, 0.6, 0.64, 0.33, 0.3127, 0.329))
    write_exr(tmp_path / "a.exr", [swapped], **dict(zip("RGB", RADIANCE.transpose(2, 0, 1), strict=True)))
    tifffile.imwrite(tmp_path / "a.tif", RADIANCE, photometric="rgb", iccprofile=SWAPPED)
    for name in ("a.exr", "a.tif"):
        error = abs(pixels_in(tmp_path / name) - RADIANCE[..., ::-1])
        assert (error <= 1e-3 * RADIANCE.max(2, keepdims=True)).all()
