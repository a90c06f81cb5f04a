"""Applies a transform to a photo or a folder of photos, and saves each result and a before-and-after picture.

    python -m examples.photo_lab clahe ~/Pictures/holiday --clip-limit 3
    python -m examples.photo_lab red-eye

With no path it uses a bundled photo.
"""

import argparse
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import skimage.data
import torch
from torch import Tensor, nn
from tqdm import tqdm

from torch_gpuops import BuildError, tone_map, transforms

if __package__:
    from .photo_files import Photo, read, write_png
else:
    from photo_files import Photo, read, write_png  # type: ignore[no-redef]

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

_SUFFIXES = {".avif", ".bmp", ".exr", ".gif", ".hdr", ".heic", ".jfif", ".jp2", ".jpeg", ".jpg", ".pfm"}
_SUFFIXES |= {".pgm", ".png", ".ppm", ".tga", ".tif", ".tiff", ".webp"}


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
    """The photo before and after, as integers of one dtype, on the CPU."""
    colors, alpha = photo.colors.to(device), photo.alpha
    if photo.is_hdr and isinstance(transform, transforms.ToneMap):
        return Photo(_exposed(photo.colors)), Photo(_as_levels(transform(colors), torch.uint16))
    if photo.is_hdr:  # The other transforms are for pictures that can be displayed.
        colors = _as_levels(tone_map(colors), torch.uint16).to(device)
    before = Photo(colors.cpu(), alpha)
    if isinstance(transform, transforms.LocalEntropy):
        colors = transforms.Grayscale()(colors)
    if isinstance(transform, transforms.GaussianBlur) and alpha is not None:
        # Weighted by alpha, or the colors of transparent pixels would bleed in.
        weights = _as_fractions(alpha).to(device)
        weighted, weights = transform(_as_fractions(colors) * weights), transform(weights)
        colors = (weighted / weights).nan_to_num()
        return before, Photo(_as_levels(colors, alpha.dtype), _as_levels(weights, alpha.dtype))
    return before, Photo(_as_levels(transform(colors), colors.dtype), alpha)


def side_by_side(*photos: Photo) -> Photo:
    """8-bit RGB, over white."""
    panels = []
    for photo in photos:
        panel = _as_fractions(photo.colors).expand(3, -1, -1)
        panels.append(panel if photo.alpha is None else 1 - (1 - panel) * _as_fractions(photo.alpha))
    return Photo(_as_levels(torch.cat(panels, -1), torch.uint8))


def _as_fractions(levels: Tensor) -> Tensor:
    return levels.float() / torch.iinfo(levels.dtype).max


def _as_levels(image: Tensor, dtype: torch.dtype) -> Tensor:
    if image.is_floating_point():
        image = (image.clamp(0, 1) * torch.iinfo(dtype).max).round()
    return image.cpu().to(dtype)


def _exposed(radiance: Tensor) -> Tensor:
    """What a camera would show: the median at middle grey, and highlights clipped."""
    lit = radiance[(radiance > 0) & radiance.isfinite()]
    exposure = 0.18 / lit.median() if len(lit) else 1
    return _as_levels((radiance * exposure).nan_to_num().clamp(0, 1) ** (1 / 2.2), torch.uint16)


def _find_photos(path: Path, out: Path) -> dict[Path, Path]:
    """Each photo, by its name under `out`. Hidden files and earlier results are no photos."""
    if not path.is_dir():
        return {Path(path.name): path}
    has_out_inside = path.resolve() in out.resolve().parents
    photos, others = {}, 0
    for file in sorted(path.rglob("*")):
        name = file.relative_to(path)
        is_result = has_out_inside and out.resolve() in file.parent.resolve().joinpath(file.name).parents
        if file.is_dir() or is_result or any(part.startswith(".") for part in name.parts):
            continue
        if file.suffix.lower() in _SUFFIXES:
            photos[name] = file
        else:
            others += 1
    if others:
        print(f"files skipped for having no image extension: {others}", file=sys.stderr)
    return photos


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    commands = parser.add_subparsers(dest="transform", required=True)
    for name, (_, defaults) in TRANSFORMS.items():
        command = commands.add_parser(name)
        command.add_argument("path", type=Path, nargs="?", help="a file, or a folder with its subfolders")
        command.add_argument("--out", type=Path, default=Path("out/photo_lab"), help="default: %(default)s")
        command.add_argument("--device", choices=["cuda", "cpu"], help="by default cuda if there is a GPU")
        for option, default in defaults.items():
            flag = "--" + option.replace("_", "-")
            command.add_argument(flag, type=type(default), default=default, help="default: %(default)s")
    return parser


def main(arguments: list[str] | None = None) -> int:
    """Returns the exit status: 1 if any file failed."""
    parser = _parser()
    options = parser.parse_args(arguments)
    device = options.device or ("cuda" if torch.cuda.is_available() else "cpu")
    if device == "cuda" and not torch.cuda.is_available():
        parser.error("there is no GPU here")
    if options.path and not options.path.exists():
        parser.error(f"{options.path} does not exist")
    files = _find_photos(options.path, options.out) if options.path else {Path("bundled"): None}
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
    failures = 0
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
            before, after = apply(transform, read(file) if file else bundled_photo(options.transform), device)
            write_png(result, after)
            write_png(comparison, side_by_side(before, after))
        except Exception as error:  # Readers raise all sorts, and none should cost the other files.
            tqdm.write(f"{file or name}: {error}", file=sys.stderr)
            failures += 1
    print(f"{len(files) - failures} of {len(files)} photos saved in {options.out}")
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
