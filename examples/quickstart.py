"""Runs four operators on a photo, saves a picture of the results, and times each beside plain torch."""

import argparse
import math
import os
import statistics
import sys
import time
import timeit
from collections.abc import Callable
from multiprocessing.pool import ThreadPool
from pathlib import Path
from typing import NamedTuple

import skimage.data
import torch
from matplotlib.figure import Figure
from torch import Tensor

import torch_gpuops

if __package__:
    from .photo_files import Photo, as_levels, read
else:
    from photo_files import Photo, as_levels, read  # type: ignore[no-redef]

WINDOW, LEVELS = 5, 16


class Analysis(NamedTuple):
    counts: Tensor
    entropy: Tensor
    is_textured: Tensor
    ranked_pixels: Tensor  # Flat positions, the most textured first.


def build_operators(device: str) -> None:
    """An operator's first call ever builds its family. Made from threads, those calls build side by side."""
    pixels = torch.zeros(WINDOW, WINDOW, dtype=torch.uint8, device=device)
    first_calls = [
        lambda: torch_gpuops.radix_sort(pixels),
        lambda: torch_gpuops.histogram(pixels),
        lambda: torch_gpuops.local_entropy(pixels, WINDOW, bins=LEVELS),
        lambda: torch_gpuops.compact(pixels, pixels == 0),
    ]
    with ThreadPool(max((os.cpu_count() or 1) // 2, 2)) as pool:
        pool.map(lambda call: call(), first_calls)


def analyse(rgb: Tensor) -> Analysis:
    counts = torch.ops.gpuops.histogram(rgb, dim=(1, 2))
    entropy = torch.ops.gpuops.local_entropy(gray(rgb), WINDOW, bins=LEVELS)
    is_textured = entropy >= entropy.max() / 2
    positions = torch.arange(entropy.numel(), device=rgb.device).view_as(entropy)
    (scores, pixels), _ = torch.ops.gpuops.compact.list([entropy, positions], is_textured)
    _, order = torch.ops.gpuops.radix_sort(scores, descending=True)
    return Analysis(counts, entropy, is_textured, pixels[order])


def gray(rgb: Tensor) -> Tensor:
    return (rgb.sum(0) // 3).byte()


def entropy_in_torch(image: Tensor) -> Tensor:
    levels, nats = image[None] // (256 // LEVELS), torch.zeros(image.shape, device=image.device)
    pool = torch.nn.AvgPool2d(WINDOW, stride=1, padding=WINDOW // 2, count_include_pad=False)
    for level in range(LEVELS):
        nats += torch.special.entr(pool((levels == level).float()))[0]
    return nats / math.log(2)


def print_times(rgb: Tensor, analysis: Analysis) -> None:
    image, entropy, mask = gray(rgb), analysis.entropy, analysis.is_textured
    scores, planes = entropy[mask], rgb.flatten(1)
    rivals = {
        "histogram": (
            lambda: torch_gpuops.histogram(rgb, dim=(1, 2)),
            lambda: [torch.bincount(plane, minlength=256) for plane in planes],
        ),
        "local_entropy": (
            lambda: torch_gpuops.local_entropy(image, WINDOW, bins=LEVELS),
            lambda: entropy_in_torch(image),
        ),
        "compact": (lambda: torch_gpuops.compact(entropy, mask), lambda: entropy[mask]),
        "radix_sort": (lambda: torch_gpuops.radix_sort(scores), lambda: scores.sort(stable=True)),
    }
    print(f"{'ms':14}{'gpuops':>10}{'torch':>10}{'speed-up':>10}")
    for name, calls in rivals.items():
        ours, theirs = (_milliseconds(call, rgb.device) for call in calls)
        print(f"{name:14}{ours:10.3f}{theirs:10.3f}{theirs / ours:9.1f}x")


def _milliseconds(call: Callable[[], object], device: torch.device) -> float:
    def clock() -> float:
        torch.get_device_module(device).synchronize()
        return time.perf_counter()

    # Not torch.utils.benchmark, whose import warns on a machine that has a CUDA toolkit and no GPU.
    timer = timeit.Timer(call, timer=clock)
    calls = math.ceil(0.01 / min(timer.repeat(2, 1)))
    return 1000 * statistics.median(timer.repeat(5, calls)) / calls


def draw(rgb: Tensor, analysis: Analysis) -> Figure:
    counts, entropy, is_textured, ranked = (tensor.cpu() for tensor in analysis)
    pixels = rgb.cpu().permute(1, 2, 0)
    rank = torch.full_like(entropy, math.nan)
    rank.view(-1)[ranked] = torch.arange(1.0, len(ranked) + 1)

    figure = Figure((12, 8), layout="constrained")
    panels = figure.subplot_mosaic("phh;ecs")
    panels["p"].imshow(pixels.numpy())
    for channel, color in zip(counts.numpy(), ("tab:red", "tab:green", "tab:blue"), strict=True):
        panels["h"].stairs(channel, baseline=None, color=color)
    panels["h"].set(title="histogram", xlabel="value", ylabel="pixels", yscale="log", xlim=(0, 256))
    figure.colorbar(panels["e"].imshow(entropy.numpy(), cmap="magma"), location="bottom", label="bits")
    panels["c"].imshow(pixels.where(is_textured[..., None], pixels // 6).numpy())
    figure.colorbar(panels["s"].imshow(rank.numpy(), cmap="viridis"), location="bottom", label="rank")
    titles = {
        "p": "photo",
        "e": f"local_entropy: {WINDOW}x{WINDOW}, {LEVELS} levels",
        "c": f"compact: the {len(ranked):,} most textured pixels",
        "s": "radix_sort: those pixels, ranked",
    }
    for key, title in titles.items():
        panels[key].set(title=title, xticks=[], yticks=[])
    return figure


def load(path: Path | None, frame: int | None = None) -> Tensor:
    """uint8 `[3, H, W]`."""
    photo = read(path, frame) if path else Photo.of(skimage.data.astronaut())
    if photo.note:
        print(f"{path}: {photo.note}", file=sys.stderr)
    if photo.is_hdr:
        photo = Photo(as_levels(torch_gpuops.tone_map(photo.colors), torch.uint16), photo.alpha)
    return photo.over_white().contiguous()


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photo", type=Path, nargs="?", help="by default one that scikit-image ships")
    parser.add_argument("--out", type=Path, default=Path("out/quickstart.png"), help="default: %(default)s")
    parser.add_argument("--device", choices=["cuda", "cpu"], help="by default cuda if there is a GPU")
    parser.add_argument("--frame", type=int, help="which frame of a stack or an animation, from 0")
    options = parser.parse_args(arguments)
    device = options.device or ("cuda" if torch.version.cuda and torch.cuda.is_available() else "cpu")
    if device == "cuda" and not torch.cuda.is_available():
        parser.error("there is no GPU here")
    try:
        rgb = load(options.photo, options.frame)
    except Exception as error:  # Readers raise all sorts.
        parser.error(f"cannot read {options.photo}: {error}")
    if options.photo and options.out.exists() and options.out.samefile(options.photo):
        parser.error("the picture would replace the photo; choose another --out")

    try:
        build_operators(device)
    except torch_gpuops.BuildError as error:
        sys.exit(str(error))
    rgb = rgb.to(device)
    analysis = analyse(rgb)
    options.out.parent.mkdir(parents=True, exist_ok=True)
    draw(rgb, analysis).savefig(options.out)
    print(f"saved {options.out}: {rgb.shape[2]} x {rgb.shape[1]} pixels, on {device}")
    print_times(rgb, analysis)


if __name__ == "__main__":
    main()
