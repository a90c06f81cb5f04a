"""Voxelises a point cloud, culls and orders it as a splatting renderer does, and draws it."""

import math
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import skimage.data
import torch
from matplotlib.image import imsave
from torch import Tensor

import torch_gpuops

WIDTH, HEIGHT, TILE, FOCAL = 720, 480, 2, 1000  # In pixels.
TILES = (WIDTH // TILE) * (HEIGHT // TILE)
VOXEL = 0.004  # In metres.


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


def voxel_means(cloud: Tensor, side: float) -> tuple[Tensor, Tensor]:
    """The mean row of each voxel, then zeros, and the number of voxels. A row starts with its point."""
    cells = (cloud[:, :3] / side).floor().int()
    voxels = torch_gpuops.unique(cells, 0, return_inverse=True, return_counts=True, size=len(cloud))
    assert voxels.inverse is not None and voxels.counts is not None
    sums = torch.zeros_like(cloud).index_add_(0, voxels.inverse, cloud)
    return sums / voxels.counts.clamp(min=1)[:, None], voxels.count


def voxeliser(like: Tensor, side: float) -> Callable[[Tensor], tuple[Tensor, Tensor]]:
    """`voxel_means` for clouds of one shape. No shape depends on the data, so on a GPU it is one graph."""
    if not like.is_cuda:
        return lambda cloud: voxel_means(cloud, side)
    held, graph = like.clone(), torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        results = voxel_means(held, side)

    def replay(cloud: Tensor) -> tuple[Tensor, Tensor]:
        held.copy_(cloud)
        graph.replay()
        return results

    return replay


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
    cloud = torch.cat([turned(points, 15), colors], 1)
    means, voxels = voxeliser(cloud, VOXEL)(cloud)
    splats = cull_and_order(means[:, :3], means[:, 3:].round().byte())  # The zeros are out of view.
    out.parent.mkdir(parents=True, exist_ok=True)
    imsave(out, nearest_colors(splats).cpu().numpy())
    print(
        f"saved {out}: {len(points):,} points fill {voxels:,} voxels, and {len(splats.points):,} are in view"
    )


if __name__ == "__main__":
    main("cuda" if torch.cuda.is_available() else "cpu")
