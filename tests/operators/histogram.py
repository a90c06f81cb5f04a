"""The table's entries for `torch_gpuops.ops.histogram`."""

from math import inf, nan

import torch

from tests.operators.entry import ABSURD, Entry, coin_flips, ids, photo, quarters, shape_of, values, zeros

# fmt: off
ENTRIES = [
    Entry(
        "histogram",
        samples={
            "bytes": lambda n: {"input": photo(n)},
            "found range": lambda n: {
                "input": values(n, torch.bfloat16), "bins": 17, "dim": (1, 2), "mask": coin_flips(n, 1)},
            "weighted": lambda n: {
                "input": values(n), "bins": 9, "min": -50.0, "max": 70.0, "weight": quarters(n + 2)},
        },
        bad_arguments=[
            ("bins", [0, -1, 2**30 + 1, ABSURD], "from 1 to 1073741824"),
            ("min", [nan, inf, -inf], "finite"),
            ("max", [nan, inf], "finite"),
            ("min", [71.0], "at most max"),
            ("dim", [3, -4], r"in \[-3, 2\]"),
            ("dim", [(1, -2)], "each dimension once"),
            ("weight", [zeros(5), zeros(1, 1, 1, 1)], "broadcast to"),
        ],
        without_gradient=("input",),
    ),
    Entry(
        "histogram.tensor_bounds",
        samples={
            "on the host": lambda n: {"input": values(n), "bins": 5, "max": torch.tensor(40.0)},
            "by row": lambda n: {
                "input": values(n), "bins": 9, "min": -quarters(3) * 30, "max": torch.randint(20, 70, [3]),
                "dim": (1, 2), "mask": coin_flips(n, 1)},
        },
        bad_arguments=[("bins", [0, ABSURD], "from 1 to"), ("min", [zeros(4), zeros(3, 3)], "broadcast to")],
        on_host={"on the host": ("min", "max")},
    ),
    Entry(
        "histogram.edges",
        samples={
            "by row": lambda n: {
                "input": values(n), "edges": quarters(3, 8).cumsum(1) * 9 - 40, "dim": (-2, -1),
                "mask": coin_flips(n + 2), "weight": quarters(n, 1)},
        },
        bad_arguments=[
            ("edges", [zeros(), zeros(1), zeros(0)], "from 2 to"),
            ("edges", [zeros(4, 8)], "broadcast to"),
        ],
        without_gradient=("input", "edges"),
    ),
    Entry(
        "histogram_edges",
        samples={
            "found range": lambda n: {
                "input": values(n), "bins": 7, "dim": (0, 2), "mask": coin_flips(n + 2)},
        },
        bad_arguments=[("bins", [0, ABSURD], "from 1 to")],
        without_gradient=("input",),
    ),
    Entry(
        "histogram_edges.tensor_bounds",
        samples={
            "on the host": lambda n: {"input": values(n), "bins": 5, "min": torch.tensor(-9.0)},
            "by row": lambda n: {"input": values(n), "bins": 7, "max": quarters(3) * 30, "dim": (1, 2)},
        },
        bad_arguments=[("bins", [0, ABSURD], "from 1 to"), ("max", [zeros(4)], "broadcast to")],
        without_gradient=("input", "min", "max"),
        on_host={"on the host": ("min", "max")},
    ),
    Entry(
        "update_histogram",
        samples={
            "by row": lambda n: {
                "input": values(n), "counts": torch.randint(9, [3, 8]),
                "grid": torch.tensor([-2, 0.5, -1.9, 1.7], dtype=torch.float64), "dim": (1, 2)},
        },
        bad_arguments=[
            ("counts", [zeros(3, 8)], "int64"),
            ("counts", [zeros(1, dtype=torch.int64), zeros(dtype=torch.int64)], "from 2 to 8388608"),
            ("counts", [zeros(4, 8, dtype=torch.int64)], "broadcast to"),
            ("grid", [zeros(4)], "float64"),
            ("grid", [zeros(3, dtype=torch.float64)], "broadcast to"),
        ],
        without_gradient=("input", "grid"),
    ),
    Entry(
        "bincount",
        samples={
            "masked": lambda n: {"ids": ids(n), "size": 18, "dim": -1, "mask": coin_flips(n, n + 2)},
            "weighted": lambda n: {"ids": ids(n), "size": 18, "weight": quarters(*shape_of(n))},
        },
        bad_arguments=[
            ("ids", [zeros(3, 10, 12)], "an integer type"),
            ("size", [-1, 2**30 + 1, ABSURD], "from 0 to 1073741824"),
        ],
    ),
    Entry(
        "bincount2d",
        samples={
            "masked": lambda n: {
                "rows": ids(n), "cols": ids(n, torch.uint8), "size": (18, 7), "mask": coin_flips(n, 1)},
            "weighted": lambda n: {
                "rows": ids(n), "cols": ids(n), "size": (5, 19), "weight": quarters(n + 2)},
        },
        bad_arguments=[
            ("size", [(-1, 2), (ABSURD, ABSURD)], "from 0 to"),
            ("size", [(2**15, 2**15 + 1)], r"at most 2\^30"),
            ("size", [(1, 2, 3)], "2 entries"),
            ("cols", [zeros(12, dtype=torch.int64)], "the shape of rows"),
        ],
    ),
]
# fmt: on
