"""Reads an image file as an upright picture in sRGB, or as HDR radiance, and writes PNGs."""

import io
import tempfile
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import PIL.ImageCms
import torch
from torch import Tensor

if __package__:
    from .photo_decoders import Stored, decode
else:
    from photo_decoders import Stored, decode  # type: ignore[no-redef]

_WHITE = 65535
_SRGB_CHROMATICITIES = (0.64, 0.33, 0.3, 0.6, 0.15, 0.06, 0.3127, 0.329)
# Sharpening and resampling push a picture's floats about this far outside [0, 1].
_OVERSHOOT = 0.25


@dataclass(frozen=True)
class Photo:
    """Upright pixels.

    Attributes:
        colors: `[1 or 3, H, W]`. uint8 or uint16 as displayed, or float32 for linear HDR radiance
            or for the file's own numbers.
        alpha: `[1, H, W]`, of the colors' dtype, or uint16 beside floats. Colors are not multiplied by it.
        note: How the file's numbers were taken, where the file itself does not say.
    """

    colors: Tensor
    alpha: Tensor | None = None
    note: str = ""

    @property
    def is_hdr(self) -> bool:
        return self.colors.is_floating_point()

    @staticmethod
    def of(pixels: np.ndarray) -> "Photo":
        """From `[H, W]`, or `[H, W, C]` of grey or RGB and then perhaps alpha."""
        channels = _as_planes(np.atleast_3d(pixels))
        return Photo(channels) if len(channels) % 2 else Photo(channels[:-1], channels[-1:])

    def over_white(self) -> Tensor:
        """uint8 `[3, H, W]`: what a viewer shows of a photo that is not HDR."""
        shown = as_fractions(self.colors)
        if self.alpha is not None:
            shown = 1 - (1 - shown) * as_fractions(self.alpha)
        return as_levels(shown, torch.uint8).expand(3, -1, -1)


def as_fractions(levels: Tensor) -> Tensor:
    return levels.float() / torch.iinfo(levels.dtype).max


def as_levels(image: Tensor, dtype: torch.dtype) -> Tensor:
    """Integers on the CPU, from integers of that dtype, or from fractions in which NaN is black."""
    if image.is_floating_point():
        image = (image.nan_to_num().clamp(0, 1) * torch.iinfo(dtype).max).round()
    return image.cpu().to(dtype)


def read(
    path: Path, frame: int | None = None, *, floats_are_radiance: bool = False, keeps_numbers: bool = False
) -> Photo:
    """Raises an exception that names the cause if the file cannot be read rightly.

    Args:
        frame: Which frame of a stack or an animation to read. Without it, such a file is refused.
        floats_are_radiance: Take floats as HDR even in a TIFF, which does not say what they are.
        keeps_numbers: Give the numbers of a grey or RGB file as they are, in float32, for measuring.
    """
    stored = _unpremultiplied(decode(path, frame))
    if stored.alpha is not None and not stored.alpha.any():
        raise ValueError("every pixel of it is transparent")
    is_float = stored.colors.dtype.kind == "f"
    is_cmyk = stored.colors.shape[2] == 4
    if keeps_numbers and not is_cmyk:
        colors, note = stored.colors.astype(np.float32), ""
    elif is_float and not is_cmyk and (stored.is_linear or floats_are_radiance):
        colors, note = _radiance_in_srgb(stored), ""
    elif is_float:
        colors, note = _from_floats(stored)
    else:
        colors, note = _from_integers(stored)
    if colors.dtype.kind != "f":
        colors = _levels_in_srgb(colors, stored.profile)
    if is_cmyk and stored.profile is None:
        note = "it is CMYK with no color profile, so its inks are taken as those of a common press"
    planes = _as_planes(_upright(colors, stored.orientation))
    if stored.alpha is None:
        return Photo(planes, note=note)
    opacity = _quantized(_as_opacity(stored.alpha), 0, 1, np.uint8 if colors.itemsize == 1 else np.uint16)
    return Photo(planes, _as_planes(_upright(opacity, stored.orientation)), note)


def write_png(path: Path, photo: Photo) -> None:
    """Writes beside `path` and renames, so that nothing is written through a link or left half done."""
    import pyvips

    planes = [plane.numpy() for plane in (photo.colors, photo.alpha) if plane is not None]
    pixels = np.concatenate(planes).transpose(1, 2, 0)
    image = pyvips.Image.new_from_array(pixels, interpretation=_interpretation(len(photo.colors), pixels))
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".", dir=path.parent) as folder:
        draft = Path(folder, "draft")
        draft.write_bytes(image.pngsave_buffer(compression=1, filter="sub", keep="none"))
        draft.replace(path)


def _as_planes(pixels: np.ndarray) -> Tensor:
    return torch.from_numpy(pixels.copy()).permute(2, 0, 1)


def _upright(samples: np.ndarray, exif_orientation: int) -> np.ndarray:
    if exif_orientation in (5, 6, 7, 8):
        samples = samples.swapaxes(0, 1)
    down, right = (-1 if exif_orientation in mirrored else 1 for mirrored in ((3, 4, 7, 8), (2, 3, 6, 7)))
    return samples[::down, ::right]


def _as_opacity(alpha: np.ndarray) -> np.ndarray:
    full = 1 if alpha.dtype.kind == "f" else np.iinfo(alpha.dtype).max
    return np.nan_to_num(alpha.astype(np.float32) / full).clip(0, 1)


def _unpremultiplied(stored: Stored) -> Stored:
    colors, alpha = stored.colors, stored.alpha
    if alpha is None or not stored.is_premultiplied:
        return stored
    opacity = _as_opacity(alpha)
    if stored.is_linear and colors[opacity[..., 0] == 0].any():
        return replace(stored, alpha=None)  # A flame has light and no opacity, so it is shown over black.
    if not stored.is_linear and (colors > alpha).any():
        return stored  # A TIFF that does not say is reported as premultiplied, which this one cannot be.
    straight = colors / np.where(opacity > 0, opacity, 1)
    return replace(
        stored, colors=straight if colors.dtype.kind == "f" else straight.round().astype(colors.dtype)
    )


def _visible_samples(stored: Stored) -> np.ndarray:
    """The finite samples of the pixels that can be seen. They alone decide how a file's numbers are taken."""
    samples = stored.colors if stored.alpha is None else stored.colors[stored.alpha[..., 0] > 0]
    return samples[np.isfinite(samples)] if samples.dtype.kind == "f" else samples


def _from_integers(stored: Stored) -> tuple[np.ndarray, str]:
    """uint8 or uint16, and a note on how the samples were scaled."""
    colors = stored.colors
    if colors.dtype == np.uint8 or (colors.dtype == np.uint16 and (stored.profile or colors.shape[2] == 4)):
        return colors, ""
    samples = _visible_samples(stored)
    least, greatest = int(samples.min()), int(samples.max())
    if least < 0 or greatest > _WHITE:
        return _stretched(colors, *((least, greatest) if greatest - least <= _WHITE else _bulk_of(samples)))
    if greatest >= 1 << 12 or greatest == 0:
        return colors.astype(np.uint16, copy=False), ""
    # Cameras and scanners store 12 bits in the low end of 16, which would show as black.
    return _stretched(colors, 0, 255 if greatest < 1 << 8 else (1 << 12) - 1)


def _from_floats(stored: Stored) -> tuple[np.ndarray, str]:
    """uint16 for a picture or for measurements, or float32 for radiance, and a note on which it was."""
    colors, samples = stored.colors, _visible_samples(stored).astype(np.float64)
    if samples.size == 0:
        raise ValueError("it holds only NaN and infinities")
    least, greatest = samples.min(), samples.max()
    low, high = np.quantile(samples, [0.01, 0.99], method="nearest")
    is_too_dark_to_see = 0 < high < 1 / 16 and not stored.profile
    if low >= -_OVERSHOOT and high <= 1 + _OVERSHOOT and not is_too_dark_to_see:
        is_clipped = least < 0 or greatest > 1
        note = f"its floats, {least:g} to {greatest:g}, are clipped to 0 to 1" if is_clipped else ""
        return _quantized(colors, 0, 1), note
    if least >= 0 and 1 < greatest <= 255 and (samples % 1 == 0).all():
        return _stretched(colors, 0, 255)
    if colors.shape[2] == 3 and low >= -_OVERSHOOT:
        return _radiance_in_srgb(stored), f"its floats, {least:g} to {greatest:g}, are taken as HDR radiance"
    return _stretched(colors, *_bulk_of(samples))


def _bulk_of(samples: np.ndarray) -> tuple[float, float]:
    """The samples' range, without hot pixels and no-data marks so far out that they flatten the rest."""
    low, high = map(float, np.quantile(samples, [0.01, 0.99], method="nearest"))
    reach = 16 * (high - low) or np.inf
    near = samples[(samples >= low - reach) & (samples <= high + reach)]
    return float(near.min()), float(near.max())


def _stretched(colors: np.ndarray, black: float, white: float) -> tuple[np.ndarray, str]:
    return _quantized(colors, black, white), f"{black:g} is taken as black, and {white:g} as white"


def _quantized(samples: np.ndarray, black: float, white: float, dtype: type = np.uint16) -> np.ndarray:
    """Levels in which NaN is black."""
    fractions = (samples.astype(np.float64).clip(black, white) - black) / (white - black or 1)
    return (np.nan_to_num(fractions) * np.iinfo(dtype).max).round().astype(dtype)


def _interpretation(color_count: int, samples: np.ndarray) -> str:
    """libvips's name for such colors."""
    shallow, deep = {1: ("b-w", "grey16"), 3: ("srgb", "rgb16"), 4: ("cmyk", "cmyk")}[color_count]
    return shallow if samples.itemsize == 1 else deep


def _opened(profile: bytes | str | None) -> "PIL.ImageCms.core.CmsProfile | None":
    """Viewers ignore a broken profile too."""
    try:
        return (
            PIL.ImageCms.ImageCmsProfile(io.BytesIO(profile)).profile if isinstance(profile, bytes) else None
        )
    except OSError:
        return None


def _levels_in_srgb(colors: np.ndarray, profile: bytes | str | None) -> np.ndarray:
    """Grey or RGB of the same depth, from grey, RGB or CMYK."""
    import pyvips

    count, opened = colors.shape[2], _opened(profile)
    space = opened.xcolor_space.strip() if opened else None
    if space == "CMYK" and count != 4:
        raise ValueError("it is CMYK, which is read rightly only from JPEG and TIFF. Save it as RGB.")
    is_embedded = space == {1: "GRAY", 3: "RGB", 4: "CMYK"}[count]
    named = "cmyk" if count == 4 else profile if isinstance(profile, str) else None
    if not is_embedded and named is None:
        return colors
    image = pyvips.Image.new_from_array(colors, interpretation=_interpretation(count, colors)).copy()
    if is_embedded:
        image.set_type(pyvips.GValue.blob_type, "icc-profile-data", profile)
    source = {"embedded": True} if is_embedded else {"input_profile": named}
    image = image.icc_transform("srgb", depth=8 * colors.itemsize, black_point_compensation=True, **source)
    converted = image.numpy().reshape(*colors.shape[:2], 3)
    return converted[..., 1:2] if count == 1 else converted


def _radiance_in_srgb(stored: Stored) -> np.ndarray:
    """float32 with sRGB's primaries. Radiance is linear, so of a profile only the primaries count."""
    colors, opened = stored.colors.astype(np.float32), _opened(stored.profile)
    if colors.shape[2] == 1:
        return colors
    if stored.chromaticities:
        matrix = np.linalg.solve(_rgb_to_xyz(_SRGB_CHROMATICITIES), _rgb_to_xyz(stored.chromaticities))
        matrix /= matrix.sum(1, keepdims=True)  # The file's white becomes sRGB's.
    elif opened and opened.is_matrix_shaper and opened.red_colorant:
        matrix = np.linalg.solve(_colorants(PIL.ImageCms.createProfile("sRGB")), _colorants(opened))
    else:
        return colors
    # The product would spread one channel's NaN or infinity to the others.
    is_finite = np.isfinite(colors).all(2)
    colors[is_finite] = colors[is_finite] @ matrix.T.astype(np.float32)
    return colors


def _rgb_to_xyz(chromaticities: tuple[float, ...]) -> np.ndarray:
    x, y = np.reshape(chromaticities, (4, 2)).T
    xyz = np.stack([x, y, 1 - x - y])
    primaries, white = xyz[:, :3], xyz[:, 3] / y[3]
    return primaries * np.linalg.solve(primaries, white)


def _colorants(profile: "PIL.ImageCms.core.CmsProfile") -> np.ndarray:
    """The matrix from linear RGB to XYZ."""
    colorants = (profile.red_colorant, profile.green_colorant, profile.blue_colorant)
    return np.array([colorant[0] for colorant in colorants if colorant]).T
