"""A small check for each method of the family `scan`. See `tests/support/methods.py`."""

import torch

from tests.support import (
    ragged_scans,
    random_values,
    scans,
)
from tests.support.methods import CPU, CUDA, forced


def check_scans(device, shape, dim):
    for dtype in (torch.uint8, torch.int64, torch.float32):
        values = random_values(shape, dtype)
        scans.check_sums(values, values.to(device), dim, exclusive=dtype == torch.int64)
    scans.check_rising(scans.weights(shape, torch.float32), device, dim, reverse=True)


@forced(CUDA, "scan.tiny_rows", "scan.short_rows", "scan.long_rows")
def rows_of_a_few(device):
    check_scans(device, [70, 29], -1)


@forced(CUDA, "scan.short_rows")
@forced(CUDA, "pipeline.block_per_row", "pipeline.tickets", beside=["scan.long_rows"])
@forced(
    CUDA,
    "pipeline.clear.by_kernel",
    "pipeline.clear.by_memset",
    beside=["scan.long_rows", "pipeline.tickets"],
)
def rows_of_several_tiles(device):
    check_scans(device, [3, 50_001], -1)


@forced(CUDA, "scan.short_rows", "scan.short_columns", "scan.long_columns")
def narrow_columns(device):
    for inner in (2, 3, 16):
        check_scans(device, [9, 31, inner], 1)


@forced(CUDA, "pipeline.block_per_row", "pipeline.tickets")
@forced(CPU, "scan.in_pieces", "scan.whole")
def ragged_sums(device):
    ragged_scans.check_some_dtypes(device, [3, 0, 40_000, 1, 700, 20], [])


@forced(CUDA, "scan.columns.in_pieces", "scan.columns.whole")
def ragged_columns(device):
    ragged_scans.check_some_dtypes(device, [3, 0, 4000, 1, 700, 20], [5])


@forced(CUDA, "scan.columns.by_block", "scan.columns.in_pieces", "scan.columns.whole")
@forced(CPU, "scan.in_pieces", "scan.whole")
def columns(device):
    check_scans(device, [601, 260], 0)
