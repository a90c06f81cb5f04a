"""Converts PIL images to tensors and back, for the transforms."""

import numpy as np
import PIL.Image
import torch
from torch import Tensor


def from_pil(image: PIL.Image.Image) -> tuple[Tensor, Tensor | None]:
    """Grey or RGB channels, and alpha. Palette indices and inks are not intensities, so they become RGB."""
    if image.mode == "F":
        return torch.from_numpy(np.array(image))[None], None
    if image.mode.startswith("I"):
        # Mode I often holds a 16-bit file, whose result must fit such a file again.
        levels = np.asarray(image)
        fits_16_bits = ((levels >= 0) & (levels <= 65535)).all()
        return torch.from_numpy(levels.astype(np.uint16 if fits_16_bits else np.int32))[None], None
    has_alpha = image.has_transparency_data
    mode = ("L" if image.mode in ("1", "L", "LA", "La") else "RGB") + ("A" if has_alpha else "")
    pixels = np.array(image if image.mode == mode else image.convert(mode))
    channels = torch.from_numpy(np.atleast_3d(pixels)).permute(2, 0, 1)
    return (channels[:-1], channels[-1:]) if has_alpha else (channels, None)


def to_pil(colors: Tensor, alpha: Tensor | None, like: PIL.Image.Image) -> PIL.Image.Image:
    """The result of a transform of `like`, whose mode it keeps if that is I."""
    channels = colors if alpha is None else torch.cat([colors, alpha])
    if like.mode == "I" and len(channels) == 1:
        channels = channels.int()
    return PIL.Image.fromarray(channels.permute(1, 2, 0).squeeze(2).contiguous().numpy())


def as_bytes(gray: Tensor) -> Tensor:
    """Fits a grey image of any depth into 8 bits, which is all that PIL's colour modes have.

    White is the first of the usual whites that no sample exceeds. Any other image keeps its own range.
    """
    samples = gray.double()
    finite = samples[samples.isfinite()]
    black, white = (finite.min().item(), finite.max().item()) if finite.numel() else (0, 0)
    usual_whites = (1, 255) if gray.is_floating_point() else (255, 65535)
    if black >= 0 and white <= usual_whites[-1]:
        black, white = 0, next(usual for usual in usual_whites if white <= usual)
    return ((samples - black) / (white - black) * 255).nan_to_num().clamp(0, 255).round().byte()
