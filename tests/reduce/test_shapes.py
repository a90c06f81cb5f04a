"""Every reduction against numpy, in every form and method, over widths, lengths and kinds of ids."""

import itertools

import pytest
import torch

import torch_gpuops as g
from tests.support import around
from tests.support.reductions import ALL_OPS, KINDS_OF_IDS, METHODS, WIDTHS, Case, check, draw_ids
from torch_gpuops._methods import forcing

# A CUDA tile has 8 to 2,048 entries, depending on the width.
TILE_EDGES = around(*(2**power for power in range(3, 13)))
EXTRA_OPS = ["mean", "argmax", "softmax", "prod", "min", "logsumexp"]


@pytest.mark.parametrize("width", WIDTHS)
@pytest.mark.parametrize("op", ALL_OPS)
def test_every_width_and_kind_of_ids(op, width, device):
    entries = max(131, min(5_003, 30_000 // width))
    dtypes = itertools.cycle([torch.float32, torch.bfloat16, torch.float32, torch.float64])
    check((Case(op, entries, (width,), entries // 9, kind, next(dtypes)) for kind in KINDS_OF_IDS), device)


@pytest.mark.parametrize("width", WIDTHS)
@pytest.mark.parametrize("kind", ["single", "sorted", "stray"])
def test_lengths_around_the_edges_of_tiles(kind, width, device):
    lengths = [1, 2, *(entries for entries in TILE_EDGES if entries * width < 140_000)]
    cases = [Case("sum", entries, (width,), 1 + entries // 5, kind) for entries in lengths]
    ops = itertools.cycle(EXTRA_OPS[:5])
    check(cases + [Case(next(ops), entries, (width,), 3, kind) for entries in lengths], device)


@pytest.mark.parametrize("kind", ["single", "zipf", "runs"])
@pytest.mark.parametrize(
    ("entries", "width"),
    [(600_011, 1), (200_003, 2), (130_003, 4), (20_011, 40), (9_001, 128), (1_201, 1030)],
)
def test_groups_that_span_many_tiles(entries, width, kind, device):
    """Their partial results pass through further levels."""
    other = EXTRA_OPS[(width + len(kind)) % len(EXTRA_OPS)]
    check((Case(op, entries, (width,), 500, kind, ids_dtype=torch.int32) for op in ("sum", other)), device)


@pytest.mark.cuda
@pytest.mark.parametrize("kind", ["zipf", "sorted"])
@pytest.mark.parametrize(
    ("entries", "width"),
    [
        (2**24 + 2049, 1),
        (2**22 + 1, 2),
        (2**22 - 1, 3),
        (2**21 + 77, 4),
        (2**21 + 5, 40),
        (600_001, 128),
        (150_001, 1030),
    ],
)
def test_full_tiles_and_the_last_level(entries, width, kind):
    """Tiles reach their full size only in inputs too long for numpy, so torch is the oracle."""
    with torch.device("cuda"):
        size, rows = 5_000, 1_000
        ids, gather = draw_ids(kind, entries, size), torch.randint(rows, [entries])
        input, weight = torch.randint(-4, 5, [entries, width]).float(), torch.randint(1, 4, [entries]).float()
        order = ids.argsort(stable=True)
        offsets = torch.searchsorted(ids[order], torch.arange(size + 1))

    def sums_of(values):
        running = torch.nn.functional.pad(values[order].T.contiguous().cumsum(1, dtype=torch.float64), (1, 0))
        return running[:, offsets].diff().T.float()

    sums, products = sums_of(input), sums_of(input[gather] * weight[:, None])
    # Every element of a row then has the same position, and the first of many ties must win.
    tops = torch.nn.functional.pad(order[weight[order] == 3], (0, 1))
    counts = sums_of((weight == 3)[:, None]).long()[:, 0]
    has_top, first_top = counts > 0, tops[counts.cumsum(0) - counts]
    for method in METHODS["cuda"]:
        with forcing(*method):
            assert g.reduce_by_key(input, ids, size).equal(sums), method
            assert g.reduce_by_key(input.bfloat16(), ids.int(), size).equal(sums.bfloat16()), method
            assert g.reduce_by_key(input, ids, size, gather=gather, weight=weight).equal(products), method
            positions = g.arg_reduce_by_key(weight[:, None].repeat(1, width), ids, size)[1]
            assert (positions == first_top[:, None])[has_top].all(), method
    assert g.ragged_reduce(input, offsets, gather=order).equal(sums)
    assert g.ragged_reduce(input[order], offsets.int()).equal(sums)
    assert torch.ops.gpuops._row_dots(input, None, input, gather, 0).equal((input * input[gather]).sum(1))


@pytest.mark.parametrize("op", ["sum", "mean", "max", "argmin", "softmax"])
@pytest.mark.parametrize("size", [1, 2, 255, 256, 257, 65_535, 65_536, 300_001])
def test_few_and_many_groups(size, op, device):
    """The sizes lie around those at which a sort needs another digit. With many, most groups are empty."""
    rows = [(), (4,), (40,)] if size < 1000 else [(), (3,)]
    check((Case(op, 3_001, row, size) for row in rows), device)


@pytest.mark.parametrize("op", ["sum", "min", "argmax"])
def test_long_gaps_between_groups(op, device):
    shapes = [((), 200_001), ((4,), 50_001), ((128,), 3_001)]
    cases = itertools.product(shapes, [(1, "single"), (9, "uniform"), (700, "runs")])
    check((Case(op, entries, row, size, kind) for (row, size), (entries, kind) in cases), device)


@pytest.mark.parametrize("op", ALL_OPS)
def test_rows_of_any_rank_and_length(op, device):
    rows = [(), (1, 1), (2, 3), (4, 8), (3, 1, 5), (5,), (6,), (8,), (12,), (16,), (33,), (64,), (256,)]
    check([*(Case(op, 301, row) for row in rows), Case(op, 19, (20_004,), 3)], device)


@pytest.mark.parametrize("op", ALL_OPS)
def test_empty_inputs_and_results(op, device):
    shapes = itertools.product([0, 5], [(), (0,), (4,), (2, 0)], [0, 3])
    check((Case(op, entries, row, size) for entries, row, size in shapes), device)
