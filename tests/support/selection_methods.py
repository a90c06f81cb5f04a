"""For each method of the selection operators, calls that can be forced to take it."""

import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import pytest
import torch

from tests.other_gpus import multiprocessors, shared_kib
from tests.support.selection import (
    check_kthvalue,
    check_quantile,
    check_quantile_elements,
    check_top_k_top_p,
    check_topk,
    rows_of,
)


# With `is_varied`, each of these also uses the operator's options, and another layout.
def topk(input, device, k, methods, is_varied):
    if not is_varied:
        return check_topk(input, device, [k], methods=methods)
    lengths = torch.randint(input.shape[1] // 2, input.shape[1] + 2, [len(input)])
    lengths[1:2] = k // 2
    options = {"lengths": lengths, "sorted": k % 2 == 0, "index_dtype": torch.int32}
    return check_topk(input.T, device, [k], 0, False, methods=methods, **options)


def kthvalue(input, device, k, methods, is_varied):
    return check_kthvalue(
        input, device, [k], layout="every other" if is_varied else "offset", methods=methods
    )


def quantile(input, device, count, methods, is_varied):
    q = [0.5, 0.99, 0, 1, *torch.rand(count).tolist()][:count]
    if input.is_floating_point():
        check_quantile_elements(input, device, q, ignore_nan=is_varied, methods=methods)
    if not is_varied:
        return check_quantile(input, device, q, methods=methods)
    options = {"mask": torch.rand(input.T.shape) < 0.8, "ignore_nan": True, "interpolation": "midpoint"}
    return check_quantile(input.T, device, torch.tensor(q), 0, methods=methods, **options)


def top_k_top_p(input, device, setting, methods, is_varied):
    k, p = (torch.full([len(input)], one) if is_varied and one else one for one in setting)
    layout = "reversed dims" if is_varied else "offset"
    return check_top_k_top_p(input, device, [(k, p)], layout=layout, methods=methods)


@dataclass(frozen=True)
class Case:
    """Calls of an operator on rows of one length.

    Args:
        settings: For each call its k, its number of quantiles, or its k and p.
        rows: By default one of each kind.
        beside: Further methods to force.
        wide_kib: The shared memory that the method needs for 64-bit elements. With less, another one serves.
    """

    operator: Callable
    length: int
    settings: Sequence
    rows: int | None = None
    beside: tuple[str, ...] = ()
    wide_kib: int = 64

    def run(self, device, method, dtype, kinds, is_varied):
        # Blocks share a row only if each row can have two multiprocessors.
        kinds, most = (
            list(kinds),
            multiprocessors() // 2 if device == "cuda" and not self.rows else len(kinds),
        )
        batches = [kinds[first : first + most] for first in range(0, len(kinds), most)]
        inputs = [rows_of(batch, self.length, dtype, self.rows) for batch in batches]
        methods = (method, *self.beside)
        for input, setting in itertools.product(inputs, self.settings):
            taken = self.operator(input, device, setting, methods, is_varied)
            if device == "cuda" and dtype.itemsize == 8 and shared_kib() < self.wide_kib:
                continue
            assert set(methods) <= taken, f"{self}, {dtype}, {setting}: forced {methods}, took {taken}"


def beside(method, *cases):
    return [replace(case, beside=(method,)) for case in cases]


def ranks(length, ks, counts, **options):
    return [Case(kthvalue, length, ks, **options), Case(quantile, length, counts, **options)]


SAMPLED = [
    *beside("topk.block_per_row", Case(topk, 20_001, [500])),
    *beside("topk.blocks_per_row", Case(topk, 40_000, [1000], wide_kib=163)),
    *beside("topk.whole_grid", Case(topk, 30_011, [700])),
    *beside("kth.block_per_row", *ranks(20_001, [7000], [2], wide_kib=99)),
    *beside("kth.whole_grid", *ranks(30_011, [20_000], [2])),
    *beside("top_p.block_per_row", Case(top_k_top_p, 20_001, [(None, 0.9), (50, 0.9)])),
    *beside("top_p.in_parts", Case(top_k_top_p, 30_001, [(None, 0.9), (50, 0.9)])),
]
NUCLEI = [
    Case(top_k_top_p, 100, [(7, 0.8)]),
    Case(top_k_top_p, 20_003, [(9000, None), (12_000, 0.9999)]),
]
CPU_ROWS = [
    *beside("topk.running_bound", Case(topk, 1, [1]), Case(topk, 20_001, [8, 2048])),
    *beside("topk.by_cutoff", Case(topk, 20_001, [8, 9000])),
    *beside("kth.by_cutoff", *ranks(1, [1], [1]), *ranks(20_001, [7000], [3])),
    *beside("kth.by_sorting", Case(quantile, 5000, [3])),
    *NUCLEI,
]


METHODS = {
    ("cuda", "topk.short_rows"): [
        Case(topk, 8, [1, 8], 70),
        Case(topk, 100, [5], 9),
        Case(topk, 256, [32], 9),
    ],
    ("cuda", "topk.warp_per_row"): [
        Case(topk, 3, [3]),
        Case(topk, 1024, [1, 32], 9),
        Case(topk, 1301, [7], 9),
    ],
    ("cuda", "topk.block_per_row"): [
        Case(topk, 9, [9]),
        Case(topk, 4000, [33]),
        Case(topk, 4000, [2048], wide_kib=163),
        Case(topk, 9001, [2048], wide_kib=163),
    ],
    ("cuda", "topk.blocks_per_row"): [Case(topk, 8192, [1, 256]), Case(topk, 20_001, [7], 1)],
    ("cuda", "topk.by_sorting"): [Case(topk, 9, [4]), Case(topk, 1000, [300, 1000])],
    ("cuda", "topk.whole_grid"): [Case(topk, 9, [9]), Case(topk, 9001, [1, 4096, 4097])],
    ("cuda", "kth.short_rows"): [*ranks(8, [8], [1], rows=70), *ranks(256, [100], [6], rows=9)],
    ("cuda", "kth.block_per_row"): [*ranks(9, [4], [1]), *ranks(5000, [1, 5000], [5])],
    ("cuda", "kth.by_sorting"): [
        Case(quantile, 9, [1]),
        Case(quantile, 1000, [40]),
        Case(kthvalue, 1000, [1, 400, 1000]),
    ],
    ("cuda", "kth.whole_grid"): [*ranks(9, [4], [1]), *ranks(9001, [1, 9001], [5])],
    ("cuda", "top_p.block_per_row"): NUCLEI,
    ("cuda", "top_p.in_parts"): [
        Case(top_k_top_p, 30_003, [(40, 0.8), (9000, None), (None, 0.9), (12_000, 0.9999)])
    ],
    ("cuda", "top_p.whole_grid"): NUCLEI,
    ("cuda", "select.margin.safe"): SAMPLED,
    ("cuda", "select.margin.too_narrow"): SAMPLED,
    ("cuda", "select.margin.too_wide"): SAMPLED,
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
