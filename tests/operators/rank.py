"""The table's entries for `torch_gpuops.ops.rank`."""

import torch

from tests.operators.entry import ABSURD, Entry, coin_flips, photo, values, zeros

# fmt: off
_BAD_WINDOWS = [
    ("input", [zeros(9), zeros()], "at least 2 dimensions"),
    ("footprint", [zeros(3), zeros(1, 1, 1, 1)], "2-D or 3-D"),
    ("footprint", [zeros(0, 3), zeros(256, 256)], "from 1 to 65535"),
    ("kernel_size", [0, (-3, -3), 256, ABSURD], "from 1 to 65535"),
    ("padding_mode", ["mirror", ""], "replicate or constant"),
]

ENTRIES = [
    Entry(
        "median_filter",
        samples={
            "small": lambda n: {"input": photo(n), "kernel_size": 3},
            "large": lambda n: {"input": values(n), "kernel_size": (7, 6), "padding_mode": "replicate"},
            "host footprint": lambda n: {"input": photo(n), "footprint": torch.eye(3)},
        },
        bad_arguments=_BAD_WINDOWS,
        without_gradient=("footprint",),
        on_host={"host footprint": ("footprint",)},
    ),
    Entry(
        "rank_filter",
        samples={
            "box": lambda n: {"input": values(n), "rank": -2, "kernel_size": 3},
            "footprint": lambda n: {
                "input": photo(n), "rank": 4, "footprint": coin_flips(6, 7) | torch.eye(6, 7).bool()},
            "host footprint": lambda n: {"input": values(n), "rank": 2, "footprint": torch.ones(3, 3).tril()},
        },
        bad_arguments=[*_BAD_WINDOWS, ("rank", [9, -10, ABSURD], "from -9 to 8")],
        without_gradient=("footprint",),
        on_host={"host footprint": ("footprint",)},
    ),
]
# fmt: on
