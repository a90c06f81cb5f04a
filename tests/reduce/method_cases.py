"""A small check for each method of the family `reduce`. See `tests/support/methods.py`."""

import torch

import torch_gpuops
from tests.support import reductions
from tests.support.methods import BOTH, CPU, CUDA, forced


@forced(BOTH, "reduce.sorted")
@forced(CPU, "reduce.direct", "reduce.sparse")
@forced(CUDA, "reduce.atomic")
@forced(CUDA, "reduce.totals.narrow", "reduce.totals.wide", beside=["reduce.atomic"])
@forced(BOTH, "reduce.rows.carried", "reduce.rows.gathered", beside=["reduce.sorted"])
@forced(CUDA, "reduce.order.checked", "reduce.order.unchecked", beside=["reduce.sorted"])
@forced(CUDA, "reduce.fill.empty_groups", "reduce.fill.all_groups", beside=["reduce.sorted"])
def sums_by_key(device):
    reductions.check_sums(device)


@forced(CUDA, "reduce.segments.by_warps", "reduce.segments.by_threads")
def ragged_numbers(device):
    """Long, short and empty segments lie side by side, and numbers at both ends are in none."""
    lengths = torch.tensor([0] * 70 + [4096 - 5, 4096, 9000, 1, 33, 32] + [0] * 999 + [2] * 99 + [700] * 9)
    for first, spare in [(0, 0), (5, 3), (9000, 9000)]:
        offsets = torch.cat([torch.tensor([first]), lengths]).cumsum(0)
        numbers = torch.randint(-9, 9, [offsets[-1] + spare]).float()
        ids = torch.bucketize(torch.arange(len(numbers)), offsets, right=True) - 1
        for op in ("sum", "mean", "min", "max"):
            found = torch_gpuops.ragged_reduce(numbers.to(device), offsets.to(device), op)
            reductions.assert_close(found, reductions.reduced(numbers, ids, len(lengths), op), op)


@forced(CUDA, "gather.slabs.together", "gather.slabs.in_turn")
@forced(CUDA, "gather.table.interleaved", "gather.table.as_given", beside=["gather.slabs.together"])
def columns_of_few_rows(device):
    """The device interleaves the table for the random ids, and not for the sorted ones."""
    for slabs, dtype in [(2, torch.int64), (3, torch.float32), (4, torch.int64)]:
        table, ids = torch.randint(999, [slabs, 30_002]).to(dtype), torch.randint(-30_001, 30_001, [5_001])
        for some in (ids, ids.sort().values.int(), ids[:1]):
            found = torch.ops.gpuops._take_rows(table.to(device)[:, 1:], some.to(device), True, 1)
            assert found.cpu().equal(table[:, 1:][:, some])
