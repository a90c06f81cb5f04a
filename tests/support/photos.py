"""Small photos, and ways to save and read them."""

import io

import numpy as np
import PIL.Image
import torch

from examples.photo_files import read
from tests.support.images import noise, photo

RGB = photo(24, 36).permute(1, 2, 0).contiguous().numpy()
DEEP = noise((24, 36, 4), torch.uint16).numpy()
RADIANCE = ((RGB / 255) ** 2 * np.geomspace(0.01, 5000, 36)[:, None]).astype(np.float32)


def pixels_in(path, *arguments, **options):
    """[H, W, C], by the reader under test."""
    found = read(path, *arguments, **options)
    planes = [found.colors] if found.alpha is None else [found.colors, found.alpha]
    return np.concatenate([plane.numpy() for plane in planes]).transpose(1, 2, 0)


def orientation(code):
    exif = PIL.Image.Exif()
    exif[274] = code
    return exif


def png_of(pixels, code=1):
    file = io.BytesIO()
    PIL.Image.fromarray(pixels).save(file, "PNG", exif=orientation(code))
    return file.getvalue()


def write_with_openimageio(path, pixels, names=None, attributes=()):
    """An attribute is a name and a value, with a type between them if the value does not tell it."""
    import OpenImageIO as oiio

    image = oiio.ImageBuf(np.ascontiguousarray(np.atleast_3d(pixels)))
    if names:
        image.specmod().channelnames = tuple(names)
        image.specmod().alpha_channel = -1
    for attribute in attributes:
        image.specmod().attribute(*attribute)
    assert image.write(str(path)), image.geterror()


def write_exr(path, attributes=(), **channels):
    write_with_openimageio(path, np.dstack(list(channels.values())), channels, attributes)
