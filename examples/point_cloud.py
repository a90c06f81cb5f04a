"""Culls a point cloud and orders it by screen tile and depth, as a splatting renderer does, then draws it."""

import math
from pathlib import Path
from typing import NamedTuple

import skimage.data
import torch
from matplotlib.image import imsave
from torch import Tensor

import torch_gpuops

WIDTH, HEIGHT, TILE, FOCAL = 720, 480, 2, 1000  # In pixels.
TILES = (WIDTH // TILE) * (HEIGHT // TILE)


class Splats(NamedTuple):
    """Those of tile `t` are `[starts[t], starts[t] + counts[t])`, the nearest first."""

    points: Tensor
    colors: Tensor
    starts: Tensor
    counts: Tensor


def motorcycle() -> tuple[Tensor, Tensor]:
    """Points in metres, and their colors, from a Middlebury stereo pair."""
    photo, _, disparity = map(torch.from_numpy, skimage.data.stereo_motorcycle())
    depth = 0.193 * 995 / (disparity + 31.1)  # The camera's baseline, focal length and offset.
    y, x = torch.meshgrid(*(torch.arange(side) - side / 2 for side in depth.shape), indexing="ij")
    points = torch.stack([x / 995, y / 995, torch.ones_like(x)], -1) * depth[..., None]
    is_known = disparity.isfinite()
    return points[is_known], photo[is_known]


def turned(points: Tensor, degrees: float) -> Tensor:
    """About a vertical axis three metres ahead."""
    cos, sin = math.cos(math.radians(degrees)), math.sin(math.radians(degrees))
    pivot = points.new_tensor([0, 0, 3])
    return (points - pivot) @ points.new_tensor([[cos, 0, sin], [0, 1, 0], [-sin, 0, cos]]) + pivot


def cull_and_order(points: Tensor, colors: Tensor) -> Splats:
    x, y, depth = points.unbind(1)
    column, row = FOCAL * x / depth + WIDTH / 2, FOCAL * y / depth + HEIGHT / 2
    is_visible = (depth > 0.5) & (column >= 0) & (column < WIDTH) & (row >= 0) & (row < HEIGHT)
    tiles = row.long() // TILE * (WIDTH // TILE) + column.long() // TILE
    (tiles, points, colors), _ = torch_gpuops.compact([tiles, points, colors], is_visible)

    # The bits of a positive float order as its value does.
    keys = tiles << 32 | points[:, 2].view(torch.int32)
    _, (points, colors) = torch_gpuops.radix_sort_pairs(
        keys, [points, colors], end_bit=32 + TILES.bit_length()
    )
    counts = torch_gpuops.bincount(tiles, TILES)
    return Splats(points, colors, torch_gpuops.prefix_sum(counts, exclusive=True), counts)


def nearest_colors(splats: Splats) -> Tensor:
    image, is_covered = splats.colors.new_zeros(TILES, 3), splats.counts > 0
    image[is_covered] = splats.colors[splats.starts[is_covered]]
    return image.view(HEIGHT // TILE, WIDTH // TILE, 3)


def main(device: str, out: Path = Path("out/point_cloud.png")) -> None:
    points, colors = (tensor.to(device) for tensor in motorcycle())
    splats = cull_and_order(turned(points, 15), colors)
    out.parent.mkdir(parents=True, exist_ok=True)
    imsave(out, nearest_colors(splats).cpu().numpy())
    print(f"saved {out}: {len(splats.points):,} of {len(points):,} points are in view")


if __name__ == "__main__":
    main("cuda" if torch.cuda.is_available() else "cpu")
