"""What the selection operators need beyond the tests of every operator: Python numbers, fakes and vmap."""

import pytest
import torch
from torch.utils._pytree import tree_map

from tests.operators import assert_same_results
from torch_gpuops import kthvalue, quantile, top_k_top_p, topk
from torch_gpuops._methods import forcing

pytestmark = pytest.mark.usefixtures("fresh_compiler")


NUMBERS = [(3, 0.1), (4, 0.3), (7, 0.45), (2, 0.2), (7, 0.05)]


def with_numbers(x, k, s):
    """`s` is also used in arithmetic, which is what makes a graph take it as an input."""
    x = x + s
    selections = topk(x, k).values, kthvalue(x, k).indices
    return *selections, quantile(x, 2 * s, 1), quantile(x, [s, 1 - s]), top_k_top_p(x, k, 2 * s)


def test_one_compiled_graph_serves_every_number(device):
    x = torch.randn(3, 40, device=device, dtype=torch.float64) / 4
    compiled = torch.compile(with_numbers, fullgraph=True, dynamic=True)
    for index, (k, s) in enumerate(NUMBERS):
        with torch.compiler.set_stance("fail_on_recompile" if index else "default"):
            assert_same_results(compiled(x, k, s), with_numbers(x, k, s))


@pytest.mark.cuda
def test_numbers_neither_wait_nor_stop_a_capture():
    x = torch.randn(3, 5000, device="cuda")
    with_numbers(x, 7, 0.3)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        results = with_numbers(x, 7, 0.3)
    with_numbers(x.normal_(), 2, 0.1)  # It may reuse the memory that held the numbers.
    graph.replay()
    assert_same_results(results, with_numbers(x, 7, 0.3))


@pytest.mark.cuda
def test_reduce_overhead_uses_graphs_with_numbers():
    compiled = torch.compile(lambda x: with_numbers(x, 7, 0.3), fullgraph=True, mode="reduce-overhead")
    counters = torch._dynamo.utils.counters["inductor"]
    skipped = counters["cudagraph_skips"]
    for _ in range(4):
        x = torch.randn(3, 5000, device="cuda")
        torch.compiler.cudagraph_mark_step_begin()
        assert_same_results(compiled(x), with_numbers(x, 7, 0.3))
    assert counters["cudagraph_skips"] == skipped


def test_numbers_are_exported_and_ignore_the_default_device(device):
    class Model(torch.nn.Module):
        def forward(self, x):
            return with_numbers(x, 7, 0.3)

    x = torch.randn(3, 40, device=device)
    expected = Model()(x)
    assert_same_results(torch.export.export(Model(), (x * 2,)).module()(x), expected)
    with torch.device("meta"):
        assert_same_results(Model()(x), expected)


def test_dim_may_be_an_argument_of_a_compiled_function(device):
    def along(x, dim):
        return topk(x, 2, dim), kthvalue(x, 2, dim), quantile(x, 0.5, dim)

    x = torch.randn(3, 4, 5, device=device)
    compiled = torch.compile(along, fullgraph=True, dynamic=True, backend="eager")
    for dim in (2, -2):
        assert_same_results(compiled(x, dim), along(x, dim))


def test_k_may_come_from_the_data(device):
    def best(x, k):
        return topk(x, k.item()).indices

    x = torch.tensor([1.0, 5, 3, 4], device=device)
    compiled = torch.compile(best, fullgraph=True, backend="aot_eager")
    assert [compiled(x, torch.tensor(k)).tolist() for k in (1, 3)] == [[1], [1, 3, 2]]


def test_vmap_makes_one_call(device):
    x, k = torch.randn(5, 3, 300, device=device), torch.randint(1, 9, [5, 3], device=device)
    for call in [
        lambda x, k: topk(x, 4, lengths=k[0]),
        lambda x, k: kthvalue(x, 2, 0),
        lambda x, k: quantile(x, [0.2, 0.7], keepdim=True, mask=k[:, None] > 2),
        lambda x, k: top_k_top_p(x, k[0], k[:, None] / 10),
        lambda x, k: top_k_top_p(x[0], k[:1], 0.8),
    ]:
        with forcing() as taken:
            results = torch.vmap(call)(x, k)
        assert len(taken) == len(set(taken))
        assert_same_results(results, tree_map(lambda *parts: torch.stack(parts), *map(call, x, k)))


def test_vmap_takes_0_dim_samples(device):
    values = torch.tensor([3.0, 1, 2], device=device)
    for call in [
        lambda x: topk(x, 1, lengths=x.long() - 1),
        lambda x: topk(x, 0),
        lambda x: kthvalue(x, 1),
        lambda x: kthvalue(x, 1, 0, True),
        lambda x: quantile(x, [0.1, 0.9], 0, True),
        lambda x: top_k_top_p(x, 1, x / 4),
    ]:
        expected = tree_map(lambda *parts: torch.stack(parts), *map(call, values))
        assert_same_results(torch.vmap(call)(values), expected)
