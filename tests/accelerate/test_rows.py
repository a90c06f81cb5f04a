"""The functions that gather and reduce rows, on inputs that are larger and more skewed than OpInfo's."""

import itertools
from functools import partial

import pytest
import torch
from torch.nn import functional

import torch_gpuops
from tests.support import LAYOUTS, assert_same_bits, laid_out
from tests.support.accelerate import assert_equal, called, check, outcome_of, serving
from tests.support.contracts import deterministic
from tests.support.processes import run_script
from torch_gpuops._methods import forcing

pytestmark = pytest.mark.filterwarnings("ignore:index_reduce", "ignore:Use of index_put_ on expanded")

SERVED, LEFT = (1, 0), (0, 1)


def expanded(ids, like):
    """The index that gather and scatter need for whole rows."""
    return ids.view(-1, *[1] * (like.dim() - 1)).expand(-1, *like.shape[1:])


# Each changes a table in place, by its ids and a row for each.
REDUCERS = {
    "index_add": lambda table, ids, rows: table.index_add_(0, ids, rows),
    "index_reduce": lambda table, ids, rows: table.index_reduce_(0, ids, rows, "amin", include_self=False),
    "scatter_add": lambda table, ids, rows: table.scatter_add_(0, expanded(ids, rows), rows),
    "scatter_reduce": lambda table, ids, rows: table.scatter_reduce_(0, expanded(ids, rows), rows, "amax"),
    "index_put": lambda table, ids, rows: table.index_put_((ids,), rows, accumulate=True),
}
TAKERS = {
    "index_select": lambda table, ids: table.index_select(0, ids),
    "gather": lambda table, ids: table.gather(0, expanded(ids, table)),
    "x[ids]": lambda table, ids: table[ids],
}


def skewed_ids(count, size, device):
    """About a quarter are the same, and many rows have none."""
    return (size * torch.rand(count) ** 6).long().mul(7).remainder(size).to(device)


def whole_numbers(shape, device, dtype=torch.float32):
    """Their sums are exact in any order."""
    return torch.randint(-4, 5, shape).to(device, dtype)


def reason_for_leaving(device, call):
    expected = outcome_of(call)
    with serving(device) as handle:
        assert_equal(outcome_of(call), expected)
    (line,) = str(handle).splitlines()[1:]
    return line.split(maxsplit=3)[3].removesuffix(": 1")


@pytest.mark.parametrize("function", REDUCERS)
@pytest.mark.parametrize("row", [(), (3,), (4, 33)], ids=str)
def test_many_skewed_rows_are_reduced(device, function, row):
    for dtype, index_dtype in ((torch.float32, torch.int64), (torch.int32, torch.int32)):
        ids, table = skewed_ids(20_000, 3000, device), whole_numbers([3000, *row], device, dtype)
        arguments = ids.to(index_dtype), whole_numbers([20_000, *row], device, dtype)
        report = check(device, lambda t=table, a=arguments: REDUCERS[function](t.clone(), *a))
        assert report == {function: SERVED}


@pytest.mark.parametrize("function", TAKERS)
@pytest.mark.parametrize("row", [(), (3,), (4, 32)], ids=str)
def test_many_rows_are_taken(device, function, row):
    ids = skewed_ids(20_000, 3000, device)
    for dtype in (torch.bfloat16, torch.int64, torch.bool):
        table = whole_numbers([6000, *row], device, dtype)[::2]
        assert check(device, partial(TAKERS[function], table, ids)) == {function: SERVED}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_any_layout_gives_torchs_values_and_strides(device, layout):
    ids = laid_out(skewed_ids(50, 9, "cpu"), layout, device)
    table, rows = whole_numbers([9, 2, 3], "cpu"), laid_out(whole_numbers([50, 2, 3], "cpu"), layout, device)
    for reduce in REDUCERS.values():
        assert check(device, lambda f=reduce: f(laid_out(table, layout, device), ids, rows))
        assert list(check(device, lambda f=reduce: f(table.to(device, copy=True), ids, rows)).values()) == [
            SERVED
        ]
    table = laid_out(table, layout, device)
    assert check(device, partial(table.index_add, 0, ids, rows)) == {"index_add": SERVED}
    for take in TAKERS.values():
        assert check(device, partial(take, table, ids))
    for square in (ids.reshape(5, 10), ids.reshape(5, 10).T):
        assert check(device, partial(table.__getitem__, square))


@pytest.mark.parametrize("shape", [[6], [6, 1], [6, 1, 4], [6, 4, 1], [1, 4], [1, 1]], ids=str)
def test_dimensions_of_size_one_have_torchs_strides(device, shape):
    table = whole_numbers(shape, device)
    odd = table.as_strided(
        shape, [step if size > 1 else 7 for size, step in zip(shape, table.stride(), strict=True)]
    )
    for x, ids_shape in itertools.product((table, odd), ([1], [5], [1, 5], [5, 1], [1, 1])):
        ids = torch.zeros(ids_shape, dtype=torch.int64, device=device)
        calls = [partial(take, x, ids.flatten()) for take in TAKERS.values()]
        calls += [partial(x.__getitem__, ids), partial(x[None].__getitem__, (slice(None), ids))]
        calls.append(partial(x.index_add, 0, ids.flatten(), x[ids.flatten()]))
        for call in calls:
            with serving(device):
                ours = call()
            assert ours.stride() == call().stride(), (x.stride(), ids_shape, call)


def test_leading_dimensions_of_size_one_are_dropped(device):
    table, rows = whole_numbers([1, 1, 9, 4], device), whole_numbers([1, 1, 50, 4], device)
    ids = skewed_ids(50, 9, device)
    index = ids.view(1, 1, -1, 1).expand_as(rows)
    calls = {
        "index_add": lambda: table.index_add(-2, ids, rows, alpha=-0.5),
        "scatter_add": lambda: table.clone().scatter_add_(2, index[:, :, :40], rows),
        "index_put": lambda: torch.ops.aten.index_put(table, [None, None, ids], rows, True),
        "index_select": lambda: table.index_select(2, ids),
        "gather": lambda: table.gather(-2, index),
        "x[ids]": lambda: table[:, :, ids.view(5, 10)],
    }
    for function, call in calls.items():
        assert check(device, call) == {function: SERVED}


@pytest.mark.parametrize("shape", [[2, 90], [3, 90, 4], [2, 3, 90], [1, 90, 1]], ids=str)
def test_rows_are_taken_along_a_later_dimension(device, shape):
    table, dim = whole_numbers(shape, device), shape.index(90)
    ids, before = skewed_ids(50_000, 90, device), [slice(None)] * shape.index(90)
    index = ids.view(-1, *[1] * (table.dim() - dim - 1)).expand(*shape[:dim], -1, *shape[dim + 1 :])
    assert check(device, lambda: table.index_select(dim, ids)) == {"index_select": SERVED}
    assert check(device, lambda: table.gather(dim, index)) == {"gather": SERVED}
    for some in (ids - 90, ids.view(5, -1), ids[:1]):
        assert check(device, partial(table.__getitem__, (*before, some))) == {"x[ids]": SERVED}
    for mask in (ids[:90] > 5, ids[:90] < 0, ids[:180:2] >= 0, torch.arange(90, device=device) == 7):
        assert check(device, partial(table.__getitem__, (*before, mask))) == {"x[mask]": SERVED}
    assert check(device, lambda: table[(*before, ids[:89] > 5)]) in ({}, {"x[mask]": LEFT})


@pytest.mark.parametrize("mask_dims", [1, 2, 3])
def test_values_are_added_by_a_mask(device, mask_dims):
    table = whole_numbers([70, 90, 3], device)
    mask = whole_numbers(table.shape[:mask_dims], device) > 1
    rows = table[mask] * 2
    for values in (rows, rows[0], rows.flatten()[0]):
        assert check(device, partial(table.index_put, (mask,), values, True)) == {"index_put": SERVED}
    assert check(device, partial(table.index_put, (mask & False,), rows[0], True)) == {"index_put": SERVED}
    assert check(device, partial(table.index_put, (mask,), rows[:2], True))["index_put"] == LEFT


def test_what_is_not_whole_rows_is_left(device):
    table, ids = whole_numbers([9, 9], device), skewed_ids(18, 9, device)
    for call in (
        lambda: table.index_add(1, ids[:9], table),
        lambda: table.gather(0, ids.view(2, 9)),
        lambda: table.gather(1, ids.view(2, 9)),
        lambda: table.gather(0, expanded(ids, table)[:, :5]),
        lambda: table.scatter_add(0, ids.view(2, 9), table),
        lambda: table[ids, ids],
        lambda: table.index_put((ids, ids), table[0, 0], accumulate=True),
    ):
        assert reason_for_leaving(device, call) == "not whole rows"


def test_index_put_broadcasts_its_values_and_counts_negative_ids_from_the_end(device):
    table, ids = whole_numbers([9, 4], device), skewed_ids(60, 18, device).view(6, 10) - 9
    for shape in ([], [4], [10, 1], [6, 1, 4], [6, 10, 4]):
        call = partial(table.index_put, (ids,), whole_numbers(shape, device), accumulate=True)
        assert check(device, call) == {"index_put": SERVED}
    assert check(device, lambda: table[ids]) == {"x[ids]": SERVED}
    assert check(device, lambda: table.index_put((ids[0, :1],), table[0])) == {}


@pytest.mark.parametrize("function", REDUCERS)
def test_in_place_only_the_named_rows_are_touched(device, function):
    """Adding 0 would turn -0 into +0, and would quieten a signalling NaN."""
    bits = torch.tensor([-(2**31), 0x7F800001], dtype=torch.int32, device=device).repeat(50, 4)
    table, ids = bits.view(torch.float32).clone(), torch.tensor([7, 7, 30], device=device)
    table[ids] = 1
    before, address, version = table.clone(), table.data_ptr(), table._version
    with serving(device) as handle:
        assert REDUCERS[function](table, ids, torch.full([3, 8], 2.0, device=device)) is table
    assert called(handle) == {function: SERVED} and table.data_ptr() == address and table._version > version
    assert (table[ids] >= 2).all()
    table[ids] = 1
    assert_same_bits(table, before)


def test_out_tensors_are_filled_and_the_table_is_kept(device):
    table, rows, ids = (
        whole_numbers([9, 4], device),
        whole_numbers([50, 4], device),
        skewed_ids(50, 9, device),
    )
    before, expected = table.clone(), table.index_add(0, ids, rows)
    for out in (table.new_empty(0), torch.zeros_like(table), table.new_zeros(4, 9).T):
        with serving(device) as handle:
            assert torch.index_add(table, 0, ids, rows, out=out) is out
        assert called(handle) == {"index_add": SERVED}
        assert_equal([out, table], [expected, before])


@pytest.mark.parametrize("function", REDUCERS)
def test_arguments_that_share_the_tables_memory_fare_as_in_torch(device, function):
    memory, reduce = torch.randint(8, [16], device=device), REDUCERS[function]
    ids = memory[:8].clone()
    for call in (
        lambda x: reduce(x[:8], ids, x[8:]),
        lambda x: reduce(x[:8], x[8:], ids),
        lambda x: reduce(x[:1].expand(8), ids * 0, ids * 0),
    ):
        assert check(device, lambda call=call: call(memory.clone())) == {function: LEFT}


@pytest.mark.parametrize("function", [*REDUCERS, *TAKERS])
def test_a_bad_id_gets_torchs_error_on_the_cpu(function):
    for bad in (9, -10, *[-1] * (function not in ("x[ids]", "index_put"))):
        ids, rows = torch.tensor([1, bad, 2]), [torch.ones(3, 4)] * (function in REDUCERS)
        call = partial((REDUCERS | TAKERS)[function], torch.zeros(9, 4), ids, *rows)
        assert isinstance(outcome_of(call), Exception) and check("cpu", call) == {function: LEFT}


@pytest.mark.cuda
@pytest.mark.parametrize("call", ["table.index_add_(0, ids, table[:2] + 1)", "table.index_select(0, ids)"])
def test_a_bad_id_is_a_device_assert_on_cuda(call):
    script = f"""
        import os, torch
        from tests.support.accelerate import called, outcome_of, serving
        table, ids = torch.zeros(9, 4, device="cuda"), torch.tensor([1, -1], device="cuda")
        with serving("cuda") as handle:
            error = outcome_of(lambda: {call}.cpu())
        print("assert" in str(error), *called(handle).values(), flush=True)
        os._exit(0)
    """
    assert run_script(script).endswith("True (1, 0)\n")


@pytest.mark.parametrize("function", ["index_add", "scatter_add", "index_put"])
def test_a_sum_of_16_bit_floats_is_rounded_once(device, function):
    table = torch.zeros(3, 8, dtype=torch.float16, device=device)
    with serving(device):
        REDUCERS[function](table, torch.ones(6000, dtype=torch.int64, device=device), table.new_ones(6000, 8))
    assert table[:, 0].tolist() == [0, 6000, 0]


@pytest.mark.parametrize("reduce", ["sum", "mean", "prod", "amin", "amax"])
@pytest.mark.parametrize("include_self", [False, True])
def test_every_reduction_passes_nan_on_and_has_torchs_gradient(device, reduce, include_self):
    ids = skewed_ids(60, 20, device)
    table, rows = (whole_numbers([count, 3], device, torch.float64) for count in (20, 60))
    rows[5, 1] = torch.nan

    def call():
        inputs = [x.clone().requires_grad_() for x in (table, rows)]
        result = inputs[0].scatter_reduce(
            0, expanded(ids, rows), inputs[1], reduce, include_self=include_self
        )
        return result, torch.autograd.grad(result.sum(), inputs)

    report = check(device, call, partial(torch.testing.assert_close, equal_nan=True))
    assert report["scatter_reduce"][0] > 0


@pytest.mark.parametrize("reduce", ["sum", "mean", "prod", "min", "max"])
def test_segments_by_lengths_and_by_offsets(device, reduce):
    lengths = torch.tensor([0, 3000, 1, 0, 7, 0], device=device)
    data = whole_numbers([3008, 5], device, torch.float64).sign() + 0.0001
    offsets = functional.pad(lengths.cumsum(0), (1, 0))
    for bounds in ({"lengths": lengths}, {"lengths": lengths.int(), "unsafe": True}, {"offsets": offsets}):
        for initial in (None, 0, *[-2.5] * (reduce != "mean")):
            call = partial(torch.segment_reduce, data, reduce, initial=initial, **bounds)
            report = check(device, call, partial(torch.testing.assert_close, equal_nan=True))
            assert report["segment_reduce"] == SERVED
    for wrong in (lengths + 1, lengths + torch.tensor([-1, 1, 0, 0, 0, 0], device=device)):
        assert (
            check(device, partial(torch.segment_reduce, data, reduce, lengths=wrong))["segment_reduce"]
            == LEFT
        )


def gradient_of(look_up, table, **options):
    table = table.clone().requires_grad_()
    output = look_up(weight=table, **options)
    slopes = torch.arange(output.numel(), device=table.device).remainder(5).view_as(output)
    return output, torch.autograd.grad(output, table, slopes.to(output.dtype))


@pytest.mark.cuda
@pytest.mark.parametrize("function", ["index_add", "scatter_add"])
@pytest.mark.parametrize(
    ("columns", "size", "outcome"), [(8, 256, SERVED), (8, 1439, LEFT), (8, 2**20, LEFT), (5, 2**16, LEFT)]
)
def test_narrow_sums_are_left_to_torch_unless_the_table_is_small(function, columns, size, outcome):
    ids, rows = torch.randint(size, (2**21,), device="cuda"), whole_numbers([2**21, columns], "cuda")
    expected = REDUCERS[function](rows.new_zeros(size, columns), ids, rows)
    with torch_gpuops.accelerate("cuda", only=function) as handle:
        assert_same_bits(REDUCERS[function](rows.new_zeros(size, columns), ids, rows), expected)
    assert called(handle) == {function: outcome}


def test_embeddings_options(device):
    table = torch.ones(4, 1, device=device, requires_grad=True)
    with serving(device) as handle:
        ids = torch.tensor([0, 2, 2, 2, 3], device=device)
        functional.embedding(ids, table, padding_idx=0, scale_grad_by_freq=True).sum().backward()
    assert table.grad.flatten().tolist() == [0, 0, 1, 1]
    assert called(handle) == {"index_select": SERVED, "embedding_backward": SERVED}

    embed = partial(gradient_of, partial(functional.embedding, skewed_ids(8000, 500, device).view(8, -1)))
    table = whole_numbers([500, 40], device, torch.float64)
    for padding, scales in itertools.product([None, 0, -3], [False, True]):
        call = partial(embed, table, padding_idx=padding, scale_grad_by_freq=scales)
        assert check(device, call, torch.testing.assert_close)["embedding_backward"] == SERVED


@pytest.mark.parametrize("dtype", [torch.int32, torch.int64])
@pytest.mark.parametrize(("length", "outcome"), [(5, LEFT), (45, SERVED)])
def test_the_cpu_leaves_a_batch_of_mostly_padding_to_torch(dtype, length, outcome):
    ids = torch.randint(1, 500, (50, 200), dtype=dtype).t()
    ids[:, length:] = 0
    call = partial(
        gradient_of, partial(functional.embedding, ids), whole_numbers([500, 40], "cpu"), padding_idx=0
    )
    expected = call()
    with torch_gpuops.accelerate("cpu", only="embedding_backward") as handle:
        torch.testing.assert_close(call(), expected)
    assert called(handle) == {"embedding_backward": outcome}


@pytest.mark.parametrize("mode", ["sum", "weighted sum", "mean", "max"])
def test_embedding_bags_options(device, mode):
    ids, table = skewed_ids(8000, 500, device), torch.randn(500, 40, dtype=torch.float64, device=device)
    ids[:3] = 0  # With padding, the second bag is as empty as the first.
    offsets = torch.tensor([0, 0, 3, 10, 7000, 8000], device=device)
    weights = torch.randn(8000, dtype=torch.float64, device=device) if mode == "weighted sum" else None
    look_up = partial(functional.embedding_bag, ids, mode=mode.split()[-1], per_sample_weights=weights)
    for padding, scales, has_end in itertools.product([None, 0], [False, mode != "max"], [False, True]):
        options = {"padding_idx": padding, "scale_grad_by_freq": scales, "include_last_offset": has_end}
        call = partial(gradient_of, look_up, table, offsets=offsets[: 5 + has_end], **options)
        is_left = mode == "max" or (scales and device == "cpu")
        report = check(device, call, torch.testing.assert_close)
        assert report["embedding_bag_backward"] == (LEFT if is_left else SERVED)


def test_what_torch_reproduces_uses_no_atomics(device):
    table = torch.randn(50, 2, device=device, requires_grad=True)
    ids, slopes = skewed_ids(50_000, 50, device), torch.randn(50_000, 2, device=device)

    def gradients():
        outputs = table[ids], functional.embedding(ids, table)
        return [torch.autograd.grad(output, table, slopes)[0] for output in outputs]

    with serving(device) as handle, torch.autograd.set_multithreading_enabled(False):
        with forcing("accelerate.ours", "reduce.atomic") as taken:
            first = gradients()
        assert_equal(gradients(), first)
    assert "reduce.atomic" not in taken and any(method.startswith("reduce.") for method in taken)
    assert called(handle)["index_put"] == called(handle)["embedding_backward"] == (2, 0)


@pytest.mark.parametrize("function", REDUCERS)
def test_deterministic_mode_refuses_what_it_did_and_repeats_the_rest(device, function):
    ids, rows = skewed_ids(50_000, 50, device), torch.randn(50_000, 2, device=device)

    def call():
        return REDUCERS[function](rows.new_zeros(50, 2), ids, rows)

    with deterministic():
        report = check(device, call, partial(torch.testing.assert_close, rtol=1e-4, atol=1e-2))
        if (function, device) != ("index_reduce", "cuda"):
            with serving(device):
                assert_equal(call(), call())
            assert report == {function: SERVED}


def test_autocast_and_inference_mode(device):
    ids, table = skewed_ids(30, 9, device), whole_numbers([9, 4], device)
    rows = whole_numbers([30, 4], device, torch.bfloat16)
    with torch.autocast(device, torch.bfloat16):
        # On CUDA, autocast widens the arguments of these two. Elsewhere, torch refuses the mixture.
        check(device, lambda: table.scatter_add(0, expanded(ids, rows), rows))
        check(device, lambda: table.index_put((ids,), rows, accumulate=True))
        assert check(device, lambda: table.index_add(0, ids, rows.float())) == {"index_add": SERVED}
        assert check(device, lambda: functional.embedding(ids, table)) == {"index_select": SERVED}
    with torch.inference_mode():
        assert check(device, lambda: table.clone().index_add_(0, ids, rows.float())) == {"index_add": SERVED}


def test_a_function_that_is_left_or_skipped_is_not_served_through_another(device):
    """Some of torch's kernels call gather, scatter_add or index_put."""
    ids, table = skewed_ids(30, 9, device), whole_numbers([9, 4], device)
    with serving(device, skip=["index_select", "index_add"]) as handle:
        table.index_add(0, ids, table.index_select(0, ids))
        table.T.contiguous().index_add(1, ids, table.new_ones(4, 30))
    assert called(handle) == {}


def test_the_profile_adds_in_place_only_once(device):
    table, ids = torch.zeros(9, 4, device=device), torch.ones(5, dtype=torch.int64, device=device)
    with torch_gpuops.accelerate(device, profile=True, thresholds=False) as handle:
        for function in ("index_add", "index_put"):
            REDUCERS[function](table, ids, table.new_ones(5, 4))
    assert table.sum(1).tolist()[:3] == [0, 40, 0] and set(handle.times()) == {"index_add", "index_put"}


@pytest.mark.cuda
def test_a_graph_replays():
    ids, rows = skewed_ids(5000, 50, "cuda"), whole_numbers([5000, 8], "cuda")

    def program():
        tables = [reduce(rows.new_zeros(50, 8), ids, rows) for reduce in REDUCERS.values()]
        return tables + [take(tables[0], ids) for take in TAKERS.values()]

    graph = torch.cuda.CUDAGraph()
    with serving("cuda") as handle:
        program()
        with torch.cuda.graph(graph):
            results = program()
    assert set(called(handle).values()) == {(2, 0)}
    ids.copy_(ids.flip(0))
    graph.replay()
    assert_equal(results, program())
