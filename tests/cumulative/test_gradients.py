"""The gradients at zeros, ties and infinities, and with every option."""

import itertools
import math

import pytest
import torch
from torch.autograd import gradcheck, gradgradcheck

from tests.cumulative.gradient_cases import by_loop
from tests.support.gradients import by_segment, gradients_of, offsets_on
from torch_gpuops import linear_recurrence, prefix_scan, ragged_prefix_scan

inf, nan = math.inf, math.nan
IN_TORCH = {
    "prod": (lambda x: x.cumprod(0), 1),
    "min": (lambda x: x.cummin(0).values, inf),
    "max": (lambda x: x.cummax(0).values, -inf),
    "logsumexp": (lambda x: x.logcumsumexp(0), -inf),
}


def gradient_of_sum(values, op, device, **options):
    input = torch.tensor(values, dtype=torch.float32, device=device, requires_grad=True)
    return torch.autograd.grad(prefix_scan(input, op, **options).sum(), input)[0].tolist()


@pytest.mark.parametrize("op", IN_TORCH)
def test_every_option_among_ties_and_zeros(device, op):
    scan, identity = IN_TORCH[op]
    input = torch.randint(-2, 3, (13, 4), dtype=torch.float64, device=device, requires_grad=True)
    for exclusive, reverse in itertools.product([False, True], repeat=2):
        options, turned = {"exclusive": exclusive, "reverse": reverse}, [0] * reverse

        def plain(x, exclusive=exclusive, turned=turned):
            results = scan(x.flip(turned))
            shifted = torch.cat([torch.full_like(x[:1], identity), results[:-1]])
            return (shifted if exclusive else results).flip(turned)

        for ours, torchs in [
            (lambda x, options=options: prefix_scan(x, op, 0, **options), plain),
            (
                lambda x, options=options: ragged_prefix_scan(x, offsets_on(x), op, **options),
                lambda x, plain=plain: by_segment(plain, x),
            ),
        ]:
            torch.testing.assert_close(gradients_of(ours, [input]), gradients_of(torchs, [input]))


def test_products_at_zeros(device):
    assert gradient_of_sum([3, 0, 2, 5], "prod", device) == [1, 39, 0, 0]
    assert gradient_of_sum([3, 0, 1e30, 1e30, 1e30], "prod", device) == [1, inf, 0, 0, 0]
    input = torch.tensor([3, 0, 2, 0, 5], dtype=torch.float64, device=device, requires_grad=True)
    assert gradgradcheck(lambda x: prefix_scan(x, "prod"), input)


def test_logsumexp_of_minus_infinity(device):
    assert gradient_of_sum([-inf, -inf, 1], "logsumexp", device) == [0, 0, 1]
    assert gradient_of_sum([1, -inf, 1], "logsumexp", device) == pytest.approx([2.5, 0, 0.5])


def test_the_latest_nan_gets_the_gradient(device):
    assert gradient_of_sum([2, nan, 7, nan, 1], "max", device) == [1, 2, 0, 2, 0]


@pytest.mark.parametrize("op", IN_TORCH)
def test_a_nan_outside_a_result_leaves_its_gradient_alone(device, op):
    expected = gradient_of_sum([2, 3, 4], op, device, exclusive=True)
    assert gradient_of_sum([2, 3, nan], op, device, exclusive=True) == expected
    input = torch.tensor([2, 3, nan, inf, 2, 3], device=device, requires_grad=True)
    (gradient,) = torch.autograd.grad(ragged_prefix_scan(input, [0, 2, 4, 6], op).sum(), input)
    assert gradient[:2].tolist() == gradient[4:].tolist() == pytest.approx(expected[:2])


def test_the_last_logsumexp_of_a_long_line_has_the_gradient_of_a_softmax(device):
    input = torch.randn(500_000, device=device, requires_grad=True)
    (gradient,) = torch.autograd.grad(prefix_scan(input, "logsumexp")[-1], input)
    torch.testing.assert_close(gradient, input.softmax(0), rtol=2e-5, atol=0)


@pytest.mark.parametrize("reverse", [False, True])
@pytest.mark.parametrize("a_shape", [(), (3,), (4, 1), (2, 1, 1), (2, 4, 3)], ids=str)
def test_recurrences_with_every_broadcast(device, a_shape, reverse):
    inputs = [
        torch.randint(-2, 3, shape, dtype=torch.float64, device=device, requires_grad=True)
        for shape in (a_shape, (2, 4, 3), (2, 1))
    ]
    torch.testing.assert_close(
        gradients_of(lambda a, b, h: linear_recurrence(a, b, 1, initial=h, reverse=reverse), inputs),
        gradients_of(lambda a, b, h: by_loop(a, b, 1, h, reverse), inputs),
    )


@pytest.mark.parametrize("shape", [(), (1,), (0,), (2, 0), (0, 2)], ids=str)
def test_the_shortest_lines(device, shape):
    a, b, initial = (
        torch.rand(one, dtype=torch.float64, device=device, requires_grad=True)
        for one in (shape, shape, shape[:-1])
    )
    assert gradcheck(lambda a, b, h: linear_recurrence(a, b, initial=h), (a, b, initial))
    for op in IN_TORCH:
        assert gradcheck(lambda x, op=op: prefix_scan(x, op), a)
    assert gradcheck(lambda x: prefix_scan(x, "prod", exclusive=True), a)


def test_the_gradient_of_one_decay_does_not_overflow_in_16_bits(device):
    decay = torch.tensor(0.5, device=device, requires_grad=True)
    linear_recurrence(decay, torch.ones(50_000, dtype=torch.float16, device=device)).sum().backward()
    assert decay.grad.item() == pytest.approx(200_000, rel=1e-3)
