"""Bad input gets an error that names the operator and the argument, and the next call still works."""

import contextlib
import functools
import gc
import os
from math import inf, nan

import pytest
import torch

import torch_gpuops
from tests.operators import (
    LARGE,
    ONE_OF_EACH,
    SAMPLES,
    assert_same_results,
    each,
    map_tensors,
    tensors_in,
)
from tests.support import random_bits

# These move bits, and so take any dtype.
PAYLOADS = {("compact", "input"), ("compact", "inputs"), ("radix_sort_pairs", "values")}
ABSURD = 1 << 62


def zeros(*shape, dtype=torch.float32):
    return torch.zeros((), dtype=dtype).expand(shape)


# The operator, the argument, its bad values, and what the message offers instead.
BAD_ARGUMENTS = [
    ("histogram", "bins", [0, -1, 2**30 + 1, ABSURD], "from 1 to 1073741824"),
    ("histogram", "min", [nan, inf, -inf], "finite"),
    ("histogram", "max", [nan, inf], "finite"),
    ("histogram", "min", [71.0], "at most max"),
    ("histogram", "dim", [3, -4], r"in \[-3, 2\]"),
    ("histogram", "dim", [(1, -2)], "each dimension once"),
    ("histogram", "weight", [zeros(5), zeros(1, 1, 1, 1)], "broadcast to"),
    ("histogram.edges", "edges", [zeros(), zeros(1), zeros(0)], "from 2 to"),
    ("histogram.edges", "edges", [zeros(4, 8)], "broadcast to"),
    ("histogram_edges", "bins", [0, ABSURD], "from 1 to"),
    ("bincount", "ids", [zeros(3, 10, 12)], "an integer type"),
    ("bincount", "size", [-1, 2**30 + 1, ABSURD], "from 0 to 1073741824"),
    ("bincount2d", "size", [(-1, 2), (ABSURD, ABSURD)], "from 0 to"),
    ("bincount2d", "size", [(2**15, 2**15 + 1)], r"at most 2\^30"),
    ("bincount2d", "size", [(1, 2, 3)], "2 entries"),
    ("bincount2d", "cols", [zeros(12, dtype=torch.int64)], "the shape of rows"),
    ("local_entropy", "input", [zeros(9), zeros()], "at least 2 dimensions"),
    ("local_entropy", "footprint", [zeros(3), zeros(1, 1, 1, 1)], "2-D or 3-D"),
    ("local_entropy", "footprint", [zeros(0, 3), zeros(256, 256)], "from 1 to 65535"),
    ("local_entropy", "kernel_size", [0, (-3, -3), 256, ABSURD], "from 1 to 65535"),
    ("local_entropy", "bins", [0, 2**20 + 1], "from 1 to 1048576"),
    ("local_entropy", "max", [nan], "finite"),
    ("prefix_sum", "dim", [3, -ABSURD], r"in \[-\d, \d\]"),
    ("prefix_sum", "dtype", [torch.bool, torch.complex64], "an integer"),
    ("compact", "mask", [zeros(10, dtype=torch.bool)], "leading dimensions"),
    ("compact", "size", [-1], "at least 0"),
    ("compact.list", "fill", [1e300, 1j], "fit float32"),
    ("compact_if", "op", ["", "less", "<"], "lt, le, gt, ge, eq or ne"),
    ("compact_if", "value", [1j], "a real number"),
    ("compact_if", "size", [-1], "at least 0"),
    ("compact_indices", "size", [-1], "at least 0"),
    ("expand_counts", "counts", [zeros(3)], "an integer type"),
    ("expand_counts", "size", [-1], "at least 0"),
    ("radix_sort", "dim", [3], r"in \[-\d, \d\]"),
    ("radix_sort", "index_dtype", [torch.int16, torch.float32], "int32 or int64"),
    ("radix_sort_keys", "begin_bit", [-1, 20], "from 0 to 19"),
    ("radix_sort_keys", "end_bit", [-1, 65], "from 0 to 64"),
    ("radix_sort_keys", "keys", [zeros(4)], "an integer type"),
    ("radix_sort_pairs", "values", [[zeros(3)], [zeros(3, 120), zeros(120, 3)]], "the shape of keys"),
    ("group_by", "ids", [zeros(3)], "an integer type"),
    ("group_by", "size", [-1, 2**30 + 1], "from 0 to 1073741824"),
    ("rgb_to_grayscale", "image", [zeros(2, 4, 4)], "1, 3 or 4 channels"),
    ("gaussian_blur", "kernel_size", [0, 4, -3, 32769], "odd and from 1 to 32767"),
    ("gaussian_blur", "sigma", [0.0, -1.0, nan], "positive"),
    ("gaussian_blur", "padding_mode", ["zeros"], "'reflect' or 'replicate'"),
    ("equalize", "image", [zeros(4, 4)], r"\[\.\.\., C, H, W\]"),
    ("equalize", "image", [zeros(1, 4, 4, dtype=torch.int32)], "uint8, uint16"),
    ("equalize", "image", [zeros(1, 1, 2**29 + 1)], r"at most 2\^29"),
    ("clahe", "clip_limit", [-1.0, nan], "positive"),
    ("clahe", "grid", [0, 1025], "from 1 to 1024"),
    ("tone_map", "bins", [0, 2**20 + 1], "from 1 to 1048576"),
    ("match_template", "template", [zeros(3, 3), zeros(1, 3, 3)], r"\[3, h, w\]"),
    ("match_template", "template", [zeros(3, 0, 3), zeros(3, 1025, 1)], "from 1 to 1024"),
    ("remove_red_eye", "candidates", [-1], "at least 0"),
    ("remove_red_eye", "radius", [-1], "at least 0"),
    ("remove_red_eye", "min_score", [nan], "a number"),
]


@contextlib.contextmanager
def survived_by(sample, device):
    """Yields good arguments, and checks afterwards that they give what they gave before."""
    arguments = sample.arguments(device)
    expected = sample(arguments)
    yield arguments
    assert_same_results(sample(arguments), expected)


def refusal(sample, text):
    return pytest.raises((TypeError, ValueError, IndexError), match=rf"gpuops\.{sample.name}\S*: .*{text}")


def with_each_tensor(arguments, change):
    """Yields each tensor argument's name, with the arguments in which it alone is changed."""
    for name, value in arguments.items():
        if tensors_in(value):
            yield name, arguments | {name: map_tensors(change, value)}


def sample_with(operator, argument):
    """The operator's first sample that has the argument, or else its first."""
    samples = [sample for sample in SAMPLES if sample.operator == operator]
    return max(samples, key=lambda sample: argument in sample.make(1))


def test_every_operator_has_bad_arguments_in_the_table():
    assert {row[0] for row in BAD_ARGUMENTS} == {sample.operator for sample in SAMPLES}


@pytest.mark.parametrize(
    ("operator", "name", "values", "accepted"),
    BAD_ARGUMENTS,
    ids=[f"{row[0]}-{row[1]}" for row in BAD_ARGUMENTS],
)
def test_a_bad_argument_is_named_with_what_is_accepted(operator, name, values, accepted, device):
    sample = sample_with(operator, name)
    with survived_by(sample, device) as arguments:
        for value in map_tensors(lambda t: t.new_zeros((), device=device).expand(t.shape), values):
            with refusal(sample, f"{name} must .*{accepted}.*, got ."):
                sample(arguments | {name: value})


@each(SAMPLES)
@pytest.mark.parametrize("dtype", [torch.complex64, torch.float8_e5m2], ids=str)
def test_other_dtypes_are_refused_unless_they_only_move(sample, dtype, device):
    with survived_by(sample, device) as arguments:
        for name, changed in with_each_tensor(arguments, lambda tensor: tensor.float().to(dtype)):
            if (sample.name, name) in PAYLOADS:
                assert dtype in {result.dtype for result in tensors_in(sample(changed))}
            else:
                with refusal(sample, f"{name} must be .*, got {str(dtype).removeprefix('torch.')}"):
                    sample(changed)


@each([sample for sample in SAMPLES if "mask" in sample.make(1)])
def test_a_mask_must_be_bool(sample, device):
    with survived_by(sample, device) as arguments, refusal(sample, "mask must be bool, got uint8"):
        sample(arguments | {"mask": arguments["mask"].byte()})


@each(SAMPLES)
@pytest.mark.filterwarnings("ignore::UserWarning")
def test_tensors_that_are_not_dense_are_refused(sample, device):
    changes = [torch.Tensor.to_sparse, lambda tensor: torch.nested.as_nested_tensor([tensor, tensor])]
    with survived_by(sample, device) as arguments:
        for change in changes:
            for name, changed in with_each_tensor(arguments, change):
                with refusal(sample, f"{name} must be a dense"):
                    sample(changed)


@each([sample for sample in SAMPLES if sum(bool(tensors_in(v)) for v in sample.make(1).values()) > 1])
def test_tensors_on_different_devices_are_refused(sample, device):
    with survived_by(sample, device) as arguments:
        for other in {"meta", "cpu"} - {device}:
            for _, changed in with_each_tensor(arguments, functools.partial(torch.Tensor.to, device=other)):
                if "footprint" in changed and changed["footprint"].is_cpu:
                    continue  # It may be, wherever the input is.
                with refusal(sample, "must be on the same device"):
                    sample(changed)


@each(SAMPLES)
def test_any_bits_inside_tensors_are_safe(sample, device):
    """NaNs, infinities, ids far out of range, unsorted edges, odd bools and counts whose sum overflows."""

    def scrambled(tensor):
        dtype = torch.uint8 if tensor.dtype == torch.bool else tensor.dtype
        return random_bits(tensor.shape, dtype).to(tensor.device).view(tensor.dtype)

    with survived_by(sample, device):
        for side in (7, LARGE if device == "cuda" else 70):
            good = sample.arguments(device, side)
            good |= {"size": 50} if not sample.has_static_shape else {}
            shapes = [result.shape for result in tensors_in(sample(good))]
            results = sample(map_tensors(scrambled, good))
            assert [result.cpu().shape for result in tensors_in(results)] == shapes


def test_unsorted_edges_count_nothing_twice(device):
    values = torch.rand(1000, device=device)
    for edges in ([1.0, 0.0], [0.0, 0.9, 0.1, 1.0], [0.0, nan, 1.0], [nan, nan], [0.5, 0.5, 0.5]):
        counts = torch_gpuops.histogram(values, torch.tensor(edges, device=device))
        assert counts.min() >= 0
        assert counts.sum() <= 1000


@each([sample for sample in ONE_OF_EACH if sample.name.startswith(("compact", "expand"))])
@pytest.mark.parametrize("size", [1 << 50, ABSURD])
def test_an_absurd_size_raises_torchs_own_error(sample, size, device):
    with survived_by(sample, device) as arguments, pytest.raises(RuntimeError, match=r"allocate|overflow"):
        sample(arguments | {"size": size})


def test_counts_that_sum_past_int64_raise(device):
    with pytest.raises(RuntimeError, match=r"allocate|overflow"):
        torch_gpuops.expand_counts(torch.full([4], ABSURD, device=device))


@contextlib.contextmanager
def no_more_gpu_memory():
    """Takes the free parts of the blocks that torch holds, and forbids it to ask the driver for more."""
    gc.collect()
    torch.cuda.empty_cache()
    torch.cuda.set_per_process_memory_fraction(0.0)
    ballast = []
    try:
        for size in (1 << 30, 1 << 25, (1 << 20) + 1, 1 << 20, 1 << 15, 1):
            with contextlib.suppress(torch.OutOfMemoryError):
                for _ in range(10_000):
                    ballast.append(torch.empty(size, dtype=torch.uint8, device="cuda"))
        yield
    finally:
        ballast.clear()
        torch.cuda.set_per_process_memory_fraction(1.0)


@pytest.mark.cuda
@pytest.mark.skipif("PYTORCH_NO_CUDA_MEMORY_CACHING" in os.environ, reason="needs torch's allocator")
def test_running_out_of_gpu_memory_raises_torchs_own_error():
    calls = [(sample, sample.arguments("cuda", LARGE)) for sample in SAMPLES]
    expected = [sample(arguments) for sample, arguments in calls]
    with no_more_gpu_memory():
        for sample, arguments in calls:
            with pytest.raises(torch.OutOfMemoryError):
                sample(arguments)
    assert_same_results([sample(arguments) for sample, arguments in calls], expected)
