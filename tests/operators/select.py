"""The table's entries for `torch_gpuops.ops.select`."""

import torch

from tests.operators.entry import ABSURD, Entry, coin_flips, ids, quarters, values, zeros

# fmt: off
ENTRIES = [
    Entry(
        "topk",
        samples={
            "one row": lambda n: {"input": values(n).flatten(), "k": 7},
            "short columns": lambda n: {
                "input": values(n, torch.float16), "k": 4, "dim": 1, "largest": False,
                "lengths": torch.randint(-1, n + 2, (3, n + 2)), "index_dtype": torch.int32},
        },
        bad_arguments=[
            ("k", [-1, 361, ABSURD], "from 0 to 360"),
            ("dim", [3, -4], r"in \[-3, 2\]"),
            ("index_dtype", [torch.int16, torch.float32], "int32 or int64"),
            ("lengths", [zeros(3, 12), zeros(3, 12, dtype=torch.bool)], "an integer type"),
            ("lengths", [zeros(3, 10, dtype=torch.int64), zeros(3, 1, 12, dtype=torch.int8)], "broadcast to"),
        ],
    ),
    Entry(
        "kthvalue",
        samples={
            "kept": lambda n: {"input": values(n, torch.float64), "k": 2, "dim": 0, "keepdim": True},
            "dropped": lambda n: {"input": ids(n, torch.int32), "k": 3, "dim": 1},
        },
        bad_arguments=[("k", [0, -1, 4, ABSURD], "from 1 to 3"), ("dim", [3, -4], r"in \[-3, 2\]")],
    ),
    Entry(
        "quantile",
        samples={
            "q on the host": lambda n: {
                "input": ids(n), "q": torch.tensor(0.3), "dim": 1, "keepdim": True,
                "interpolation": "midpoint"},
            "masked": lambda n: {
                "input": values(n), "q": quarters(5) / 2, "dim": (0, 2), "mask": coin_flips(n + 2),
                "ignore_nan": True},
        },
        bad_arguments=[
            ("q", [zeros(2, 2)], "at most one dimension"),
            ("q", [-0.1, 1.5, float("nan"), [0.5, 2]], "from 0 to 1"),
            ("dim", [3, -4], r"in \[-3, 2\]"),
            ("dim", [(1, -2)], "each dimension once"),
            ("interpolation", ["cubic"], "linear, lower, higher, nearest or midpoint"),
            ("mask", [zeros(5, dtype=torch.bool)], "broadcast to"),
        ],
        on_host={"q on the host": ("q",)},
    ),
]
# fmt: on
