"""The GPU's sorts that guess, sample or interpolate, each forced onto keys that mislead it."""

import pytest
import torch

from benchmarks.distributions import DISTRIBUTIONS
from tests.other_gpus import shared_kib
from tests.support import assert_same_bits, random_bits
from tests.support.sorts import WIDE_KEYS, check_pairs, check_sorts, stable_order
from torch_gpuops import radix_sort
from torch_gpuops._methods import forcing

pytestmark = pytest.mark.cuda

SAMPLED = ("sort.long_rows", "sort.long.sampled")
METHODS = {
    "packed": ([7, 300], ["sort.packed_rows"]),
    "packed, whole tiles": ([3, 1024], ["sort.packed_rows"]),
    "interpolated": ([3, 3001], ["sort.interpolated_rows"]),
    "merged": ([2, 20_011], ["sort.merged_pieces"]),
    "one partition": ([2, 20_011], SAMPLED),
    "two partitions": ([2, 20_011], [*SAMPLED, "sort.partitions.two"]),
    "overflowing": ([2, 20_011], [*SAMPLED, "sort.buckets.overflowing"]),
    "checked for order": ([2, 20_011], [*SAMPLED, "sort.order.checked"]),
}
# The shared memory that a method needs, by the width of the keys. With less, another one serves.
SHARED_KIB_NEEDED = {"sort.long.sampled": {4: 77, 8: 105}, "sort.merged_pieces": {4: 113, 8: 145}}


def with_specials(count, dtype):
    keys = torch.randn(count, dtype=dtype)
    for special in (0.0, -0.0, torch.nan, -torch.nan, torch.inf, -torch.inf):
        keys[torch.randint(count, [count // 20])] = special
    return keys


def nested_clusters(count):
    """Each interpolation parts only the outermost few keys from the rest."""
    return 1 << torch.randint(62, [count]) | torch.randint(2, [count])


def near_ties_and_outliers(count):
    keys = 1 + torch.randint(4000, [count]) * 2.0**-23
    keys[::97] = -1e30
    return keys


def zeros_and_some_just_above(count):
    """A warp's network cannot tell those from zero, and each must then pass many zeros."""
    keys = torch.randint(-(2**40), 2**40, [count]).relu_()
    keys[::293] = 1
    return keys


def pairs_with_outliers(count):
    """A sample finds the low halves close together, and a few lie far to either side."""
    low = 2**31 + torch.randint(50, [count])
    low[torch.randint(count, [6])] = torch.tensor([0, 5, 5, 2**32 - 1, 2**32 - 9, 2**32 - 9])
    return torch.randint(40, [count]) << 32 | low


def misleading_keys(count):
    for draw in DISTRIBUTIONS.values():
        yield from (draw(count, dtype, "cpu") for dtype in (torch.float32, torch.int64))
    yield from (make(count) for make in (*WIDE_KEYS.values(), nested_clusters, near_ties_and_outliers))
    yield pairs_with_outliers(count)
    yield zeros_and_some_just_above(count)
    for dtype in (torch.float32, torch.float64):
        yield with_specials(count, dtype)
    for dtype in (torch.int32, torch.int64):
        yield torch.full([count], torch.iinfo(dtype).max, dtype=dtype)


@pytest.mark.parametrize("name", METHODS)
@pytest.mark.parametrize("descending", [False, True])
def test_misleading_keys(name, descending):
    (rows, length), methods = METHODS[name]
    for keys in misleading_keys(rows * length):
        keys = keys.view(rows, length)
        with forcing(*methods) as taken:
            check_sorts(keys, keys.cuda(), descending=descending)
        needed = max(SHARED_KIB_NEEDED.get(method, {}).get(keys.itemsize, 0) for method in methods)
        assert set(methods) <= set(taken) or shared_kib() < needed


@pytest.mark.parametrize("name", METHODS)
@pytest.mark.parametrize("dtype", [torch.int32, torch.int64], ids=str)
def test_payloads_and_bit_ranges(name, dtype):
    shape, methods = METHODS[name]
    keys = random_bits(shape, dtype)
    with forcing(*methods):
        for payload in (torch.float32, torch.int64):
            check_pairs(keys >> 20, [random_bits(shape, payload)], "cuda")
        check_sorts(keys, keys.cuda(), order=stable_order(keys >> 3 & 0x7FF), begin_bit=3, end_bit=14)
        assert_same_bits(radix_sort(keys.cuda(), index_dtype=torch.int32)[1], stable_order(keys).int())


@pytest.mark.parametrize("dtype", [torch.float32, torch.int64], ids=str)
def test_one_fall_anywhere_is_no_order(dtype):
    rising = torch.arange(10_000).to(dtype).repeat(2, 1)
    for row, at in [(0, 1), (0, 256), (0, 4095), (0, 4096), (1, 4097), (1, 8192), (1, 9999)]:
        keys = rising.clone()
        keys[row, at] -= 2
        with forcing("sort.long_rows", "sort.order.checked"):
            check_sorts(keys, keys.cuda())


@pytest.mark.parametrize("method", ["sort.packed_rows", "sort.short_rows", "sort.columns.transposed"])
@pytest.mark.parametrize("shape", [(1, 64, 77), (5, 3, 2), (2, 1024, 3), (3, 100, 33), (700, 2, 5)], ids=str)
def test_columns(method, shape):
    for dtype in (torch.uint8, torch.bfloat16, torch.float32, torch.int64):
        keys = random_bits(shape, dtype)
        with forcing(method) as taken:
            check_sorts(keys, keys.cuda(), 1, descending=dtype == torch.float32)
            check_pairs(keys, [random_bits(shape, torch.int64)], "cuda", 1)
        assert method in taken


@pytest.mark.parametrize("shape", [(1, 25, 501), (5, 3, 2), (2, 256, 3), (3, 100, 33), (700, 2, 5)], ids=str)
def test_tiny_columns(shape):
    for dtype in (torch.uint8, torch.bfloat16, torch.float32, torch.int64):
        keys = random_bits(shape, dtype)
        with forcing("sort.tiny_rows") as taken:
            check_sorts(keys, keys.cuda(), 1, descending=dtype == torch.float32)
            check_pairs(keys, [random_bits(shape, torch.int64)], "cuda", 1)
        assert {"sort.columns.in_place", "sort.tiny_rows"} <= set(taken)


def test_few_columns_get_a_thread_for_each_key():
    """A few warps would take several times as long, with most of the GPU idle."""
    keys = torch.randn(25, 167, 3, dtype=torch.float64)
    with forcing() as taken:
        check_sorts(keys, keys.cuda(), 0)
    assert "sort.tiny_rows" in taken
