"""The table's entries for `torch_gpuops.ops.sort`."""

import torch

from tests.operators.entry import Entry, ids, photo, values, zeros

# fmt: off
ENTRIES = [
    Entry(
        "radix_sort",
        samples={
            "one row": lambda n: {"keys": values(n).flatten()},
            "columns": lambda n: {
                "keys": values(n, torch.float16), "dim": 1, "descending": True, "index_dtype": torch.int32},
        },
        bad_arguments=[
            ("dim", [3], r"in \[-\d, \d\]"),
            ("index_dtype", [torch.int16, torch.float32], "int32 or int64"),
        ],
    ),
    Entry(
        "radix_sort_keys",
        samples={
            "bit range": lambda n: {
                "keys": values(n, torch.int64).view(3, -1), "begin_bit": 2, "end_bit": 19},
        },
        bad_arguments=[
            ("begin_bit", [-1, 20], "from 0 to 19"),
            ("end_bit", [-1, 65], "from 0 to 64"),
            ("keys", [zeros(4)], "an integer type"),
        ],
    ),
    Entry(
        "radix_sort_pairs",
        samples={
            "two payloads": lambda n: {
                "keys": ids(n, torch.int32).view(3, -1),
                "values": [photo(n).view(3, -1), torch.rand(3, n * (n + 2), 3)]},
        },
        bad_arguments=[("values", [[zeros(3)], [zeros(3, 120), zeros(120, 3)]], "the shape of keys")],
        payloads=("values",),
    ),
    Entry(
        "group_by",
        samples={
            "routing": lambda n: {"ids": ids(n), "size": 18},
        },
        bad_arguments=[
            ("ids", [zeros(3)], "an integer type"),
            ("size", [-1, 2**30 + 1], "from 0 to 1073741824"),
        ],
    ),
]
# fmt: on
