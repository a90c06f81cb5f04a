"""Bounds and edges of histograms: in tensors, of integers, and at the limits of floats."""

from itertools import pairwise

import numpy as np
import pytest
import torch

from tests.support import FLOATS, as_numpy, assert_same_bits, random_bits, random_values
from tests.support.histograms import check_histogram, comparable
from torch_gpuops import histogram, histogram_edges, local_entropy


@pytest.mark.parametrize("length", [9, 5_000])
@pytest.mark.parametrize("dtype", [torch.uint8, torch.int64, torch.bfloat16, torch.float64])
def test_bounds_in_tensors_are_each_rows_numbers(device, dtype, length):
    input = random_values([2, 3, length], dtype).to(device)
    lows, highs = torch.tensor([-20.5, 3, 7], device=device), torch.tensor([[7], [90]], device=device)
    for function in (histogram, histogram_edges):
        for low, high in [(lows, highs), (lows, None), (None, highs), (lows, 50.1), (torch.tensor(1), highs)]:
            results = function(input, 11, low, high, dim=-1)
            for row in np.ndindex(2, 3):
                bounds = (b.expand(2, 3)[row].item() if torch.is_tensor(b) else b for b in (low, high))
                assert_same_bits(results[row], function(input[row], 11, *bounds))


@pytest.mark.parametrize("function", [histogram, histogram_edges])
def test_bad_bounds_on_the_host_are_refused(device, function):
    input, good = torch.ones(2, 9, device=device), torch.tensor([1.0, 2.0])
    for low, high, message in [
        (torch.tensor([0, np.nan]), good, "min must be finite, got nan"),
        (None, torch.tensor(np.inf), "max must be finite, got inf"),
        (torch.tensor([0, -np.inf]), good.to(device), "min must be finite, got -inf"),
        (torch.tensor([0, 3]), good, "min must be at most max, got 3 and 2"),
        (1.5, good, "min must be at most max, got 1.5 and 1"),
    ]:
        with pytest.raises(ValueError, match=message):
            function(input, 4, low, high, dim=1)
    with pytest.raises(ValueError, match="min must be at most max, got 300 and 256"):
        function(input.byte(), 4, torch.tensor(300))


def test_edges_on_the_host_must_rise():
    for input, edges in [
        (torch.ones(2, 3), torch.tensor([3.0, 2, 1, 0])),
        (torch.ones(2, 0), torch.tensor([0, np.nan, 1])),
        (torch.ones(2, 3), torch.tensor([[0, 1, 2], [0, 2, 1]])),
        (torch.ones(2, 3).long(), torch.tensor([2**60 + 1, 2**60])),
        (torch.ones(2, 3).long(), torch.tensor([2**63, 1], dtype=torch.uint64)),
    ]:
        with pytest.raises(ValueError, match="edges must rise, got"):
            histogram(input, edges, dim=1)
    assert histogram(torch.ones(3), torch.tensor([-np.inf, 1, 1, np.inf])).tolist() == [0, 0, 3]


@pytest.mark.cuda
@pytest.mark.parametrize("length", [9, 5_000])
@pytest.mark.parametrize("dtype", [torch.uint8, torch.float32, torch.float64])
def test_bad_bounds_on_a_gpu_count_nothing(dtype, length):
    device = "cuda"
    lows = torch.tensor([0, np.nan, -np.inf, 0, 0, 2], device=device)
    highs = torch.tensor([2, 2, 2, np.nan, np.inf, 0], device=device)
    input = torch.ones(6, length, dtype=dtype, device=device)
    assert histogram(input, 4, lows, highs, dim=1).sum(1).tolist() == [length, 0, 0, 0, 0, 0]
    assert histogram_edges(input, 4, lows, highs, dim=1)[1:].isnan().all()


def test_bounds_computed_in_a_compiled_graph(device):
    count = torch.compile(lambda z: histogram(z, 4, z.min(), z.max()), fullgraph=True, backend="aot_eager")
    for scale in (1, 8):
        assert count(torch.arange(9.0, device=device) * scale).tolist() == [2, 2, 2, 3]


def test_released_calls_reach_the_released_overload():
    with pytest.raises(ValueError, match="min must be at most max"):
        torch.ops.gpuops.histogram(torch.ones(3), 4, torch.tensor(2.0), torch.tensor(1.0))


@pytest.mark.parametrize("repeats", [1, 2_000])
def test_integer_edges_are_compared_as_integers(device, repeats):
    start = 1_800_000_000_000_000_000
    input = (start + torch.tensor([-1, 10, 60, 110, 160, 201], device=device)).repeat(repeats)
    edges = start + torch.arange(0, 201, 50, device=device)
    assert histogram(input, edges).tolist() == [repeats] * 4
    assert histogram(input, edges, weight=torch.tensor(0.5, device=device)).tolist() == [repeats / 2] * 4


@pytest.mark.parametrize("edge_dtype", [torch.int8, torch.uint32, torch.int64, torch.uint64])
@pytest.mark.parametrize("dtype", [torch.int32, torch.int64, torch.uint64])
def test_integers_of_either_sign_meet_their_edges(device, dtype, edge_dtype):
    edges, limits = sorted(random_bits([9], edge_dtype).tolist()), torch.iinfo(dtype)
    near = [edge + step for edge in edges for step in (-1, 0, 1) if limits.min <= edge + step <= limits.max]
    values = [*near, limits.min, limits.max, *random_bits([50], dtype).tolist()]
    expected = [
        sum(low <= x < high + (i == 7) for x in values) for i, (low, high) in enumerate(pairwise(edges))
    ]
    input = torch.tensor(values, dtype=dtype, device=device)
    assert histogram(input, torch.tensor(edges, dtype=edge_dtype, device=device)).tolist() == expected


@pytest.mark.parametrize("bins", [2, 3, 255, 256])
def test_false_and_true_are_kept_apart(device, bins):
    flags = torch.tensor([[False, True, True, False]], device=device)
    assert histogram(flags[:, :3], bins)[:2].tolist() == [1, 2]
    assert local_entropy(flags, (1, 7), bins=bins).tolist() == [pytest.approx([1] * 4)]


@pytest.mark.parametrize(("dtype", "unit"), [(torch.float64, 5e-324), (torch.float32, 2.0**-149)])
def test_edges_of_subnormal_ranges_never_fall(device, dtype, unit):
    for units in range(1, 30):
        input = (torch.arange(units + 1, dtype=torch.float64) * unit).to(device, dtype)
        edges = as_numpy(histogram_edges(input, 10))
        assert (np.diff(edges) >= 0).all()
        assert edges[-1] == units * unit
        np.testing.assert_array_equal(as_numpy(histogram(input, 10)), np.histogram(as_numpy(input), edges)[0])


@pytest.mark.parametrize("centre", [1000, -1000, 1024, -1024, 1e-30, 0])
@pytest.mark.parametrize("bins", [7, 2048, 30_000, 1 << 21])
def test_bins_about_as_narrow_as_the_floats_spacing(device, centre, bins):
    reach = abs(centre) * 1e-4 or 1e-36
    values = centre + reach * 1.1 * (2 * torch.rand(20_000, dtype=torch.float64) - 1)
    input = torch.cat([values.float(), torch.tensor([centre, -0.0])])
    check_histogram(input, device, bins, (centre - reach, centre + reach))


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("bins", [1, 2, 255, 256, 257, 5_000, 40_000])
def test_values_at_edges_that_their_dtype_cannot_hold(device, dtype, bins):
    for edges in (np.geomspace(1e-3, 1e4, bins + 1), np.linspace(-0.7, 9.1, bins + 1)):
        nearest = torch.from_numpy(edges).to(dtype)
        beside = [nearest.nextafter(torch.tensor(side, dtype=dtype)) for side in (-np.inf, np.inf)]
        input = torch.cat([nearest, *beside, random_values([5_000], dtype, 10)])
        mask = torch.rand(len(input)) < 0.9
        counts = histogram(input.to(device), torch.from_numpy(edges).to(device), mask=mask.to(device))
        expected, _ = np.histogram(comparable(input[mask]).astype(np.float64), edges)
        np.testing.assert_array_equal(as_numpy(counts), expected)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
@pytest.mark.parametrize("bins", [3, 100, 2048])
def test_many_subnormals(device, dtype, bins):
    tiny, unit = torch.finfo(dtype).tiny, torch.finfo(dtype).tiny * torch.finfo(dtype).eps
    for reach in (30 * unit, 5000 * unit, tiny / 3, 70 * tiny):
        input = ((torch.rand(9000, dtype=torch.float64) * 2 - 1) * reach).to(dtype)
        for bounds in [(None, None), (0, reach / 2), (0, 8), (-3000, 0), (-1, 1), (0, tiny * 1e6)]:
            edges = as_numpy(histogram_edges(input, bins, *bounds))
            expected = np.histogram(as_numpy(input), edges)[0]
            np.testing.assert_array_equal(as_numpy(histogram(input.to(device), bins, *bounds)), expected)
            np.testing.assert_array_equal(as_numpy(histogram(input.to(device), edges)), expected)


@pytest.mark.parametrize("jitter", [0, 0.4, 0.6, 3])
@pytest.mark.parametrize("bins", [1, 2, 7, 300])
def test_edges_that_are_nearly_even(device, bins, jitter):
    for _ in range(5):
        edges = (torch.arange(bins + 1) + jitter * (2 * torch.rand(bins + 1) - 1)).double().sort().values
        beside = [edges.nextafter(torch.tensor(side).double()) for side in (-np.inf, np.inf)]
        input = torch.cat([edges, *beside, (bins + 4) * torch.rand(999) - 2, torch.tensor([np.nan, np.inf])])
        counts = histogram(input.to(device), edges.to(device))
        np.testing.assert_array_equal(as_numpy(counts), np.histogram(input.numpy(), edges.numpy())[0])
