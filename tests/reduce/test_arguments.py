"""Every reduction against numpy, in every form and method, over dtypes, layouts and options."""

import itertools
import math

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

import torch_gpuops as g
from tests.support import DTYPES, FLOATS, INTEGERS, random_bits, seeds
from tests.support.reductions import (
    ALL_OPS,
    ARG_OPS,
    KINDS_OF_IDS,
    OPS,
    ROW_LAYOUTS,
    SOFTMAXES,
    Case,
    arg_reduced,
    assert_close,
    check,
    draw_ids,
    reduced,
)


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_every_dtype(dtype, device):
    ops = ALL_OPS if dtype.is_floating_point else OPS + ARG_OPS
    shapes = [(2_501, ()), (601, (2,)), (601, (3,)), (301, (4,)), (301, (8,)), (101, (80,))]
    check((Case(op, entries, row, 9, dtype=dtype) for op in ops for entries, row in shapes), device)


@pytest.mark.parametrize("dtype", INTEGERS, ids=str)
def test_ids_of_every_dtype(dtype, device):
    cases = [Case(op, row=row, ids_dtype=dtype) for op in ("sum", "argmax", "softmax") for row in [(), (40,)]]
    check([*cases, Case(rows=90, ids_dtype=dtype), Case("max", size=300, rows=300, ids_dtype=dtype)], device)


def test_ids_and_gather_of_different_dtypes(forced_device):
    input, ids, gather = (
        torch.randint(9, [50, 8]).float(),
        draw_ids("stray", 900, 20),
        draw_ids("stray", 900, 50),
    )
    for one, other in [(ids.int(), gather), (ids, gather.int()), (ids.short(), gather.to(torch.uint8))]:
        sums = g.reduce_by_key(
            input.to(forced_device), one.to(forced_device), 20, gather=other.to(forced_device)
        )
        assert_close(sums, reduced(input, one, 20, gather=other))


@pytest.mark.parametrize("layout", ROW_LAYOUTS[1:])
@pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.float64, torch.int8], ids=str)
def test_strided_expanded_and_misaligned_tensors(dtype, layout, device):
    ops = ["sum", "argmin", *(["softmax"] if dtype.is_floating_point else [])]
    rows = [(), (2,), (4,), (4, 8)]
    cases = [Case(op, 401, row, dtype=dtype, layout=layout) for op in ops for row in rows]
    options = {"dtype": dtype, "layout": layout, "ids_dtype": torch.int32, "rows": 99}
    check(cases + [Case("mean", 401, (4, 8), weight_dims=dims, **options) for dims in range(4)], device)


@pytest.mark.parametrize(
    "row", [(), (2,), (4,), (3, 5), (4, 2), (8, 1), (4, 32), (2, 3, 50), (5, 206)], ids=str
)
@pytest.mark.parametrize("op", OPS)
def test_gather_and_weights_by_entry_head_and_element(op, row, device):
    entries = max(101, min(3_001, 20_000 // math.prod(row)))
    dtypes = itertools.cycle([torch.float32, torch.bfloat16, torch.float64])
    options = itertools.product([None, entries // 3], range(len(row) + 2))
    check(
        (
            Case(op, entries, row, 11, dtype=next(dtypes), rows=rows, weight_dims=dims)
            for rows, dims in options
        ),
        device,
    )


@pytest.mark.parametrize("kind", ["single", "zipf", "sorted"])
def test_gather_and_weights_across_many_tiles(kind, device):
    shapes = [(100_003, (), 1), (30_001, (4,), 2), (5_001, (4, 16), 2)]
    check(
        (
            Case(op, n, row, 99, kind, rows=777, weight_dims=dims)
            for op in ("sum", "mean")
            for n, row, dims in shapes
        ),
        device,
    )


@pytest.mark.parametrize("op", OPS)
def test_gather_from_nothing_and_of_nothing(op, device):
    shapes = itertools.product([(0, 5), (5, 0), (0, 0)], [(), (4,)], [0, 1])
    check(
        (Case(op, entries, row, 3, rows=rows, weight_dims=dims) for (entries, rows), row, dims in shapes),
        device,
    )


@pytest.mark.parametrize("op", OPS)
def test_weights_of_another_dtype(op, device):
    dtypes = [torch.bool, torch.uint8, torch.int32, *FLOATS]
    rows = itertools.cycle([((), 1), ((8,), 1), ((8,), 2), ((2, 4), 2)])
    check(
        (
            Case(op, 301, row, dtype=dtype, weight_dtype=other, weight_dims=dims)
            for (dtype, other), (row, dims) in zip(itertools.permutations(dtypes, 2), rows, strict=False)
        ),
        device,
    )


@pytest.mark.parametrize("op", OPS)
def test_a_result_of_another_dtype(op, device):
    pairs = list(itertools.product([torch.bool, torch.int16, *FLOATS], FLOATS))
    if op not in ("mean", "logsumexp"):
        pairs += itertools.product([torch.int8, torch.int64], [torch.int8, torch.int32, torch.int64])
    check((Case(op, 301, row, dtype=a, result_dtype=b) for a, b in pairs for row in [(), (8,)]), device)


@pytest.mark.parametrize("op", OPS)
def test_only_empty_groups_get_the_fill(op, device):
    """Many groups sum to 0, and some have only entries whose `gather` is outside the input."""
    fills = [(torch.float32, -7.5), (torch.float16, math.nan), (torch.float64, 0), (torch.int32, 3)]
    shapes = itertools.product([0, 300], [(), (40,)], [None, 50])
    cases = itertools.product(fills, shapes)
    check(
        (Case(op, n, row, 200, dtype=d, fill=fill, rows=rows) for (d, fill), (n, row, rows) in cases), device
    )


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_extremes_of_any_bits(dtype, forced_device):
    for shape, op in itertools.product([(900,), (300, 8)], ["min", "max"]):
        input, ids = random_bits(shape, dtype), draw_ids("stray", shape[0], 99)
        arguments = input.to(forced_device), ids.to(forced_device), 99, op
        values, positions = arg_reduced(input, ids, 99, op)
        assert_close(g.reduce_by_key(*arguments), values)
        for result, expected in zip(g.arg_reduce_by_key(*arguments), (values, positions), strict=True):
            assert_close(result, expected)


def test_a_group_of_the_worst_value_has_a_position(forced_device):
    ids = torch.tensor([2, 0, 0], device=forced_device)
    for worst in (torch.tensor(-math.inf), torch.tensor(-(2**63)), torch.tensor(False)):
        assert g.arg_reduce_by_key(worst.repeat(3).to(forced_device), ids, 3)[1].tolist() == [1, -1, 0]


def test_integers_are_exact_and_wrap(forced_device):
    input, ids = random_bits([3_001, 2], torch.int64) | 1, draw_ids("zipf", 3_001, 50)
    for op, rows in itertools.product(["sum", "prod"], [input, input[:, 0], input[:, 0].int()]):
        result = g.reduce_by_key(rows.to(forced_device), ids.to(forced_device), 50, op)
        assert_close(result, reduced(rows, ids, 50, op))


@st.composite
def cases(draw):
    op, row = draw(st.sampled_from(ALL_OPS)), tuple(draw(st.lists(st.integers(1, 12), max_size=2)))
    entries = draw(st.integers(0, 3_000))
    options = {}
    if op in OPS:
        options["rows"] = draw(st.none() | st.integers(entries // 3, 3_000))
        options["weight_dims"] = draw(st.integers(0, len(row) + 1))
        options["fill"] = draw(st.none() | st.just(1))
    return Case(
        op,
        entries,
        row,
        draw(st.integers(0, 1_000)),
        draw(st.sampled_from(KINDS_OF_IDS)),
        draw(st.sampled_from(FLOATS if op in SOFTMAXES else DTYPES)),
        draw(st.sampled_from([torch.int32, torch.int64])),
        layout=draw(st.sampled_from(ROW_LAYOUTS[:-1] if op == "prod" else ROW_LAYOUTS)),
        seed=draw(seeds),
        **options,
    )


@settings(max_examples=150)
@given(cases())
def test_any_call(device, case):
    check([case], device)
