"""Ordered keys, their digits, and the steps of a radix pass."""

import numpy as np
import pytest
import torch
from numpy.testing import assert_array_equal as assert_equal

from tests.support import DTYPES, random_bits
from tests.support.probes import on_a_gpu, on_the_cpu

EVERY_KEY = torch.arange(1 << 16).to(torch.uint16)
in_16_bits = pytest.mark.parametrize(
    "dtype", [torch.uint16, torch.int16, torch.float16, torch.bfloat16], ids=str
)


@on_the_cpu
@in_16_bits
@pytest.mark.parametrize("probe", ["key_order", "top_aligned_order"])
@pytest.mark.parametrize("descending", [False, True])
def test_orders_tie_the_zeros_and_the_nans(run, probe, dtype, descending):
    keys = EVERY_KEY.view(dtype).double()
    ordered, bits = run(probe, [], [1 << 16] * 2, DTYPES.index(dtype), descending)
    assert_equal(np.argsort(ordered, kind="stable"), keys.argsort(descending=descending, stable=True))
    is_number = ~keys.isnan().numpy()
    assert_equal(keys.numpy()[bits[is_number]], keys.numpy()[is_number])


@on_the_cpu
@in_16_bits
def test_the_reversible_order_keeps_every_bit(run, dtype):
    keys = EVERY_KEY.view(dtype).double().numpy()
    ordered, bits = run("reversible_order", [], [1 << 16] * 2, DTYPES.index(dtype))
    assert_equal(bits, np.arange(1 << 16))
    assert_equal(keys[np.argsort(ordered)], np.sort(keys))


@on_the_cpu
@in_16_bits
@pytest.mark.parametrize("descending", [False, True])
def test_digits_order_every_key(run, dtype, descending):
    keys = EVERY_KEY.view(dtype).double()
    low, high, whole = (
        run("bit_field", [], [1 << 16], DTYPES.index(dtype), descending, *bits)[0]
        for bits in ((0, 5), (5, 11), (0, 16))
    )
    assert_equal(high << 5 | low, whole)
    assert_equal(np.argsort(whole, kind="stable"), keys.argsort(descending=descending, stable=True))


@on_a_gpu
@pytest.mark.parametrize("shape", [(1, 1), (3, 1001), (2, 100_003)])
def test_digit_counts(run, shape):
    keys = random_bits(shape, torch.int32) & 0x7F00FFFF
    counts, varying = run("digit_counts", [keys], [(shape[0], 4, 256), 1], *shape)
    digits = keys.numpy().view(np.uint8).reshape(*shape, 4).transpose(0, 2, 1)
    assert_equal(counts, [[np.bincount(column, minlength=256) for column in row] for row in digits])
    assert varying.view(np.uint8)[:4].tolist() == ([0, 0, 0, 0] if shape[1] == 1 else [1, 1, 0, 1])


@on_a_gpu
@pytest.mark.parametrize("distinct", [1, 3, 256])
@pytest.mark.parametrize("is_by_one_warp", [False, True])
def test_ranking_is_stable(run, distinct, is_by_one_warp):
    digits = (torch.randint(distinct, [256 * 5]) * 85).byte()
    (slots,) = run("rank", [digits], [len(digits)], 5, is_by_one_warp)
    assert_equal(np.argsort(digits.numpy(), kind="stable")[slots], np.arange(len(digits)))
