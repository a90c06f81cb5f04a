"""Applies a transform to a photo or a folder of photos, and saves each result and a before-and-after picture.

    python -m examples.photo_lab clahe ~/Pictures/holiday --clip-limit 3
    python -m examples.photo_lab red-eye

With no path it uses a bundled photo.
"""

import argparse
import sys
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import scipy.ndimage
import skimage.data
import torch
from torch import Tensor, nn
from tqdm import tqdm

from torch_gpuops import BuildError, tone_map, transforms

if __package__:
    from .photo_decoders import OPENIMAGEIO_SUFFIXES, NotAnImageError
    from .photo_files import Photo, as_fractions, as_levels, read, write_png
else:
    from photo_decoders import OPENIMAGEIO_SUFFIXES, NotAnImageError  # type: ignore[no-redef]
    from photo_files import Photo, as_fractions, as_levels, read, write_png  # type: ignore[no-redef]

# Each transform, and its options with their defaults.
TRANSFORMS: dict[str, tuple[Callable[..., nn.Module], dict[str, Any]]] = {
    "grayscale": (transforms.Grayscale, {}),
    "blur": (transforms.GaussianBlur, {"kernel_size": 13, "sigma": 2.0}),
    "median": (transforms.MedianBlur, {"kernel_size": 5}),
    "equalize": (transforms.Equalize, {}),
    "clahe": (transforms.CLAHE, {"clip_limit": 2.0, "grid": 8}),
    "entropy": (partial(transforms.LocalEntropy, normalize=True), {"kernel_size": 9, "bins": 64}),
    "tone-map": (transforms.ToneMap, {"bins": 1024}),
    "red-eye": (transforms.RemoveRedEye, {"pupil_radius": 3, "min_score": 0.2}),
}

# A file with one of these extensions fails if it is no image. Any other file is tried too, and only skipped.
_IMAGE_SUFFIXES = {".avif", ".gif", ".heic", ".heif", ".jfif", ".jpeg", ".jpg", ".png", ".webp"}
_IMAGE_SUFFIXES |= OPENIMAGEIO_SUFFIXES


def bundled_photo(name: str) -> Photo:
    """A photo that gives the named transform something to do."""
    colors = Photo.of(skimage.data.astronaut()).colors
    if name == "tone-map":  # The brighter a pixel, the more it is boosted: white by a factor of 1,000.
        return Photo(colors / 255 * 1000 ** (colors / 255).mean(0))
    if name == "red-eye":
        rows, columns = torch.arange(512.0)[:, None], torch.arange(512.0)
        painted, red = colors.float(), torch.tensor([215.0, 25, 30])[:, None, None]
        for y, x in ((101, 203.5), (103.5, 246.5)):
            painted = painted.lerp(red, (3.5 - torch.hypot(rows - y, columns - x)).clamp(0, 1))
        return Photo(painted.round().byte())
    if name == "median":  # Salt and pepper, on a fifth of the pixels.
        draws = torch.rand(colors.shape[1:], generator=torch.Generator().manual_seed(0))
        return Photo(colors.masked_fill(draws < 0.1, 0).masked_fill(draws > 0.9, 255))
    if name in ("equalize", "clahe"):
        return Photo.of(skimage.data.rocket())
    return Photo(colors)


def apply(transform: nn.Module, photo: Photo, device: str) -> tuple[Photo, Photo]:
    """The photo before and after, as integers of one dtype, on the CPU.

    The colors that transparent pixels happen to hold have no effect on the pixels that can be seen.
    """
    colors, alpha = photo.colors.to(device), photo.alpha
    is_visible = None if alpha is None or alpha.int().all() else (alpha[0].int() > 0).to(device)
    if isinstance(transform, transforms.ToneMap):
        before = Photo(_exposed(photo) if photo.is_hdr else photo.colors, alpha)
        return before, Photo(
            as_levels(_on_visible(transform, colors, is_visible), before.colors.dtype), alpha
        )
    if photo.is_hdr:  # The other transforms are for pictures that can be displayed.
        colors = as_levels(_on_visible(tone_map, colors, is_visible), torch.uint16).to(device)
    before = Photo(colors.cpu(), alpha)
    if isinstance(transform, transforms.LocalEntropy):
        colors = transforms.Grayscale()(colors)
    if isinstance(transform, transforms.GaussianBlur) and alpha is not None:
        weights = as_fractions(alpha).to(device)
        weighted, weights = transform(as_fractions(colors) * weights), transform(weights)
        colors = weighted / weights
        return before, Photo(as_levels(colors, alpha.dtype), as_levels(weights, alpha.dtype))
    if is_visible is None:
        result = transform(colors)
    elif isinstance(transform, transforms.Equalize):
        result = _on_visible(transform, colors, is_visible)
    else:
        result = transform(_mirrored_outwards(colors, is_visible))
    return before, Photo(as_levels(result, colors.dtype), alpha)


def _on_visible(mapping: Callable[[Tensor], Tensor], colors: Tensor, is_visible: Tensor | None) -> Tensor:
    """Applies a mapping that depends on the histogram to the visible pixels alone. The rest go black."""
    if is_visible is None:
        return mapping(colors)
    # torch cannot index uint16, and float32 holds all its values.
    mapped = mapping(colors.float()[:, is_visible][:, None].to(colors.dtype))
    result = torch.zeros(colors.shape, device=colors.device)
    result[:, is_visible] = mapped[:, 0].float()
    return result.to(mapped.dtype)


def _mirrored_outwards(colors: Tensor, is_visible: Tensor) -> Tensor:
    """Pads the visible part by reflection, as filters pad a picture, since windows reach outside it."""
    visible = is_visible.cpu().numpy()
    nearest = scipy.ndimage.distance_transform_edt(~visible, return_distances=False, return_indices=True)
    last = np.reshape(visible.shape, (2, 1, 1)) - 1
    mirrored = (2 * nearest - np.indices(visible.shape)).clip(0, last)
    rows, columns = np.where(visible[tuple(mirrored)], mirrored, nearest)
    return torch.from_numpy(colors.cpu().numpy()[:, rows, columns]).to(colors.device)


def side_by_side(*photos: Photo) -> Photo:
    """8-bit RGB, over white."""
    return Photo(torch.cat([photo.over_white() for photo in photos], -1))


def _exposed(photo: Photo) -> Tensor:
    """What a camera would show: the median at middle grey, and highlights clipped."""
    radiance = photo.colors
    is_lit = (radiance > 0) & radiance.isfinite()
    lit = radiance[is_lit if photo.alpha is None else is_lit & (photo.alpha.int() > 0)]
    exposure = 0.18 / lit.median() if len(lit) else 1
    return as_levels((radiance * exposure).clamp(0, 1) ** (1 / 2.2), torch.uint16)


def _report(path: Path, text: object) -> None:
    tqdm.write(f"{path}: {text}", file=sys.stderr)


def _files_in(folder: Path, out: Path, visited: set[Path]) -> Iterator[Path]:
    """The files below a folder, through links too. Whatever is left out is reported."""
    visited.add(folder.resolve())
    try:
        entries = sorted(folder.iterdir())
    except OSError:
        yield folder  # It then fails among the files, with the cause.
        return
    for entry in entries:
        if entry.name.startswith("."):
            _report(entry, "skipped, since it is hidden")
        elif not entry.is_dir():
            yield entry
        elif entry.resolve() == out.resolve():
            _report(entry, "skipped, since it holds the results")
        elif entry.resolve() in visited:
            _report(entry, f"skipped, since it is {entry.resolve()} again")
        else:
            yield from _files_in(entry, out, visited)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    commands = parser.add_subparsers(dest="transform", required=True)
    for name, (_, defaults) in TRANSFORMS.items():
        command = commands.add_parser(name)
        command.add_argument("path", type=Path, nargs="?", help="a file, or a folder with its subfolders")
        command.add_argument("--out", type=Path, default=Path("out/photo_lab"), help="default: %(default)s")
        command.add_argument("--device", choices=["cuda", "cpu"], help="by default cuda if there is a GPU")
        command.add_argument("--frame", type=int, help="which frame of a stack or an animation, from 0")
        for option, default in defaults.items():
            flag = "--" + option.replace("_", "-")
            command.add_argument(flag, type=type(default), default=default, help="default: %(default)s")
    return parser


def main(arguments: list[str] | None = None) -> int:
    """Returns the exit status: 1 if any file failed, or if none was a photo."""
    parser = _parser()
    options = parser.parse_args(arguments)
    device = options.device or ("cuda" if torch.cuda.is_available() else "cpu")
    if device == "cuda" and not torch.cuda.is_available():
        parser.error("there is no GPU here")
    if options.path and not options.path.exists():
        parser.error(f"{options.path} does not exist")
    files: dict[Path, Path | None] = {Path("bundled"): None}
    if options.path and options.path.is_dir():
        files = {file.relative_to(options.path): file for file in _files_in(options.path, options.out, set())}
    elif options.path:
        files = {Path(options.path.name): options.path}
    if not files:
        parser.error(f"there are no images in {options.path}")

    make, defaults = TRANSFORMS[options.transform]
    try:
        transform = make(**{option: getattr(options, option) for option in defaults}).to(device)
        # A bad option, or a missing compiler, fails here and not once for each file.
        transform(torch.zeros(3, 8, 8, dtype=torch.uint8, device=device))
        options.out.mkdir(parents=True, exist_ok=True)
    except (ValueError, BuildError, OSError) as error:
        parser.error(str(error))

    inputs = {file.resolve() for file in files.values() if file}
    saved = failures = 0
    for name, file in tqdm(files.items(), unit="photo", disable=None):
        # The old extension stays in the name, so that a.jpg and a.png get different results.
        result, comparison = (
            options.out / f"{name}.{options.transform}{ending}" for ending in (".png", ".before-after.png")
        )
        try:
            if clash := inputs & {result.resolve(), comparison.resolve()}:
                raise FileExistsError(
                    f"its result would replace the input {clash.pop()}; choose another --out"
                )
            if file is None:
                photo = bundled_photo(options.transform)
            else:
                photo = read(file, options.frame, floats_are_radiance=options.transform == "tone-map")
            if photo.note:
                _report(file or name, photo.note)
            before, after = apply(transform, photo, device)
            write_png(result, after)
            write_png(comparison, side_by_side(before, after))
            saved += 1
        except Exception as error:  # Readers raise all sorts, and none should cost the other files.
            is_expected = file == options.path or name.suffix.lower() in _IMAGE_SUFFIXES
            is_skipped = isinstance(error, NotAnImageError) and not is_expected
            _report(file or name, f"skipped, since {error}" if is_skipped else error)
            failures += not is_skipped
    print(f"{saved} of {saved + failures} photos saved in {options.out}")
    return 1 if failures or not saved else 0


if __name__ == "__main__":
    sys.exit(main())
