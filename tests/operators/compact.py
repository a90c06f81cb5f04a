"""The table's entries for `torch_gpuops.ops.compact`."""

import torch

from tests.operators.entry import Entry, coin_flips, ids, photo, shape_of, values, zeros

# fmt: off
ENTRIES = [
    Entry(
        "compact",
        samples={
            "exact": lambda n: {"input": values(n), "mask": coin_flips(3, n), "size": None},
            "padded": lambda n: {
                "input": values(n), "mask": coin_flips(*shape_of(n)), "size": 2 * n * n, "fill": -1.5},
        },
        bad_arguments=[
            ("mask", [zeros(10, dtype=torch.bool)], "leading dimensions"),
            ("size", [-1], "at least 0"),
        ],
        payloads=("input",),
    ),
    Entry(
        "compact.list",
        samples={
            "exact": lambda n: {
                "inputs": [values(n), photo(n)[..., 0]], "mask": coin_flips(3, n), "size": None},
            "cut": lambda n: {"inputs": [values(n), ids(n)], "mask": coin_flips(*shape_of(n)), "size": n * n},
        },
        bad_arguments=[("fill", [1e300, 1j], "fit float32")],
        payloads=("inputs",),
    ),
    Entry(
        "compact_if",
        samples={
            "exact": lambda n: {"input": values(n), "op": "gt", "value": 0.5, "size": None},
            "padded": lambda n: {"input": photo(n), "op": "lt", "value": 99, "size": 2 * n * n, "fill": 7},
            "unordered": lambda n: {
                "input": values(n, torch.int32), "op": "ge", "value": 3, "size": 4 * n * n, "stable": False},
        },
        bad_arguments=[
            ("op", ["", "less", "<"], "lt, le, gt, ge, eq, ne, any_bits or no_bits"),
            ("value", [1j], "a real number"),
            ("size", [-1], "at least 0"),
        ],
    ),
    Entry(
        "compact_if.tensor",
        samples={
            "exact": lambda n: {"input": ids(n), "op": "any_bits", "value": torch.tensor(5), "size": None},
            "on_host": lambda n: {"input": photo(n), "op": "lt", "value": torch.tensor(99), "size": n * n},
            "padded": lambda n: {"input": values(n), "op": "gt", "value": torch.rand(()), "size": 2 * n * n},
        },
        bad_arguments=[("value", [zeros(2)], "a number or a 0-dim tensor")],
        without_gradient=("value",),
        on_host={"on_host": ("value",)},
    ),
    Entry(
        "nonzero",
        samples={
            "exact": lambda n: {"input": values(n).relu(), "size": None},
            "padded": lambda n: {"input": coin_flips(*shape_of(n)), "size": 2 * n * n, "fill": 0},
        },
        bad_arguments=[("size", [-1], "at least 0")],
    ),
    Entry(
        "compact_indices",
        samples={
            "exact": lambda n: {"mask": coin_flips(*shape_of(n)), "size": None},
            "padded": lambda n: {"mask": coin_flips(*shape_of(n)), "size": 2 * n * n},
        },
        bad_arguments=[("size", [-1], "at least 0")],
    ),
    Entry(
        "expand_counts",
        samples={
            "exact": lambda n: {"counts": ids(n) // 8, "size": None},
            "padded": lambda n: {"counts": ids(n, torch.int32) // 8, "size": 3 * n * n},
        },
        bad_arguments=[
            ("counts", [zeros(3)], "an integer type"),
            ("size", [-1], "at least 0"),
        ],
    ),
]
# fmt: on
