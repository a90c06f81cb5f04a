"""Every operator on 8 of the GPU's multiprocessors, in a real green context."""

import pytest
import torch

import torch_gpuops
from tests.operators import LARGE, SAMPLES, assert_same_results, each, tensors_in
from tests.support.green_contexts import each_way_into_a_green_context, on_green_stream

pytestmark = pytest.mark.cuda

# The blocks of these calls wait for each other, so all must be running at once.
COOPERATIVE = {
    "topk": lambda x: torch_gpuops.topk(x, 50),
    "topk of thousands": lambda x: torch_gpuops.topk(x, 5000),
    "kthvalue": lambda x: torch_gpuops.kthvalue(x, x.shape[1] // 3),
    "quantile": lambda x: torch_gpuops.quantile(x, [0.1, 0.5], -1),
    "top_k_top_p": lambda x: torch_gpuops.top_k_top_p(x, p=0.9),
    "unique slices": lambda x: torch_gpuops.unique(x.view(-1, 128).sign(), 0, return_inverse=True, size=9000),
}
each_cooperative_call = pytest.mark.parametrize("call", COOPERATIVE.values(), ids=COOPERATIVE)


@each_way_into_a_green_context
@each_cooperative_call
@pytest.mark.parametrize("shape", [(1, 1 << 22), (2, 1 << 20), (4, 1 << 17), (12, 1 << 20)], ids=str)
def test_long_rows(call, shape, in_green_context):
    rows = torch.randn(shape, device="cuda")
    with in_green_context():
        results = call(rows)
    assert_same_results(results, call(rows))


@each_cooperative_call
def test_a_graph_captured_on_a_green_stream(call):
    rows, graph = torch.randn(1, 1 << 22, device="cuda"), torch.cuda.CUDAGraph()
    call(rows)
    with on_green_stream() as stream:
        with torch.cuda.graph(graph, stream=stream):
            results = call(rows)
        rows.neg_()
        graph.replay()
    assert_same_results(results, call(rows))


@each_way_into_a_green_context
@each(SAMPLES)
def test_every_operator(sample, in_green_context):
    arguments = sample.arguments("cuda", LARGE)
    with in_green_context():
        results = sample(arguments)
    # Float sums are divided by the number of multiprocessors, and so round differently.
    for result, wanted in zip(tensors_in(results), tensors_in(sample(arguments)), strict=True):
        tolerance = sample.entry.device_tolerance(arguments, wanted.cpu())
        torch.testing.assert_close(result.cpu(), wanted.cpu(), rtol=0, atol=tolerance)
