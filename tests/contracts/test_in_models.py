"""What holds for every operator in eager mode: layouts, autograd, vmap, autocast, meta tensors, threads."""

import functools
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
from torch.utils._pytree import tree_map

import torch_gpuops
from tests.operators import (
    DYNAMIC_SAMPLES,
    LARGE,
    SAMPLES,
    STATIC_SAMPLES,
    assert_same_results,
    each,
    map_tensors,
    tensors_in,
)
from tests.support import LAYOUTS, assert_same_bits
from tests.support.contracts import deterministic

pytestmark = pytest.mark.filterwarnings("error")


def as_meta(tensor):
    return torch.empty_strided(tensor.shape, tensor.stride(), dtype=tensor.dtype, device="meta")


def metadata(results):
    return [(tensor.dtype, tensor.shape, tensor.stride()) for tensor in tensors_in(results)]


@each(SAMPLES)
def test_any_layout_gives_the_result_of_a_contiguous_copy(sample, device):
    for layout in LAYOUTS[1:]:
        arguments = sample.arguments(device, layout=layout)
        copies = map_tensors(lambda tensor: tensor.clone(memory_format=torch.contiguous_format), arguments)
        assert_same_results(sample(arguments), sample(copies))


@each(SAMPLES)
def test_expanded_and_lazily_negated_inputs_give_the_result_of_a_copy(sample, device):
    def expanded(tensor):
        return tensor[:1].expand(tensor.shape) if tensor.dim() else tensor

    def negated_twice(tensor):
        return torch._neg_view(-tensor) if tensor.is_floating_point() else tensor

    for view in (expanded, negated_twice):
        arguments = map_tensors(view, sample.arguments(device))
        copies = map_tensors(lambda tensor: tensor.resolve_neg().contiguous(), arguments)
        assert_same_results(sample(arguments), sample(copies))


@each(SAMPLES)
def test_inputs_are_neither_written_nor_aliased(sample, device):
    arguments = sample.arguments(device)
    before = map_tensors(torch.clone, arguments)
    results = tensors_in(sample.overload(**arguments))
    assert_same_results(arguments, before)
    storages = [tensor.untyped_storage().data_ptr() for tensor in tensors_in(arguments) + results]
    assert len(set(storages)) == len(storages)
    assert {result.device.type for result in results} == {device}


@each(SAMPLES)
def test_the_results_of_an_operator_have_no_grad_fn(sample, device):
    arguments = sample.arguments(device)
    arguments.pop("stable", None)
    tracked = map_tensors(lambda t: t.clone().requires_grad_(t.is_floating_point()), arguments)
    results = sample.overload(**tracked)
    assert not any(result.requires_grad for result in tensors_in(results))
    assert_same_results(results, sample.overload(**arguments))


@each(SAMPLES)
def test_modes_do_not_change_results(sample, device):
    """Deterministic mode also fills new tensors with NaN, which shows any element that is left unwritten."""
    arguments = sample.arguments(device)
    expected = sample(arguments)
    autocasts = [torch.autocast(device, dtype) for dtype in (torch.bfloat16, torch.float16)]
    for mode in (torch.inference_mode(), deterministic(), torch.device("meta"), *autocasts):
        with mode:
            results = sample(arguments)
        assert_same_results(results, expected)


def test_weighted_sums_repeat_their_bits_in_deterministic_mode(device):
    ids = torch.randint(0, 50, (1 << 20,), device=device)
    weight = (torch.randn(1 << 20, dtype=torch.float64) * 8).exp().to(device)
    with deterministic():
        for call in (torch_gpuops.bincount, torch_gpuops.histogram):
            first, *others = (call(ids, 50, weight=weight) for _ in range(4))
            torch.testing.assert_close(first.cpu(), torch.bincount(ids.cpu(), weight.cpu()))
            for other in others:
                assert_same_bits(other, first)


@each(STATIC_SAMPLES)
def test_meta_tensors_give_the_real_shapes_and_strides(sample, device):
    for layout in LAYOUTS:
        arguments = sample.arguments(device, layout=layout)
        results = sample(map_tensors(as_meta, arguments))
        assert all(result.is_meta for result in tensors_in(results))
        assert metadata(results) == metadata(sample(arguments))


@each(DYNAMIC_SAMPLES)
def test_meta_tensors_and_vmap_ask_for_a_size(sample):
    message = f"gpuops.{sample.name}.*: size must be an int"
    with pytest.raises(ValueError, match=message):
        sample(sample.arguments("meta"))
    with pytest.raises(ValueError, match=message):
        run_mapped(sample, [sample.arguments("cpu")] * 2)


def run_mapped(sample, calls, names=None, dim=0):
    """Runs the calls as one. The tensors that `names` leaves out are those of the first."""
    names = names or [name for name, value in calls[0].items() if tensors_in(value)]
    batches = {
        name: tree_map(lambda *t: torch.stack(t, dim), *(call[name] for call in calls)) for name in names
    }
    return torch.vmap(lambda mapped: sample(calls[0] | mapped), in_dims=dim)(batches)


@each(STATIC_SAMPLES)
def test_vmap_equals_a_loop(sample, device):
    calls = [sample.arguments(device) for _ in range(3)]
    mappable = [name for name, value in calls[0].items() if tensors_in(value)]
    for names, dim in [(mappable, 0), *(([name], -1) for name in mappable)]:
        loop = [sample(calls[0] | {name: call[name] for name in names}) for call in calls]
        expected = tree_map(lambda *parts: torch.stack(parts), *loop)
        results = run_mapped(sample, calls, names, dim)
        torch.testing.assert_close(results, expected, rtol=0, atol=sample.entry.shape_tolerance)


@each(STATIC_SAMPLES)
def test_vmap_nests_and_takes_an_empty_batch(sample, device):
    arguments = sample.arguments(device)
    first = next(iter(arguments))
    nested = torch.vmap(torch.vmap(lambda value: sample(arguments | {first: value})))
    for batch in [(2, 3), (2, 0)]:
        repeat = functools.partial(map_tensors, lambda t, batch=batch: t.expand(*batch, *t.shape))
        torch.testing.assert_close(
            nested(repeat(arguments[first])),
            repeat(sample(arguments)),
            rtol=0,
            atol=sample.entry.shape_tolerance,
        )


def test_vmap_takes_0_dim_samples(device):
    values = torch.tensor([3, 1, 2], device=device)
    calls = [
        lambda x: torch_gpuops.prefix_sum(x, exclusive=True),
        lambda x: torch_gpuops.radix_sort_pairs(x, [x.repeat(2)], 0),
        lambda x: torch_gpuops.bincount(x, 4, dim=0, mask=x > 1),
    ]
    for call in calls:
        expected = tree_map(lambda *parts: torch.stack(parts), *map(call, values))
        assert_same_results(torch.vmap(call)(values), expected)


def test_vmap_never_lets_a_window_slide_across_the_batch(device):
    with pytest.raises(ValueError, match="input must have at least 2 dimensions, got 1"):
        torch.vmap(torch_gpuops.local_entropy)(torch.zeros(4, 5, device=device))


def test_eight_threads_at_once(device):
    side = LARGE if device == "cuda" else 40
    calls = [(sample, sample.arguments(device, side)) for sample in SAMPLES]
    expected = [sample(arguments) for sample, arguments in calls]
    start = threading.Barrier(8)

    def work(_):
        start.wait()
        return [sample(arguments) for sample, arguments in calls]

    with ThreadPoolExecutor(8) as pool:
        for results in pool.map(work, range(8)):
            assert_same_results(results, expected)
