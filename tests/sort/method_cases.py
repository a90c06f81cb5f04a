"""A small check for each method of the family `sort`. See `tests/support/methods.py`."""

import torch

from tests.support import (
    random_bits,
    random_values,
    sorts,
)
from tests.support.methods import BOTH, CPU, CUDA, SHARED_KIB_NEEDED, forced

SHARED_KIB_NEEDED.update(
    {
        "sort.long.sampled": 77,
        "sort.long.sampled_if_wide": 77,
        "sort.tiles.large": 83,
        "sort.merged_pieces": 113,
    }
)


def check_sorts(device, shape, dtypes=(torch.uint8, torch.float16, torch.float32, torch.int64)):
    for dtype in dtypes:
        for keys in (random_bits(shape, dtype), random_values(shape, dtype, 5)):
            sorts.check_sorts(keys, keys.to(device), descending=dtype.is_floating_point)


@forced(
    CUDA, "sort.packed_rows", "sort.tiny_rows", "sort.interpolated_rows", "sort.short_rows", "sort.long_rows"
)
@forced(CPU, "sort.compare_all", "sort.by_digits")
def tiny_rows(device):
    check_sorts(device, [5, 37])


@forced(CUDA, "sort.segments.interpolated", "sort.segments.by_digits")
def segments_just_too_long_for_a_warp(device):
    offsets = sorts.offsets_of([1025, 3, 2048, 1500, 0, 2049, 1777], 5)
    for dtype in (torch.float32, torch.int64):
        for keys in (random_bits([8500], dtype), random_values([8500], dtype, 3)):
            sorts.check_ragged(keys, offsets, device, descending=dtype == torch.int64)


@forced(CUDA, "sort.short_rows")
@forced(CUDA, "sort.tiles.small", "sort.low_digits.swept", beside=["sort.long_rows"])
@forced(CPU, "sort.by_digits", "sort.split_first")
def rows_of_thousands(device):
    check_sorts(device, [2, 2_501])


@forced(CUDA, "sort.merged_pieces")
def rows_of_a_few_pieces(device):
    for shape in ([3, 37], [2, 8192], [2, 8193], [41_001]):
        check_sorts(device, shape, (torch.int32, torch.float32, torch.int64, torch.float64))
    for dtype in (torch.float32, torch.int64):
        sorts.check_pairs(random_values([2, 20_001], torch.int64), [random_bits([2, 20_001], dtype)], device)


SAMPLED, FINISHED = ["sort.long_rows", "sort.long.sampled"], ["sort.long_rows", "sort.low_digits.finished"]


@forced(CUDA, "sort.tiles.large", "sort.order.checked", "sort.order.unchecked", beside=["sort.long_rows"])
@forced(CUDA, "sort.long.sampled_if_wide", "sort.long.sampled", "sort.long.swept", beside=["sort.long_rows"])
@forced(CUDA, "sort.partitions.one", "sort.partitions.two", beside=SAMPLED)
@forced(CUDA, "sort.buckets.roomy", "sort.buckets.overflowing", beside=SAMPLED)
@forced(CUDA, "sort.low_digits.finished_if_even", "sort.low_digits.finished", beside=["sort.long_rows"])
@forced(CUDA, "sort.finish.by_buckets", "sort.finish.by_digits", beside=FINISHED)
def long_rows(device):
    check_sorts(device, [2, 40_001], (torch.int32, torch.float32, torch.int64))


@forced(CUDA, "sort.columns.in_place")
@forced(BOTH, "sort.columns.transposed")
def columns_of_keys(device):
    keys = random_values([3, 70, 41], torch.float32)
    sorts.check_sorts(keys, keys.to(device), 1)


@forced(BOTH, "sort.values.carried", "sort.values.gathered")
def a_payload(device):
    sorts.check_pairs(random_values([3, 500], torch.int16), [random_bits([3, 500], torch.float32)], device)


@forced(CUDA, "group_by.counting", "group_by.sorting")
def groups(device):
    sorts.check_groups(torch.randint(-2, 40, [3_001]), 37, device)
