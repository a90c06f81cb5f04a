"""nn.RunningHistogram, against numpy's histogram of all that it has seen."""

import copy
import pickle
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from tests.support import DTYPES, as_numpy, assert_same_bits, random_bits, random_values, seeds
from tests.support.running_histograms import after, assert_same_state, check_counts
from torch_gpuops.nn import RunningHistogram


@given(seeds, st.sampled_from([torch.bfloat16, torch.float32, torch.float64]), st.integers(2, 300), st.data())
def test_no_count_is_lost_or_moved_in_any_order(device, seed, dtype, bins, data):
    torch.manual_seed(seed)
    sizes = st.sampled_from([0, 1e-40, 1e-6, 1, 3, 1000, 1e30])
    batches = [
        (
            torch.randn(data.draw(st.sampled_from([1, 50, 3000]))).double() * data.draw(sizes)
            - data.draw(sizes)
        ).to(dtype)
        for _ in range(4)
    ]
    running, backwards = after(batches, device, bins), after(batches[::-1], device, bins)
    check_counts(running.counts, running.edges, batches)
    assert_same_bits(backwards.counts, running.counts)
    assert torch.equal(backwards.edges, running.edges)


@pytest.mark.parametrize("dtype", DTYPES)
def test_every_dtype_and_its_extremes(device, dtype):
    wild = random_bits([3000], dtype)
    batches = [random_values([500], dtype), wild.clamp(-1e307, 1e307) if dtype == torch.float64 else wild]
    running = after(batches, device, 64)
    check_counts(running.counts, running.edges, batches)


def test_the_range_is_at_most_twice_what_is_needed(device):
    blank = [torch.zeros(9), torch.tensor([np.nan, np.inf]), torch.zeros(0)]
    running = after([*blank, torch.tensor([-1e-6, 2e-6])], device)
    assert 3e-6 < running.edges[-1] - running.edges[0] < 6.01e-6
    assert running.counts.sum() == 11


@pytest.mark.parametrize(("shape", "dim"), [([4, 3, 50], None), ([700, 3], -1), ([3], 0)])
def test_each_channel_has_its_own_range(device, shape, dim):
    kept = 1 if dim is None else dim
    batches = [
        (torch.randn(shape).movedim(kept, -1) * torch.tensor([1e-3, 1, 50]) * 3**step).movedim(-1, kept)
        for step in range(3)
    ]
    running = after(batches, device, 32, 3, dim)
    for channel in range(3):
        own = [batch.select(kept, channel) for batch in batches]
        check_counts(running.counts[channel], running.edges[channel], own)
        assert torch.equal(running.edges[channel], after(own, device, 32).edges)


def test_quantiles_are_within_a_bin(device):
    values, levels = torch.randn(5000, 2).exp(), [0, 0.001, 0.5, 0.999, 1]
    running = after(values.chunk(5), device, 256, 2)
    errors = np.abs(
        as_numpy(running.quantile(levels)) - np.quantile(values.double(), levels, 0, method="inverted_cdf")
    )
    assert (errors <= as_numpy(running.edges.diff()[:, 0])).all()
    assert not errors[[0, -1]].any()
    assert running.quantile(0.5).shape == (2,)
    running.reset()
    assert running.quantile(0.5).isnan().all()
    running(values.to(device) / 1000)
    assert running.edges.max() < 1


def test_state_survives_casts_and_a_checkpoint(device):
    batches = [torch.randn(5000) * 1e-9, torch.randn(5000) * 1e6]
    restored = RunningHistogram().to(device, torch.bfloat16)
    restored.load_state_dict(after(batches[:1], device).half().state_dict())
    restored(batches[1].to(device))
    assert_same_state(restored, after(batches, device))


@pytest.mark.filterwarnings("error:gpuops")
def test_a_compiled_model_counts_and_keeps_its_gradient(device):
    running, batches = RunningHistogram(16, 2).to(device), [torch.randn(9, 2) * 10**step for step in range(3)]
    model = torch.compile(lambda x: (running(x) * 2).sum(), fullgraph=True)
    for batch in batches:
        input = batch.to(device, copy=True).requires_grad_()
        model(input).backward()
        assert (input.grad == 2).all()
    assert_same_bits(running.counts, after(batches, device, 16, 2).counts)
    assert running(input) is input


@pytest.mark.cuda
def test_a_cuda_graph_goes_on_counting():
    running, batches = RunningHistogram(16).cuda(), [torch.randn(999) * 10**step for step in range(3)]
    input, graph = torch.zeros(999, device="cuda"), torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        running(input)
    for batch in batches:
        input.copy_(batch)
        graph.replay()
    check_counts(running.counts, running.edges, batches)
    assert_same_state(running, after(batches, "cpu", 16))
    assert running.quantile(torch.tensor([-0.1, 1.1], device="cuda")).isnan().all()


@pytest.mark.parametrize("is_compiled", [False, True])
def test_threads_lose_no_count(device, is_compiled):
    """On a GPU each thread has its own stream. The range keeps growing, so bins merge while others count."""
    batches = [torch.randn(20_000).to(device) * 1.1**step for step in range(160)]
    running = RunningHistogram(64).to(device)
    count = torch.compile(running, fullgraph=True) if is_compiled else running
    count(batches[0])

    def count_share(thread):
        with torch.cuda.stream(torch.cuda.Stream()) if device == "cuda" else nullcontext():
            for batch in batches[1 + thread :: 4]:
                count(batch)

    torch.get_device_module(device).synchronize()
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(count_share, range(4)))
    torch.get_device_module(device).synchronize()
    check_counts(running.counts, running.edges, batches)
    assert_same_state(running, after(batches, device, 64))


def test_a_replica_of_data_parallel_counts_into_the_original(device):
    running, batch = RunningHistogram(8).to(device), torch.randn(50)
    replica = running._replicate_for_data_parallel()
    replica.counts = running.counts.clone()  # As DataParallel gives it a copy of each buffer.
    assert replica(batch) is batch
    check_counts(running.counts, running.edges, [batch])


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda module: pickle.loads(pickle.dumps(module))])
def test_a_copy_goes_on_alone(device, clone):
    batches = [torch.randn(99, 2), torch.randn(99, 2) * 1e5]
    original = after(batches[:1], device, 16, 2, octaves=40)
    cloned = clone(original)
    cloned(batches[1].to(device))
    assert_same_state(cloned, after(batches, device, 16, 2, octaves=40))
    assert_same_state(original, after(batches[:1], device, 16, 2, octaves=40))
    assert repr(cloned) == "RunningHistogram(bins=16, channels=2, dim=1, octaves=40)"


def test_an_exported_program_counts_into_its_state(device):
    batch = torch.randn(99, 2).to(device)
    program = torch.export.export(RunningHistogram(16, 2).to(device), (batch,)).run_decompositions().module()
    program(batch)
    assert_same_state(program, after([batch], device, 16, 2))


def test_bad_arguments():
    for name, value in [("bins", 1.5), ("bins", "9"), ("channels", True), ("dim", 0.0), ("octaves", [1])]:
        with pytest.raises(TypeError, match=f"RunningHistogram: {name} must be an int, got"):
            RunningHistogram(**{"channels": 2, name: value})
    for name, value in [("channels", -1), ("octaves", 0), ("octaves", 513)]:
        with pytest.raises(ValueError, match=f"RunningHistogram: {name} must be from"):
            RunningHistogram(**{name: value})
    assert RunningHistogram(np.int64(8), np.int32(2)).counts.shape == (2, 8)
    with pytest.raises(TypeError, match="input must be a tensor, got NoneType"):
        RunningHistogram(channels=1)(None)
    with pytest.raises(TypeError, match="input must be a dense"):
        RunningHistogram()(torch.ones(2).to_sparse())
    with pytest.raises(ValueError, match="input must be on the same device"):
        RunningHistogram().to("meta")(torch.ones(2))
    with pytest.raises(TypeError, match="q must be"):
        RunningHistogram().quantile("median")
    for q in (-0.1, [0.5, 99], np.array([np.nan]), torch.tensor(2)):
        with pytest.raises(ValueError, match="q must be from 0 to 1"):
            RunningHistogram().quantile(q)
    with pytest.raises(ValueError, match="bins must be from 2 to 8388608, got 1"):
        RunningHistogram(1)
    with pytest.raises(ValueError, match="channels must be an int if dim is given"):
        RunningHistogram(dim=0)
    with pytest.raises(ValueError, match=r"input must have size 1 in dimension 1, got \[2, 3\]"):
        RunningHistogram(channels=1)(torch.ones(2, 3))
