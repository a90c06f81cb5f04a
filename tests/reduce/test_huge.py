"""The family `reduce` at sizes where 32-bit offsets and counters fail."""

import pytest
import torch

import torch_gpuops as ops
from tests.support.huge import LENGTHS, PERIOD, occurrences, pattern
from torch_gpuops._methods import forcing

pytestmark = pytest.mark.huge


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
