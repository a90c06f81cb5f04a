"""Segments an image and measures its regions. On a GPU, all of the steps run as one CUDA graph.

It saves a picture of the regions, and a CSV file with a row for each.
"""

import argparse
import csv
import functools
import sys
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import skimage.data
import torch
from matplotlib import colormaps
from matplotlib.figure import Figure
from torch import Tensor

import torch_gpuops

from .photo_files import Photo, as_fractions, read

COLUMNS = ["label", "area", "y", "x", "top", "left", "bottom", "right", "mean", "min", "max", "inner_radius"]
MOST_NUMBERED = 100  # More numbers than this would hide the picture.


class Regions(NamedTuple):
    """The first `count` rows of `table` are the regions' measurements, as in `COLUMNS`."""

    labels: Tensor
    count: Tensor  # type: ignore[assignment]
    table: Tensor


def segment(image: Tensor, largest: int, min_size: int) -> Tensor:
    """The mask of the bright objects that are under `largest` pixels across."""
    smooth = torch_gpuops.median_filter(image, 5, padding_mode="replicate")
    # The opening removes the objects and leaves the uneven light, which one threshold could not follow.
    even = smooth - torch_gpuops.opening(smooth, largest)
    # The root brings dim and bright objects closer, so that the threshold falls below the dim ones.
    contrast = even.sqrt()
    mask = contrast > torch_gpuops.threshold_otsu(contrast)
    mask = torch_gpuops.fill_holes(torch_gpuops.closing(mask, 3))
    return torch_gpuops.remove_small_regions(torch_gpuops.opening(mask, 3), min_size)


def find_regions(image: Tensor, largest: int = 81, min_size: int = 150, is_dark: bool = False) -> Regions:
    """Every shape follows from the image's alone, so no step waits for the host."""
    mask = segment(-image if is_dark else image, largest, min_size)
    labels, count = torch_gpuops.label(mask)
    # No more regions than this fit into the image, since each has at least `min_size` pixels.
    rows = image.numel() // min_size
    channels = torch.stack([image, torch_gpuops.distance_transform(mask)], -1)
    area, centroid, box, mean, least, greatest = torch_gpuops.region_stats(labels, rows, channels)
    assert mean is not None and least is not None and greatest is not None
    numbers = torch.arange(1, rows + 1, device=image.device)
    table = torch.column_stack([numbers, area, centroid, box, mean[:, 0], least[:, 0], greatest])
    return Regions(labels, count, table)


def as_cuda_graph(function: Callable[[Tensor], Regions], example: Tensor) -> Callable[[Tensor], Regions]:
    """The same function for images like `example`, in one launch. Each call overwrites the last results."""
    image, graph = example.clone(), torch.cuda.CUDAGraph()
    function(image)  # This builds and loads the kernels.
    with torch.cuda.graph(graph):
        regions = function(image)

    def replay(new_image: Tensor) -> Regions:
        image.copy_(new_image)
        graph.replay()
        return regions

    return replay


def draw(image: Tensor, labels: Tensor, table: Tensor) -> Figure:
    """The image, and beside it the regions in colour."""
    figure = Figure((10, min(max(5 * image.shape[0] / image.shape[1], 1), 10)), layout="constrained")
    panels = figure.subplots(1, 2)
    for axes in panels:
        axes.imshow(image.numpy(), cmap="gray")
        axes.set_axis_off()
    colors = colormaps["Set2"](labels.numpy() % 7, bytes=True)
    colors[..., 3] = 200 * (labels > 0).numpy()
    panels[1].imshow(colors)
    for number, _, y, x, *_ in table.tolist() if len(table) <= MOST_NUMBERED else []:
        panels[1].text(x, y, f"{number:.0f}", ha="center", va="center", weight="bold")
    return figure


def write_csv(path: Path, table: Tensor) -> None:
    with path.open("w", newline="") as file:
        csv.writer(file).writerows([COLUMNS, *([f"{value:.10g}" for value in row] for row in table.tolist())])


def load(path: Path | None, frame: int | None, is_dark: bool) -> Tensor:
    """float32 `[H, W]`: the mean of the colours, in the file's own numbers.

    Pixels that are transparent or not finite are background.
    """
    photo = read(path, frame, keeps_numbers=True) if path else Photo.of(skimage.data.coins())
    if photo.note:
        print(f"{path}: {photo.note}", file=sys.stderr)
    gray = photo.colors.float().mean(0)
    opacity = gray.isfinite() * (1.0 if photo.alpha is None else as_fractions(photo.alpha[0]))
    visible = gray[opacity > 0]
    if visible.numel() == 0:
        raise ValueError("it holds only NaN and infinities")
    return torch.lerp(visible.max() if is_dark else visible.min(), gray.nan_to_num(0, 0, 0), opacity)


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("image", type=Path, nargs="?", help="by default scikit-image's coins")
    parser.add_argument("--dark", action="store_true", help="the objects are darker than their background")
    parser.add_argument("--largest", type=int, default=81, help="objects are under this many pixels across")
    parser.add_argument("--min-size", type=int, default=150, help="regions of fewer pixels are dropped")
    parser.add_argument("--out", type=Path, default=Path("out"), help="a folder; default: %(default)s")
    parser.add_argument("--device", choices=["cuda", "cpu"], help="by default cuda if there is a GPU")
    parser.add_argument("--frame", type=int, help="which frame of a stack or an animation, from 0")
    options = parser.parse_args(arguments)
    device = options.device or ("cuda" if torch.cuda.is_available() else "cpu")
    if device == "cuda" and not torch.cuda.is_available():
        parser.error("there is no GPU here")
    if min(options.largest, options.min_size) < 1:
        parser.error("--largest and --min-size must be at least 1")
    try:
        image = load(options.image, options.frame, options.dark)
    except Exception as error:  # Readers raise all sorts.
        parser.error(f"cannot read {options.image}: {error}")

    find: Callable[[Tensor], Regions] = functools.partial(
        find_regions, largest=options.largest, min_size=options.min_size, is_dark=options.dark
    )
    if device == "cuda":
        find = as_cuda_graph(find, image.cuda())
    labels, count, table = (result.cpu() for result in find(image))

    # The results' names are longer than the image's, so they cannot replace it.
    stem = options.out / (options.image.name if options.image else "coins")
    options.out.mkdir(parents=True, exist_ok=True)
    draw(image, labels, table[:count]).savefig(f"{stem}.regions.png")
    write_csv(Path(f"{stem}.regions.csv"), table[:count])
    print(f"saved {stem}.regions.png and {stem}.regions.csv: {count} regions, on {device}")


if __name__ == "__main__":
    main()
