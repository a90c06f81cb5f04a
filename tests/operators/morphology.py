"""The table's entries for `torch_gpuops.ops.morphology`."""

import torch

from tests.operators.entry import Entry, coin_flips, photo, values, zeros

_BAD_ARGUMENTS = [
    ("input", [zeros(9), zeros()], "at least 2 dimensions"),
    ("input", [zeros(1, 2**29 + 1)], r"at most 2\^29"),
    ("footprint", [zeros(3), zeros(1, 1, 1, 1)], "2-D or 3-D"),
    ("footprint", [zeros(0, 3), zeros(256, 256)], "from 1 to 65535"),
    ("kernel_size", [0, (-3, -3)], "positive"),
]

# fmt: off
ENTRIES = [
    Entry(
        "erosion",
        samples={
            "box": lambda n: {"input": values(n), "kernel_size": (7, 4)},
            "footprint": lambda n: {
                "input": photo(n), "footprint": coin_flips(6, 7) | torch.eye(6, 7).bool()},
            "host footprint": lambda n: {"input": photo(n), "footprint": torch.eye(3)},
        },
        bad_arguments=_BAD_ARGUMENTS,
        without_gradient=("footprint",),
        on_host={"host footprint": ("footprint",)},
    ),
    Entry(
        "dilation",
        samples={
            "host footprint": lambda n: {"input": values(n), "footprint": torch.ones(3, 3).tril()},
            "long box": lambda n: {"input": photo(n), "kernel_size": (2, 3, 200), "mirror": True},
        },
        bad_arguments=_BAD_ARGUMENTS,
        without_gradient=("footprint",),
        on_host={"host footprint": ("footprint",)},
    ),
]
# fmt: on
