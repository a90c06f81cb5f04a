"""The gradients of the reductions by key, against those of a dense reduction in torch."""

import itertools
from math import inf, nan

import pytest
import torch
from torch.autograd import gradcheck, gradgradcheck

import torch_gpuops as g
from tests.reduce.gradient_cases import by_group
from tests.support import FLOATS, assert_same_bits
from tests.support.gradients import gradients_of
from tests.support.reductions import OPS
from torch_gpuops._methods import forcing

ROWS, SIZE = 5, 4


def ours_and_torchs(op, is_ragged, entries, is_gathered, device):
    """Both take the input and perhaps a weight. Some entries are left out, and one group is empty."""
    ids = torch.tensor([-1, 0, 1, 3, SIZE])[torch.randint(5, [entries])]
    ids = (ids.sort().values if is_ragged else ids).to(device)
    gather = torch.randint(-1, ROWS + 1, [entries]).to(device) if is_gathered else None
    offsets = torch.searchsorted(ids, torch.arange(SIZE + 1, device=device))

    def ours(input, weight=None):
        if is_ragged:
            return g.ragged_reduce(input, offsets, op, gather=gather, weight=weight, fill=0)
        return g.reduce_by_key(input, ids, SIZE, op, gather=gather, weight=weight, fill=0)

    def torchs(input, weight=None):
        values, own_ids = input, ids
        if is_gathered:
            values, own_ids = input[gather % ROWS], ids.where(gather == gather % ROWS, -1)
        if weight is not None:
            values = values * weight[(..., *[None] * (3 - weight.dim()))]
        return by_group(op, values, own_ids, SIZE)

    return ours, torchs


def inputs_for(entries, is_gathered, weight_dims, device, draw):
    shapes = [(ROWS if is_gathered else entries, 2, 3), (entries, 2, 3)[:weight_dims]]
    return [draw(shape).to(device).requires_grad_() for shape in shapes if shape]


def small_integers(shape):
    """They have many ties and zeros."""
    return torch.randint(-1, 3, shape).double()


def second_gradients(function, inputs):
    firsts = torch.autograd.grad(function(*inputs).sin().sum(), inputs, create_graph=True)
    return gradients_of(lambda *_: firsts, inputs)


@pytest.mark.parametrize("is_ragged", [False, True], ids=["by key", "ragged"])
@pytest.mark.parametrize("op", OPS)
def test_first_and_second_gradients_with_ties_and_zeros(op, is_ragged, device):
    for is_gathered, weight_dims in itertools.product([False, True], range(4)):
        ours, torchs = ours_and_torchs(op, is_ragged, 17, is_gathered, device)
        inputs = inputs_for(17, is_gathered, weight_dims, device, small_integers)
        for derivative in (gradients_of, second_gradients):
            case = f"{derivative.__name__}, {is_gathered=}, {weight_dims=}: "
            torch.testing.assert_close(derivative(ours, inputs), derivative(torchs, inputs), msg=case.__add__)


@pytest.mark.parametrize("op", OPS)
def test_forward_mode_and_batched_gradients(op, device):
    ours, _ = ours_and_torchs(op, False, 9, True, device)
    inputs = inputs_for(9, True, 2, device, lambda shape: torch.rand(shape, dtype=torch.float64) + 0.5)
    options = {"nondet_tol": 1e-12, "fast_mode": True}
    assert gradcheck(ours, inputs, check_forward_ad=True, **options)
    assert gradgradcheck(ours, inputs, check_fwd_over_rev=True, **options)


@pytest.mark.parametrize("op", ["sum", "prod"])
def test_second_derivatives_by_each_order_of_the_two_modes(op):
    functions = ours_and_torchs(op, False, 7, True, "cpu")
    inputs = inputs_for(7, True, 1, "cpu", small_integers)
    for outer, inner in itertools.product([torch.func.jacfwd, torch.func.jacrev], repeat=2):
        losses = [lambda *x, function=function: function(*x).sin().sum() for function in functions]
        hessians = [outer(inner(loss, (0, 1)), (0, 1))(*inputs) for loss in losses]
        torch.testing.assert_close(*hessians, msg=f"{outer.__name__} of {inner.__name__}: ".__add__)


@pytest.mark.parametrize("op", ["max", "logsumexp"])
def test_more_entries_than_the_slices_hold(op, device):
    ours, torchs = ours_and_torchs(op, False, 100 * ROWS, True, device)
    inputs = inputs_for(100 * ROWS, True, 1, device, small_integers)
    torch.testing.assert_close(gradients_of(ours, inputs), gradients_of(torchs, inputs))


@pytest.mark.parametrize("op", OPS)
def test_each_gradient_has_the_dtype_of_its_tensor(op, device):
    for is_gathered, dtypes in itertools.product([False, True], itertools.permutations(FLOATS[1:], 2)):
        ours, torchs = ours_and_torchs(op, False, 9, is_gathered, device)
        exact = inputs_for(9, is_gathered, 2, device, small_integers)
        inputs = [one.detach().to(dtype).requires_grad_() for one, dtype in zip(exact, dtypes, strict=True)]
        expected = [one.to(dtype) for one, dtype in zip(gradients_of(torchs, exact)[1], dtypes, strict=True)]
        torch.testing.assert_close(list(gradients_of(ours, inputs)[1]), expected)


@pytest.mark.parametrize("op", OPS)
def test_an_integer_tensor_beside_a_float_one(op, device):
    ours, torchs = ours_and_torchs(op, False, 9, True, device)
    input, weight = inputs_for(9, True, 1, device, small_integers)
    _, expected = gradients_of(torchs, [input, weight])
    torch.testing.assert_close(gradients_of(lambda x: ours(x, weight.long()), [input])[1], expected[:1])
    torch.testing.assert_close(gradients_of(lambda w: ours(input.long(), w), [weight])[1], expected[1:])


def gradient_of(function, values, device, dtype=torch.float32):
    input = torch.tensor(values, dtype=dtype, device=device, requires_grad=True)
    result = function(input)
    return torch.autograd.grad(result, input, torch.ones_like(result))[0].tolist()


def test_a_products_gradient_at_0(device):
    def products(x):
        return g.reduce_by_key(x, [0, 0, 0, 1, 1, 1], 2, "prod")

    assert gradient_of(products, [3, 0, 5, 0, 0, 5], device) == [0, 15, 0, 0, 0, 0]


def test_the_count_of_ties_does_not_overflow(device):
    def maximum(x):
        return g.reduce_by_key(x, torch.zeros_like(x, dtype=torch.int32), 1, "max")

    shares = set(gradient_of(maximum, [1] * 80_000, device, torch.float16))
    assert shares == {torch.tensor(1.25e-5).half().item()}


def test_the_mean_of_an_empty_segment(device):
    assert g.ragged_reduce(torch.tensor([2, 4, 9], device=device), [0, 2, 2, 3], "mean").tolist() == [3, 0, 9]
    assert gradient_of(lambda x: g.ragged_reduce(x, [0, 2, 2, 3], "mean"), [2, 4, 9], device) == [0.5, 0.5, 1]


def test_infinities_and_nans_get_their_shares(device):
    def by_pairs(op):
        return lambda x: g.ragged_reduce(x, [0, 2, 4, 6], op)

    assert gradient_of(by_pairs("logsumexp"), [-inf, -inf, -inf, 3, 900, 900], device) == [
        0,
        0,
        0,
        1,
        0.5,
        0.5,
    ]
    assert gradient_of(by_pairs("max"), [-inf, -inf, nan, 3, nan, nan], device) == [0.5, 0.5, 1, 0, 0.5, 0.5]
    assert gradient_of(lambda x: g.ragged_arg_reduce(x, [0, 2, 2, 4])[0], [7, 7, 1, nan], device) == [
        1,
        0,
        0,
        1,
    ]


@pytest.mark.parametrize("op", OPS)
def test_entries_that_are_left_out_get_exactly_0(op, device):
    """Their values and weights are not finite, and neither is the gradient of the empty group."""
    input = torch.tensor([nan, 2, inf], device=device, requires_grad=True)
    weight = torch.tensor([inf, 3, nan], device=device, requires_grad=True)
    for ids, gather in [([-1, 0, 2], None), ([1, 0, 2], [-1, 1, 2])]:
        result = g.reduce_by_key(input, ids, 2, op, gather=gather, weight=weight)
        gradients = torch.autograd.grad(result, [input, weight], result.new_tensor([1, nan]))
        assert [one.tolist() for one in gradients] == [[0, 3, 0], [0, 2, 0]]


@pytest.mark.parametrize("log", [False, True])
def test_a_softmax_gives_0_to_entries_that_are_left_out(log, device):
    input = torch.tensor([nan, 1, 1, inf], device=device, requires_grad=True)
    for result in (
        g.softmax_by_key(input, [-1, 0, 0, 1], 1, log=log),
        g.ragged_softmax(input, [1, 3], log=log),
    ):
        (gradient,) = torch.autograd.grad(result, input, input.new_tensor([inf, 4, 0, nan]))
        assert gradient.tolist() == pytest.approx([0, 2, -2, 0] if log else [0, 1, -1, 0], rel=1e-6, abs=0)


@pytest.mark.parametrize("op", OPS)
def test_no_entries_and_no_groups(op, device):
    for rows, entries, size in [(0, 0, 2), (3, 3, 0), (3, 0, 2), (0, 3, 2)]:
        inputs = [torch.ones(shape, device=device, requires_grad=True) for shape in [(rows, 2), (entries,)]]
        ids = torch.zeros(entries, dtype=torch.int64, device=device)
        result = g.reduce_by_key(
            inputs[0], ids, size, op, gather=None if rows == entries else ids, weight=inputs[1]
        )
        for gradient, input in zip(torch.autograd.grad(result.sum(), inputs), inputs, strict=True):
            assert_same_bits(gradient, torch.zeros_like(input))


def test_gathered_rows_of_any_float_have_a_gradient(device):
    ids = torch.tensor([[2, 0], [2, 7]], device=device)
    input = torch.randn(3, 2, dtype=torch.complex128, device=device, requires_grad=True)
    assert gradcheck(lambda x: g.gather_rows(x, ids).conj(), [input], check_forward_ad=True, nondet_tol=1e-12)
    for dtype in (torch.float16, torch.float8_e5m2):
        input = torch.ones(3, device=device).to(dtype).requires_grad_()
        (gradient,) = torch.autograd.grad(g.gather_rows(input, ids), input, torch.ones_like(ids).to(dtype))
        assert gradient.float().tolist() == [1, 0, 2]


def test_a_batch_with_shared_ids_takes_one_call(device):
    inputs, weights, ids = (
        torch.rand(4, 9, 2, device=device),
        torch.rand(4, 9, device=device),
        torch.arange(9) % 3,
    )

    def loss(input, weight):
        return g.reduce_by_key(input, ids.to(device), 3, weight=weight).square().sum()

    gradients = torch.func.grad(loss, (0, 1))
    expected = [torch.stack(parts) for parts in zip(*map(gradients, inputs, weights), strict=True)]
    with forcing() as one:
        gradients(inputs[0], weights[0])
    with forcing() as batch:
        torch.testing.assert_close(list(torch.vmap(gradients)(inputs, weights)), expected)
    calls = [sum(method.count(".") == 1 for method in taken) for taken in (one, batch)]
    assert calls == [2, 2]


@pytest.mark.usefixtures("fresh_compiler")
def test_one_graph_has_the_gradients_of_every_size():
    def model(x, w, ids):
        size, gather = x.shape[0] - 1, ids.flip(0)
        kept = g.compact_if(ids, "gt", 1)[0]  # Its length depends on the data.
        return (
            *(g.reduce_by_key(x, ids, size, op, gather=gather, weight=w, fill=0) for op in ("mean", "prod")),
            g.reduce_by_key(x, kept, size, "max", gather=kept, fill=0),
            g.softmax_by_key(g.gather_rows(x, gather), ids, size),
        )

    compiled = torch.compile(model, fullgraph=True, dynamic=True, backend="aot_eager")
    for rows, entries, width, stance in [(7, 12, 3, "default"), (11, 17, 4, "fail_on_recompile")]:
        inputs = [torch.rand(shape, requires_grad=True) for shape in [(rows, width), (entries,)]]
        ids = torch.randint(rows, [entries])
        with torch.compiler.set_stance(stance):
            found = [gradients_of(lambda *x, f=f, ids=ids: f(*x, ids), inputs) for f in (compiled, model)]
        torch.testing.assert_close(*found)
