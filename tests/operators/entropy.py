"""The table's entries for `torch_gpuops.ops.entropy`."""

from math import nan

import torch

from tests.operators.entry import ABSURD, Entry, coin_flips, photo, values, zeros

# fmt: off
ENTRIES = [
    Entry(
        "local_entropy",
        samples={
            "16 levels": lambda n: {"input": photo(n), "kernel_size": 5, "bins": 16},
            "footprint": lambda n: {
                "input": values(n), "footprint": coin_flips(3, 4), "mask": coin_flips(n, n + 2)},
            "host footprint": lambda n: {"input": photo(n), "footprint": torch.eye(3)},
        },
        bad_arguments=[
            ("input", [zeros(9), zeros()], "at least 2 dimensions"),
            ("footprint", [zeros(3), zeros(1, 1, 1, 1)], "2-D or 3-D"),
            ("footprint", [zeros(0, 3), zeros(256, 256)], "from 1 to 65535"),
            ("kernel_size", [0, (-3, -3), 256, ABSURD], "from 1 to 65535"),
            ("bins", [0, 2**20 + 1], "from 1 to 1048576"),
            ("max", [nan], "finite"),
        ],
        device_tolerance=lambda arguments, result: 2e-5,
        without_gradient=("footprint",),
        on_host={"host footprint": ("footprint",)},
    ),
]
# fmt: on
