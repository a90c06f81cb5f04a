"""For each CUDA method of `topk`, `kthvalue` and `quantile`, calls that can be forced to take it."""

from tests.support.selection_cases import Case, beside, kthvalue, quantile, ranks, topk

# These choose their candidates by a sample.
SAMPLED = [
    *beside("topk.block_per_row", Case(topk, 20_001, [500])),
    *beside("topk.cluster_per_row", Case(topk, 40_000, [50, 1000])),
    *beside("topk.blocks_per_row", Case(topk, 40_000, [1000], wide_kib=163)),
    *beside("topk.whole_grid", Case(topk, 30_011, [700])),
    *beside("kth.block_per_row", *ranks(20_001, [7000], [2], wide_kib=99)),
    *beside("kth.whole_grid", *ranks(30_011, [20_000], [2])),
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
    ("cuda", "topk.cluster_per_row"): [
        Case(topk, 9, [9]),
        Case(topk, 9001, [1, 700]),
        Case(topk, 131_075, [64, 1024], 2),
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
}
