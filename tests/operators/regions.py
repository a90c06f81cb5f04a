"""The table's entries for `torch_gpuops.ops.regions`."""

from math import inf, nan

import torch

from tests.operators.entry import Entry, coin_flips, shape_of, zeros


def _classes(side, dtype):
    return torch.randint(0, 3, shape_of(side)).to(dtype)


# fmt: off
_BAD_IMAGES = [
    ("input", [zeros(9), zeros()], r"\[\.\.\., H, W\]"),
    ("ndim", [1, 4, 0, -2], "2 or 3"),
]

ENTRIES = [
    Entry(
        "label",
        samples={
            "masks": lambda n: {"input": coin_flips(*shape_of(n)), "connectivity": 2, "ndim": 2},
            "volume of classes": lambda n: {"input": _classes(n, torch.float32), "ndim": 3},
        },
        bad_arguments=[
            *_BAD_IMAGES,
            ("connectivity", [0, 3, 8], "from 1 to 2"),
            ("input", [zeros(2**16, 2**15)], "at most 2147483647 pixels"),
        ],
    ),
    Entry(
        "distance_transform",
        samples={
            "masks": lambda n: {"input": torch.rand(shape_of(n)) < 0.9, "ndim": 2},
            "spaced volume": lambda n: {
                "input": _classes(n, torch.float32), "ndim": 3, "spacing": [2.5, 1.0, 0.75]},
        },
        bad_arguments=[
            *_BAD_IMAGES,
            ("input", [zeros(2, 2**30 + 1)], "sides of at most 1073741824"),
            ("spacing", [[], [1.0, 1.0]], "3 numbers"),
            ("spacing", [[1.0, step, 1.0] for step in (0.0, -1.0, nan, inf, 1e-300)], "positive"),
        ],
    ),
]
# fmt: on
