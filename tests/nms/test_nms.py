"""`nms` keeps exactly what torchvision keeps on the same device."""

from math import inf, nan

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from tests.support import DTYPES, INTEGERS, around, random_bits, random_values, seeds
from tests.support.boxes import KINDS, check_nms, clustered, scattered, whole
from torch_gpuops import nms
from torch_gpuops._methods import forcing

THRESHOLDS = [-inf, -0.5, 0, 1e-9, 0.1, 0.2, 0.3, 1 / 3, 0.5, 0.6, 0.7, 0.9999999, 1, 2, inf]


@pytest.fixture(
    params=["cpu", *(pytest.param(f"nms.{name}", marks=pytest.mark.cuda) for name in ("counted", "sorted"))]
)
def device(request):
    """On a GPU, each test runs with each method."""
    with forcing(*{request.param} - {"cpu"}):
        yield "cpu" if request.param == "cpu" else "cuda"


def kept(device, boxes, scores, threshold=0.5, dtype=torch.float32):
    boxes, scores = (torch.tensor(rows, dtype=dtype, device=device) for rows in (boxes, scores))
    return nms(boxes, scores, threshold).indices.tolist()


def test_areas_of_half_floats_do_not_overflow(device):
    assert kept(device, [[0, 0, 400, 400], [0, 0, 400, 380]], [2, 1], dtype=torch.float16) == [0]


def test_wide_integers_are_not_rounded_to_float32(device):
    boxes = [[2**30 + x, 0, 2**30 + x + 10, 10] for x in (0, 1, 20)]
    assert kept(device, boxes, [3, 2, 1], dtype=torch.int32) == [0, 2]


def test_tied_scores_go_to_the_lower_index(device):
    assert kept(device, [[0, 0, 5, 5]] * 3, [1, 1, 1]) == [0]
    apart = [[2 * x, 0, 2 * x + 1, 1] for x in range(6)]
    assert kept(device, apart, [-0.0, nan, 0.0, -inf, -nan, inf]) == [1, 4, 5, 0, 2, 3]


def test_an_overlap_of_exactly_the_threshold_does_not_suppress(device):
    assert kept(device, [[0, 0, 4, 4], [0, 0, 4, 2], [0, 0, 4, 3]], [3, 2, 1]) == [0, 1]


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("dtype", [torch.float32, torch.float64], ids=str)
def test_every_rounding_is_torchvisions(kind, dtype, device):
    for threshold in THRESHOLDS:
        check_nms(device, KINDS[kind](400).to(dtype), torch.rand(400), threshold)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64], ids=str)
def test_pairs_within_a_rounding_of_the_threshold(dtype, device):
    """Each pair has a row of the plane to itself. A sum of areas that is fused or not decides many."""
    for threshold in (0.25, 0.3, 0.5, 0.7):
        width, height = 1 + torch.rand(2, 600, dtype=dtype)
        top = 3 * torch.arange(600, dtype=dtype)
        outer = torch.stack([0 * top, top, width, top + height], 1)
        inner = outer * torch.tensor([1, 1, threshold, 1], dtype=dtype)
        check_nms(device, torch.cat([outer, inner]), torch.rand(1200), threshold)


@pytest.mark.parametrize("count", [0, 1, *around(32, 1024, 1056), 5000])
def test_sizes(count, device):
    for boxes in (scattered(count), clustered(count)):
        scores = torch.randint(count // 4 + 1, [count]).float()
        check_nms(device, boxes, scores, 0.5)
        check_nms(device, boxes, scores, 0.3, torch.randint(3, [count]))


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_dtypes(dtype, device):
    check_nms(device, whole(200).abs().to(dtype), random_values([200], dtype, 20), 0.5)


@pytest.mark.parametrize("dtype", [torch.bool, *INTEGERS], ids=str)
def test_groups_are_any_integers(dtype, device):
    labels = random_bits([5], dtype).tolist()
    if dtype != torch.bool:
        labels += [torch.iinfo(dtype).min, torch.iinfo(dtype).max]
    check_nms(
        device, whole(350), torch.rand(350), 0.5, torch.tensor(labels * 50, dtype=dtype).repeat(2)[:350]
    )


@pytest.mark.parametrize("step", [1, 33, 1100])
def test_a_chain_in_which_each_box_overlaps_only_one_before_it(step, device):
    """A box's fate then hangs on all of its chain. `step` chains are interleaved."""
    link, chain = torch.arange(6000) // step, torch.arange(6000) % step
    boxes = torch.stack([link, 2 * chain, link + 4, 2 * chain + 1], 1).float().to(device)
    indices, _ = nms(boxes, torch.zeros(6000, device=device), 0.5)
    assert indices.tolist() == torch.where(link % 2 == 0)[0].tolist()


def test_many_groups_at_once(device):
    """Each group has the same boxes, so it keeps the same ones."""
    boxes, scores, copies = clustered(45).to(device), torch.randperm(45).to(device), 1000
    once = nms(boxes, scores.float(), 0.6).indices
    groups = torch.arange(copies, device=device)
    indices, _ = nms(
        boxes.repeat(copies, 1), scores.float().repeat(copies), 0.6, groups=-groups.repeat_interleave(45)
    )
    assert indices.equal((once[:, None] + 45 * groups).flatten())


@pytest.mark.cuda
@pytest.mark.parametrize("kind", ["dense", "sparse", "clustered"])
def test_more_boxes_than_a_gpu_decides_at_once(kind):
    boxes = clustered(30_000) if kind == "clustered" else scattered(30_000, 200 if kind == "dense" else 2000)
    check_nms("cuda", boxes, torch.rand(30_000), 0.5)


@pytest.mark.parametrize("count", [0, 3000])
def test_a_size_cuts_or_pads_and_the_count_stays_true(count, device):
    boxes, scores = scattered(count).to(device), torch.rand(count, device=device)
    whole_result = nms(boxes, scores, 0.5).indices.tolist()
    for size in (0, 1, len(whole_result), len(whole_result) + 1, 200_000):
        indices, true_count = nms(boxes, scores, 0.5, size=size)
        assert indices.tolist() == (whole_result + [-1] * size)[:size]
        assert true_count == len(whole_result)


@given(
    seeds, st.sampled_from(list(KINDS)), st.integers(0, 300), st.sampled_from(THRESHOLDS), st.integers(0, 6)
)
def test_random_calls(device, seed, kind, count, threshold, group_count):
    torch.manual_seed(seed)
    groups = torch.randint(group_count, [count]) if group_count else None
    check_nms(device, KINDS[kind](count), torch.randint(20, [count]).half(), threshold, groups)


@pytest.mark.cuda
def test_scratch_grows_with_the_boxes_and_not_with_their_pairs():
    count = 200_000
    boxes, scores = scattered(count).cuda(), torch.rand(count, device="cuda")
    torch.cuda.reset_peak_memory_stats()
    before = torch.cuda.memory_allocated()
    nms(boxes, scores, 0.5)
    assert torch.cuda.max_memory_allocated() - before < 100 * count


def test_a_symbolic_trace():
    traced = torch.fx.symbolic_trace(lambda boxes, scores: nms(boxes, scores, 0.5).indices)
    assert traced(torch.tensor([[0.0, 0, 9, 9], [0, 0, 9, 8]]), torch.tensor([1.0, 2])).tolist() == [1]
