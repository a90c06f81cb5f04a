"""The table's entries for `torch_gpuops.ops.cumulative`."""

import torch

from tests.operators.entry import ABSURD, Entry, shape_of, values, zeros
from tests.operators.scan import offsets


def rounding(arguments, result):
    return 1e-5 * result[result.isfinite()].abs().max().item() if result.is_floating_point() else 0


# fmt: off
ENTRIES = [
    Entry(
        "prefix_scan",
        samples={
            "logsumexp": lambda n: {"input": values(n).view(3, -1), "op": "logsumexp"},
            "columns": lambda n: {"input": values(n, torch.int8), "op": "prod", "dim": 1, "exclusive": True},
            "reverse": lambda n: {"input": values(n), "op": "max", "reverse": True},
        },
        bad_arguments=[
            ("op", ["sum", "amax", ""], "prod, min, max or logsumexp"),
            ("dim", [3, -ABSURD], r"in \[-\d, \d\]"),
        ],
        device_tolerance=rounding,
        shape_tolerance=1e-4,
    ),
    Entry(
        "ragged_prefix_scan",
        samples={
            "floats": lambda n: {
                "input": values(n).flatten(), "offsets": offsets(n, torch.int32), "op": "min"},
            "columns": lambda n: {
                "input": values(n, torch.int8).flatten(0, 1), "offsets": offsets(n, torch.int64),
                "op": "prod", "exclusive": True, "reverse": True},
        },
        bad_arguments=[
            ("input", [zeros()], "at least 1-D"),
            ("op", ["mean"], "prod, min, max or logsumexp"),
            ("offsets", [zeros(3)], "int32 or int64"),
            ("offsets", [zeros(2, 2, dtype=torch.int64)], "1-D"),
        ],
    ),
    Entry(
        "linear_recurrence",
        samples={
            "rows": lambda n: {"a": torch.rand(shape_of(n)), "b": values(n)},
            "shared": lambda n: {
                "a": torch.rand(n + 2), "b": values(n), "dim": 1, "initial": torch.randn(3, 1)},
            "reverse": lambda n: {
                "a": torch.rand(n, n + 2), "b": values(n), "dim": 0, "initial": values(n)[0],
                "reverse": True},
        },
        bad_arguments=[
            ("a", [zeros(5), zeros(1, 1, 1, 1)], "broadcast to"),
            ("initial", [zeros(5), zeros(1, 1, 1)], "broadcast to"),
            ("dim", [3, -ABSURD], r"in \[-\d, \d\]"),
        ],
        device_tolerance=rounding,
        shape_tolerance=1e-3,
    ),
]
# fmt: on
