"""Point clouds, graphs and Gaussian splats."""

from functools import partial

import torch
from torch import Tensor
from torch.nn.functional import pad

import torch_gpuops as gpuops

from .job import Job, Recipe, Scale, within

_POINTS = 2_000_000
_NODES = 2_400_000
_SEGMENTS = 2**17
_TILES = 8160  # Of 16 x 16 pixels, on a 1080p screen.
_TALLIES = {"return_inverse": True, "return_counts": True}


def _voxels(scale: Scale) -> Tensor:
    """Of a flat scene, as a lidar sees it: three coordinates of 11 bits for each point."""
    points = torch.randn(scale(_POINTS), 3) * torch.tensor([scale(60), scale(60), scale(6)])
    return (points.floor() + 1024).clamp(0, 2047).long()


def _voxel_keys(scale: Scale) -> Tensor:
    x, y, z = _voxels(scale).unbind(1)
    return x << 22 | y << 11 | z


def _voxelise_keys(scale: Scale) -> Job:
    keys = _voxel_keys(scale)
    return Job(
        "voxelise 2M points by packed keys: voxels, inverse and counts",
        {"unique": lambda: keys.unique(**_TALLIES)},
        lambda: gpuops.unique(keys, return_inverse=True, return_counts=True)[:3],
    )


def _voxelise_coordinates(scale: Scale) -> Job:
    voxels = _voxels(scale)
    return Job(
        "voxelise 2M points by rows of coordinates: voxels, inverse and counts",
        {"unique": lambda: voxels.unique(dim=0, **_TALLIES)},
        lambda: gpuops.unique(voxels, 0, return_inverse=True, return_counts=True)[:3],
    )


def _pool_features(scale: Scale) -> Job:
    voxels, owners = _voxel_keys(scale).unique(return_inverse=True)
    count, features = len(voxels), torch.randn(len(owners), 4)
    return Job(
        "sum 4 features of 2M points by voxel",
        {"index_add_": lambda: features.new_zeros(count, 4).index_add_(0, owners, features)},
        lambda: gpuops.reduce_by_key(features, owners, count),
        within(1e-3),
    )


def _compress_rows(scale: Scale, by_groups: bool) -> Job:
    nodes, edges = scale(_NODES), scale(2**25)
    rows, columns = (torch.rand(edges) ** 3 * (nodes - 1)).long(), torch.randint(nodes, [edges])

    def plain() -> tuple[Tensor, Tensor]:
        rising, order = rows.sort(stable=True)
        return torch._convert_indices_from_coo_to_csr(rising, nodes), columns[order]

    def by_sorting_pairs() -> tuple[Tensor, Tensor]:
        rising, (moved,) = gpuops.radix_sort_pairs(rows, [columns], end_bit=nodes.bit_length())
        return torch._convert_indices_from_coo_to_csr(rising, nodes), moved

    def by_grouping() -> tuple[Tensor, Tensor]:
        order, _, offsets = gpuops.group_by(rows, nodes, index_dtype=torch.int32)
        return offsets, gpuops.gather_rows(columns, order)

    work = f"COO to CSR of 2^25 edges among 2.4M nodes, by {'group_by' if by_groups else 'radix_sort_pairs'}"
    return Job(work, {"sort": plain}, by_grouping if by_groups else by_sorting_pairs)


def _segments(scale: Scale) -> tuple[Tensor, Tensor, Tensor]:
    """Values, and their segments in both usual forms: offsets, and an owner for each value."""
    lengths = torch.randint(128, [scale(_SEGMENTS)])
    owners = torch.repeat_interleave(lengths)
    return torch.randn(len(owners)), pad(lengths.cumsum(0), (1, 0)), owners


def _sort_neighbours(scale: Scale) -> Job:
    values, offsets, owners = _segments(scale)

    def plain() -> Tensor:
        order = values.argsort(stable=True)
        return order[owners[order].argsort(stable=True)]

    work = f"argsort each of {_SEGMENTS:,} segments of about 64 floats"
    return Job(work, {"argsort twice": plain}, lambda: gpuops.ragged_sort(values, offsets)[1])


def _sum_along_rays(scale: Scale) -> Job:
    values, offsets, owners = _segments(scale)

    def plain() -> Tensor:
        """In float32, the difference of two long sums would lose too much."""
        sums = pad(values.cumsum(0, dtype=torch.float64), (1, 0))
        return (sums[1:] - sums[offsets][owners]).float()

    work = f"running sums in each of {_SEGMENTS:,} segments of about 64 floats"
    return Job(work, {"cumsum": plain}, lambda: gpuops.ragged_prefix_sum(values, offsets), within(1e-4))


def _bin_splats(scale: Scale) -> Job:
    """Each splat covers a run of tiles. The result is each tile's splats, nearest first, and the offsets."""
    splats = scale(_POINTS)
    covered, first_tiles = torch.randint(9, [splats]), torch.randint(_TILES - 8, [splats])
    depths = 0.2 + 50 * torch.rand(splats)
    bounds = torch.arange(_TILES + 1)
    key_bounds, narrow_bounds = bounds << 32, bounds.short()

    def expand(counts: Tensor) -> tuple[Tensor, Tensor]:
        owners = torch.repeat_interleave(counts)
        return owners, torch.arange(len(owners), device=owners.device) - (counts.cumsum(0) - counts)[owners]

    def by_one_sort() -> tuple[Tensor, Tensor]:
        owners, ranks = expand(covered)
        keys = (first_tiles[owners] + ranks) << 32 | depths.view(torch.int32)[owners]
        rising, order = keys.sort(stable=True)
        return owners[order], torch.searchsorted(rising, key_bounds)

    def by_depth_first() -> tuple[Tensor, Tensor]:
        nearest = depths.argsort(stable=True)
        places, ranks = expand(covered[nearest])
        owners = nearest[places]
        rising, order = (first_tiles[owners] + ranks).short().sort(stable=True)
        return owners[order], torch.searchsorted(rising, narrow_bounds)

    def ours() -> tuple[Tensor, Tensor]:
        _, nearest = gpuops.radix_sort(depths)
        places, ranks, _ = gpuops.expand_counts(gpuops.gather_rows(covered, nearest))
        owners = gpuops.gather_rows(nearest, places)
        tiles = (gpuops.gather_rows(first_tiles, owners) + ranks).short()
        rising, (moved,) = gpuops.radix_sort_pairs(tiles, [owners])
        return moved, torch.searchsorted(rising, narrow_bounds)

    plain = {"one sort": by_one_sort, "depth first": by_depth_first}
    return Job("bin 2M splats of about 4 tiles each, by tile and depth", plain, ours)


JOBS: list[Recipe] = [
    _voxelise_keys,
    _voxelise_coordinates,
    _pool_features,
    partial(_compress_rows, by_groups=False),
    partial(_compress_rows, by_groups=True),
    _sort_neighbours,
    _sum_along_rays,
    _bin_splats,
]
