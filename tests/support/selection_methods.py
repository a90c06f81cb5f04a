"""For each method of the selection operators, calls that can be forced to take it."""

import pytest

from tests.support import selection_topk_methods
from tests.support.selection_cases import Case, beside, quantile, ranks, topk

CPU_ROWS = [
    *beside("topk.running_bound", Case(topk, 1, [1]), Case(topk, 20_001, [8, 2048])),
    *beside("topk.by_cutoff", Case(topk, 20_001, [8, 9000])),
    *beside("kth.by_cutoff", *ranks(1, [1], [1]), *ranks(20_001, [7000], [3])),
    *beside("kth.by_sorting", Case(quantile, 5000, [3])),
]


METHODS = {
    **selection_topk_methods.METHODS,
    ("cuda", "select.margin.safe"): selection_topk_methods.SAMPLED,
    ("cuda", "select.margin.too_narrow"): selection_topk_methods.SAMPLED,
    ("cuda", "select.margin.too_wide"): selection_topk_methods.SAMPLED,
    ("cpu", "topk.rows_in_lanes"): [Case(topk, 8, [1, 8], 35), Case(topk, 1000, [5, 64])],
    ("cpu", "topk.running_bound"): [Case(topk, 9, [2, 9]), Case(topk, 9001, [1, 100, 2048])],
    ("cpu", "topk.by_cutoff"): [Case(topk, 9, [2, 9]), Case(topk, 9001, [1, 5000, 9001])],
    ("cpu", "topk.order.compare_all"): beside("topk.by_cutoff", Case(topk, 500, [1, 33, 64])),
    ("cpu", "topk.order.by_sorting"): beside("topk.by_cutoff", Case(topk, 500, [1, 33, 500])),
    ("cpu", "kth.rows_in_lanes"): [*ranks(8, [1, 8], [1], rows=35), *ranks(64, [64], [9])],
    ("cpu", "kth.by_cutoff"): [*ranks(9, [4], [1]), *ranks(9001, [1, 4000, 9001], [9])],
    ("cpu", "kth.by_sorting"): [Case(quantile, 9, [1]), Case(quantile, 3000, [40])],
    ("cpu", "select.threads.share_rows"): CPU_ROWS,
    ("cpu", "select.threads.own_rows"): CPU_ROWS,
}


every_method = pytest.mark.parametrize(
    ("device", "method"),
    [pytest.param(*key, marks=[pytest.mark.cuda] if key[0] == "cuda" else []) for key in METHODS],
)
