"""Reads image files, and writes PNGs, with OpenImageIO.

The functions import it, so that the examples' bundled photos need no reader.
"""

import contextlib
import io
import tempfile
import warnings
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import PIL.Image
import PIL.ImageCms
import torch
from torch import Tensor

_CURE = "If it opens in other programs, save it from one as PNG, or as TIFF with no or LZW compression."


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
        samples, spec, file_format = _decode(file)
    colors, alpha = _colors_and_alpha(_upright(samples, spec.get("Orientation", 1)), spec)
    if colors.dtype.kind == "f" and (file_format != "tiff" or (colors < 0).any() or (colors > 1).any()):
        # Alpha is left out: HDR colors are premultiplied, so they are already the picture over black.
        return Photo.of(colors.astype(np.float32))
    colors = _in_srgb(_as_levels(colors), spec, path)
    if alpha is None or (file_format == "bmp" and not alpha.any()):  # A 32-bit BMP pads with zeros.
        return Photo.of(colors)
    alpha = _as_levels(alpha)
    # A TIFF that does not say is reported as premultiplied, which it cannot be if a color exceeds alpha.
    if file_format == "tiff" and not spec.get("oiio:UnassociatedAlpha") and (colors <= alpha).all():
        colors = (colors / alpha.clip(1) * np.iinfo(alpha.dtype).max).round().astype(alpha.dtype)
    return Photo.of(np.dstack([colors, alpha]))


def write_png(path: Path, photo: Photo) -> None:
    """Writes beside `path` and renames, so that nothing is written through a link or left half done."""
    import OpenImageIO as oiio

    planes = [plane.numpy() for plane in (photo.colors, photo.alpha) if plane is not None]
    image = oiio.ImageBuf(np.ascontiguousarray(np.concatenate(planes).transpose(1, 2, 0)))
    image.specmod().attribute("oiio:UnassociatedAlpha", 1)
    image.specmod().attribute("png:compressionLevel", 1)
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".", dir=path.parent) as folder:
        draft = Path(folder, "draft")
        with draft.open("wb") as file:
            if not image.write(_name_of(file), fileformat="png"):
                raise OSError(image.geterror())
        draft.replace(path)


def _decode(file: BinaryIO) -> tuple[np.ndarray, Any, str]:
    """`[H, W, C]` in the file's own dtype, its ImageSpec, and the name of its format."""
    import OpenImageIO as oiio

    if not file.read(1):
        raise ValueError("the file is empty")
    config = oiio.ImageSpec()
    config.attribute("oiio:UnassociatedAlpha", 1)  # Or transparent pixels would lose their colors.
    reader = oiio.ImageInput.open(_name_of(file), config)
    if reader is None:
        oiio.geterror()  # It names no cause, and would be printed at exit.
        cause = "it is cut off, or not an image that OpenImageIO reads, which has no AVIF or HEIC"
        raise ValueError(f"{cause}. {_CURE}")
    with contextlib.closing(reader):
        samples, complaints = reader.read_image("unknown"), reader.geterror()
        # libjpeg only warns of a file that is cut off, as it does of the harmless quirks of some cameras.
        if samples is None or "Premature end" in complaints:
            cause = complaints.partition("\n")[0].replace(_name_of(file), file.name)
            raise ValueError(f"it is cut off or cannot be decoded: {cause}. {_CURE}")
        return samples, reader.spec(), reader.format_name()


def _name_of(file: BinaryIO) -> str:
    """OpenImageIO takes only names in UTF-8, and those of files from old archives are not."""
    return f"/dev/fd/{file.fileno()}"


def _upright(samples: np.ndarray, exif_orientation: int) -> np.ndarray:
    if exif_orientation in (5, 6, 7, 8):
        samples = samples.swapaxes(0, 1)
    down, right = (-1 if exif_orientation in mirrored else 1 for mirrored in ((3, 4, 7, 8), (2, 3, 6, 7)))
    return samples[::down, ::right]


def _colors_and_alpha(samples: np.ndarray, spec: Any) -> tuple[np.ndarray, np.ndarray | None]:
    is_grey_targa = "targa:version" in spec and spec.nchannels == 2  # Its channels come as R and G.
    names = ("Y", "A") if is_grey_targa else spec.channelnames
    if names[:3] == ("R", "G", "B"):
        count = 3
    elif names[0] in ("Y", "R") and "RY" not in names:
        count = 1
    else:
        raise ValueError(f"it needs channels R, G and B, or Y alone, but has {', '.join(names)}")
    if spec.get("tiff:PhotometricInterpretation") == 0 and samples.itemsize > 1:
        raise ValueError("its white is 0, which OpenImageIO undoes only in 8 bits. Save it with black as 0.")
    return samples[..., :count], samples[..., [names.index("A")]] if "A" in names else None


def _as_levels(samples: np.ndarray) -> np.ndarray:
    """uint8 or uint16, from integers that fit, or from fractions in which NaN is black."""
    if samples.dtype.kind == "f":
        return (np.nan_to_num(samples.astype(np.float32)).clip(0, 1) * 65535).round().astype(np.uint16)
    least, greatest = int(samples.min()), int(samples.max())
    if least < 0 or greatest > 65535:
        raise ValueError(f"integers must be from 0 to 65535, but these are {least} to {greatest}")
    return samples.astype(np.uint8 if samples.itemsize == 1 else np.uint16, copy=False)


def _in_srgb(colors: np.ndarray, spec: Any, path: Path) -> np.ndarray:
    """Applies the color profile of an 8-bit RGB file."""
    profile = spec.getattribute("ICCProfile")
    if (spec.get("jpeg:ColorSpace") or spec.get("tiff:ColorSpace")) in ("CMYK", "YCbCrK", "CIELAB"):
        advice = "CMYK and Lab become RGB by formula, with no color profile. For true colors, save it as RGB."
        warnings.warn(f"{path}: {advice}", stacklevel=3)
    elif profile is not None and colors.dtype == np.uint8 and colors.shape[2] == 3:
        with contextlib.suppress(PIL.ImageCms.PyCMSError):  # Viewers ignore a broken profile too.
            source, srgb = io.BytesIO(profile.tobytes()), PIL.ImageCms.createProfile("sRGB")
            return np.asarray(PIL.ImageCms.profileToProfile(PIL.Image.fromarray(colors), source, srgb))
    return colors
