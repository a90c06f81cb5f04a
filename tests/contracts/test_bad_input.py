"""Bad input gets an error that names the operator and the argument, and the next call still works."""

import contextlib
import functools
import gc
import os
import re
from math import nan

import pytest
import torch

import torch_gpuops
from tests.operators import (
    DYNAMIC_SAMPLES,
    ENTRIES,
    LARGE,
    SAMPLES,
    assert_same_results,
    each,
    map_tensors,
    tensors_in,
)
from tests.operators.entry import ABSURD
from tests.support import random_bits
from tests.support.contracts import refusal, with_each_tensor

BAD_ARGUMENTS = [(entry.operator, *row) for entry in ENTRIES for row in entry.bad_arguments]
CHECKED_ON_THE_HOST = {"edges", "max", "min", "offsets", "p", "q", "sigma", "temperature", "uniform"}


@contextlib.contextmanager
def survived_by(sample, device):
    """Yields good arguments, and checks afterwards that they give what they gave before."""
    arguments = sample.arguments(device)
    expected = sample(arguments)
    yield arguments
    assert_same_results(sample(arguments), expected)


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
            if name in sample.entry.payloads:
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
    may_stay = {name for names in sample.entry.on_host.values() for name in names}
    with survived_by(sample, device) as arguments:
        for other in {"meta", "cpu"} - {device}:
            for _, changed in with_each_tensor(arguments, functools.partial(torch.Tensor.to, device=other)):
                counted = [v for name, v in changed.items() if not (name in may_stay and v.is_cpu)]
                if len({tensor.device for tensor in tensors_in(counted)}) == 1:
                    continue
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
            try:
                results = sample(map_tensors(scrambled, good))
            except ValueError as error:
                argument = re.match(r"gpuops\.\w+: (\w+) must", str(error))[1]
                assert argument in CHECKED_ON_THE_HOST
                assert good[argument].is_cpu
            else:
                assert [result.cpu().shape for result in tensors_in(results)] == shapes


@pytest.mark.cuda
def test_unsorted_edges_on_a_gpu_count_nothing_twice():
    device = "cuda"
    values = torch.rand(1000, device=device)
    for edges in ([1.0, 0.0], [0.0, 0.9, 0.1, 1.0], [0.0, nan, 1.0], [nan, nan], [0.5, 0.5, 0.5]):
        counts = torch_gpuops.histogram(values, torch.tensor(edges, device=device))
        assert counts.min() >= 0
        assert counts.sum() <= 1000


@each(DYNAMIC_SAMPLES)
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
