"""`torch_gpuops.scatter` against a loop over the groups that follows `torch_scatter`'s documentation."""

import inspect
import itertools
import math
from functools import partial

import pytest
import torch
from torch.overrides import TorchFunctionMode

from tests.support.gradients import gradients_of
from torch_gpuops import scatter as ts

SHAPE, SIZE = (3, 6, 2, 4), 5
REDUCTIONS = {
    "sum": torch.sum,
    "add": torch.sum,
    "mul": torch.prod,
    "mean": torch.mean,
    "min": lambda x: x.min(0).values,
    "max": lambda x: x.max(0).values,
    "logsumexp": lambda x: x.logsumexp(0),
    "std": lambda x: x.std() if len(x) > 1 else x.sum() * 0,
}
SEGMENT_REDUCTIONS = ["sum", "add", "mean", "min", "max"]


def lines_of(src, index, dim):
    """Each line of `src` along `dim`, with its index, which has the shape of `src` already."""
    return zip(*(one.movedim(dim, -1).reshape(-1, src.shape[dim]) for one in (src, index.cpu())), strict=True)


def from_lines(lines, src, dim):
    return torch.stack(lines).view(*src.movedim(dim, -1).shape[:-1], -1).movedim(-1, dim)


def by_loop(name, src, index, dim, size=SIZE):
    """The values, and for "min" and "max" their positions."""
    values, positions = [], []
    for line, ids in lines_of(src, index, dim):
        members = [(ids == group).nonzero()[:, 0] for group in range(size)]
        empty = line.new_full((), name == "mul")
        values.append(torch.stack([REDUCTIONS[name](line[own]) if len(own) else empty for own in members]))
        if name in ("min", "max"):
            found = [own[getattr(line[own], f"arg{name}")()] if len(own) else len(line) for own in members]
            positions.append(torch.tensor(found))
    return (
        (from_lines(values, src, dim), from_lines(positions, src, dim))
        if positions
        else from_lines(values, src, dim)
    )


def check(ours, theirs, src, device):
    """Compares the results, and the gradients of the values."""
    on_device = src.detach().to(device).requires_grad_()
    results = ours(on_device)
    torch.testing.assert_close(results, theirs(src), check_device=False)
    assert all(one.is_contiguous() for one in (results if isinstance(results, tuple) else [results]))

    def values_of(function):
        return lambda x: function(x)[0] if isinstance(results, tuple) else function(x)

    gradients = [
        gradients_of(values_of(function), [x])[1] for function, x in [(ours, on_device), (theirs, src)]
    ]
    torch.testing.assert_close(*gradients, check_device=False)


def source(shape=SHAPE):
    return torch.randn(shape, dtype=torch.float64, requires_grad=True)


def indices(dim):
    """Yields each way to give an index, with the same in the shape of `src`."""
    line = torch.randint(SIZE - 1, [SHAPE[dim]])
    expanded = line.view([-1 if at == dim % 4 else 1 for at in range(4)]).expand(SHAPE)
    yield from [(line, expanded), (expanded, expanded), (line[:1], line[0].expand(SHAPE))]
    for shape in [SHAPE, SHAPE[:2], (1, 6, 2), (3, 1, 1, 4)]:
        index = torch.randint(SIZE - 1, shape, dtype=torch.int32)
        yield index, index[(..., *[None] * (4 - index.dim()))].expand(SHAPE)


def moved(index, device):
    """`to` would give an expanded index memory of its own."""
    return (
        index[tuple(slice(None if stride else 1) for stride in index.stride())].to(device).expand(index.shape)
    )


@pytest.mark.parametrize(
    ("name", "dim"), [*zip(REDUCTIONS, itertools.cycle([1, 0, -1, 2]), strict=False), ("max", 2)]
)
def test_scatter_with_every_kind_of_index(name, dim, device):
    for given, index in indices(dim):
        ours = partial(getattr(ts, f"scatter_{name}"), index=moved(given, device), dim=dim, dim_size=SIZE)
        check(ours, partial(by_loop, name, index=index, dim=dim), source(), device)


@pytest.mark.parametrize("name", ["softmax", "log_softmax"])
def test_softmax_with_every_kind_of_index(name, device):
    for given, index in indices(1):

        def theirs(x, index=index):
            logs = x - by_loop("logsumexp", x, index, 1).gather(1, index.long())
            return logs.exp() if name == "softmax" else logs

        own = moved(given, device)
        check(lambda x, own=own: getattr(ts, f"scatter_{name}")(x, own, 1), theirs, source(), device)


def segments():
    """Yields offsets, a sorted index and the dimension. Some are shared by all lines, and some are not."""
    for dim, lines in [(0, ()), (1, (1,)), (1, (3,)), (2, (3, 1)), (3, (3, 6, 2))]:
        index = torch.randint(SIZE, [*lines, SHAPE[dim]]).sort().values
        yield torch.searchsorted(index, torch.arange(SIZE + 1).repeat(*lines, 1)), index, dim


@pytest.mark.parametrize("name", SEGMENT_REDUCTIONS)
def test_segments(name, device):
    for indptr, index, dim in segments():
        whole = index[(..., *[None] * (3 - dim))].expand(SHAPE)
        calls = [
            lambda x, own=indptr: getattr(ts, f"segment_{name}_csr")(x, own.to(device)),
            lambda x, own=index: getattr(ts, f"segment_{name}_coo")(x, own.to(device), dim_size=SIZE),
        ]
        for call in calls:
            check(call, lambda x, whole=whole, dim=dim: by_loop(name, x, whole, dim), source(), device)


def test_gathers(device):
    for indptr, index, dim in segments():
        whole, src = (
            index[(..., *[None] * (3 - dim))].expand(SHAPE),
            source([*SHAPE[:dim], SIZE, *SHAPE[dim + 1 :]]),
        )
        for function, own in [(ts.gather_csr, indptr.to(device)), (ts.gather_coo, index.to(device))]:
            check(lambda x: function(x, own), lambda x: x.gather(dim, whole), src, device)  # noqa: B023
            out = torch.empty(SHAPE, dtype=torch.float64, device=device)
            assert function(src.detach().to(device), own, out) is out
            assert out.cpu().equal(src.gather(dim, whole))


def test_elements_outside_the_segments(device):
    src, indptr = (
        torch.arange(8.0, device=device).view(2, 4),
        torch.tensor([[1, 2, 3], [0, 0, 2]], device=device),
    )
    assert ts.segment_csr(src, indptr).tolist() == [[1, 2], [0, 9]]
    assert [one.tolist() for one in ts.segment_max_csr(src, indptr)] == [[[1, 2], [0, 5]], [[1, 2], [4, 1]]]
    assert ts.gather_csr(src[:, 2:], indptr, torch.full_like(src, -1)).tolist() == [
        [-1, 2, 3, -1],
        [7, 7, -1, -1],
    ]


@pytest.mark.parametrize("name", ["sum", "add", "mul", "mean", "min", "max"])
def test_the_functions_that_take_the_reduction_by_name(name, device):
    src, index = torch.tensor([1.0, 3, 2, 6], device=device), torch.tensor([0, 0, 2, 2], device=device)
    expected = {"mul": [3, 1, 12], "mean": [2, 0, 4], "min": [1, 0, 2], "max": [3, 0, 6]}.get(name, [4, 0, 8])
    assert ts.scatter(src, index, reduce=name).tolist() == expected
    assert ts.scatter(src, index, dim_size=index.max() + 2, reduce=name)[:-1].tolist() == expected
    if name != "mul":
        assert ts.segment_coo(src, index, reduce=name).tolist() == expected
        assert ts.segment_csr(src, index.new_tensor([0, 2, 2, 4]), reduce=name).tolist() == expected


def test_the_old_values_of_out(device):
    src, index = torch.tensor([1.0, 3, 2, 6], device=device), torch.tensor([0, 0, 2, 2], device=device)
    indptr = index.new_tensor([0, 2, 2, 4])
    logs = [math.log(sum(map(math.exp, group))) for group in [(4, 1, 3), (4,), (4, 2, 6)]]
    for function, groups, expected in [
        (ts.scatter_sum, index, [8, 4, 12]),
        (ts.scatter_mul, index, [12, 4, 48]),
        (ts.scatter_mean, index, [4, 4, 6]),
        (ts.scatter_logsumexp, index, logs),
        (ts.segment_mean_coo, index, [4, 4, 6]),
        (ts.segment_sum_csr, indptr, [4, 0, 8]),
        (ts.scatter_max, index, ([4, 4, 6], [4, 4, 3])),
        (ts.segment_min_coo, index, ([1, 4, 2], [0, 4, 2])),
        (ts.segment_max_csr, indptr, ([3, 0, 6], [1, 4, 3])),
    ]:
        out = src.new_full([3], 4)
        result = function(src, groups, out=out)
        if isinstance(expected, tuple):
            assert result[1].tolist() == expected[1], function
            result, expected = result[0], expected[0]
        assert result is out, function
        assert out.tolist() == pytest.approx(expected), function

        def of_both(x, old, function=function, groups=groups):
            result = function(x, groups, out=old.clone())
            return result[0] if isinstance(result, tuple) else result

        inputs = [one.double().requires_grad_() for one in (src, src.new_full([3], 4))]
        assert torch.autograd.gradcheck(of_both, inputs, nondet_tol=1e-12, fast_mode=True), function


def test_the_options_of_std(device):
    src, index = torch.tensor([1, 3, 5], device=device), torch.tensor([0, 0, 2], device=device)
    assert ts.scatter_std(src, index, unbiased=False).tolist() == [1, 0, 0]
    assert ts.scatter_std(src.half(), index, out=torch.full([3], 7.0, device=device))[0] == 3


def test_results_keep_the_dtype(device):
    index, indptr = torch.tensor([0, 0, 2], device=device), torch.tensor([0, 2, 2, 3], device=device)
    src = torch.tensor([-1, -2, 5], dtype=torch.int8, device=device)
    assert ts.scatter_mean(src, index).tolist() == [-2, 0, 5]
    assert ts.segment_mean_coo(src, index).tolist() == ts.segment_mean_csr(src, indptr).tolist() == [-1, 0, 5]
    for dtype, name in itertools.product([torch.int8, torch.bfloat16], ["sum", "mul", "mean", "max"]):
        assert ts.scatter(src.to(dtype), index, reduce=name).dtype == dtype
    assert ts.scatter_sum(src < 0, index).tolist() == [True, False, False]


def test_ties_send_the_whole_gradient_to_the_first(device):
    src = torch.ones(3, device=device, requires_grad=True)
    ts.scatter(src, torch.zeros(3, dtype=torch.int64, device=device), reduce="max").backward()
    assert src.grad.tolist() == [1, 0, 0]


def test_empty_sources(device):
    src, index = torch.ones(0, 2, device=device), torch.ones(0, dtype=torch.int64, device=device)
    for name in SEGMENT_REDUCTIONS:
        assert ts.scatter(src, index, 0, reduce=name).shape == (0, 2)
        assert ts.scatter(src, index.view(0, 2), 0, dim_size=1, reduce=name).tolist() == [[0, 0]]
        assert ts.scatter(src, index.view(0, 2), 1, dim_size=3, reduce=name).shape == (0, 3)
        assert ts.segment_coo(src, index, dim_size=1, reduce=name).tolist() == [[0, 0]]
        assert ts.segment_csr(src, index, reduce=name).shape == (0, 2)
    assert ts.gather_csr(src, index).shape == ts.gather_coo(src, index).shape == (0, 2)


def test_an_index_of_whole_rows_is_not_copied(device):
    class Calls(TorchFunctionMode):
        def __torch_function__(self, function, types, args=(), kwargs=None):
            if function is torch.ops.gpuops.reduce_by_key.default:
                seen.append((args[0].data_ptr(), args[1].data_ptr(), args[1].shape))
            return function(*args, **kwargs or {})

    seen, src, index = [], torch.ones(6, 4, device=device), torch.arange(6, device=device)
    with Calls():
        for given in (index, index[:, None], index[:, None].expand(6, 4)):
            ts.scatter_sum(src, given, 0, dim_size=6)
        ts.scatter_sum(src.T, index.expand(4, 6), 1)
    assert seen == [(src.data_ptr(), index.data_ptr(), (6,))] * 4


def test_an_index_out_of_range_never_lands_in_another_line(device):
    src, index = torch.ones(2, 2, device=device), torch.tensor([[0, 2], [-1, 1]], device=device)
    with pytest.raises(IndexError, match=r"index must be in \[0, 3\), got -1"):
        ts.scatter_sum(src, index)
    if device == "cuda":
        assert ts.scatter_sum(src, index, dim_size=2).tolist() == [[1, 0], [0, 1]]
    else:
        with pytest.raises(IndexError, match=r"index must be in \[0, 2\), got 2"):
            ts.scatter_sum(src, index.abs(), dim_size=2)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda x, i: ts.scatter(x, i, reduce="amax"), "reduce must be one of sum, add, mul, mean, min, max"),
        (lambda x, i: ts.segment_csr(x, i, reduce="mul"), "reduce must be one of sum, add, mean, min, max"),
        (lambda x, i: ts.scatter(x, i.float()), "index must be an integer type"),
        (lambda x, i: ts.scatter(x, i, 0), r"index must broadcast to \[2, 3\]"),
        (lambda x, i: ts.scatter(x, i, 2), r"dim must be in \[-2, 1\]"),
        (lambda x, i: ts.scatter(x, i[None, None]), "index must have at most 2 dimensions"),
        (lambda x, i: ts.scatter(x, i, out=x[:1]), r"out must have the sizes \[2, 3\]"),
        (lambda x, i: ts.segment_csr(x, i, out=x[:1]), r"out must have the shape \[2, 3\]"),
        (lambda x, i: ts.gather_csr(x, i[:2]), "indptr must have one offset more"),
        (lambda x, i: ts.scatter_softmax(x.long(), i), "src must be a floating-point type"),
    ],
)
def test_a_bad_argument_is_named(call, message):
    with pytest.raises((TypeError, ValueError, IndexError), match=f"gpuops.scatter: {message}"):
        call(torch.ones(2, 3), torch.arange(3))


def test_the_names_and_arguments_are_torch_scatters():
    general = "src index dim=-1 out=None dim_size=None"
    coo, csr = "src index out=None dim_size=None", "src indptr out=None"
    expected = {f"scatter_{name}": general for name in ("sum", "add", "mul", "mean", "min", "max")}
    for kind, arguments in [("coo", coo), ("csr", csr)]:
        expected |= {f"segment_{name}_{kind}": arguments for name in SEGMENT_REDUCTIONS}
        expected[f"segment_{kind}"] = f"{arguments} reduce=sum"
    expected |= {
        "scatter": f"{general} reduce=sum",
        "scatter_std": f"{general} unbiased=True",
        "scatter_logsumexp": f"{general} eps=1e-12",
        "scatter_softmax": "src index dim=-1 dim_size=None",
        "scatter_log_softmax": "src index dim=-1 eps=1e-12 dim_size=None",
        "gather_coo": "src index out=None",
        "gather_csr": csr,
    }

    def arguments_of(name):
        parameters = inspect.signature(getattr(ts, name)).parameters.values()
        return " ".join(
            one.name if one.default is one.empty else f"{one.name}={one.default}" for one in parameters
        )

    assert {name: arguments_of(name) for name in ts.__all__} == expected
    assert len(expected) == 25


@pytest.mark.usefixtures("fresh_compiler")
def test_a_model_compiles_without_a_graph_break():
    index, indptr = torch.randint(SIZE, SHAPE[:2]), torch.tensor([0, 1, 3])

    def model(x):
        return (
            ts.scatter_mean(x, index[0], 1, dim_size=SIZE),
            ts.scatter_max(x, index, 1, dim_size=SIZE)[0],
            ts.scatter_softmax(x, index[:1], 1, SIZE),
            ts.scatter_sum(x, index[:, 0], 0).sum(0),
            ts.segment_csr(x, indptr, reduce="min"),
            ts.gather_coo(x, index),
        )

    inputs = [torch.randn(SHAPE, requires_grad=True)]
    compiled = torch.compile(model, fullgraph=True, backend="aot_eager")
    torch.testing.assert_close(gradients_of(compiled, inputs), gradients_of(model, inputs))
