"""A small check for each method of the family `histogram`. See `tests/support/methods.py`."""

import torch

import torch_gpuops
from tests.support import (
    histograms,
    random_bits,
    random_values,
    running_histograms,
)
from tests.support.methods import BOTH, CPU, CUDA, SHARED_KIB_NEEDED, forced

SHARED_KIB_NEEDED.update({"histogram.patterns": 129, "histogram.sketch.streamed": 161})


@forced(BOTH, "histogram.bytes")
@forced(CPU, "histogram.values")
@forced(CUDA, "histogram.tiled")
def bytes_of_any_length(device):
    for length in (7, 3_001):
        histograms.check_histogram(random_bits([3, length], torch.uint8), device, 50, (3, 200), dim=[1])


@forced(CUDA, "histogram.patterns", "histogram.wide_counters", "histogram.packed_counters")
@forced(CUDA, "histogram.cached_counters", "histogram.shared_edges")
@forced(CUDA, "histogram.tables.shared", "histogram.tables.global", beside=["histogram.tiled"])
@forced(CUDA, "histogram.extremes.streamed", "histogram.extremes.tiled")
def floats_of_any_length(device):
    for dtype, length in [(torch.float16, 7), (torch.bfloat16, 3_001), (torch.float64, 3_001)]:
        histograms.check_histogram(random_values([3, length], dtype), device, 33, dim=[1], layout="offset")


@forced(CUDA, "histogram.cached_counters", "histogram.weighted.streamed")
@forced(CUDA, "histogram.tables.global", beside=["histogram.tiled", "histogram.weighted.tiled"])
def common_bins_among_many(device):
    histograms.check_skewed(device, "zipf", 3_001, 70_000, layout="offset")


@forced(CUDA, "histogram.sketch.streamed", "histogram.sketch.tiled")
def a_running_histograms_sketch(device):
    running_histograms.check_sketch(device)


@forced(CUDA, "histogram.weighted.bins.in_windows", "histogram.weighted.bins.at_once")
def weights_of_a_long_row(device):
    for bins in (1, 9, 70_001):
        histograms.check_skewed(device, "zipf", 60_001, bins, layout="offset")
    # Only one of these ids repeats, so the probe chooses the windows and not the single pass.
    histograms.check_skewed(device, "late", 60_001, 700_001, torch.int32)


@forced(CUDA, "histogram.sums.interleaved", "histogram.sums.by_row", beside=["histogram.tables.global"])
def features_by_owner(device):
    owners, features = torch.randint(700, [3_001, 1]), torch.randint(-9, 9, [3_001, 5]).float()
    sums = torch_gpuops.bincount(owners.to(device).expand(-1, 5), 700, dim=0, weight=features.to(device))
    assert sums.cpu().equal(torch.zeros(700, 5).index_add_(0, owners[:, 0], features).T.double())


@forced(CUDA, "histogram.weighted.streamed", "histogram.weighted.tiled")
@forced(CUDA, "histogram.weights.atomic", "histogram.weights.by_digits")
def weights(device):
    histograms.check_histogram(torch.randn(3_001), device, 9, weight=torch.randn(3_001))
