"""The table's entries for `torch_gpuops.ops.unique`."""

import torch

from tests.operators.entry import Entry, ids, photo

ALL = {"return_inverse": True, "return_counts": True, "return_index": True}

# fmt: off
ENTRIES = [
    Entry(
        name,
        samples={
            "exact": lambda n: {"input": ids(n) / 4, **ALL, "size": None},
            "slices": lambda n: {"input": photo(n) // 250, "dim": 2, **ALL, "size": n, "fill": 7},
            "padded": lambda n: {"input": ids(n) * (1 << 40) + ids(n), **ALL, "size": 2 * n * n, "fill": -1},
        },
        bad_arguments=[
            ("size", [-1], "at least 0"),
            ("dim", [3, -4], r"in \[-3, 2\]"),
            ("input", [torch.zeros(3, dtype=torch.complex64)], "float32 or float64"),
        ],
    )
    for name in ("unique", "unique_consecutive")
]
# fmt: on
