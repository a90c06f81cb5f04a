"""The private operators that serve backward passes and the stand-ins of torch's functions."""

import itertools
import math

import numpy as np
import pytest
import torch

from tests.support import FLOATS, assert_same_bits
from tests.support.processes import finish, start_python
from tests.support.reductions import (
    ROW_LAYOUTS,
    Case,
    assert_close,
    draw,
    draw_ids,
    draw_values,
    placed,
    reduced,
    spread,
)
from torch_gpuops._methods import forcing

ops = torch.ops.gpuops
STARTS = ["include", "replace", "clear"]


def on(device, *tensors):
    return [None if tensor is None else tensor.to(device) for tensor in tensors]


@pytest.mark.parametrize("dtype", [torch.int32, torch.int64], ids=str)
def test_segment_ids(dtype, device):
    for entries, segments in itertools.product([0, 1, 33, 2_049, 100_001], [0, 1, 7, 3_000, 70_001]):
        offsets = torch.randint(entries + 1, [segments + 1]).sort().values
        expected = np.searchsorted(offsets.numpy(), np.arange(entries), "right") - 1
        expected[expected == segments] = -1
        found = ops._segment_ids(offsets.to(device, dtype), entries)
        assert found.dtype == torch.int64
        assert np.array_equal(found.cpu().numpy(), expected), f"{entries} entries in {segments} segments"


@pytest.mark.parametrize(
    "row", [(), (1,), (3,), (4,), (40,), (4, 2), (8, 16), (3, 2, 50), (1030,), (2, 0)], ids=str
)
@pytest.mark.parametrize("dtype", FLOATS, ids=str)
def test_row_dots(dtype, row, device):
    entries = max(67, min(1_031, 10_000 // max(math.prod(row), 1)))
    layouts = itertools.cycle(ROW_LAYOUTS[:-1])
    for kept, has_a_ids, has_b_ids in itertools.product(range(len(row) + 1), [True, False], [True, False]):
        a = draw_values([19 if has_a_ids else entries, *row], dtype, "sum", entries)
        b = draw_values([23 if has_b_ids else entries, *row], dtype, "sum", entries)
        a_ids = draw_ids("stray", entries, 19) if has_a_ids else None
        b_ids = draw_ids("stray", entries, 23).int() if has_b_ids else None
        every = torch.arange(entries)
        left, right = (
            spread(x.double(), every if ids is None else ids, 0) for x, ids in [(a, a_ids), (b, b_ids)]
        )
        expected = torch.from_numpy((left * right).sum(tuple(range(1 + kept, a.dim())))).to(dtype)
        layout, (a_ids, b_ids) = next(layouts), on(device, a_ids, b_ids)
        dots = ops._row_dots(placed(a, layout, device), a_ids, b.to(device), b_ids, kept)
        try:
            assert_close(dots, expected)
        except AssertionError as error:
            pytest.fail(f"{kept=}, {has_a_ids=}, {has_b_ids=}, {layout=}: {error}")


def test_row_dots_of_rows_that_are_left_out_are_0(device):
    nans, ids = torch.full([2, 8], math.nan, device=device), torch.tensor([-1, 2], device=device)
    assert ops._row_dots(nans, ids, nans, None, 0).tolist() == [0, 0]
    assert ops._row_dots(nans, None, nans, ids, 1).unique().tolist() == [0]
    assert ops._row_dots(nans[:0], ids, nans, None, 0).tolist() == [0, 0]
    assert ops._row_dots(nans, ids[:0], nans, ids[:0], 1).shape == (0, 8)


@pytest.mark.parametrize("wraps", [False, True])
def test_take_rows(wraps, device):
    for row, shape, dtype in itertools.product(
        [(), (3,), (128,)], [(), (0,), (7, 301)], [torch.int32, torch.int64]
    ):
        input, ids = torch.randn(50, *row), torch.randint(-50 if wraps else 0, 50, shape)
        assert_same_bits(ops._take_rows(input.to(device), ids.to(device, dtype), wraps), input[ids])


@pytest.mark.parametrize("dtype", [torch.uint8, torch.bfloat16, torch.int64], ids=str)
def test_take_rows_along_a_later_dimension(dtype, device):
    for shape, count in itertools.product([(2, 50), (301, 7, 1), (3, 5, 9, 8), (2, 9, 3)], [1, 33, 2_001]):
        whole = torch.randint(100, shape).to(device, dtype)
        for input, dim in itertools.product([whole, whole[1:, 1:], whole.mT], range(1, len(shape))):
            if input.numel():
                ids = torch.randint(-input.size(dim), input.size(dim), [count], device=device)
                assert_same_bits(ops._take_rows(input, ids, True, dim), input[(*[slice(None)] * dim, ids)])


def expected_into(old, tensors, op, start, scale):
    """An old row that is included is one more entry, with a weight of 1."""
    size, ids = len(old), tensors["ids"] % len(old)
    wide = torch.float64 if old.is_floating_point() else torch.int64
    values = tensors["input"].to(wide)[tensors.get("gather", slice(None))]
    if "weight" in tensors:
        values = values * tensors["weight"][(..., *[None] * (values.dim() - tensors["weight"].dim()))]
    values, named = values * scale if scale != 1 else values, ids.unique()
    if start == "include":
        values, ids = torch.cat([values, old[named].to(wide)]), torch.cat([ids, named])
    expected = torch.zeros_like(old) if start == "clear" else old.clone()
    expected[named] = reduced(values, ids, size, op)[named].to(old.dtype)
    return expected


def check_into(case, start, device, scale=1.0, wraps=False, reproducible=False):
    tensors = draw(case)
    if wraps:
        tensors["ids"] = tensors["ids"] - case.size * torch.randint(2, [case.entries], dtype=case.ids_dtype)
    old = draw_values([case.size, *case.row], case.dtype, case.op, 10)
    # The rows before and after the output must stay as they are.
    padded = torch.cat([old[:1], old, old[:1]]).to(device)
    ids, gather, weight = on(device, tensors["ids"], tensors.get("gather"), tensors.get("weight"))
    input = placed(tensors["input"], case.layout, device)
    ops._reduce_into(padded[1:-1], input, ids, case.op, start, gather, weight, scale, wraps, reproducible)
    expected = torch.cat([old[:1], expected_into(old, tensors, case.op, start, scale), old[:1]])
    try:
        assert_close(padded, expected, case.op)
    except AssertionError as error:
        pytest.fail(f"{case}, {start=}, {scale=}, {wraps=}, {reproducible=}: {error}")


@pytest.mark.parametrize("start", STARTS)
@pytest.mark.parametrize("op", ["sum", "mean", "prod", "min", "max"])
def test_reduce_into(op, start, forced_device):
    dtypes = FLOATS if op == "mean" else [*FLOATS, torch.int32, torch.int64]
    kinds = itertools.cycle(["uniform", "zipf", "single", "sorted", "runs"])
    for dtype, (entries, row) in itertools.product(
        dtypes, [(2_501, ()), (301, (3,)), (301, (4,)), (101, (128,))]
    ):
        check_into(Case(op, entries, row, entries // 2, next(kinds), dtype), start, forced_device)


@pytest.mark.parametrize("start", STARTS)
def test_the_options_of_reduce_into(start, forced_device):
    for row, dtype in itertools.product([(), (2,), (4, 8)], [torch.float32, torch.bfloat16]):
        options = {"row": row, "size": 300, "kind": "zipf", "dtype": dtype, "entries": 601}
        check_into(Case(**options), start, forced_device, scale=-0.5)
        check_into(Case(**options, ids_dtype=torch.int32), start, forced_device, wraps=True)
        check_into(Case("max", **options), start, forced_device, wraps=True, reproducible=True)
        check_into(Case(**options, rows=70, weight_dims=max(len(row), 1)), start, forced_device, scale=2.0)
        check_into(Case("mean", **options, rows=70), start, forced_device)
        check_into(Case(**options | {"entries": 0}), start, forced_device)
    for layout in ROW_LAYOUTS[1:]:
        check_into(Case(row=(4, 8), kind="zipf", layout=layout), start, forced_device)
    for entries, row in [(70_001, ()), (3_001, (128,))]:
        check_into(Case(entries=entries, row=row, kind="zipf"), start, forced_device, scale=2.0)


@pytest.mark.parametrize("start", STARTS[:2])
def test_reduce_into_leaves_the_bits_of_other_rows(start, forced_device):
    """Adding 0 would turn -0 into +0."""
    for dtype, width in itertools.product([torch.float32, torch.float16], [1, 8]):
        output = torch.full([4, width], -0.0, dtype=dtype, device=forced_device)
        ids = torch.tensor([2] * 50, device=forced_device)
        ops._reduce_into(output, output.new_ones(50, width), ids, "sum", start, None, None, 1.0, False, False)
        assert output.signbit().all(1).tolist() == [True, True, False, True]


@pytest.mark.cuda
def test_a_reproducible_sum_uses_no_atomics():
    input, ids = torch.randn(1_000, device="cuda"), torch.randint(9, [1_000], device="cuda")
    for reproducible in (False, True):
        with forcing("reduce.atomic") as taken:
            ops._reduce_into(
                input.new_zeros(9), input, ids, "sum", "include", None, None, 1.0, False, reproducible
            )
        assert ("reduce.atomic" in taken) != reproducible


@pytest.mark.parametrize(("bad", "wraps"), [(5, False), (-1, False), (5, True), (-6, True), (2**32, False)])
def test_on_the_cpu_an_id_out_of_range_is_left_out(bad, wraps):
    """The stand-ins give such a call to torch, so that the program gets torch's error."""
    input, ids = torch.ones(5, 2), torch.tensor([0, 1, 2, 3, bad])
    assert ops._take_rows(input, ids, wraps)[:, 0].tolist() == [1, 1, 1, 1, 0]
    output = torch.full([5, 2], 7.0)
    ops._reduce_into(output, input, ids, "sum", "include", None, None, 1.0, wraps, False)
    assert output[:, 0].tolist() == [8, 8, 8, 8, 7]


@pytest.mark.cuda
def test_on_cuda_an_id_out_of_range_is_a_device_assert():
    """Each assert ends a CUDA context, so each call gets a child that is forked before there is one."""
    script = """if True:
        import os, torch, torch_gpuops
        from torch_gpuops._methods import forcing
        ops = torch.ops.gpuops
        def into(rows, ids, wraps):
            ops._reduce_into(rows.clone(), rows, ids, "sum", "include", None, None, 1.0, wraps, False)
        for method, call, bad, wraps in [
            ("reduce.sorted", ops._take_rows, -1, False),
            ("reduce.atomic", into, 3, False),
            ("reduce.sorted", into, -4, True),
        ]:
            if os.fork() == 0:
                try:
                    with forcing(method):
                        call(torch.ones(3, 4, device="cuda"), torch.tensor([0, bad, 1], device="cuda"), wraps)
                    torch.cuda.synchronize()
                    print("outcome: no error", flush=True)
                except RuntimeError as error:
                    print("outcome:", "assert" if "device-side assert" in str(error) else error, flush=True)
                os._exit(0)
            os.wait()
    """
    output, errors = finish(start_python("-c", script))
    assert [line for line in output.splitlines() if "outcome" in line] == ["outcome: assert"] * 3, errors
