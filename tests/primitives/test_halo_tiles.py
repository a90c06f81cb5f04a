"""The loaders of tiles with halos, against numpy's padding."""

import itertools

import numpy as np
import pytest
import torch
from numpy.testing import assert_array_equal as assert_equal

from tests.support.probes import on_a_gpu

MODES = ["reflect", "symmetric", "edge", "constant"]  # In the order of `Padding`.
each_border = pytest.mark.parametrize("mode", MODES)


@each_border
@pytest.mark.parametrize(
    ("image", "window", "outputs"),
    [
        ((1, 1, 1), (1, 3, 3), (1, 1, 1)),
        ((1, 37, 45), (1, 5, 4), (1, 8, 16)),
        ((5, 6, 7), (3, 2, 5), (2, 4, 3)),
        ((2, 3, 4), (7, 11, 13), (2, 3, 4)),  # The halo reflects more than once.
    ],
)
def test_every_tile_is_a_box_of_the_padded_volume(run, image, window, outputs, mode):
    volumes = torch.randint(1 << 20, [2, *image], dtype=torch.int32)
    margins = [(side // 2, side + size) for side, size in zip(window, outputs, strict=True)]
    padded = np.pad(volumes.numpy(), [(0, 0), *margins], mode)
    depth, height, width = (side + size - 1 for side, size in zip(window, outputs, strict=True))
    starts = (range(0, length, size) for length, size in zip(image, outputs, strict=True))
    expected = np.stack(
        [
            -padded[v, z : z + depth, y : y + height, x : x + width]
            for v, z, y, x in itertools.product([0, 1], *starts)
        ]
    )
    (tiles,) = run("halo_tiles", [volumes], [expected.shape], 2, *image, *window, *outputs, MODES.index(mode))
    assert_equal(tiles, expected)


@on_a_gpu
@each_border
@pytest.mark.parametrize("shape", [(60, 200, 1), (60, 45, 3), (9, 30, 2), (3, 19, 1)], ids=str)
@pytest.mark.parametrize(("top", "rows", "origin"), [(-5, 42, -8), (2, 48, 0), (0, 1, 12)])
def test_a_vector_tile_is_a_box_of_the_padded_image(run, shape, top, rows, origin, mode):
    margin, columns = 100, 64
    image = torch.randint(1 << 20, shape, dtype=torch.int32)
    padded = np.pad(image.numpy(), [(margin, margin), (margin, margin), (0, 0)], mode)
    flat, left = padded.reshape(len(padded), -1), margin * shape[2] + origin
    (tile,) = run(
        "vector_tile",
        [image],
        [(rows, columns)],
        *shape,
        top,
        rows,
        origin,
        MODES.index(mode),
        dtype=torch.int32,
    )
    assert_equal(tile, flat[margin + top : margin + top + rows, left : left + columns])
