"""Each shared primitive on its own, through the probes in tests/primitives, against numpy."""

import re
import subprocess

import numpy as np
import pytest
import torch
from numpy.lib.stride_tricks import sliding_window_view

from tests.other_gpus import capped, shared_kib
from tests.support import DTYPES, around, as_numpy, random_bits
from tests.support.green_contexts import SMS, each_way_into_a_green_context
from tests.support.processes import ROOT
from torch_gpuops import load_extension

on_a_gpu = pytest.mark.parametrize("device", [pytest.param("cuda", marks=pytest.mark.cuda)])
on_the_cpu = pytest.mark.parametrize("device", ["cpu"])
assert_equal = np.testing.assert_array_equal


# Never collected: torch.ops would keep its names, and Inductor's import then fails on them.
library = torch.library.Library("primitives", "DEF")
library.define("run(str name, Tensor[] tensors, int[] numbers) -> ()")
library.define("counted(Tensor like, int count, int? size, Scalar fill) -> int[]")
library.define("call_others(Tensor ids) -> Tensor[]")
library.define("offsets_of_rows(Tensor values, int[] dims) -> int[]")


@pytest.fixture
def probes(device):
    load_extension(ROOT / "tests" / "primitives", device)
    return torch.ops.primitives


@pytest.fixture
def run(probes, device):
    """Runs a probe on inputs, and on zeroed outputs of the given shapes, which it returns as arrays."""

    def run(name, inputs, shapes, *numbers, dtype=torch.int64, on_host=()):
        inputs = [tensor if i in on_host else tensor.to(device) for i, tensor in enumerate(inputs)]
        outputs = [torch.zeros(shape, dtype=dtype, device=device) for shape in shapes]
        probes.run(name, inputs + outputs, numbers)
        return [as_numpy(output) for output in outputs]

    return run


@on_the_cpu
@pytest.mark.parametrize("dtype", [torch.uint16, torch.int16, torch.float16, torch.bfloat16], ids=str)
@pytest.mark.parametrize("descending", [False, True])
def test_digits_order_every_key(run, dtype, descending):
    keys = torch.arange(1 << 16).to(torch.uint16).view(dtype).double()
    low, high, whole = (
        run("bit_field", [], [1 << 16], DTYPES.index(dtype), descending, *bits)[0]
        for bits in ((0, 5), (5, 11), (0, 16))
    )
    assert_equal(high << 5 | low, whole)
    assert_equal(np.argsort(whole, kind="stable"), keys.argsort(descending=descending, stable=True))


@on_the_cpu
def test_even_rows_count_in_64_bits(run):
    assert run("even_rows", [], [3], 5, 2**32 + 1, 2**33 + 2)[0].tolist() == [
        5 * 2**32 + 5,
        2**34 + 4,
        2**33 + 2,
    ]
    assert run("even_rows", [], [3], 1, 9, 8)[0].tolist() == [9, 0, 0]


@on_a_gpu
@pytest.mark.parametrize("shape", [(1, 1), (3, 1001), (2, 100_003)])
def test_digit_counts(run, shape):
    keys = random_bits(shape, torch.int32) & 0x7F00FFFF
    counts, varying = run("digit_counts", [keys], [(shape[0], 4, 256), 1], *shape)
    digits = keys.numpy().view(np.uint8).reshape(*shape, 4).transpose(0, 2, 1)
    assert_equal(counts, [[np.bincount(column, minlength=256) for column in row] for row in digits])
    assert varying.view(np.uint8)[:4].tolist() == ([0, 0, 0, 0] if shape[1] == 1 else [1, 1, 0, 1])


@on_a_gpu
@pytest.mark.parametrize("distinct", [1, 3, 256])
@pytest.mark.parametrize("is_by_one_warp", [False, True])
def test_ranking_is_stable(run, distinct, is_by_one_warp):
    digits = (torch.randint(distinct, [256 * 5]) * 85).byte()
    (slots,) = run("rank", [digits], [len(digits)], 5, is_by_one_warp)
    assert_equal(np.argsort(digits.numpy(), kind="stable")[slots], np.arange(len(digits)))


@on_a_gpu
@pytest.mark.parametrize("dtype", [torch.int8, torch.int16, torch.int32, torch.int64], ids=str)
def test_packing_by_any_predicate_and_padding(run, dtype):
    size = 2048 // dtype.itemsize
    values = torch.randint(128, [size], dtype=dtype)
    for begin, end in [(0, size), (3, size - 70), (5, 6)]:
        kept = [value for value in values[begin:end].tolist() if value % 3 == 0]
        (packed,) = run("pack", [values], [size], dtype.itemsize, begin, end, dtype=dtype)
        assert packed.tolist() == kept + [-1] * (size - len(kept))


@on_a_gpu
@pytest.mark.parametrize("length", [1, *around(128), 200_001])
def test_group_offsets(run, length):
    values = torch.randint(99, [length], dtype=torch.int32)
    starts, total = run("group_offsets", [values], [-(-length // 128), ()], length)
    sums = np.concatenate([[0], np.cumsum(values.numpy() % 3 == 2)])
    assert_equal(starts, sums[:-1:128])
    assert total == sums[-1]


@on_a_gpu
@pytest.mark.parametrize("length", [1, 2, *around(8, 32, 1024), 100_001])
def test_searches(run, length):
    values = torch.randint(length // 2 + 1, [length]).sort().values
    keys = torch.cat([values[torch.randint(length, [50])], values[[0, -1]]])
    (found,) = run("search", [values, keys], [(len(keys), 4)], length, len(keys))
    assert_equal(found[:, :3], np.searchsorted(values.numpy(), keys.numpy(), "right")[:, None] - [0, 1, 1])


@on_a_gpu
@pytest.mark.parametrize("run_length", [1, 5, 64])
def test_extremes_of_rows_that_share_warps(run, run_length):
    values = torch.randn(1024)
    values[::7], values[3::11] = torch.nan, -torch.inf
    rows = torch.randint(3, [1024]).repeat_interleave(run_length)[:1024]
    rows[-3:] = torch.arange(3)
    (ranges,) = run("extremes", [values, rows], [(4, 2)], 1024, 4, dtype=torch.float64)
    finite = [values[(rows == row) & values.isfinite()] for row in range(3)]
    assert ranges.tolist() == [[row.min().item(), row.max().item()] for row in finite] + [[0, 1]]


@on_a_gpu
@pytest.mark.parametrize("bins", [1, *around(256), 1000, 1024])
def test_cumulative_counts(run, bins):
    counts = torch.randint(3, [bins]).index_fill(0, torch.tensor(bins // 2), 2)
    below, bins_of_ranks = run("cumulative", [counts], [bins, int(counts.sum())], bins)
    assert_equal(below, counts.cumsum(0) - counts)
    assert_equal(bins_of_ranks, np.repeat(np.arange(bins), counts))


@on_a_gpu
@pytest.mark.parametrize("threads", [32, 96, 1024])
def test_blocks_of_any_size_reduce_and_scan(run, threads):
    values = torch.randint(1, 4, [threads]) << 32 | torch.randint(2**32, [threads])
    least, before = run("reduce", [values], [threads, threads], threads)
    assert_equal(least, values.min().item())
    assert_equal(before, values.cumsum(0) - values)


@pytest.mark.parametrize("window", [(1, 1), (3, 4), (17, 19)])
def test_a_window_slides_with_another_statistic(run, device, window):
    levels, footprint = torch.randint(6, [37, 45]).byte(), (torch.rand(window) < 0.8).byte()
    padded = np.pad(
        levels.numpy().astype(int), [(size // 2, (size - 1) // 2) for size in window], constant_values=6
    )
    counts = (
        sliding_window_view(padded, window)[..., footprint.numpy() != 0][..., None] == np.arange(7)
    ).sum(-2)
    pairs = (counts * (counts - 1) // 2).sum(-1)
    for is_by_threads in [False, True] if device == "cuda" else [False]:
        # Warps renumber the levels, so they can be asked only for what lies outside.
        counted = 6 if device == "cuda" and not is_by_threads else 3
        (found,) = run(
            "slide", [levels, footprint], [levels.shape], *levels.shape, *window, is_by_threads, on_host=[1]
        )
        assert_equal(found, pairs << 16 | counts[..., counted])


@on_a_gpu
@pytest.mark.parametrize("size", [1, *around(4000), 9000])
def test_upload(probes, device, size):
    source, target = random_bits([size], torch.uint8), torch.zeros(size, dtype=torch.uint8, device=device)
    probes.run("upload", [target, source], [size])
    assert torch.equal(target.cpu(), source)


def test_counted_results(probes, device):
    like = torch.zeros(1, dtype=torch.int16, device=device)
    assert probes.counted(like, 7, None, 0) == [7, 0, 0]
    assert probes.counted(like, 7, 3, 0x0102) == [3, 0x0102010201020102, 0x0102010201020102]
    with pytest.raises(ValueError, match="size must be None or at least 0, got -1"):
        probes.counted(like, 7, -1, 0)


def test_one_library_calls_another(probes, device):
    counts, order = probes.call_others(torch.tensor([1, 4, 1, 9], device=device))
    assert (counts.tolist(), order.tolist()) == ([0, 2, 0, 0, 1], [3, 1, 0, 2])


@on_the_cpu
@pytest.mark.parametrize("dims", [[], [1], [0, 3], [0, 1, 2]], ids=str)
def test_strided_rows_need_no_copy(probes, dims):
    values = torch.arange(2 * 3 * 4 * 10).view(2, 3, 4, 10)[..., :5]
    is_in_place, *offsets = probes.offsets_of_rows(values, dims)
    assert is_in_place
    assert offsets == values.permute(*(dim for dim in range(4) if dim not in dims), *dims).flatten().tolist()


def test_the_blur_compiles_to_keep_subnormals_under_fast_math(toolkit):
    """It reads integers as subnormal floats, which a user's --use_fast_math would flush to zero."""
    source = ROOT / "csrc" / "image" / "gaussian_blur" / "tiled_blur.cu"
    flags = ["-std=c++20", "--use_fast_math", "--expt-relaxed-constexpr", f"-I{ROOT / 'csrc'}"]
    command = [toolkit.nvcc, *flags, *toolkit.include_flags(), "-ptx", "-o", "/dev/stdout", source]
    ptx = subprocess.check_output(command, text=True)
    kernels = [kernel for kernel in ptx.split(".entry ") if re.match(r"\w*blur_kernelI[ht]", kernel)]
    assert len(kernels) == 6  # Three each for uint8 and uint16.
    assert all(
        "fma.rn.f32" in kernel and not re.search(r"(fma|mul)(\.rn)?\.ftz", kernel) for kernel in kernels
    )


def limits_seen(run):
    """The SMs, the threads of each, a block's shared memory, and L2's bytes."""
    return run("limits", [], [4])[0].tolist()


@on_a_gpu
def test_kernels_see_the_gpus_limits_or_their_caps(run, device):
    real = torch.cuda.get_device_properties(0)
    assert limits_seen(run) == [
        capped("TORCH_GPUOPS_SMS", real.multi_processor_count),
        capped("TORCH_GPUOPS_THREADS_PER_SM", real.max_threads_per_multi_processor),
        shared_kib() * 1024,
        capped("TORCH_GPUOPS_L2_KIB", real.L2_cache_size // 1024) * 1024,
    ]


@on_a_gpu
@each_way_into_a_green_context
def test_kernels_see_only_the_sms_of_a_green_context(run, device, in_green_context):
    whole = limits_seen(run)
    with in_green_context():
        assert limits_seen(run) == [min(SMS, whole[0]), *whole[1:]]
    assert limits_seen(run) == whole


@on_a_gpu
def test_static_and_dynamic_shared_memory_must_fit_together(run, device):
    most = shared_kib() * 1024 - 1024  # The kernel has 1 KiB of its own.
    assert run("roll_call", [], [1], 3, 32, most, False) == [3]
    with pytest.raises(RuntimeError, match=f"{most + 1} bytes of dynamic shared memory"):
        run("roll_call", [], [1], 3, 32, most + 1, False)


@on_a_gpu
def test_a_cooperative_grid_must_be_resident(run, device):
    sms, threads, shared, _ = limits_seen(run)
    for most, shape in [(sms * (threads // 512), (512, 0)), (sms, (32, shared // 2))]:
        assert run("roll_call", [], [1], most, *shape, True) == [most]
        with pytest.raises(RuntimeError, match="cooperative launch"):
            run("roll_call", [], [1], most + 1, *shape, True)
