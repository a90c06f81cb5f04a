"""Sizes at which 32-bit offsets and counters fail. The answers follow from how the inputs are made."""

from math import inf

import pytest
import torch

import torch_gpuops as ops
from torch_gpuops._methods import forcing

pytestmark = pytest.mark.huge

LENGTHS = [2**30 - 1, 2**31 - 1, 2**31 + 5, 2**32 - 1, 2**32 + 5]
PERIOD = 251  # A prime, so that the pattern lines up with no tile.


def pattern(length):
    return torch.arange(PERIOD, dtype=torch.uint8, device="cuda").repeat(length // PERIOD + 1)[:length]


def occurrences(length):
    return [(length - value + PERIOD - 1) // PERIOD for value in range(PERIOD)]


def is_arange(tensor, start=0, step=1):
    parts = tensor.split(2**28)
    offsets = torch.arange(2**28, device="cuda") * step
    return all(
        part.equal(offsets[: len(part)] + (start + index * 2**28 * step)) for index, part in enumerate(parts)
    )


@pytest.mark.parametrize("length", LENGTHS)
def test_histogram(length):
    assert ops.histogram(torch.full([length], 7, dtype=torch.uint8, device="cuda"))[7].item() == length
    values = pattern(length)
    assert ops.bincount(values, PERIOD).tolist() == occurrences(length)
    assert ops.histogram(values.half(), PERIOD).tolist() == occurrences(length)
    assert ops.histogram(values.float(), PERIOD, 0, PERIOD).tolist() == occurrences(length)
    assert ops.bincount2d(values, values, PERIOD).diagonal().tolist() == occurrences(length)


@pytest.mark.parametrize("length", LENGTHS)
def test_compaction(length):
    mask = torch.zeros(length, dtype=torch.bool, device="cuda")
    mask[-1] = True
    assert ops.compact_indices(mask)[0].tolist() == [length - 1]
    assert ops.expand_counts(mask)[0].tolist() == [length - 1]
    values = pattern(length)
    mask.fill_(True)[0] = False
    assert ops.compact(values, mask)[0].equal(values[1:])
    assert ops.compact_if(values, "ge", 0)[0].equal(values)
    assert ops.compact_if(values, "ge", 0, size=1, stable=False)[1].item() == length
    assert is_arange(ops.compact_indices(mask)[0], 1)


def test_nonzero():
    values = torch.zeros(3, 2**31 + 5, dtype=torch.float16, device="cuda")
    values[1:, -2] = 1
    assert ops.nonzero(values)[0].tolist() == [[1, 2**31 + 3], [2, 2**31 + 3]]
    assert ops.compact(values.T, values[2] > 0)[0].tolist() == [[0, 1, 1]]


def test_distinct_values():
    length = LENGTHS[-1]
    values, counts = pattern(length), occurrences(length)
    counts[(length - 1) % PERIOD] -= 1
    values[-1] = PERIOD
    # The direct table, and with ids that lie far apart the hash table.
    for factor in (1, 2**23):
        keys = values if factor == 1 else values.int().mul_(factor)
        found = ops.unique(keys, return_counts=True, return_index=True)
        assert found.values.tolist() == [value * factor for value in range(PERIOD + 1)]
        assert found.counts.tolist() == [*counts, 1]
        assert found.index.tolist() == [*range(PERIOD), length - 1]
    del keys
    inverse = ops.unique(values, return_inverse=True, size=1).inverse
    assert all(
        own.equal(part.long()) for own, part in zip(inverse.split(2**28), values.split(2**28), strict=True)
    )
    del inverse
    with forcing("unique.sort"):
        assert ops.unique(values, return_counts=True).counts.tolist() == [*counts, 1]


def test_runs():
    values = pattern(LENGTHS[-1])
    runs = ops.unique_consecutive(values, return_inverse=True)
    assert runs.values.equal(values) and is_arange(runs.inverse)
    del runs
    values.zero_()[-2:] = 1
    runs = ops.unique_consecutive(values, return_counts=True, return_index=True)
    assert runs.counts.tolist() == [2**32 + 3, 2] and runs.index.tolist() == [0, 2**32 + 3]


def test_expansion():
    owners, ranks, count = ops.expand_counts(torch.tensor([3, 2**31 + 5], device="cuda"))
    assert count.item() == 2**31 + 8
    assert is_arange(ranks[3:]) and is_arange(owners[3:], 1, 0)


@pytest.mark.parametrize("length", LENGTHS)
def test_prefix_sum(length):
    assert is_arange(ops.prefix_sum(torch.ones(length, dtype=torch.bool, device="cuda"), exclusive=True))


@pytest.mark.parametrize("trailing", [[], [2]])
def test_prefix_sums_in_reverse_and_ragged(trailing):
    length = LENGTHS[-1]
    ones = torch.ones([length, *trailing], dtype=torch.uint8, device="cuda")
    offsets = torch.tensor([0, 3, 3, length - 2, length], device="cuda")

    def counts_from_one(sums):  # They wrap.
        period = torch.arange(1, 257, device="cuda").byte()
        return sums.equal(period.repeat(len(sums) // 256 + 1)[: len(sums)])

    def last_column(sums):
        return sums.view(length, -1)[:, -1]

    assert counts_from_one(last_column(ops.prefix_sum(ones, 0, dtype=torch.uint8, reverse=True)).flip(0))
    sums = last_column(ops.ragged_prefix_sum(ones, offsets, dtype=torch.uint8))
    assert all(map(counts_from_one, sums.tensor_split(offsets.tolist())))
    sums = last_column(ops.ragged_prefix_sum(ones, offsets, dtype=torch.uint8, reverse=True))
    assert all(counts_from_one(part.flip(0)) for part in sums.tensor_split(offsets.tolist()))


def test_prefix_sum_along_the_middle():
    values = pattern(70_000 * 2 * 32_768).view(70_000, 2, 32_768)
    sums = ops.prefix_sum(values, 1, dtype=torch.uint8)
    assert sums[:, 0].equal(values[:, 0]) and sums[:, 1].equal(values[:, 0] + values[:, 1])


@pytest.mark.parametrize("length", LENGTHS)
def test_sort(length):
    values, counts = pattern(length), occurrences(length)
    keys, order = ops.radix_sort(values)
    for value, (group, positions) in enumerate(zip(keys.split(counts), order.split(counts), strict=True)):
        assert (group == value).all()
        assert positions.equal(torch.arange(value, length, PERIOD, device="cuda"))
    del keys, order, group, positions
    keys = ops.radix_sort_keys(values.short().mul_(100))
    assert all((group == 100 * value).all() for value, group in enumerate(keys.split(counts)))


def test_ragged_sort():
    length, edge = LENGTHS[-1], 2**32 - 1000
    values = pattern(length)
    offsets = torch.tensor([5, 3000, 3000, 2**20, edge, length - 1], device="cuda")
    keys, order = ops.ragged_sort(values, offsets)
    for start, end in ((0, 1), (5, 3000), (3000, 2**20), (edge, length - 1), (length - 1, length)):
        rising, within = values[start:end].sort(stable=True)
        assert keys[start:end].equal(rising) and order[start:end].equal(within + start)
    zeros = torch.arange(-(-(2**20) // PERIOD) * PERIOD, edge, PERIOD, device="cuda")
    assert order[2**20 :][: len(zeros)].equal(zeros)
    assert (keys[2**20 + 1 : edge] >= keys[2**20 : edge - 1]).all()


def test_lexsort():
    length = LENGTHS[2]
    values = pattern(length)
    order = ops.lexsort([values % 16, values // 16])
    for value, positions in enumerate(order.split(occurrences(length))):
        assert positions.equal(torch.arange(value, length, PERIOD, device="cuda"))


@pytest.mark.parametrize(
    ("method", "row"),
    [("sort.packed_rows", 1000), ("sort.interpolated_rows", 5000), ("sort.long.sampled", 2**20)],
)
def test_sort_of_many_rows(method, row):
    some = torch.randn(7, row, device="cuda")
    with forcing(method) as taken:
        keys = ops.radix_sort_keys(some.repeat(2**32 // some.numel() + 2, 1))
    assert method in taken and keys.numel() > 2**32
    assert (keys.view(-1, *some.shape) == some.sort().values).all()


def test_sort_that_finishes_on_chip():
    # An odd factor spreads the positions evenly, and its inverse brings them back.
    length, factor = 2**31 + 5, 0x1E3779B97F4A7C15
    inverse = (pow(factor, -1, 2**64) + 2**63) % 2**64 - 2**63
    keys = ops.radix_sort_keys(torch.arange(length, device="cuda").mul_(factor))
    assert (keys[1:] > keys[:-1]).all()
    assert [bound.item() for bound in keys.mul_(inverse).aminmax()] == [0, length - 1]


@pytest.mark.parametrize(("side", "bins"), [(5, 16), (3, 256)])
def test_local_entropy(side, bins):
    tile = torch.randint(256, [64, 65_600], dtype=torch.uint8, device="cuda")
    result = ops.local_entropy(tile.repeat(1024, 1), side, bins=bins)
    assert result.numel() > 2**32
    expected = ops.local_entropy(tile.repeat(2, 1).cpu(), side, bins=bins)[-100:]
    torch.testing.assert_close(result[-100:].cpu(), expected, rtol=0, atol=1e-5)


@pytest.mark.parametrize(
    ("side", "dtype"), [(3, torch.uint8), (4, torch.uint8), (11, torch.uint8), (11, torch.int16)]
)
def test_median_filter(side, dtype):
    tile = torch.randint(256, [64, 65_600], dtype=dtype, device="cuda")
    result = ops.median_filter(tile.repeat(1024, 1), side)
    assert result.numel() > 2**32
    assert result[-100:].cpu().equal(ops.median_filter(tile.repeat(2, 1).cpu(), side)[-100:])


@pytest.mark.parametrize("length", LENGTHS[2::2])
def test_topk(length):
    values = pattern(length)
    values[-2] = 255
    for k in (3, 5000):
        assert ops.topk(values, k).indices.tolist() == [
            length - 2,
            *range(PERIOD - 1, PERIOD * (k - 1), PERIOD),
        ]
    lengths = torch.tensor(length - 2, device="cuda")
    assert ops.topk(values, 1, lengths=lengths).indices.tolist() == [PERIOD - 1]


@pytest.mark.parametrize("length", LENGTHS[2::2])
def test_kthvalue(length):
    values, counts = pattern(length), occurrences(length)
    for value in (0, 130, PERIOD - 1):
        result = ops.kthvalue(values, sum(counts[: value + 1]))
        assert [one.item() for one in result] == [value, value + (counts[value] - 1) * PERIOD]
    assert ops.kthvalue(values.fill_(7), length - 1).indices.item() == length - 2


@pytest.mark.parametrize("length", LENGTHS[2::2])
def test_quantile(length):
    values = pattern(length)
    between_runs = (sum(occurrences(length)[: PERIOD - 1]) - 0.5) / (length - 1)
    quantiles = ops.quantile(values, [0, 0.5, between_runs, 1], interpolation="midpoint")
    assert quantiles.tolist() == [0, PERIOD // 2, PERIOD - 1.5, PERIOD - 1]
    assert ops.quantile(values, 0, mask=values > 0).item() == 1


@pytest.mark.parametrize("length", LENGTHS[2::2])
def test_top_k_top_p(length):
    logits = torch.zeros(length, dtype=torch.float16, device="cuda")
    logits[-1] = 1
    for k, p, zeros, slack in [
        (length - 2, None, length - 3, 0),
        (None, 0.75, length * 3 // 4, length // 10**5),
    ]:
        result, low, high = ops.top_k_top_p(logits, k, p), zeros - slack, zeros + slack
        assert [result[:low].min().item(), result[high:-1].max().item(), result[-1].item()] == [0, -inf, 1]


def test_selection_from_a_million_rows():
    rows, length = 2**20 + 1, 4100
    values = torch.zeros(rows, length, dtype=torch.float16, device="cuda")
    each = torch.arange(rows, device="cuda")
    peaks = each % (length - 1) + 1
    values[each, peaks] = heights = (each % PERIOD + 20).half()
    assert ops.topk(values, 2).indices.equal(torch.stack([peaks, torch.zeros_like(peaks)], 1))
    assert ops.kthvalue(values, length).indices.equal(peaks)
    assert ops.quantile(values, 1, 1).equal(heights)
    result = ops.top_k_top_p(values, p=0.9)
    assert result[each, peaks].equal(heights)
    result[each, peaks] = -inf
    assert result.max().item() == -inf


def test_gradients():
    length = 2**32 + 5
    values = torch.zeros(length, dtype=torch.bfloat16, device="cuda")
    values[-2:] = torch.tensor([1.0, 2.0])
    values.requires_grad_()
    weights = values.new_tensor([3, 5])
    for kept, expected in [
        (ops.topk(values, 2).values, [5, 3]),
        (ops.compact_if(values, "gt", 0)[0], [3, 5]),
    ]:
        (gradient,) = torch.autograd.grad(kept, values, weights)
        assert gradient[-2:].tolist() == expected and not gradient[:-2].any()
    del gradient, kept
    sums = ops.histogram(values.detach(), 2, 0, 2, weight=values)
    (gradient,) = torch.autograd.grad(sums, values, weights.double())
    assert gradient[-2:].tolist() == [5, 5] and gradient[:-2].eq(3).all()


@pytest.mark.parametrize("method", ["reduce.atomic", "reduce.sorted"])
def test_reductions_of_rows_past_32_bits(method):
    """Each row holds its id, but for one element of the last."""
    for width in (4, 1024):
        entries = 2**32 // width + 5
        ids, counts = pattern(entries).int(), torch.tensor(occurrences(entries), device="cuda")
        input, last = pattern(entries)[:, None].repeat(1, width), (entries - 1) % PERIOD
        input[-1, -1] = 255
        expected = (counts * torch.arange(PERIOD, device="cuda"))[:, None].repeat(1, width)
        expected[last, -1] += 255 - last
        with forcing(method):
            assert ops.reduce_by_key(input, ids, PERIOD).equal(expected)
        assert ops.arg_reduce_by_key(input, ids, PERIOD)[1][last, -2:].tolist() == [last, entries - 1]
        assert ops.ragged_reduce(input, [0, 3, entries])[1].equal(expected.sum(0) - 3)
        assert ops.reduce_by_key(input, [0, 0], 1, gather=[entries - 1, 1])[0, -1].item() == 256


def test_results_of_reductions_past_32_bits():
    size, width = 2**22 + 3, 1024
    rows, ids = torch.ones(2, width, dtype=torch.bfloat16, device="cuda"), torch.tensor([size - 1, 7]).cuda()
    sums = ops.reduce_by_key(rows, ids, size, fill=-1)
    assert sums.amin(1).eq(1).nonzero().flatten().tolist() == [7, size - 1]
    assert sums.amax(1).eq(-1).sum().item() == size - 2
    backwards = torch.arange(size - 1, -1, -1, device="cuda")
    assert ops.gather_rows(sums, backwards).amin(1).eq(1).nonzero().flatten().tolist() == [0, size - 8]
    # The two rows of 1 make one group, and the others are in groups of four.
    masses = ops.softmax_by_key(sums, (backwards // 4).index_fill(0, ids, size), size + 1)
    assert [masses[ids].unique().tolist(), masses[100:-100].amin().item()] == [[0.5], 0.25]
    dots = torch.ops.gpuops._row_dots(sums, backwards, sums, None, 0)
    assert dots.eq(-width).nonzero().flatten().tolist() == [0, 7, size - 8, size - 1]


def test_more_ragged_entries_than_32_bits_count():
    entries = LENGTHS[-1]
    input, offsets = pattern(entries), [1, 1, entries - 2, entries]
    total, tail = (
        sum(value * count for value, count in enumerate(occurrences(entries))),
        sum(input[-2:].tolist()),
    )
    assert ops.ragged_reduce(input, offsets).tolist() == [0, total - tail, tail]
    input[-3] = 255
    assert ops.ragged_arg_reduce(input, offsets)[1].tolist()[:2] == [-1, entries - 3]
    ones = torch.ones((), device="cuda").expand(entries)
    assert ops.ragged_reduce(ones, offsets, "mean").tolist() == pytest.approx([0, 1, 1])
    segments = torch.ops.gpuops._segment_ids(torch.tensor(offsets, device="cuda"), entries)
    assert segments[:2].tolist() + segments[-3:].tolist() == [-1, 1, 1, 2, 2]


def test_more_ids_than_int32_counts():
    """The sort of 2^32 ids would not fit in memory."""
    entries = 2**31 + 5
    input = pattern(entries)
    ids, last = input.int(), (entries - 1) % PERIOD
    sums = [value * count for value, count in enumerate(occurrences(entries))]
    assert ops.reduce_by_key(input, ids, PERIOD).tolist() == sums
    input[-1] = 255
    assert ops.arg_reduce_by_key(input, ids, PERIOD)[1][last].item() == entries - 1


def test_a_gather_by_more_ids_than_32_bits_count():
    values = pattern(LENGTHS[-1])
    assert ops.gather_rows(values[:PERIOD], values.int()).equal(values)
