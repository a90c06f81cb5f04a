"""The table's entries for `torch_gpuops.ops.scan`."""

import torch

from tests.operators.entry import ABSURD, Entry, values, zeros


def rounding_of_a_sum(arguments, result):
    return 1e-5 * arguments["input"].abs().sum(-1).max().item() if result.is_floating_point() else 0


def offsets(side, dtype):
    return torch.tensor([1, 1, 3, side + 2, 3 * side - 1], dtype=dtype)


def rounding_of_a_segment(arguments, result):
    return 1e-5 * arguments["input"].abs().sum(0).max().item() if result.is_floating_point() else 0


# fmt: off
ENTRIES = [
    Entry(
        "prefix_sum",
        samples={
            "floats": lambda n: {"input": values(n).view(3, -1)},
            "columns": lambda n: {
                "input": values(n, torch.int8), "dim": 1, "exclusive": True, "dtype": torch.int32},
            "reverse": lambda n: {"input": values(n), "reverse": True},
        },
        bad_arguments=[
            ("dim", [3, -ABSURD], r"in \[-\d, \d\]"),
            ("dtype", [torch.bool, torch.complex64], "an integer"),
        ],
        device_tolerance=rounding_of_a_sum,
        shape_tolerance=1e-2,
    ),
    Entry(
        "ragged_prefix_sum",
        samples={
            "floats": lambda n: {"input": values(n).flatten(), "offsets": offsets(n, torch.int32)},
            "columns": lambda n: {
                "input": values(n, torch.int8).flatten(0, 1), "offsets": offsets(n, torch.int64),
                "exclusive": True, "reverse": True, "dtype": torch.int32},
        },
        bad_arguments=[
            ("input", [zeros()], "at least 1-D"),
            ("offsets", [zeros(3), zeros(3, dtype=torch.int16)], "int32 or int64"),
            ("offsets", [zeros(dtype=torch.int64), zeros(2, 2, dtype=torch.int64)], "1-D"),
            ("dtype", [torch.bool, torch.complex64], "an integer"),
        ],
        device_tolerance=rounding_of_a_segment,
    ),
]
# fmt: on
