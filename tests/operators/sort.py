"""The table's entries for `torch_gpuops.ops.sort`."""

import torch

from tests.operators.entry import Entry, ids, photo, values, zeros


def offsets(side):
    return torch.randint(3 * side * (side + 2), [side + 3]).sort().values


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
        "ragged_sort",
        samples={
            "int64 offsets": lambda n: {"keys": values(n).flatten(), "offsets": offsets(n)},
            "int32": lambda n: {
                "keys": ids(n).flatten(), "offsets": offsets(n).int(), "descending": True,
                "index_dtype": torch.int32},
        },
        bad_arguments=[
            ("keys", [zeros(), zeros(2, 3)], "1-D"),
            ("offsets", [zeros(2, 3, dtype=torch.int64)], "1-D"),
            ("offsets", [zeros(3), zeros(3, dtype=torch.int16)], "int32 or int64"),
            ("index_dtype", [torch.int16], "int32 or int64"),
        ],
    ),
    Entry(
        "lexsort",
        samples={
            "one word": lambda n: {"keys": [values(n).flatten(), ids(n, torch.int8).flatten()]},
            "two words": lambda n: {
                "keys": [ids(n).flatten(), photo(n).flatten(), ids(n, torch.int32).flatten()],
                "descending": [True, False, True]},
        },
        bad_arguments=[
            ("keys", [[zeros(2, 3)], [zeros(3), zeros()]], "1-D"),
            ("keys", [[zeros(3), zeros(4)]], "one length"),
            ("descending", [[True], [True] * 4], "one flag for each"),
        ],
    ),
    Entry(
        "group_by",
        samples={
            "routing": lambda n: {"ids": ids(n), "size": 18},
            "int32": lambda n: {"ids": ids(n, torch.int8), "size": 2000, "index_dtype": torch.int32},
        },
        bad_arguments=[
            ("ids", [zeros(3)], "an integer type"),
            ("size", [-1, 2**30 + 1], "from 0 to 1073741824"),
            ("index_dtype", [torch.int16], "int32 or int64"),
        ],
    ),
    Entry(
        "group_by.inverse",
        samples={"int32": lambda n: {"ids": ids(n), "size": 18, "index_dtype": torch.int32}},
        bad_arguments=[("ids", [zeros(3)], "an integer type"), ("size", [-1], "from 0 to 1073741824")],
        chosen_by={"return_inverse": True},
    ),
]
# fmt: on
