"""The table's entries for `torch_gpuops.ops.search`."""

import torch

from tests.operators.entry import Entry, ids, photo, values, zeros

# fmt: off
ENTRIES = [
    Entry(
        "searchsorted",
        samples={
            "rows": lambda n: {
                "sorted": ids(n).sort().values, "values": photo(n)[..., :n] / 10, "right": True,
                "index_dtype": torch.int32},
            "one_row": lambda n: {"sorted": values(n).flatten().sort().values, "values": values(n)},
        },
        bad_arguments=[
            ("sorted", [zeros()], "at least one dimension"),
            ("values", [zeros(), zeros(3, 4, 5)], "leading dimensions"),
            ("index_dtype", [torch.int16, torch.float32], "int32 or int64"),
        ],
    ),
    Entry(
        "isin",
        samples={
            "ids": lambda n: {"elements": ids(n), "test": ids(n)[0, 0] * 2},
            "floats": lambda n: {"elements": photo(n) / 2, "test": photo(n), "invert": True},
        },
        bad_arguments=[("test", [zeros(3, dtype=torch.complex64)], "float32 or float64")],
    ),
]
# fmt: on
