"""prefix_scan and ragged_prefix_scan against numpy, and the scan with positions against torch."""

import math

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from tests.support import (
    DTYPES,
    FLOATS,
    assert_same_bits,
    laid_out,
    layouts,
    random_bits,
    random_values,
    seeds,
    shapes,
)
from tests.support.cumulative import UFUNCS, check_positions, check_scan, scannable
from tests.support.ragged_scans import offsets_of
from torch_gpuops import prefix_scan, ragged_prefix_scan
from torch_gpuops._methods import forcing

inf, nan = math.inf, math.nan
each_op = pytest.mark.parametrize("op", UFUNCS)
# Between them, these reach every kernel of an operator.
KERNEL_DTYPES = {
    "prod": [torch.int64, *FLOATS],
    "min": [torch.bool, torch.bfloat16, torch.int32, torch.float64],
    "max": [torch.int8, torch.float16, torch.float32, torch.uint64],
    "logsumexp": FLOATS,
}


@each_op
def test_every_method(device, shape, op):
    for dtype in KERNEL_DTYPES[op]:
        for exclusive, reverse in [(False, False), (True, True)]:
            input = scannable(shape, dtype, op, 1, reverse)
            on_device = laid_out(input, "offset" if reverse else "contiguous", device)
            check_scan(input, on_device, op, 1, exclusive, reverse)


@each_op
@pytest.mark.parametrize(
    ("trailing", "longest", "method"),
    [
        ([], 34_000, "pipeline.tickets"),
        ([5], 7000, "scan.columns.in_pieces"),
        ([5], 90, "scan.columns.whole"),
    ],
)
def test_every_ragged_method(device, op, trailing, longest, method):
    offsets = offsets_of([3, 0, longest, 1, 700, 20], 2)
    with forcing(*[method] * (device == "cuda")):
        for dtype in KERNEL_DTYPES[op]:
            for exclusive, reverse in [(True, False), (False, True)]:
                input = scannable([int(offsets[-1]) + 3, *trailing], dtype, op, 0, reverse)
                check_scan(input, input.to(device), op, 0, exclusive, reverse, offsets)


@each_op
@given(shapes(), st.data(), layouts, st.booleans(), st.booleans(), st.booleans(), seeds)
def test_any_shape_dtype_and_layout(device, op, sizes, data, layout, exclusive, reverse, is_ragged, seed):
    torch.manual_seed(seed)
    dtype = data.draw(st.sampled_from(FLOATS if op == "logsumexp" else DTYPES))
    dim = data.draw(st.integers(-max(len(sizes), 1), max(len(sizes), 1) - 1))
    offsets = torch.randint(sizes[0] + 1, [4]).sort().values if is_ragged and sizes else None
    input = scannable(sizes, dtype, op, dim, reverse)
    check_scan(input, laid_out(input, layout, device), op, dim, exclusive, reverse, offsets)


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
@pytest.mark.parametrize("op", ["min", "max"])
def test_extremes_of_every_bit_pattern(device, dtype, op):
    input = random_bits([2000, 5], dtype)
    check_scan(input, input.to(device), op, exclusive=True)


def test_any_byte_but_zero_is_true(device):
    flags = torch.tensor([7, 200, 0, 1], dtype=torch.uint8, device=device).view(torch.bool)
    assert prefix_scan(flags, "min", exclusive=True).view(torch.uint8).tolist() == [1, 1, 1, 0]
    assert prefix_scan(flags, "max").view(torch.uint8).tolist() == [1, 1, 1, 1]
    assert prefix_scan(flags, "prod").tolist() == [1, 1, 0, 0]


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
@pytest.mark.parametrize(
    ("op", "values", "expected"),
    [
        ("max", [2, nan, 7], [2, nan, nan]),
        ("min", [2, -nan, -7], [2, nan, nan]),
        ("max", [-5, -2, -7], [-5, -2, -2]),
        ("prod", [2, inf, -1, 0, 3], [2, inf, -inf, nan, nan]),
        ("logsumexp", [-inf, -inf, 1], [-inf, -inf, 1]),
        ("logsumexp", [3, inf, inf, -inf, nan, inf], [3, inf, inf, inf, nan, nan]),
        ("logsumexp", [nan, 1], [nan, nan]),
        ("logsumexp", [-896, 896, 0], [-896, 896, 896]),
    ],
)
def test_special_values(device, dtype, op, values, expected):
    result = prefix_scan(torch.tensor(values, dtype=dtype, device=device), op)
    torch.testing.assert_close(
        result.cpu(), torch.tensor(expected, dtype=dtype), rtol=0, atol=0, equal_nan=True
    )


@each_op
def test_nan_and_infinity_reach_the_end_of_their_own_line(device, shape, op):
    input = scannable(shape, torch.float32, op, 1)
    input[0, shape[1] // 3, 0], input[1, : shape[1] // 2, -1] = nan, -inf
    check_scan(input, input.to(device), op, 1)


def test_a_stretch_whose_product_overflows_spoils_no_result(device, shape):
    input = torch.full(shape, 1e25)
    input[0, 0], input[1:, 0], input[1:, 3:] = 0, 1e-30, 1
    check_scan(input, input.to(device), "prod", 1)


def test_a_product_passes_through_subnormals(device):
    input = torch.tensor([2.0**-149, 2.0**100, 2.0**-90, -(2.0**-10), 2.0**127, 2.0**127, 2.0**127])
    assert_same_bits(prefix_scan(input.to(device), "prod"), input.double().cumprod(0).float())


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
def test_a_product_of_two_is_that_of_the_hardware(device, dtype):
    """The factors have every bit pattern, so results overflow, underflow and round to subnormals."""
    input, limits = random_bits([50_000, 2], dtype), torch.finfo(dtype)
    input[:6, 1] = torch.tensor([0, -0.0, inf, -inf, limits.max, limits.tiny], dtype=dtype)
    # The mantissas are multiplied first, so a subnormal result may be rounded twice.
    result, expected = prefix_scan(input.to(device), "prod").cpu(), input.double().cumprod(1).to(dtype)
    torch.testing.assert_close(result, expected, rtol=0, atol=limits.tiny * limits.eps, equal_nan=True)


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float32], ids=str)
def test_mantissas_near_two_do_not_pile_up(device, shape, dtype):
    input = torch.full(shape, 1 - 2**-8 if dtype == torch.bfloat16 else 1 - 2**-16, dtype=dtype)
    input[:, ::16] = 1.0625 if dtype == torch.bfloat16 else 1
    check_scan(input, input.to(device), "prod", 1)


@pytest.mark.cuda
def test_a_long_product_of_tiny_numbers_stays_zero():
    """Its exponent would wrap around in 32 bits."""
    assert not prefix_scan(torch.full([2**25], 1e-37, device="cuda"), "prod")[1:].any()


def test_logsumexp_keeps_tiny_terms_and_does_not_stall(device):
    tiny = prefix_scan(torch.tensor([0.0, -30], device=device), "logsumexp")[1].item()
    assert tiny == pytest.approx(math.exp(-30), rel=1e-5, abs=0)
    for slowly_rising in torch.arange(2**19) * 1e-6, torch.zeros(2**19, dtype=torch.float16):
        check_scan(slowly_rising, slowly_rising.to(device), "logsumexp")


@pytest.mark.parametrize("columns", [1, 5])
def test_a_float64_logsumexp_does_not_drift(device, columns):
    """Steps that repeat round the same way each time. These lines' sums have closed forms."""
    steps = torch.arange(50_000, dtype=torch.float64)
    one_above_zeros = (steps == 0).double() * 1.7, (math.exp(1.7) + steps).log()
    rising = [
        (steps * rate, steps * rate + ((-(steps + 1) * rate).expm1() / math.expm1(-rate)).log())
        for rate in (2**-22, 2**-12, 2**-4)
    ]
    for line, expected in [one_above_zeros, *rising]:
        result = prefix_scan(line[:, None].repeat(1, columns).to(device), "logsumexp", 0).cpu()
        torch.testing.assert_close(result, expected[:, None].expand(-1, columns), rtol=1e-15, atol=0)


@pytest.mark.parametrize("op", ["min", "max"])
def test_positions_with_every_method(device, shape, op):
    for dtype in (torch.float32, torch.int64):
        check_positions(scannable(shape, dtype, op, 1).round().to(dtype), device, op, 1)
    # Every element ties with the identity, or with a zero of the other sign, or is one of several NaNs.
    check_positions(torch.full(shape, inf if op == "min" else -inf), device, op, 1)
    zeros = torch.randn(shape, dtype=torch.float64) * 0
    check_positions(zeros.masked_fill(torch.rand(shape) < 1 / shape[1], nan), device, op, 1)


@pytest.mark.parametrize("dtype", [torch.bool, torch.uint8, torch.int16, torch.int32, *FLOATS], ids=str)
@pytest.mark.parametrize("op", ["min", "max"])
def test_positions_of_every_dtype(device, dtype, op):
    for input in random_bits([300, 7], dtype), random_values([7, 300], dtype, 3).T:
        check_positions(input, device, op, -1)


@each_op
def test_the_bits_do_not_depend_on_the_run_or_the_threads(device, op, set_threads):
    input = scannable([250_000], torch.float32, op).to(device)
    first = prefix_scan(input, op)
    set_threads(3)
    assert_same_bits(prefix_scan(input, op), first)


def test_errors_name_the_cure(device):
    with pytest.raises(ValueError, match=r"got 'sum'\. Sums are prefix_sum"):
        prefix_scan(torch.ones(3, device=device), "sum")
    with pytest.raises(TypeError, match="input must be a floating-point type for logsumexp, got int64"):
        ragged_prefix_scan(torch.arange(3, device=device), [0, 3], "logsumexp")


@each_op
@pytest.mark.parametrize("columns", [1, 2, 3, 7, 8, 15, 16])
def test_a_few_long_columns(device, op, columns):
    for dtype in KERNEL_DTYPES[op]:
        for exclusive, reverse in [(False, True), (True, False)]:
            input = scannable([2, 1301, columns], dtype, op, 1, reverse)
            check_scan(input, input.to(device), op, 1, exclusive, reverse)
