"""Every method of every operator, forced on a small input, known to be reached, and checked by an oracle."""

import re

import numpy as np
import pytest
import torch
import torchvision.transforms.v2.functional as torchvision_functional

import torch_gpuops
from tests.other_gpus import shared_kib
from tests.support import (
    assert_same_bits,
    compaction,
    entropy,
    histograms,
    image_oracles,
    ragged_scans,
    random_bits,
    random_values,
    rank_filters,
    reductions,
    running_histograms,
    scans,
    selection_methods,
    sorts,
    unique,
)
from tests.support.images import assert_within, noise, photo, placed, rounding_of
from tests.support.processes import ROOT, finish, start_python
from torch_gpuops._methods import forcing

BOTH, CPU, CUDA = ("cpu", "cuda"), ("cpu",), ("cuda",)
CASES = []
# A GPU with less shared memory than this passes over these methods, or the method of this check.
SHARED_KIB_NEEDED = {
    "sort.long.sampled": 77,
    "sort.long.sampled_if_wide": 77,
    "sort.tiles.large": 83,
    "sort.merged_pieces": 113,
    "histogram.patterns": 129,
    "a_blur_whose_halo_overlaps_the_sums": 88,
    "histogram.sketch.streamed": 161,
}


def forced(devices, *methods, beside=()):
    """Runs a check with each of these methods in turn. `beside` are forced too, to lead there."""

    def register(check):
        CASES.extend((device, method, beside, check) for device in devices for method in methods)
        return check

    return register


def check_scans(device, shape, dim):
    for dtype in (torch.uint8, torch.int64, torch.float32):
        values = random_values(shape, dtype)
        scans.check_sums(values, values.to(device), dim, exclusive=dtype == torch.int64)
    scans.check_rising(scans.weights(shape, torch.float32), device, dim, reverse=True)


@forced(CUDA, "scan.tiny_rows", "scan.short_rows", "scan.long_rows")
def rows_of_a_few(device):
    check_scans(device, [70, 29], -1)


@forced(CUDA, "scan.short_rows")
@forced(CUDA, "pipeline.block_per_row", "pipeline.tickets", beside=["scan.long_rows"])
@forced(
    CUDA,
    "pipeline.clear.by_kernel",
    "pipeline.clear.by_memset",
    beside=["scan.long_rows", "pipeline.tickets"],
)
def rows_of_several_tiles(device):
    check_scans(device, [3, 50_001], -1)


@forced(CUDA, "scan.short_rows", "scan.short_columns", "scan.long_columns")
def narrow_columns(device):
    for inner in (2, 3, 16):
        check_scans(device, [9, 31, inner], 1)


@forced(CUDA, "pipeline.block_per_row", "pipeline.tickets")
@forced(CPU, "scan.in_pieces", "scan.whole")
def ragged_sums(device):
    ragged_scans.check_some_dtypes(device, [3, 0, 40_000, 1, 700, 20], [])


@forced(CUDA, "scan.columns.in_pieces", "scan.columns.whole")
def ragged_columns(device):
    ragged_scans.check_some_dtypes(device, [3, 0, 4000, 1, 700, 20], [5])


@forced(CUDA, "scan.columns.by_block", "scan.columns.in_pieces", "scan.columns.whole")
@forced(CPU, "scan.in_pieces", "scan.whole")
def columns(device):
    check_scans(device, [601, 260], 0)


@forced(CUDA, "compact_if.unordered", "compact_if.in_order")
def a_queue(device):
    for dtype in (torch.int8, torch.float32):
        values = random_values([30_001], dtype)
        kept, count = torch_gpuops.compact_if(values.to(device), "gt", 3, stable=False)
        compaction.check_result(kept.sort().values, count, values[values > 3].sort().values)


@forced(BOTH, "compact.by_group", "compact.by_position")
def kept_rows(device):
    for dtype, width in [(torch.uint8, 1), (torch.int16, 1501), (torch.float32, 4)]:
        values, mask = random_values([700, width], dtype), torch.rand(700) < 0.5
        result = torch_gpuops.compact(values.to(device), mask.to(device), size=400)
        compaction.check_result(*result, values[mask], 400)
        compaction.check_nonzero(values, values.to(device), 400)


@forced(BOTH, *unique.METHODS)
@forced(CUDA, "unique.runs.in_one_pass", "unique.runs.by_marks", beside=["unique.sort"])
@forced(CUDA, "unique.inverse.by_windows", "unique.inverse.at_once", beside=["unique.sort"])
def distinct_values(device):
    unique.check_kinds_of_keys(device, 9_001)
    unique.check_kinds_of_slices(device, 2_501)


def check_sorts(device, shape, dtypes=(torch.uint8, torch.float16, torch.float32, torch.int64)):
    for dtype in dtypes:
        for keys in (random_bits(shape, dtype), random_values(shape, dtype, 5)):
            sorts.check_sorts(keys, keys.to(device), descending=dtype.is_floating_point)


@forced(
    CUDA, "sort.packed_rows", "sort.tiny_rows", "sort.interpolated_rows", "sort.short_rows", "sort.long_rows"
)
@forced(CPU, "sort.compare_all", "sort.by_digits")
def tiny_rows(device):
    check_sorts(device, [5, 37])


@forced(CUDA, "sort.segments.interpolated", "sort.segments.by_digits")
def segments_just_too_long_for_a_warp(device):
    offsets = sorts.offsets_of([1025, 3, 2048, 1500, 0, 2049, 1777], 5)
    for dtype in (torch.float32, torch.int64):
        for keys in (random_bits([8500], dtype), random_values([8500], dtype, 3)):
            sorts.check_ragged(keys, offsets, device, descending=dtype == torch.int64)


@forced(CUDA, "sort.short_rows")
@forced(CUDA, "sort.tiles.small", "sort.low_digits.swept", beside=["sort.long_rows"])
@forced(CPU, "sort.by_digits", "sort.split_first")
def rows_of_thousands(device):
    check_sorts(device, [2, 2_501])


@forced(CUDA, "sort.merged_pieces")
def rows_of_a_few_pieces(device):
    for shape in ([3, 37], [2, 8192], [2, 8193], [41_001]):
        check_sorts(device, shape, (torch.int32, torch.float32, torch.int64, torch.float64))
    for dtype in (torch.float32, torch.int64):
        sorts.check_pairs(random_values([2, 20_001], torch.int64), [random_bits([2, 20_001], dtype)], device)


SAMPLED, FINISHED = ["sort.long_rows", "sort.long.sampled"], ["sort.long_rows", "sort.low_digits.finished"]


@forced(CUDA, "sort.tiles.large", "sort.order.checked", "sort.order.unchecked", beside=["sort.long_rows"])
@forced(CUDA, "sort.long.sampled_if_wide", "sort.long.sampled", "sort.long.swept", beside=["sort.long_rows"])
@forced(CUDA, "sort.partitions.one", "sort.partitions.two", beside=SAMPLED)
@forced(CUDA, "sort.buckets.roomy", "sort.buckets.overflowing", beside=SAMPLED)
@forced(CUDA, "sort.low_digits.finished_if_even", "sort.low_digits.finished", beside=["sort.long_rows"])
@forced(CUDA, "sort.finish.by_buckets", "sort.finish.by_digits", beside=FINISHED)
def long_rows(device):
    check_sorts(device, [2, 40_001], (torch.int32, torch.float32, torch.int64))


@forced(CUDA, "sort.columns.in_place")
@forced(BOTH, "sort.columns.transposed")
def columns_of_keys(device):
    keys = random_values([3, 70, 41], torch.float32)
    sorts.check_sorts(keys, keys.to(device), 1)


@forced(BOTH, "sort.values.carried", "sort.values.gathered")
def a_payload(device):
    sorts.check_pairs(random_values([3, 500], torch.int16), [random_bits([3, 500], torch.float32)], device)


@forced(CUDA, "group_by.counting", "group_by.sorting")
def groups(device):
    sorts.check_groups(torch.randint(-2, 40, [3_001]), 37, device)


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


@forced(CUDA, "histogram.sums.interleaved", "histogram.sums.by_row", beside=["histogram.tables.global"])
def features_by_owner(device):
    owners, features = torch.randint(700, [3_001, 1]), torch.randint(-9, 9, [3_001, 5]).float()
    sums = torch_gpuops.bincount(owners.to(device).expand(-1, 5), 700, dim=0, weight=features.to(device))
    assert sums.cpu().equal(torch.zeros(700, 5).index_add_(0, owners[:, 0], features).T.double())


@forced(CUDA, "histogram.weighted.streamed", "histogram.weighted.tiled")
@forced(CUDA, "histogram.weights.atomic", "histogram.weights.by_digits")
def weights(device):
    histograms.check_histogram(torch.randn(3_001), device, 9, weight=torch.randn(3_001))


@forced(CUDA, "rank_filter.patches.in_registers", "rank_filter.patches.staged")
def medians_of_nine(device):
    for dtype in (torch.uint8, torch.float16, torch.float32):
        rank_filters.check(random_bits([2, 37, 48], dtype), device, [3, 3])


@forced(CUDA, "entropy.in_registers", "entropy.by_threads", "entropy.by_warps")
@forced(
    CUDA,
    "window.tables.by_label",
    "window.tables.shared_if_they_fit",
    "window.tables.global",
    beside=["entropy.by_warps"],
)
def a_small_box(device):
    levels = torch.randint(16, [41, 67], dtype=torch.uint8)
    expected = entropy.by_definition(levels.numpy().astype(int), np.ones([5, 5]))
    entropy.assert_close(torch_gpuops.local_entropy(levels.to(device), 5, bins=16, max=16), expected)


@forced(BOTH, *rank_filters.METHODS)
@forced(
    CUDA, "rank_filter.tables.on_chip", "rank_filter.tables.in_memory", beside=["rank_filter.ranks_in_tiles"]
)
def a_small_median(device):
    for dtype in (torch.int8, torch.float16, torch.float32):
        rank_filters.check(random_bits([3, 41, 67], dtype), device, [5, 5])


@forced(CUDA, "gaussian_blur.tiled", "gaussian_blur.two_passes")
def a_blur(device):
    for dtype, layout in [(torch.uint8, "channels last"), (torch.float32, "contiguous")]:
        image = noise([3, 41, 67], dtype)
        blurred = torch_gpuops.gaussian_blur(placed(image, layout, device), (5, 9))
        assert_within(blurred, image_oracles.exact_blur(image, (5, 9)), rounding_of(dtype))


@forced(CUDA, "gaussian_blur.tiled")
def a_blur_whose_halo_overlaps_the_sums(device):
    for width, size in [(300, (5, 23)), (67, (23, 45))]:
        image = noise([2, 101, width], torch.float32)
        blurred = torch_gpuops.gaussian_blur(image.to(device), size)
        assert_within(blurred, image_oracles.exact_blur(image, size), rounding_of(torch.float32))


@forced(CUDA, *(f"gaussian_blur.{way}" for way in ("whole_rasters", "as_planes", "tiled", "two_passes")))
def blurs_with_their_own_sigmas(device):
    for dtype in (torch.uint8, torch.int16, torch.float16):
        image_oracles.check_own_sigmas(device, [5, 3, 11, 19], dtype, "channels last", (9, 5), device)


@forced(CUDA, "equalize.shared_tables", "equalize.one_by_one")
@forced(BOTH, "equalize.planes.sparse", "equalize.planes.dense")
def an_equalization(device):
    image = photo(41, 67)
    assert_same_bits(torch_gpuops.equalize(image.to(device)), torchvision_functional.equalize(image))


@forced(BOTH, "clahe.packed_tables", "clahe.one_by_one")
@forced(CUDA, "clahe.tiles.in_parts", "clahe.tiles.whole")
def tiles(device):
    image = photo(41, 67)
    equalized = torch_gpuops.clahe(image.to(device), 2.0, (3, 4))
    assert_within(equalized, image_oracles.opencv_clahe(image, 2.0, (3, 4)), 1)


@forced(CUDA, "tone_map.counters.shared", "tone_map.counters.global")
def a_tone_map(device):
    image = (3 * torch.randn(3, 41, 67)).exp()
    image_oracles.assert_tone_mapped(torch_gpuops.tone_map(image.to(device), 64), image, 64)


@forced(BOTH, "match_template.stacked", "match_template.single")
@forced(BOTH, "match_template.sums.direct", "match_template.sums.fourier")
def a_match(device):
    image, template = noise([2, 21, 37], torch.uint8), noise([2, 9, 4], torch.float32, seed=1)
    matches = torch_gpuops.match_template(image.to(device), template.to(device))
    assert_within(matches, image_oracles.exact_match(image, template), 1e-4)


@forced(BOTH, "reduce.sorted")
@forced(CPU, "reduce.direct")
@forced(CUDA, "reduce.atomic")
@forced(CUDA, "reduce.totals.narrow", "reduce.totals.wide", beside=["reduce.atomic"])
@forced(BOTH, "reduce.rows.carried", "reduce.rows.gathered", beside=["reduce.sorted"])
@forced(CUDA, "reduce.order.checked", "reduce.order.unchecked", beside=["reduce.sorted"])
@forced(CUDA, "reduce.fill.empty_groups", "reduce.fill.all_groups", beside=["reduce.sorted"])
def sums_by_key(device):
    reductions.check_sums(device)


def as_parameters(device, method, beside, check):
    marks = [pytest.mark.cuda] if device == "cuda" else []
    return pytest.param(device, method, beside, check, marks=marks, id=f"{device}-{method}-{check.__name__}")


@pytest.mark.parametrize(("device", "method", "beside", "check"), [as_parameters(*case) for case in CASES])
def test_a_forced_method_is_reached_and_right(device, method, beside, check):
    with forcing(method, *beside) as taken:
        check(device)
    needed = max(SHARED_KIB_NEEDED.get(name, 0) for name in (method, *beside, check.__name__))
    assert (method in taken) == (device == "cpu" or shared_kib() >= needed)


def methods_in_the_sources():
    for path in (ROOT / "csrc").rglob("*.*"):
        is_cpu = path.name.startswith("cpu") or path.parent.name in ("cpu", "host")
        devices = CUDA if path.suffix in (".cu", ".cuh") else CPU if is_cpu else BOTH
        code = re.sub(r"//.*|#include.*", "", path.read_text())
        for method in re.findall(r'"([a-z_]+(?:\.[a-z_]+)+)"', re.sub(r"\.impl\(.*", "", code)):
            yield from ((device, method) for device in devices)


def test_every_method_has_a_case():
    forced = {(device, method) for device, method, *_ in CASES} | set(selection_methods.METHODS)
    forced |= {(device, "accelerate.ours") for device in BOTH}  # By accelerate_support.serving.
    assert set(methods_in_the_sources()) == forced


def test_forcing_ends_with_its_block():
    keys = torch.randn(10)
    with forcing() as outer:
        with forcing("sort.by_digits") as inner:
            torch_gpuops.radix_sort(keys)
        torch_gpuops.radix_sort(keys)
    torch_gpuops.radix_sort(keys)
    assert (inner, outer) == (["sort.by_digits"], ["sort.compare_all"])


def test_a_variable_prints_the_methods_chosen():
    script = "import torch, torch_gpuops; torch_gpuops.radix_sort(torch.randn(10))"
    for value, is_printed in [("1", True), (None, False)]:
        _, errors = finish(start_python("-c", script, TORCH_GPUOPS_SHOW_METHODS=value))
        assert ("torch_gpuops: sort.compare_all\n" in errors) == is_printed
