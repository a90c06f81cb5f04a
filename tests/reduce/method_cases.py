"""A small check for each method of the family `reduce`. See `tests/support/methods.py`."""

from tests.support import (
    reductions,
)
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
