"""Radix sort, against torch.sort on the CPU and numpy."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from tests.support import (
    DTYPES,
    FLOATS,
    INTEGERS,
    around,
    as_numpy,
    assert_same_bits,
    bits_of,
    laid_out,
    layouts,
    random_bits,
    random_values,
    seeds,
    shapes,
)
from tests.support.sorts import check_pairs, check_sorts, stable_order, taken
from torch_gpuops import radix_sort, radix_sort_keys, radix_sort_pairs

WIDTHS = [torch.uint8, torch.bfloat16, torch.int32, torch.float32, torch.int64]


@given(seeds, st.sampled_from(DTYPES), shapes(), layouts, st.booleans(), st.data())
def test_any_shape_dtype_and_layout(device, seed, dtype, shape, layout, descending, data):
    torch.manual_seed(seed)
    rank = max(len(shape), 1)
    keys = data.draw(st.sampled_from([random_bits, random_values]))(shape, dtype)
    check_sorts(keys, laid_out(keys, layout, device), data.draw(st.integers(-rank, rank - 1)), descending)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("length", [70, 3000, 70_001])
def test_every_bit_pattern_in_both_directions(device, dtype, length):
    keys = random_bits([2, length], dtype)
    for descending in (False, True):
        check_sorts(keys, laid_out(keys, "offset", device), descending=descending)


@pytest.mark.parametrize("dtype", WIDTHS)
def test_lengths_around_each_strategy_and_tile(device, dtype):
    for length in around(32, 48, 96, 256, 1024, 4096, 8192, 9216, 16_384, 24_576, 32_768, 40_960, 65_536):
        keys = random_bits([length], dtype)
        check_sorts(keys, keys.to(device))


@pytest.mark.parametrize("dtype", WIDTHS)
def test_lengths_around_large_tiles(device, dtype):
    # A multiple of every large tile, and enough of them to fill a GPU.
    for length in around(49_152 * 56) if device == "cuda" else [(1 << 20) + 1]:
        keys = random_bits([length], dtype)
        check_sorts(keys, keys.to(device), descending=length % 2 == 1)


@pytest.mark.parametrize("shape", [(70_000, 3), (3000, 97), (300, 1024), (150, 5000), (9, 70_000)])
@pytest.mark.parametrize("dtype", [torch.int16, torch.float32, torch.float64])
def test_many_rows(device, shape, dtype):
    keys = random_values(shape, dtype, 10_000)
    check_sorts(keys, keys.to(device))


KINDS = {
    "sorted": lambda n: torch.arange(n),
    "reversed": lambda n: torch.arange(n).flip(0),
    "constant": lambda n: torch.full([n], -7),
    "few values": lambda n: torch.randint(3, [n]) * 1_000_003 - 5,
    "low byte": lambda n: torch.randint(256, [n]),
    "third byte": lambda n: torch.randint(256, [n]) << 16,
    "first and last bytes": lambda n: torch.randint(256, [n]) + (torch.randint(100, [n]) << 24),
    "one outlier": lambda n: torch.arange(n).eq(n // 3) * (1 << 30),
    "skewed": lambda n: (
        torch.randint(1 << 31, [n]) & torch.randint(1 << 31, [n]) & torch.randint(1 << 31, [n])
    ),
}


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("dtype", [torch.int32, torch.float32, torch.int64])
def test_kinds_of_keys(device, kind, dtype):
    for length in (2000, 100_000, *([3_000_000] if device == "cuda" else [])):
        keys = KINDS[kind](length).to(dtype)
        check_sorts(keys, keys.to(device))


def with_some(keys, count, replace):
    chosen = torch.randperm(len(keys))[:count]
    return keys.index_put([chosen], replace(keys[chosen]))


def with_top_bytes_equal(keys):
    octets = keys.view(torch.uint8).view(len(keys), -1)
    octets[:, -2] = octets[:, -1]
    return keys


# Each turns random bits into keys whose digits all look even, so that the GPU leaves the low ones to its
# finish. All but the first then give the finish something that it did not expect.
EVEN_KINDS = {
    "uniform": lambda keys: keys,
    "a few copies of each": lambda keys: keys[torch.randint(len(keys) // 3, keys.shape)],
    "full buckets": lambda keys: with_some(keys, 1000, lambda some: some[torch.arange(1000) % 8]),
    "crowded buckets": lambda keys: with_some(keys, 1500, lambda some: some[0] ^ (some & 0x103)),
    "groups beyond a window": with_top_bytes_equal,
    "evenly many copies": lambda keys: (keys.remainder(4096) * 0x1E3779B97F4A7C15).to(keys.dtype),
}


@pytest.mark.parametrize("kind", EVEN_KINDS)
@pytest.mark.parametrize("dtype", [torch.int32, torch.int64])
@pytest.mark.parametrize("shape", [[(1 << 20) + 1], [2_000_003], [40, 30_001]], ids=str)
def test_keys_with_even_digits(device, kind, dtype, shape):
    if device == "cpu" and shape[0] > 1 << 20:
        shape = [shape[0] // 10]
    keys = EVEN_KINDS[kind](random_bits([np.prod(shape)], dtype)).view(shape)
    descending = len(shape) == 2
    order = stable_order(keys, descending=descending)
    check_sorts(keys, keys.to(device), descending=descending, order=order)
    for payload in (random_bits(shape, torch.float32), random_bits(shape, torch.int64)):
        _, (moved,) = radix_sort_pairs(keys.to(device), [payload.to(device)], descending=descending)
        assert_same_bits(moved, taken(payload, order))


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
def test_floats_with_even_digits(device, dtype):
    keys = torch.randn([16, 150_000] if dtype == torch.float32 else [2_400_000], dtype=dtype)
    for special in (0.0, -0.0, np.nan, -np.nan, np.inf):
        keys.view(-1)[torch.randint(keys.numel(), [300])] = special
    check_sorts(keys, keys.to(device), descending=dtype == torch.float64)


def test_a_bit_range_of_even_digits(device):
    keys = random_bits([1_100_000], torch.int64)
    check_sorts(keys, keys.to(device), order=stable_order(keys >> 5 & (1 << 43) - 1), begin_bit=5, end_bit=48)


def test_a_digit_that_varies_in_one_row_only(device):
    keys = torch.stack(
        [torch.full([70_000], 5), torch.randint(256, [70_000]) << 8, torch.full([70_000], 1 << 40)]
    )
    check_sorts(keys, keys.to(device))


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("repeats", [1, 100, 20_000])
def test_zeros_tie_and_nans_of_either_sign_are_greatest(device, dtype, repeats):
    keys = torch.tensor([0.0, -0.0, np.nan, 0.0, -0.0, np.nan, np.inf, -np.inf], dtype=dtype)
    bits_of(keys)[2] |= torch.iinfo(bits_of(keys).dtype).min
    if repeats == 1:
        assert radix_sort(keys.to(device))[1].tolist() == [7, 0, 1, 3, 4, 6, 2, 5]
        assert radix_sort(keys.to(device), descending=True)[1].tolist() == [2, 5, 6, 0, 1, 3, 4, 7]
    keys = keys.repeat(repeats)
    for descending in (False, True):
        check_sorts(keys, keys.to(device), descending=descending)


def test_unsigned_keys_above_2_to_the_63(device):
    keys = np.random.default_rng(0).integers(2**63 - 1000, 2**64, 40_000, dtype=np.uint64)
    np.testing.assert_array_equal(as_numpy(radix_sort_keys(torch.from_numpy(keys).to(device))), np.sort(keys))


def test_any_nonzero_byte_is_a_true_key(device):
    keys = torch.tensor([2, 0, 255, 0, 1], dtype=torch.uint8, device=device).view(torch.bool)
    assert radix_sort(keys)[1].tolist() == [1, 3, 0, 2, 4]


def test_expanded_keys(device):
    keys = random_values([1, 50], torch.float32)
    check_sorts(keys.expand(7, 50), keys.to(device).expand(7, 50), dim=0)
    check_sorts(keys.expand(7, 50), keys.to(device).expand(7, 50), dim=1)


@given(seeds, st.sampled_from(INTEGERS), st.sampled_from([20, 700, 70_000]), st.booleans(), st.data())
def test_bit_ranges(device, seed, dtype, length, descending, data):
    torch.manual_seed(seed)
    width = 8 * dtype.itemsize
    begin, end = sorted(data.draw(st.integers(0, width)) for _ in range(2))
    keys = random_bits([length], dtype)
    unsigned = as_numpy(keys).view(f"u{dtype.itemsize}").astype(np.uint64)
    unsigned ^= np.uint64(dtype.is_signed << (width - 1))
    field = (unsigned & np.uint64((1 << end) - (1 << begin))).astype(np.uint64)
    order = torch.from_numpy(np.argsort(~field if descending else field, kind="stable"))
    check_sorts(keys, keys.to(device), descending=descending, order=order, begin_bit=begin, end_bit=end)


@pytest.mark.parametrize("length", [50, 5000, 100_000])
def test_int32_indices(device, length):
    keys = random_values([2, length], torch.float32)
    assert_same_bits(radix_sort(keys.to(device), index_dtype=torch.int32)[1], stable_order(keys).int())


@given(
    seeds, shapes(1, 3), st.lists(st.tuples(st.sampled_from(DTYPES), shapes(0, 2, 4)), max_size=3), st.data()
)
def test_any_payloads(device, seed, shape, payloads, data):
    torch.manual_seed(seed)
    values = [random_bits(shape + trailing, dtype) for dtype, trailing in payloads]
    dim = data.draw(st.integers(-len(shape), len(shape) - 1))
    check_pairs(random_values(shape, torch.int16, 4), values, device, dim, data.draw(layouts))


@pytest.mark.parametrize("dtype", WIDTHS)
@pytest.mark.parametrize(
    "payload", [(torch.int32, []), (torch.float64, []), (torch.uint8, [4]), (torch.half, [3])]
)
def test_long_rows_with_payloads(device, dtype, payload):
    for shape in ([3, 2000], [2, 70_001], *([[2, 1_400_003]] if device == "cuda" else [])):
        check_pairs(random_bits(shape, dtype), [random_bits(shape + payload[1], payload[0])], device)


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda x: radix_sort(x, 1), IndexError, r"radix_sort: dim must be in \[-1, 0\], got 1"),
        (lambda x: radix_sort(x, end_bit=33), ValueError, "end_bit must be from 0 to 32, got 33"),
        (lambda x: radix_sort_keys(x, begin_bit=9, end_bit=8), ValueError, "begin_bit must be from 0 to 8"),
        (lambda x: radix_sort_keys(x.float(), end_bit=8), TypeError, "keys must be an integer type"),
        (lambda x: radix_sort(x, index_dtype=torch.int16), TypeError, "index_dtype must be int32 or int64"),
        (lambda x: radix_sort(x[:1].expand(2**31 + 1), index_dtype=torch.int32), ValueError, "must be int64"),
        (lambda x: radix_sort_pairs(x, [x[1:]]), ValueError, "values must each start with the shape of keys"),
    ],
)
def test_bad_arguments(device, call, error, message):
    with pytest.raises(error, match=message):
        call(torch.arange(4, dtype=torch.int32, device=device))
