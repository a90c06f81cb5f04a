"""Compaction of expanded views, which are read in place."""

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from tests.support import laid_out, layouts, random_bits, random_values, seeds, shapes
from tests.support.compaction import WIDTHS, check_expansion, check_nonzero, check_result, indexed, sizes
from torch_gpuops import compact, compact_if, compact_indices, expand_counts, nonzero


def check_all_operators(stored, shape, device, layout="contiguous", size=None):
    def expanded(tensor):
        return tensor.expand(shape), laid_out(tensor, layout, device).expand(shape)

    (input, input_there), (mask, mask_there) = expanded(stored), expanded(stored > 0)
    check_nonzero(input, input_there, size)
    check_result(*compact_indices(mask_there, size=size), mask.flatten().nonzero()[:, 0], size, -1)
    check_result(*compact_if(input_there, "gt", 0, size=size, fill=1), input[mask], size, 1)
    rows = random_bits([*shape, 3], stored.dtype)
    moved, count = compact([input_there, rows.to(device)], mask_there, size=size, fill=1)
    check_result(moved[0], count, input[mask], size, 1)
    check_result(moved[1], count, indexed(rows, mask), size, 1)
    if not stored.is_floating_point():
        check_expansion(input, input_there, size)


@given(seeds, st.sampled_from(WIDTHS), shapes(1, 5, 6), layouts, sizes)
def test_any_dimensions_may_be_expanded(device, seed, dtype, shape, layout, size):
    torch.manual_seed(seed)
    stored = random_values([side if torch.rand(()) < 0.5 else 1 for side in shape], dtype, 3)
    check_all_operators(stored, shape, device, layout, size)


@pytest.mark.parametrize("dtype", [torch.int8, torch.int16, torch.int32, torch.int64], ids=str)
@pytest.mark.parametrize(
    ("stored", "shape"),
    [
        ([1], [100_003]),
        ([1, 4096], [30, 4096]),
        ([1, 1001], [99, 1001]),
        ([99, 1], [99, 1001]),
        ([40_001, 1], [40_001, 3]),
        ([7, 1, 48, 1], [7, 11, 48, 32]),
        ([2, 1] * 5, [2, 3] * 5),  # Too many dimensions to read in place.
    ],
    ids=str,
)
def test_views_of_many_tiles(device, dtype, stored, shape):
    values = random_values(stored, dtype, 3)
    values.view(-1)[0] = 1
    check_all_operators(values, shape, device)
    check_all_operators(values, shape, device, "offset", 5000)


def bytes_allocated_by(call, device):
    if device == "cuda":
        torch.cuda.reset_peak_memory_stats()
        before = torch.cuda.memory_allocated()
        call()
        return torch.cuda.max_memory_allocated() - before
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CPU], profile_memory=True) as run:
        call()
    return sum(max(event.self_cpu_memory_usage, 0) for event in run.events())


@pytest.mark.parametrize("stored", [[1, 4096], [4096, 1]], ids=["rows", "columns"])
@pytest.mark.parametrize(
    "operator",
    [
        lambda view: nonzero(view(torch.bool)),
        lambda view: nonzero(view(torch.float32)),
        lambda view: compact_indices(view(torch.bool)),
        lambda view: compact(view(torch.int16), view(torch.bool)),
        lambda view: compact_if(view(torch.int8), "gt", 0),
        lambda view: expand_counts(view(torch.uint8)),
    ],
    ids=["nonzero", "nonzero of floats", "compact_indices", "compact", "compact_if", "expand_counts"],
)
def test_an_expanded_view_is_not_copied(device, stored, operator):
    one_of_many = (torch.arange(4096, device=device) == 77).view(stored)

    def call():
        assert operator(lambda dtype: one_of_many.to(dtype).expand(4096, 4096))[-1] == 4096

    assert bytes_allocated_by(call, device) < 4096 * 4096 // 16


def test_an_absurd_view_is_refused_at_once(device):
    mask = torch.zeros((), dtype=torch.bool, device=device).expand(2**40)
    with pytest.raises(ValueError, match=r"input must have at most 2\^38 elements if it is expanded"):
        nonzero(mask)
