"""linear_recurrence against a plain loop."""

import math
from functools import partial

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from tests.support import FLOATS, laid_out, layouts, random_values, seeds, shapes
from tests.support.cumulative import check_recurrence, factors
from torch_gpuops import linear_recurrence

inf, nan = math.inf, math.nan


@pytest.mark.parametrize("dtype", [torch.int64, *FLOATS], ids=str)
def test_every_method(device, shape, dtype):
    a, b = factors(shape, dtype), random_values(shape, dtype, 3)
    check_recurrence(a, b, device, 1)
    misaligned = partial(laid_out, layout="offset", device=device)
    check_recurrence(a, b, device, 1, random_values(shape[::2], dtype), reverse=True, place=misaligned)


@pytest.mark.parametrize("kept", [(), (0,), (1,), (2,), (0, 1), (0, 2), (1, 2)], ids=str)
def test_every_method_with_broadcast_factors(device, shape, kept):
    a = factors([size if dim in kept else 1 for dim, size in enumerate(shape)], torch.float32)
    initial = random_values([shape[0], 1], torch.float32)
    check_recurrence(a, torch.randn(shape), device, 1, initial, reverse=len(kept) % 2 == 0)


@given(shapes(), st.data(), layouts, st.booleans(), seeds)
def test_any_shape_dtype_and_layout(device, sizes, data, layout, reverse, seed):
    torch.manual_seed(seed)
    dtypes = st.sampled_from([torch.bool, torch.uint8, torch.int32, torch.int64, *FLOATS])
    dim = data.draw(st.integers(-max(len(sizes), 1), max(len(sizes), 1) - 1))

    def broadcasting_to(full):
        return [size if data.draw(st.booleans()) else 1 for size in full[data.draw(st.integers(0, 2)) :]]

    # Small integers are exact in every dtype.
    a, b = (torch.randint(-1, 3, one).abs().to(data.draw(dtypes)) for one in (broadcasting_to(sizes), sizes))
    lines = [size for at, size in enumerate(sizes) if at != dim % len(sizes)]
    initial = torch.randint(9, broadcasting_to(lines)) if data.draw(st.booleans()) else None
    check_recurrence(a, b, device, dim, initial, reverse, partial(laid_out, layout=layout, device=device))


@pytest.mark.parametrize("dtype", [torch.int32, torch.float32], ids=str)
def test_the_steps_keep_their_order(device, dtype):
    a, b = torch.tensor([[9, 2, 0, 3], [1, 1, 4, 1]], dtype=dtype, device=device)
    assert linear_recurrence(a, b).tolist() == [1, 3, 4, 13]
    assert linear_recurrence(a, b, reverse=True).tolist() == [82, 9, 4, 1]
    # Each 9 now multiplies a 13, and the tiles end at every place in the pattern.
    states = linear_recurrence(a.repeat(30_001)[1:], b.repeat(30_001)[1:])
    assert states[3:].view(-1, 4).unique(dim=0).tolist() == [[118, 237, 4, 13]]


@pytest.mark.parametrize("special", [nan, inf])
def test_only_a_true_zero_forgets_a_state(device, shape, special):
    """The product of the factors underflows long before the zero."""
    a, b = torch.full(shape, 1e-30), torch.ones(shape)
    b[:, 0], a[:, shape[1] * 3 // 4] = special, 0
    check_recurrence(a, b, device, 1)
    check_recurrence(a, b, device, 1, torch.tensor(-special), reverse=True)


def test_a_state_of_zero_survives_factors_whose_product_overflows(device, shape):
    a, b = torch.full(shape, 1e30), torch.zeros(shape)
    b[:, -2] = 1
    check_recurrence(a, b, device, 1)


def test_a_nan_factor_lasts_until_a_zero(device):
    a, b = torch.tensor([[1, nan, 1, 0, 1], [0, 1, 1, 1, 1]], device=device)
    assert linear_recurrence(a, b).nan_to_num(-1).tolist() == [0, -1, -1, 1, 2]


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16], ids=str)
def test_16_bits_round_neither_a_decay_nor_a_state(device, dtype):
    ones = torch.ones(6000, dtype=dtype, device=device)
    assert linear_recurrence(0.999, ones)[-1] == torch.tensor((1 - 0.999**6000) / 0.001, dtype=dtype)
    check_recurrence(torch.tensor(1.0), ones.cpu(), device, initial=torch.tensor(1000.3))


def test_a_number_is_a_factor(device):
    digits = torch.tensor([1, 2, 3], device=device)
    assert linear_recurrence(10, digits).tolist() == [1, 12, 123]
    assert linear_recurrence(np.int32(2), digits).tolist() == [1, 4, 11]
    assert linear_recurrence(np.float32(0.5), digits).tolist() == [1, 2.5, 4.25]
    assert linear_recurrence(0.1, digits.double())[1].item() == 2.1


def test_a_number_is_a_factor_in_a_symbolic_trace():
    traced = torch.fx.symbolic_trace(lambda terms: linear_recurrence(10, terms))
    assert traced(torch.tensor([1, 2, 3])).tolist() == [1, 12, 123]


def test_terms_that_are_no_tensor_are_blamed_and_not_the_number():
    with pytest.raises(TypeError, match="b must be a tensor, got list"):
        linear_recurrence(0.5, [1.0, 2.0])


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float32], ids=str)
def test_one_decay_under_vmap(device, dtype):
    b, decays = torch.rand(3, 4, 50, device=device).to(dtype), torch.rand(3, device=device)
    torch.testing.assert_close(torch.vmap(partial(linear_recurrence, 0.999))(b), linear_recurrence(0.999, b))
    each = torch.stack([linear_recurrence(*sample) for sample in zip(decays, b, strict=True)])
    torch.testing.assert_close(torch.vmap(linear_recurrence)(decays, b), each)


@pytest.mark.cuda
@pytest.mark.parametrize("sizes", [[], [64, 1], [4096], [4, 1, 4096]], ids=str)
def test_broadcast_factors_are_not_written_out(sizes):
    a, b = torch.rand(sizes, device="cuda"), torch.rand(4, 64, 4096, device="cuda")
    a, b = (a.mT, b.mT.contiguous()) if len(sizes) == 3 else (a, b)
    torch.cuda.reset_peak_memory_stats()
    before = torch.cuda.memory_allocated()
    linear_recurrence(a.expand_as(b), b, 1 if len(sizes) == 3 else 2)
    assert torch.cuda.max_memory_allocated() - before < 1.2 * b.nbytes
