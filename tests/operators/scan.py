"""The table's entries for `torch_gpuops.ops.scan`."""

import torch

from tests.operators.entry import ABSURD, Entry, values


def rounding_of_a_sum(arguments, result):
    return 1e-5 * arguments["input"].abs().sum(-1).max().item() if result.is_floating_point() else 0


# fmt: off
ENTRIES = [
    Entry(
        "prefix_sum",
        samples={
            "floats": lambda n: {"input": values(n).view(3, -1)},
            "columns": lambda n: {
                "input": values(n, torch.int8), "dim": 1, "exclusive": True, "dtype": torch.int32},
        },
        bad_arguments=[
            ("dim", [3, -ABSURD], r"in \[-\d, \d\]"),
            ("dtype", [torch.bool, torch.complex64], "an integer"),
        ],
        device_tolerance=rounding_of_a_sum,
        shape_tolerance=1e-2,
    ),
]
# fmt: on
