"""`accelerate` through `torch.compile` and Inductor. test_compiled_graphs.py has the pass's own cases."""

import pytest
import torch
from torch._dynamo.utils import counters
from torch._inductor.custom_graph_pass import CustomGraphPass

import torch_gpuops
from benchmarks.modes import deterministic
from tests.support.processes import run_script


@pytest.fixture(autouse=True)
def _new_compilations():
    torch.compiler.reset()


def convolve(x, weight, edges):
    return torch.zeros_like(x).index_add(0, edges[1], x[edges[0]] * weight[:, None])


def graph_of(device, nodes=20, edges=90):
    x, weight = torch.randn(nodes, 8, device=device), torch.randn(edges, device=device)
    return x, weight, torch.randint(nodes, (2, edges), device=device)


def with_gradients(function, x, weight, edges):
    x, weight = x.clone().requires_grad_(), weight.clone().requires_grad_()
    result = function(x, weight, edges)
    return result.clone(), [one.clone() for one in torch.autograd.grad(result.square().sum(), (x, weight))]


def rewriting(device, **options):
    return torch_gpuops.accelerate(device, only="compiled", thresholds=False, **options)


def assert_close(found, expected):
    torch.testing.assert_close(found, expected, rtol=1e-4, atol=1e-3)


def test_one_graph_trains_on_any_sizes_and_the_report_names_what_was_rewritten(device):
    compiled = torch.compile(convolve, fullgraph=True, dynamic=True)
    graphs = [graph_of(device), graph_of(device, 33, 500)]
    with rewriting(device, profile=True) as handle:
        for graph, stance in zip(graphs, ("default", "fail_on_recompile"), strict=True):
            with torch.compiler.set_stance(stance):
                assert_close(with_gradients(compiled, *graph), with_gradients(convolve, *graph))
    assert handle.report() == {"compiled": (4, 0)}
    assert f"index_put of x[ids] * weight, into float32[*, *]  {device}" in str(handle)


def test_the_caches_tell_graphs_apart_and_the_programs_own_pass_still_runs(device, tmp_path):
    seen = []

    class OwnPass(CustomGraphPass):
        def __call__(self, graph):
            seen.append("gpuops" in str(graph))

        def uuid(self):
            return str(tmp_path) + str(tmp_path.stat().st_mtime_ns)  # No earlier run has cached this graph.

    def compile_anew():
        torch.compiler.reset()
        with torch_gpuops.accelerate(device, skip="compiled"):
            assert_close(torch.compile(convolve)(*graph), convolve(*graph))

    graph = graph_of(device)
    with torch._inductor.config.patch(joint_custom_post_pass=OwnPass()):
        for _ in range(2):
            counters.clear()
            compile_anew()
            with rewriting(device) as handle:
                compile_anew()
            assert handle.report() == {"compiled": (1, 0)}
    assert seen == [False, True] and counters["aot_autograd"]["autograd_cache_hit"] == 2


def test_an_id_out_of_range_is_an_error_and_inductor_is_not_imported_early(device):
    script = """
        import os, sys, torch, torch_gpuops
        torch.set_num_threads(1)  # Inductor's error ends the process if it is raised among threads.
        handle = torch_gpuops.accelerate(sys.argv[1], only="compiled", thresholds=False)
        assert "torch._inductor" not in sys.modules
        add = torch.compile(lambda x, ids: torch.zeros(5, 8, device=x.device).index_add(0, ids, x))
        x, ids = torch.ones(3, 8, device=sys.argv[1]), torch.tensor([0, 4, 4], device=sys.argv[1])
        print(add(x, ids)[4, 0].item(), handle.report())
        try:
            add(x, ids + 1).cpu()
        except RuntimeError as error:
            print("out of bounds" in str(error) or "assert" in str(error), flush=True)
            os._exit(0)
    """
    assert run_script(script, device).endswith("2.0 {'compiled': (1, 0)}\nTrue\n")


def test_a_torch_that_lacks_a_hook_is_named_once_and_compiles_as_before():
    script = """
        import warnings, torch, torch_gpuops
        from torch._inductor import compile_fx
        from torch._inductor.fx_passes import joint_graph
        patterns = vars(joint_graph).pop("pass_patterns")
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            for _ in range(2):
                torch_gpuops.accelerate("cpu").undo()
            torch_gpuops.accelerate("cpu")
        print(len(caught), "pass_patterns" in str(caught[0].message), "gpuops" in str(patterns))
    """
    assert run_script(script) == "1 True False\n"


def test_a_package_of_aotinductor_has_none_of_our_operators():
    class Model(torch.nn.Module):
        def forward(self, *graph):
            return convolve(*graph)

    class GraphSeenError(Exception):
        pass

    def stop(graph):
        raise GraphSeenError("gpuops" in str(graph))

    graph = graph_of("cpu")
    module = torch.export.export(Model(), graph).module()
    with rewriting("cpu"), pytest.raises(GraphSeenError, match="False"):
        torch._inductor.aot_compile(module, graph, options={"joint_custom_post_pass": stop})


@pytest.mark.cuda
def test_cuda_graphs_follow_ids_that_change():
    compiled = torch.compile(convolve, mode="reduce-overhead")
    counters.clear()
    with rewriting("cuda") as handle:
        for _ in range(5):
            graph = graph_of("cuda", 300, 5000)
            torch.compiler.cudagraph_mark_step_begin()
            assert_close(with_gradients(compiled, *graph), with_gradients(convolve, *graph))
    # A replay calls no Python, and so is not counted.
    assert 0 < handle.report()["compiled"][0] < 10 and not counters["inductor"]["cudagraph_skips"]


@pytest.mark.cuda
def test_deterministic_mode_gives_the_same_bits():
    compiled, graph = torch.compile(convolve), graph_of("cuda", 300, 500_000)
    with deterministic(), rewriting("cuda") as handle:
        first, second = (with_gradients(compiled, *graph) for _ in range(2))
    torch.testing.assert_close(first, second, rtol=0, atol=0)
    assert handle.report() == {"compiled": (4, 0)}
