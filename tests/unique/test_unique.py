"""unique and unique_consecutive, against numpy and torch."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from tests.support import (
    DTYPES,
    FLOATS,
    LAYOUTS,
    around,
    assert_same_bits,
    bits_of,
    layouts,
    random_bits,
    random_values,
    seeds,
    shapes,
)
from tests.support.unique import (
    ALL,
    METHODS,
    WIDTHS,
    by_definition,
    check,
    drawn_from,
    padded,
)
from torch_gpuops import unique, unique_consecutive
from torch_gpuops._methods import forcing

NAN, INF = float("nan"), float("inf")
each_method = pytest.mark.parametrize("method", METHODS)


@pytest.mark.parametrize("dtype", WIDTHS)
@pytest.mark.parametrize("layout", LAYOUTS)
def test_runs_of_all_lengths_across_many_tiles(device, dtype, layout):
    lengths = (1 / torch.rand(600).clamp(min=0.002) ** 2).long()
    runs = bits_of(random_values([600], dtype)).repeat_interleave(lengths).view(dtype)
    check(runs, device, function=unique_consecutive, sizes=(None, 0, 77), layout=layout)
    check(runs, device, function=unique_consecutive, wanted={}, layout=layout)


def test_a_few_runs_do_not_keep_room_for_many(device):
    found = unique_consecutive(torch.arange(1 << 20, device=device) // 1000, return_counts=True)
    assert [part.untyped_storage().nbytes() for part in (found.values, found.counts)] == [1049 * 8] * 2


@given(seeds, st.sampled_from(DTYPES), shapes(0, 3), layouts, st.sampled_from(METHODS), st.data())
def test_any_shape_dtype_layout_and_options(device, seed, dtype, shape, layout, method, data):
    torch.manual_seed(seed)
    pool = torch.cat([bits_of(draw([2], dtype)) for draw in (random_bits, random_values)]).view(dtype)
    if dtype in FLOATS:
        pool = torch.cat([pool, torch.tensor([0.0, -0.0, NAN, -NAN, INF], dtype=dtype)])
    input = drawn_from(pool, int(np.prod(shape))).view(shape)
    options = {
        "dim": data.draw(st.none() | st.integers(-max(len(shape), 1), max(len(shape), 1) - 1)),
        "wanted": {name: data.draw(st.booleans()) for name in ALL},
        "equal_nan": data.draw(st.booleans()),
        "sizes": (None, data.draw(st.integers(0, 12))),
    }
    with forcing(method):
        check(input, device, layout=layout, **options)
    check(input, device, function=unique_consecutive, layout=layout, **options)


@each_method
@pytest.mark.parametrize("dtype", DTYPES)
def test_every_dtype_with_few_and_many_distinct_values(device, dtype, method):
    with forcing(method):
        for distinct in (1, 700, 60_000):
            keys = drawn_from(random_bits([distinct], dtype), 40_001)
            check(keys, device, sizes=(None, 5, 50_000), layout="offset", equal_nan=distinct != 700)
        check(random_values([40_001], dtype, 30_000), device, sizes=(None, 50_000), wanted={})


@pytest.mark.parametrize("dtype", WIDTHS)
@pytest.mark.parametrize("mean_run", [1, 30, 3000, 300_000])
def test_runs_around_each_tile(device, dtype, mean_run):
    for length in [*around(32, 2048, 4096, 16_384), 700_001]:
        pool = random_bits([length + 1], dtype)
        runs = bits_of(pool)[(torch.rand(length) < 1 / mean_run).cumsum(0)].view(dtype)
        layout = "offset" if length % 4 == 3 else "contiguous"
        sizes = (None, length // mean_run // 2 + 1)
        check(runs, device, function=unique_consecutive, sizes=sizes, layout=layout)


@pytest.mark.parametrize("wanted", [ALL, {}, {"return_counts": True}], ids=["all", "values", "counts"])
@pytest.mark.parametrize("kind", ["narrow", "zipf", "sorted", "distinct"])
def test_a_long_input_chooses_for_itself(device, kind, wanted):
    length = 4_300_003 if device == "cuda" and wanted is ALL else 300_007
    keys = {
        "narrow": lambda: torch.randint(-length, 3 * length, [length]),
        "zipf": lambda: (1e6 ** torch.rand(length).double()).long() * -7046029254386353131,
        "sorted": lambda: torch.arange(length) // 37 << 32,
        "distinct": lambda: random_bits([length], torch.float32),
    }[kind]()
    check(keys, device, sizes=(None, length), wanted=wanted)


@each_method
@pytest.mark.parametrize("dtype", FLOATS)
def test_nans_and_zeros(device, dtype, method):
    def found(values, **options):
        with forcing(method):
            return unique(torch.tensor(values, dtype=dtype, device=device), **options, **ALL)

    for dim in (None, 0):
        assert_same_bits(found([2, NAN, 1, NAN, 2], dim=dim).values, torch.tensor([1, 2, NAN], dtype=dtype))
        assert found([2, NAN, 1, NAN, 2], dim=dim, equal_nan=False).index.tolist() == [2, 0, 1, 3]
    zeros = found([-0.0, 0.0, -0.0])
    assert_same_bits(zeros.values, torch.tensor([-0.0], dtype=dtype))
    assert zeros.counts.tolist() == [3]


@each_method
@pytest.mark.parametrize("dtype", [torch.int32, torch.int64])
def test_no_id_is_reserved(device, dtype, method):
    limits = torch.iinfo(dtype)
    pool = torch.tensor([0, -1, 1, limits.min, limits.max, limits.min + 1, limits.max - 1], dtype=dtype)
    with forcing(method):
        for size in range(1, len(pool) + 1):
            check(drawn_from(pool[:size], 999), device, sizes=(None, 9))


def test_any_nonzero_byte_is_true(device):
    flags = torch.tensor([2, 0, 255, 1], dtype=torch.uint8, device=device).repeat(9000).view(torch.bool)
    assert unique(flags, return_counts=True).counts.tolist() == [9000, 27_000]
    assert unique_consecutive(flags).count == 18_001


def unhashed(hashes):
    """The 32-bit keys that have these hashes."""
    keys = hashes.astype(np.uint32)
    keys = (keys ^ keys >> 16) * np.uint32(pow(0xC2B2AE35, -1, 2**32))
    keys = (keys ^ keys >> 13 ^ keys >> 26) * np.uint32(pow(0x85EBCA6B, -1, 2**32))
    return torch.from_numpy(keys ^ keys >> 16)


@pytest.mark.parametrize("hashes", [np.arange(3000), np.arange(30_000) << 17], ids=["collide", "hide"])
def test_a_table_that_fills_falls_back_to_the_sort(device, hashes):
    """Ids that share a slot, or a bin of the sketch that estimates their number."""
    keys = drawn_from(unhashed(hashes), 100_000)
    keys[0] = 0
    check(keys, device, sizes=(None, 30_000))
    # No other method writes an inverse in this way.
    if device == "cuda":
        with forcing() as taken:
            unique(keys.to(device), return_inverse=True)
        assert "unique.inverse.at_once" in taken


@pytest.mark.cuda
@pytest.mark.parametrize(("bits", "is_sorted"), [(33, True), (62, False)])
def test_many_distinct_keys_are_sorted_if_few_of_their_bits_vary(bits, is_sorted):
    keys = drawn_from(torch.randint(2**bits, [80_000]), 200_000)
    check(keys, "cuda", sizes=(None, 80_000))
    with forcing() as taken:
        unique(keys.cuda(), return_inverse=True)
    assert ("unique.inverse.at_once" in taken) == is_sorted


@each_method
@pytest.mark.parametrize("dtype", [torch.bool, torch.int8, torch.bfloat16, torch.float32, torch.int64])
@pytest.mark.parametrize("columns", [2, 5, 64, 65, 200])
def test_slices_that_differ_late(device, dtype, columns, method):
    pool = bits_of(drawn_from(random_bits([3, columns], dtype), 2000))
    late = min(columns, 4)
    pool[:, -late:] = bits_of(random_values([2000, late], dtype, 3))
    rows = drawn_from(pool.view(dtype), 5001)
    with forcing(method):
        check(rows, device, 0, sizes=(None, 5001), equal_nan=columns != 5)
        check(rows.T, device, 1, sizes=(70,))
    check(rows[torch.arange(5001) // 3], device, 0, function=unique_consecutive)


@pytest.mark.parametrize("dim", [0, 1, 2])
@pytest.mark.parametrize(
    ("ours", "theirs"), [(unique, torch.unique), (unique_consecutive, torch.unique_consecutive)]
)
def test_slices_are_ordered_as_in_torch(device, dim, ours, theirs):
    input = torch.randint(-1, 1, [300, 2, 3]).movedim(0, dim)
    result = ours(input.to(device), dim, return_inverse=True, return_counts=True)
    for own, expected in zip(
        result, theirs(input, dim=dim, return_inverse=True, return_counts=True), strict=False
    ):
        assert_same_bits(own, expected)


@pytest.mark.parametrize("dtype", [torch.int32, torch.float32, torch.float64])
def test_voxels(device, dtype):
    check(
        (torch.randn(100_000, 3) * torch.tensor([60, 60, 6])).floor().to(dtype),
        device,
        0,
        sizes=(None, 100_000),
    )


def test_results_not_asked_for_are_empty(device):
    _, *others, _ = torch.ops.gpuops.unique(torch.ones(3, 2, device=device), 0)
    assert [(other.shape, other.dtype) for other in others] == [((0,), torch.int64)] * 3


@pytest.mark.cuda
@pytest.mark.parametrize("dim", [None, 0])
def test_one_cuda_graph_serves_every_method(dim):
    length = 60_000
    input = torch.zeros([length] if dim is None else [length, 2], dtype=torch.int64, device="cuda")
    unique(input, dim, size=length)
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
        result = unique(input, dim, **ALL, size=length)
    hashes = random_bits(input.shape, torch.int64)
    for keys in (hashes % 99, drawn_from(hashes[:500] >> 40 << 8, length), hashes, hashes % 7):
        input.copy_(keys)
        graph.replay()
        inverse, counts, _ = by_definition(keys, dim, False, True)
        assert_same_bits(result.inverse, inverse)
        assert_same_bits(result.counts, padded(counts, 0, length, 0))
