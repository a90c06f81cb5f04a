"""The table's entries for `torch_gpuops.ops.reduce`."""

import torch

from tests.operators.entry import ABSURD, Entry, quarters, shape_of, values, zeros


def rows(side):
    """Quarters with either sign, whose sums have the same bits in any order."""
    return quarters(3 * side, 2, side + 2) - 1


def some_ids(count, size, dtype=torch.int64):
    return torch.randint(-1, size + 1, [count]).to(dtype)


def offsets(side, dtype=torch.int64):
    return torch.tensor([1, 1, 3, side + 2, 3 * side - 1], dtype=dtype)


def logits(side):
    return values(side).flatten(0, 1) / 10


def rounding(arguments, result):
    return 1e-4 if result.is_floating_point() else 0


INTEGERS = zeros(3, dtype=torch.int64)
BAD_INPUT = [("input", [zeros()], "at least 1-D")]
BAD_IDS = [
    ("ids", [zeros(30), zeros(30, dtype=torch.bool)], "an integer type"),
    ("ids", [INTEGERS[0], INTEGERS.expand(10, 3)], "1-D"),
    ("ids", [INTEGERS], r"one id for each of the \d+ entries"),
    ("size", [-1, 2**32 - 1, ABSURD], "from 0 to 4294967294"),
]
BAD_OFFSETS = [
    ("offsets", [zeros(3), zeros(3, dtype=torch.int16)], "int32 or int64"),
    ("offsets", [INTEGERS[0], INTEGERS.expand(2, 3)], "1-D"),
]
BAD_OPTIONS = [
    ("op", ["amax", ""], "sum, mean, prod, min, max or logsumexp"),
    ("gather", [zeros(3)], "an integer type"),
    ("gather", [INTEGERS.expand(2, 3)], "1-D"),
    ("weight", [zeros(), zeros(7), zeros(70, 3), zeros(70, 2, 12, 1)], "the shape"),
    ("fill", [1e300], "fit"),
    ("dtype", [torch.complex64], ""),
]
BAD_EXTREMES = [("op", ["sum"], "min or max")]
BAD_LOGITS = [("input", [zeros(30, 2, dtype=torch.int32)], "a floating-point type")]

# fmt: off
ENTRIES = [
    Entry(
        "reduce_by_key",
        samples={
            "narrow": lambda n: {
                "input": quarters(*shape_of(n)).flatten(), "ids": some_ids(3 * n * (n + 2), 9), "size": 9},
            "integers": lambda n: {
                "input": values(n, torch.int8).flatten(0, 1), "ids": some_ids(3 * n, 20, torch.int32),
                "size": 20, "op": "max", "fill": 7, "dtype": torch.int32},
            "messages": lambda n: {
                "input": rows(n), "ids": some_ids(7 * n, 11), "size": 11, "op": "mean",
                "gather": some_ids(7 * n, 3 * n), "weight": quarters(7 * n, 2)},
        },
        bad_arguments=BAD_INPUT + BAD_IDS + BAD_OPTIONS,
        device_tolerance=rounding,
        shape_tolerance=1e-6,
    ),
    Entry(
        "ragged_reduce",
        samples={
            "floats": lambda n: {"input": logits(n), "offsets": offsets(n), "op": "logsumexp", "fill": 0.0},
            "bags": lambda n: {
                "input": rows(n), "offsets": offsets(2 * n, torch.int32), "gather": some_ids(7 * n, 3 * n),
                "weight": quarters(7 * n)},
        },
        bad_arguments=BAD_INPUT + BAD_OFFSETS + BAD_OPTIONS,
        device_tolerance=rounding,
        shape_tolerance=1e-5,
    ),
    Entry(
        "arg_reduce_by_key",
        samples={"ties": lambda n: {"input": rows(n), "ids": some_ids(3 * n, 11), "size": 11, "op": "min"}},
        bad_arguments=BAD_INPUT + BAD_IDS + BAD_EXTREMES,
    ),
    Entry(
        "ragged_arg_reduce",
        samples={"ties": lambda n: {"input": rows(n), "offsets": offsets(n)}},
        bad_arguments=BAD_INPUT + BAD_OFFSETS + BAD_EXTREMES,
    ),
    Entry(
        "softmax_by_key",
        samples={"floats": lambda n: {"input": logits(n), "ids": some_ids(3 * n, 5), "size": 5}},
        bad_arguments=BAD_INPUT + BAD_IDS + BAD_LOGITS,
        device_tolerance=rounding,
        shape_tolerance=1e-5,
    ),
    Entry(
        "ragged_softmax",
        samples={"log": lambda n: {"input": logits(n), "offsets": offsets(n), "log": True}},
        bad_arguments=BAD_INPUT + BAD_OFFSETS + BAD_LOGITS,
        device_tolerance=rounding,
        shape_tolerance=1e-5,
    ),
    Entry(
        "gather_rows",
        samples={"2-D ids": lambda n: {"input": rows(n), "ids": some_ids(4 * n, 3 * n).view(n, 4)}},
        bad_arguments=[*BAD_INPUT, BAD_IDS[0]],
        payloads=("input",),
    ),
]
# fmt: on
