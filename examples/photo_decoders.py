"""Decodes an image file into the samples that it stores, and what it says about them.

No one wheel opens all that people have. libvips's has the formats of cameras and the web, AVIF among them,
and CMYK. OpenImageIO's has those of scanners, microscopes and renderers. The functions import the two, so
that the examples' bundled photos need neither.
"""

import contextlib
import mmap
import os
import re
import struct
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

OPENIMAGEIO_SUFFIXES = {".bmp", ".cin", ".dpx", ".exr", ".hdr", ".j2k", ".jp2", ".jxl", ".pbm", ".pfm"}
OPENIMAGEIO_SUFFIXES |= {".pgm", ".pnm", ".ppm", ".psd", ".sgi", ".tga", ".tif", ".tiff"}
# Most of these are TIFFs inside, of which a decoder would return the preview.
_RAW_SUFFIXES = {".arw", ".cr2", ".cr3", ".dng", ".nef", ".nrw", ".orf", ".pef", ".raf", ".rw2", ".srw"}

_CURE = "If it opens in other programs, save it from one as PNG, or as TIFF with no or LZW compression."
# These are code points of ITU-T H.273, with which AVIF and PNG can name a color space without a profile.
_SRGB_PRIMARIES, _P3_PRIMARIES = (1, 2), 12
_SRGB_LIKE_TRANSFERS = (1, 2, 4, 6, 13)
_JP2_CMYK_BOX = b"colr\x01\0\0\0\0\0\x0c"


class NotAnImageError(ValueError):
    """The file is of no format that the decoders know."""


@dataclass(frozen=True)
class Stored:
    """One frame of a file.

    Attributes:
        colors: `[H, W, C]` of grey, RGB or CMYK, in the file's own dtype.
        alpha: `[H, W, 1]`, or None.
        profile: An ICC profile, or the name of one that libvips has.
        orientation: EXIF's code.
        is_linear: Whether the format holds radiance.
        is_premultiplied: Whether the file may have multiplied its colors by alpha.
        chromaticities: OpenEXR's x and y of red, green, blue and white.
    """

    colors: np.ndarray
    alpha: np.ndarray | None
    profile: bytes | str | None
    orientation: int
    is_linear: bool = False
    is_premultiplied: bool = False
    chromaticities: tuple[float, ...] | None = None


def decode(path: Path, frame: int | None) -> Stored:
    """Raises an exception that names the cause, also for a file of several frames if `frame` is None."""
    if path.suffix.lower() in _RAW_SUFFIXES:
        raise ValueError("it is a camera's raw file. Develop it, and export it as JPEG or TIFF.")
    if path.is_fifo():  # Opening it would wait for a writer.
        raise NotAnImageError("it is a pipe")
    with path.open("rb", buffering=0) as file:
        if path.stat().st_size == 0:
            raise NotAnImageError("the file is empty")
        decoder = _with_openimageio if path.suffix.lower() in OPENIMAGEIO_SUFFIXES else _with_libvips
        return decoder(file, frame)


def _chosen_frame(frame: int | None, count: int) -> int:
    if frame is None and count > 1:
        raise ValueError(f"it is a stack or an animation of {count} frames. Choose one, as in --frame 0.")
    if frame is not None and not 0 <= frame < count:
        raise ValueError(f"it has no frame {frame}: its last is {count - 1}")
    return frame or 0


def _with_libvips(file: BinaryIO, frame: int | None) -> Stored:
    import pyvips

    pyvips.operation_block_set("VipsForeignLoad", True)  # Or it would take SVG and tables of numbers too.
    for file_format in ("Jpeg", "Png", "Webp", "Nsgif", "Heif", "Tiff"):
        pyvips.operation_block_set(f"VipsForeignLoad{file_format}", False)
    pyvips.cache_set_max(0)  # Its cache would keep files open.
    source = pyvips.Source.new_from_descriptor(file.fileno())
    options = {"access": "sequential", "fail_on": "error"}
    try:
        image = pyvips.Image.new_from_source(source, "", **options)
        loader = image.get("vips-loader")
        png_frames, code_points = _unreported_headers(file, loader)
        if page := _chosen_frame(frame, png_frames or _field(image, "n-pages") or 1):
            if png_frames:
                raise ValueError("of an animated PNG, only frame 0 can be read")
            image = pyvips.Image.new_from_source(source, "", page=page, **options)
        profile = _field(image, "icc-profile-data") or _profile_named_by(code_points)
        if image.interpretation == "labs":
            image, profile = image.colourspace("rgb16"), None
        samples = image.numpy().reshape(image.height, image.width, image.bands)
    except pyvips.Error as error:
        raise _explained(error.message, error.detail) from None
    count = 4 if image.interpretation == "cmyk" else 3 if image.bands >= 3 else 1
    alpha = samples[..., count : count + 1] if image.bands > count else None
    return Stored(samples[..., :count], alpha, profile, _field(image, "orientation") or 1)


def _field(image: Any, name: str) -> Any:
    return image.get(name) if image.get_typeof(name) else None


def _explained(message: str, detail: str) -> ValueError:
    if "not in a known format" in detail or "not a known" in detail:
        advice = "Only JPEG, PNG, WebP, GIF and still AVIF are known without their extension."
        return NotAnImageError(f"it is not an image of a format that is read. {advice}")
    if "compression format" in detail or "decoding plugin" in detail:
        return ValueError("it is HEIC, for which libvips's wheel has no decoder. Export it as JPEG or PNG.")
    cause = (detail.strip() or message).splitlines()[0]
    return ValueError(f"it is cut off or cannot be decoded: {cause}. {_CURE}")


def _unreported_headers(file: BinaryIO, loader: str) -> tuple[int | None, tuple[int, ...] | None]:
    """libvips reports neither the frames of an animated PNG, nor the primaries and transfer of H.273."""
    with mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:

        def numbers_after(tag: bytes, layout: str, pixels_tag: bytes) -> tuple[int, ...] | None:
            start = data.find(tag, 0, data.find(pixels_tag, 0))
            return None if start < 0 else struct.unpack_from(layout, data, start + len(tag))

        if loader.startswith("png"):
            animation = numbers_after(b"\0\0\0\x08acTL", ">I", b"IDAT")
            return animation[0] if animation else None, numbers_after(b"\0\0\0\x04cICP", "BB", b"IDAT")
        return None, numbers_after(b"colrnclx", ">HH", b"mdat") if loader.startswith("heif") else None


def _profile_named_by(code_points: tuple[int, ...] | None) -> str | None:
    if code_points is None:
        return None
    primaries, transfer = code_points
    if primaries not in (*_SRGB_PRIMARIES, _P3_PRIMARIES) or transfer not in _SRGB_LIKE_TRANSFERS:
        raise ValueError(
            f"its colors are HDR or of a wide gamut (H.273 primaries {primaries}, transfer {transfer}), "
            "and it has no profile for them. Export it as sRGB, or as OpenEXR."
        )
    return "p3" if primaries == _P3_PRIMARIES else None


def _with_openimageio(file: BinaryIO, frame: int | None) -> Stored:
    import OpenImageIO as oiio

    config = oiio.ImageSpec()
    config.attribute("oiio:UnassociatedAlpha", 1)  # Or transparent pixels would lose their colors.
    name = f"/dev/fd/{file.fileno()}"  # It takes only names in UTF-8, and those from old archives are not.
    reader = oiio.ImageInput.open(name, config)
    if reader is None:
        oiio.geterror()  # It names no cause, and would be printed at exit.
        raise NotAnImageError(f"it is cut off, or not an image that OpenImageIO reads. {_CURE}")
    with contextlib.closing(reader):
        file_format = reader.format_name()
        # OpenImageIO would make RGB of CMYK and Lab by a rough formula. The others here are misnamed.
        is_not_rgb = reader.spec().get("tiff:ColorSpace") in ("CMYK", "CIELAB")
        _refuse_what_would_be_misread(file, reader.spec(), file_format)
        if is_not_rgb or file_format in ("jpeg", "png", "webp", "gif"):
            return _with_libvips(file, frame)
        if file_format == "tiff":
            _seek_page(reader, frame)
        else:
            _chosen_frame(frame, 1)
        spec, samples = reader.spec(), reader.read_image("unknown")
        if samples is None:
            cause = reader.geterror().partition("\n")[0].replace(name, "the file")
            raise ValueError(f"it is cut off or cannot be decoded: {cause}. {_CURE}")
    colors, alpha = _colors_and_alpha(samples, spec)
    if alpha is not None and file_format in ("bmp", "targa", "tiff") and not alpha.any():
        alpha = None  # Writers of these formats pad a pixel to four samples with zeros.
    profile = spec.getattribute("ICCProfile")
    is_linear = file_format in ("openexr", "hdr", "pnm") or spec.get("oiio:ColorSpace", "").startswith("lin")
    return Stored(
        colors,
        alpha,
        None if profile is None else profile.tobytes(),
        spec.get("Orientation", 1),
        is_linear=is_linear and samples.dtype.kind == "f",
        is_premultiplied=file_format in ("openexr", "tiff") and not spec.get("oiio:UnassociatedAlpha"),
        chromaticities=spec.getattribute("chromaticities"),
    )


def _refuse_what_would_be_misread(file: BinaryIO, spec: Any, file_format: str) -> None:
    if spec.depth > 1:
        raise ValueError(f"it is a volume of {spec.depth} slices. Save them as pages, or one of them alone.")
    if spec.get("tiff:ColorSpace") == "CIELAB" and spec.get("oiio:BitsPerSample", 8) == 8:
        raise ValueError("it is Lab of 8 bits, which neither decoder converts rightly. Save it as RGB.")
    if spec.get("tiff:PhotometricInterpretation") in (0, 1) and spec.channelnames[1:] not in ((), ("A",)):
        raise ValueError(f"it has {spec.nchannels} channels that are not colors. Save each as a page.")
    # OpenImageIO would take the inks for red, green, blue and alpha.
    if file_format == "jpeg2000" and _JP2_CMYK_BOX in os.pread(file.fileno(), 1024, 0):
        raise ValueError("it is CMYK, which is read rightly only from JPEG and TIFF. Save it as RGB.")


def _seek_page(reader: Any, frame: int | None) -> None:
    """A TIFF's frames are its full-size pages, and not its thumbnail or the levels of its pyramid."""
    # ImageJ gives a stack of over 4 GiB a single page, and only its description counts the others.
    described = re.search(r"^images=(\d+)$", reader.spec().get("ImageDescription", ""), re.MULTILINE)
    sizes: list[tuple[int, int]] = []
    while reader.seek_subimage(len(sizes), 0):
        sizes.append((reader.spec().width, reader.spec().height))
    reader.geterror()  # Seeking past the last page may leave one.
    width, height = max(sizes)
    pages = [page for page, (w, h) in enumerate(sizes) if 2 * w > width + 1 or 2 * h > height + 1] or [0]
    index = _chosen_frame(frame, int(described[1]) if described else len(pages))
    if index >= len(pages):
        raise ValueError("of this ImageJ stack, only frame 0 can be read")
    reader.seek_subimage(pages[index], 0)


def _colors_and_alpha(samples: np.ndarray, spec: Any) -> tuple[np.ndarray, np.ndarray | None]:
    is_grey_targa = "targa:version" in spec and spec.nchannels == 2  # Its channels come as R and G.
    names = ("Y", "A") if is_grey_targa else spec.channelnames
    photometric = spec.get("tiff:PhotometricInterpretation")
    if names[:3] == ("R", "G", "B"):
        colors = samples[..., :3]
    elif names[0] in ("Y", "R") and not {"G", "RY"} & set(names):
        colors = samples[..., :1]
    else:
        raise ValueError(f"it needs channels R, G and B, or Y alone, but has {', '.join(names)}")
    if photometric == 0 and samples.itemsize > 1:  # White is 0, which OpenImageIO undoes only up to 8 bits.
        colors = 1 - colors if colors.dtype.kind == "f" else ~colors
    return colors, samples[..., [names.index("A")]] if "A" in names else None
