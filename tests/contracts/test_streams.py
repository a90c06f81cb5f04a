"""Every operator on CUDA streams and in CUDA graphs."""

import contextlib

import pytest
import torch

from tests.operators import (
    DYNAMIC_SAMPLES,
    LARGE,
    SAMPLES,
    SMALL,
    STATIC_SAMPLES,
    assert_same_results,
    each,
    map_tensors,
    tensors_in,
)
from tests.support.processes import run_script

pytestmark = pytest.mark.cuda
sides = pytest.mark.parametrize("side", [SMALL, LARGE])


def overwrite(arguments, new_arguments):
    for tensor, new in zip(tensors_in(arguments), tensors_in(new_arguments), strict=True):
        tensor.copy_(new)


def on_gpu(arguments):
    """A graph keeps what a tensor on the host held at the capture, as it keeps a number."""
    return [tensor for tensor in tensors_in(arguments) if tensor.is_cuda]


@contextlib.contextmanager
def waiting_forbidden():
    torch.cuda.set_sync_debug_mode("error")
    try:
        yield
    finally:
        torch.cuda.set_sync_debug_mode("default")


@sides
@each(STATIC_SAMPLES)
def test_a_graph_replays_on_new_data(sample, side):
    arguments = sample.arguments("cuda", side)
    sample(arguments)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        results = sample(arguments)
    for _ in range(3):
        overwrite(on_gpu(arguments), on_gpu(sample.arguments("cuda", side)))
        graph.replay()
        assert_same_results(results, sample(arguments))


@each(DYNAMIC_SAMPLES)
def test_a_capture_asks_for_a_size_and_survives(sample):
    arguments = sample.arguments("cuda")
    expected = sample(arguments | {"size": 5})
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        with pytest.raises(ValueError, match=f"gpuops.{sample.name}: size must be an int"):
            sample(arguments)
        results = sample(arguments | {"size": 5})
    graph.replay()
    assert_same_results(results, expected)


def test_the_very_first_call_may_be_captured():
    script = """
        import torch
        from tests.operators import LARGE, STATIC_SAMPLES, AllAtOnce, assert_same_results
        model = AllAtOnce(STATIC_SAMPLES)
        arguments = model.arguments("cuda", LARGE)
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph):
            results = model(arguments)
        graph.replay()
        assert_same_results(results, model(arguments))
        print(len(results))
    """
    assert int(run_script(script)) == len(STATIC_SAMPLES)


@sides
@each(SAMPLES)
def test_work_goes_to_the_current_stream(sample, side):
    """The input arrives late on a side stream. A kernel on any other stream would read the old one."""
    arguments, late = sample.arguments("cuda", side), sample.arguments("cuda", side)
    expected = sample(late)
    stream = torch.cuda.Stream()
    with torch.cuda.stream(stream):
        stream.wait_stream(torch.cuda.default_stream())
        sample(
            arguments
        )  # Fills the stream's memory pool: allocating from the driver could wait for the GPU.
        torch.cuda._sleep(20_000_000)
        overwrite(arguments, late)
        results = sample(arguments)
    stream.synchronize()
    assert_same_results(results, expected)


@each(SAMPLES)
def test_a_call_finishes_while_another_stream_fills_the_gpu(sample):
    arguments = sample.arguments("cuda", LARGE)
    expected = sample(arguments)
    matrix = torch.randn(4096, 4096, device="cuda")
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream(priority=-1)):
        for _ in range(8):
            matrix @ matrix
    results = [sample(arguments) for _ in range(4)]
    torch.cuda.synchronize()
    assert_same_results(results, [expected] * 4)


@sides
@each(SAMPLES)
def test_only_an_unknown_size_waits_for_the_gpu(sample, side):
    arguments = sample.arguments("cuda", side, "reversed dims")
    expected = sample(arguments)
    if sample.has_static_shape:
        with waiting_forbidden():
            results = sample(arguments)
        assert_same_results(results, expected)
    else:
        with waiting_forbidden(), pytest.raises(RuntimeError, match="synchronizing"):
            sample(arguments)


@each(SAMPLES)
def test_cuda_agrees_with_the_cpu(sample):
    arguments = sample.arguments("cuda", LARGE)
    expected = sample(map_tensors(torch.Tensor.cpu, arguments))
    for result, wanted in zip(tensors_in(sample(arguments)), tensors_in(expected), strict=True):
        tolerance = sample.entry.device_tolerance(arguments, wanted)
        torch.testing.assert_close(result.cpu(), wanted, rtol=0, atol=tolerance)


@pytest.mark.skipif(torch.cuda.device_count() < 2, reason="needs two GPUs")
@each(SAMPLES)
def test_a_call_runs_on_the_device_of_its_input(sample):
    arguments = sample.arguments("cuda:0", LARGE)
    results = sample(map_tensors(lambda tensor: tensor.to("cuda:1") if tensor.is_cuda else tensor, arguments))
    assert torch.cuda.current_device() == 0
    assert {result.device.index for result in tensors_in(results)} == {1}
    assert_same_results(results, sample(arguments))
