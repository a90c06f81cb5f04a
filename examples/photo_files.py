"""Reads image files as people have them, and writes PNGs.

No one reader gets them all right. Pillow cuts 16-bit color down to 8 bits and has no HDR formats, and OpenCV
ignores color profiles and has no OpenEXR. A file's first bytes, not its name, say which reader it goes to.
"""

import contextlib
import io
import tempfile
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
import PIL.ExifTags
import PIL.Image
import PIL.ImageCms
import PIL.ImageOps
import tifffile
import torch
from torch import Tensor

_TIFF_MAGIC = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
_PNG_DEPTH_AT = 24


@dataclass(frozen=True)
class Photo:
    """Upright pixels.

    Attributes:
        colors: `[1 or 3, H, W]`. uint8 or uint16 as displayed, or float32 for linear HDR radiance.
        alpha: `[1, H, W]`, of the same dtype.
    """

    colors: Tensor
    alpha: Tensor | None = None

    @property
    def is_hdr(self) -> bool:
        return self.colors.is_floating_point()

    @staticmethod
    def of(pixels: np.ndarray) -> "Photo":
        """From `[H, W]`, or `[H, W, C]` of grey or RGB and then perhaps alpha."""
        channels = torch.from_numpy(np.atleast_3d(pixels).copy()).permute(2, 0, 1)
        return Photo(channels) if len(channels) % 2 else Photo(channels[:-1], channels[-1:])


def read(path: Path) -> Photo:
    """The first image in a file. Raises an exception that names the cause if it cannot be read rightly."""
    with path.open("rb") as file:
        start = file.read(_PNG_DEPTH_AT + 1)
    if not start:
        raise ValueError("the file is empty")
    if start.startswith(b"v/1\x01"):
        return Photo.of(_read_exr(path))
    if start.startswith((b"#?RADIANCE", b"#?RGBE")):
        return Photo.of(_read_with_opencv(path, "Radiance"))
    if start.startswith(b"\x89PNG") and start[_PNG_DEPTH_AT:] == b"\x10":
        return Photo.of(_read_deep_png(path))
    if start.startswith(_TIFF_MAGIC):
        return Photo.of(_read_tiff(path))
    return Photo.of(_read_with_pillow(path))


def write_png(path: Path, photo: Photo) -> None:
    """Writes beside `path` and renames, so that nothing is written through a link or left half done."""
    channels = photo.colors.numpy()[::-1]  # OpenCV's order. torch 2.11 cannot flip uint16.
    if photo.alpha is not None:
        channels = np.concatenate([np.broadcast_to(channels, (3, *channels.shape[1:])), photo.alpha.numpy()])
    _, encoded = cv2.imencode(".png", np.dstack(list(channels)))
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".", dir=path.parent) as folder:
        draft = Path(folder, "draft")
        draft.write_bytes(encoded.tobytes())
        draft.replace(path)


def _read_with_pillow(path: Path) -> np.ndarray:
    try:
        opened = PIL.Image.open(path)
    except PIL.UnidentifiedImageError:
        raise ValueError("not an image in a format that Pillow, OpenCV or OpenEXR reads here") from None
    with opened:
        image = PIL.ImageOps.exif_transpose(opened)
    if image.mode == "F":
        return np.asarray(image)
    if image.mode.startswith("I"):
        return _as_uint16(np.asarray(image))
    mode = ("L" if image.mode in ("1", "L", "LA") else "RGB") + ("A" if image.has_transparency_data else "")
    if (profile := image.info.get("icc_profile")) and image.mode in (mode, "CMYK") and mode[0] == "R":
        with contextlib.suppress(PIL.ImageCms.PyCMSError):  # Viewers ignore a broken profile too.
            srgb = PIL.ImageCms.createProfile("sRGB")
            return np.asarray(
                PIL.ImageCms.profileToProfile(image, io.BytesIO(profile), srgb, outputMode=mode)
            )
    return np.asarray(image.convert(mode))


def _read_with_opencv(path: Path, kind: str) -> np.ndarray:
    pixels = cv2.imdecode(np.fromfile(path, np.uint8), cv2.IMREAD_UNCHANGED)
    if pixels is None:
        raise ValueError(f"this {kind} file is cut off, damaged, or of a variant that OpenCV does not read")
    return pixels if pixels.ndim == 2 else pixels[..., [2, 1, 0, 3][: pixels.shape[2]]]


def _read_deep_png(path: Path) -> np.ndarray:
    pixels = _read_with_opencv(path, "16-bit PNG")
    with PIL.Image.open(path) as image:
        orientation = image.getexif().get(PIL.ExifTags.Base.Orientation)
    if orientation in (5, 6, 7, 8):
        pixels = pixels.swapaxes(0, 1)
    return pixels[:: -1 if orientation in (3, 4, 7, 8) else 1, :: -1 if orientation in (2, 3, 6, 7) else 1]


def _read_tiff(path: Path) -> np.ndarray:
    # tifffile lacks the common LZW codec, so it only tells us which files OpenCV would scramble.
    with tifffile.TiffFile(path) as file:
        if not file.pages:
            raise ValueError("this TIFF file is cut off or damaged")
        page = file.pages.first
    if page.dtype is None or page.dtype.itemsize == 1:
        return _read_with_pillow(path)
    kind = tifffile.PHOTOMETRIC(page.photometric).name, page.samplesperpixel, page.axes
    if kind not in (("MINISBLACK", 1, "YX"), ("RGB", 3, "YXS"), ("RGB", 4, "YXS")):
        raise ValueError(f"a TIFF of {page.dtype} must be grey or interleaved RGB(A), but this one is {kind}")
    pixels = _read_with_opencv(path, f"{page.dtype} TIFF")
    if pixels.dtype.kind != "f":
        return _as_uint16(pixels)
    if 0 <= pixels.min() <= pixels.max() <= 1:
        return (pixels * 65535).round().astype(np.uint16)
    return np.atleast_3d(pixels)[..., :3].astype(np.float32)


def _as_uint16(pixels: np.ndarray) -> np.ndarray:
    if not 0 <= pixels.min() <= pixels.max() <= 65535:
        raise ValueError(f"integers must be from 0 to 65535, but these are {pixels.min()} to {pixels.max()}")
    return pixels.astype(np.uint16)


def _read_exr(path: Path) -> np.ndarray:
    """Alpha is left out: OpenEXR's colors are premultiplied, so they are already the picture over black."""
    try:
        import OpenEXR
    except ImportError:
        raise ValueError("reading .exr files needs `pip install OpenEXR`") from None
    parts = OpenEXR.File(str(path), separate_channels=True).parts
    if not parts:
        raise ValueError("this OpenEXR file is cut off or damaged")
    channels = parts[0].channels
    for names in ("RGB", "Y"):
        if channels.keys() >= set(names) and "RY" not in channels:
            return np.dstack([channels[name].pixels for name in names]).astype(np.float32)
    raise ValueError(f"an OpenEXR file needs channels R, G and B, or Y alone, but has {', '.join(channels)}")
