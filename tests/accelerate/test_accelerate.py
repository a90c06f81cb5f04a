"""`accelerate`: its handle and report, and the ways of running torch under which it must not show."""

import copy
import threading

import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode

import torch_gpuops
from tests.support.accelerate import assert_equal, but_for_rounding, called, check, outcome_of, serving
from tests.support.processes import run_script
from torch_gpuops._accelerate import FUNCTIONS
from torch_gpuops._jit import cache
from torch_gpuops._methods import forcing

SERVED, LEFT = (1, 0), (0, 1)


def is_served(call):
    """By the methods that it takes, and so not by the report's word."""
    with forcing("accelerate.ours") as taken:
        call()
    return any(not method.startswith("accelerate.") for method in taken)


def test_importing_changes_nothing_and_the_handle_need_not_be_kept():
    script = """
        import gc, torch, torch_gpuops
        from torch_gpuops._methods import forcing
        x = torch.randn(100_000)
        assert "accelerate" not in open("/proc/self/maps").read()
        torch_gpuops.accelerate("cpu", only="sort")
        gc.collect()
        with forcing() as taken:
            x.sort()
        print(taken[0])
    """
    assert run_script(script) == "accelerate.ours\n"


def test_handles_nest_and_end_in_any_order(device):
    x = torch.randn(100, device=device)
    sort, topk = x.sort, lambda: x.topk(3)
    outer = torch_gpuops.accelerate(device, only=["sort"])
    inner = torch_gpuops.accelerate(device, only=["sort", "topk"])
    assert is_served(sort) and is_served(topk)
    inner.undo()
    inner.undo()
    assert is_served(sort) and not is_served(topk)
    with torch_gpuops.accelerate(device, only="sort") as last:
        outer.undo()
        assert is_served(sort)
    assert not is_served(sort)
    assert (outer.report(), last.report()) == ({"sort": (2, 0)}, {"sort": SERVED})
    assert inner.report() == {"sort": SERVED, "topk": SERVED}


def test_a_copy_of_a_handle_is_the_same_handle():
    x = torch.randn(100)
    handle = torch_gpuops.accelerate("cpu", only="sort")
    for each in (copy.copy(handle), copy.deepcopy(handle), handle):
        each.undo()
        assert not is_served(x.sort)
    with torch_gpuops.accelerate("cpu", only="sort"):
        assert is_served(x.sort)


def test_running_a_cell_twice_needs_one_undo():
    x = torch.randn(100)
    for _ in range(2):
        handle = torch_gpuops.accelerate("cpu", only="sort")
    assert is_served(x.sort)
    handle.undo()
    assert not is_served(x.sort)


def test_undo_all_ends_even_the_handles_that_were_dropped():
    x = torch.randn(100)
    torch_gpuops.accelerate("cpu", only="sort")
    torch_gpuops.accelerate("cpu", only="sort").undo()
    kept = torch_gpuops.accelerate("cpu", only="topk")
    assert is_served(x.sort)
    torch_gpuops.Acceleration.undo_all()
    assert not is_served(x.sort) and not is_served(lambda: x.topk(3))
    kept.undo()
    assert kept.report() == {"topk": (0, 0)}


def test_a_device_may_be_given_in_any_of_torchs_ways(device):
    x = torch.randn(100, device=device)
    for devices in (torch.device(device), f"{device}:0", x.device, [torch.device(device, 0), "cuda:1"]):
        with torch_gpuops.accelerate(devices, only="sort"):
            assert is_served(x.sort)


def test_the_thresholds_can_be_turned_off(device):
    x = torch.randn(9, device=device)
    with torch_gpuops.accelerate(device, only="histc") as outer:
        with torch_gpuops.accelerate(device, only="histc", thresholds=False):
            x.histc(2, -1, 1)
        x.histc(2, -1, 1)
    assert outer.report() == {"histc": (1, 1)}


def test_only_and_skip_tell_sort_from_the_functions_made_of_it(device):
    x = torch.randn(100, device=device)
    with torch_gpuops.accelerate(device, only=["argsort"]):
        assert is_served(x.argsort) and not is_served(x.sort) and not is_served(x.msort)
    with torch_gpuops.accelerate(device, skip=["argsort", "quantile"]) as handle:
        assert is_served(x.sort) and not is_served(x.argsort) and not is_served(lambda: x.quantile(0.5))
    assert set(handle.report()) == set(FUNCTIONS) - {"argsort", "quantile"}


def test_another_device_is_left_alone():
    with torch_gpuops.accelerate("cuda", only="sort") as handle:
        assert not is_served(torch.randn(100).sort)
    assert handle.report() == {"sort": (0, 0)}


@pytest.mark.parametrize("argument", ["devices", "only", "skip"])
def test_an_unknown_name_is_refused(argument):
    with pytest.raises(ValueError, match=f"{argument} must name some of .*, got 'sum'"):
        torch_gpuops.accelerate(**{argument: ["sum"]})


def test_the_report_gives_reasons(device):
    x = torch.randn(1 << 22, device=device)
    with torch_gpuops.accelerate(device) as handle:
        assert str(handle) == "none of the accelerated functions was called"
        x.topk(5)
        x[:9].histc(2, -1, 1)
        x[:9].histc(3, -1, 1)
        outcome_of(x[:9].cfloat().histc)
        x[torch.tensor([1], device=device)] = 0
    assert called(handle) == {"topk": SERVED, "histc": (0, 3)}
    assert [line.split(maxsplit=3) for line in str(handle).splitlines()[1:]] == [
        ["topk", "1", "0"],
        ["histc", "0", "3", "torch is as fast at this size: 2; dtype: 1"],
    ]


def test_a_failed_build_leaves_torch_as_it_was(tmp_path):
    script = """
        import torch, torch_gpuops
        before = torch._C._dispatch_dump("aten::sort.stable")
        try:
            torch_gpuops.accelerate()
        except torch_gpuops.BuildError as error:
            print(error)
        assert torch._C._dispatch_dump("aten::sort.stable") == before
    """
    assert "Install g++" in run_script(script, TORCH_GPUOPS_CACHE=tmp_path, CXX=tmp_path / "absent")


def test_each_function_lists_the_families_that_it_calls(device):
    """So that no build can start after `build_first`."""
    x, ids = torch.randn(3, 5000, device=device), torch.randint(9, [5000], device=device)
    calls = {
        "topk": lambda: x.topk(4999),
        "kthvalue": lambda: x.kthvalue(9),
        "nanmedian": lambda: x.nanmedian(1),
        "quantile": lambda: x.quantile(torch.rand(300, device=device)),
        "cumsum": lambda: x.cumsum(1),
        "masked_select": lambda: x.masked_select(x > 0),
        "unique": lambda: (ids.unique(return_inverse=True), x.unique(dim=1)),
        "unique_consecutive": lambda: (ids.unique_consecutive(), x.unique_consecutive(dim=1)),
        "bincount": ids.bincount,
        "repeat_interleave": lambda: torch.repeat_interleave(ids),
        "index_select": lambda: x.T.contiguous().index_select(0, ids),
        "scatter_reduce": lambda: x[0].scatter_reduce(0, ids, x[1], "amax"),
        "segment_reduce": lambda: torch.segment_reduce(x[0], "sum", offsets=ids.sort().values),
    }
    for function, call in calls.items():
        with serving(device, only=function) as handle, forcing() as taken:
            call()
        assert handle.report()[function][0] > 0
        families = {method.partition(".")[0] for method in taken} & {
            folder.name for folder, _ in cache._loaded
        }
        assert families <= {"accelerate", *FUNCTIONS[function]}


@pytest.mark.cuda
def test_cuda_is_not_started():
    script = """
        import os, torch, torch_gpuops
        handle = torch_gpuops.accelerate("cuda", only="topk")
        assert not torch.cuda.is_initialized()
        if os.fork() == 0:
            torch.randn(1 << 22, device="cuda").topk(5)
            print(handle.report(), flush=True)
            os._exit(0)
        os.wait()
    """
    assert run_script(script) == "{'topk': (1, 0)}\n"


def model(x):
    ordered = x.sort(dim=0, stable=True).values
    ranked = x.topk(5).values.cumsum(-1)
    return ordered, ranked, x.argsort(stable=True), x.quantile(0.3, 1), x.median(1).values, x.histc(10, -1, 1)


def test_inference_mode_and_autocast(device):
    x = torch.randn(7, 40, device=device)
    for context in (torch.inference_mode, lambda: torch.autocast(device, torch.bfloat16)):
        with context():
            report = check(device, lambda: model(x.clone()), but_for_rounding(10))
            assert report == dict.fromkeys(
                ["sort", "topk", "cumsum", "argsort", "quantile", "median", "histc"], SERVED
            )
            check(device, lambda: x.bfloat16().cumsum(1), but_for_rounding(40))


@pytest.mark.parametrize("mode", ["error", "warn"])
@pytest.mark.filterwarnings("ignore:.*deterministic")
def test_deterministic_mode_refuses_what_it_did(device, mode):
    x, ids = torch.randn(7, 40, device=device), torch.randint(9, [40], device=device)
    calls = [x.sort, x.histc, ids.bincount, lambda: x.median(1), lambda: x.kthvalue(3), lambda: x.cumsum(1)]
    torch.set_deterministic_debug_mode(mode)
    try:
        for call in [*calls, lambda: ids.bincount(x[0]), lambda: x[0].cumsum(0), x.median, x.nonzero]:
            assert check(device, call, but_for_rounding(40))
    finally:
        torch.set_deterministic_debug_mode("default")


def test_vmap_and_jacobians(device):
    x = torch.randn(3, 7, 40, device=device)
    assert (
        check(device, lambda: torch.vmap(lambda x: model(x)[:5])(x), but_for_rounding(10))["topk"] == SERVED
    )
    for jacobian in (torch.func.jacrev, torch.func.jacfwd):
        call = jacobian(lambda x: (x.sort().values.cumsum(0), x.quantile(0.3)))
        assert check(device, lambda call=call: call(x[0, 0]), but_for_rounding(10))["cumsum"][0] > 0


def test_a_dispatch_mode_sees_the_same_operators(device):
    class Recorder(TorchDispatchMode):
        def __torch_dispatch__(self, operator, types, args=(), kwargs=None):
            seen.append(operator)
            return operator(*args, **kwargs or {})

    x, seen = torch.randn(7, 40, device=device), []
    with Recorder():
        model(x)
    expected, seen = seen, []
    with serving(device) as handle, Recorder():
        model(x)
    assert seen == expected and called(handle)["topk"] == SERVED


def test_other_kinds_of_tensor_are_left_alone(device):
    x = torch.randn(7, 40, device=device)
    with serving(device) as handle:
        assert [result.device.type for result in model(x.to("meta"))[:3]] == ["meta"] * 3
    assert called(handle) == {}
    assert check(device, lambda: torch._neg_view(x).sort(stable=True)) == {"sort": SERVED}


@pytest.mark.parametrize("backend", ["aot_eager", "inductor"])
def test_compiled(device, backend):
    """Inductor calls torch's operators for these, and asserts their results' strides."""

    def program(x):
        return *x.T.sort(stable=True), *x.topk(5), x.argsort(stable=True), (x > 0).nonzero()

    x = torch.randn(700, 900, device=device)
    torch.compiler.reset()
    with serving(device) as handle, torch._dynamo.config.patch(capture_dynamic_output_shape_ops=True):
        results = torch.compile(program, backend=backend, fullgraph=True, dynamic=True)(x)
    assert_equal(results, program(x))
    assert {"sort", "topk", "nonzero"} <= set(called(handle))


def test_an_exported_program_has_torchs_operators():
    class Model(torch.nn.Module):
        def forward(self, x):
            return x.sort(dim=0), x.topk(5).values.cumsum(-1), x.argsort(stable=True), x.msort(), x.median(1)

    def graphs():
        program = torch.export.export(Model(), (torch.randn(7, 40),))
        return program.graph_module.code, program.run_decompositions({}).graph_module.code

    expected = graphs()
    with serving("cpu"):
        assert graphs() == expected


@pytest.mark.cuda
def test_a_graph_replays():
    x = torch.randn(7, 4000, device="cuda")
    repeats = torch.ones(50, dtype=torch.int64, device="cuda")

    def program():
        return *model(x), x.median(), x.nanquantile(0.2, 1), torch.repeat_interleave(repeats, output_size=50)

    graph = torch.cuda.CUDAGraph()
    with serving("cuda") as handle:
        with torch.cuda.graph(graph):
            results = program()
        x.histc(10, 5, 6)  # It would get the memory of the captured edges, if that had been freed.
    assert all(left == 0 for _, left in handle.report().values())
    x.normal_()
    graph.replay()
    but_for_rounding(20)(results, program())


@pytest.mark.cuda
def test_a_capture_that_torch_refuses_fails_alike():
    script = """
        import sys, torch
        from tests.support.accelerate import outcome_of, serving
        x = torch.randn(5000, device="cuda")
        with serving("cuda", only=sys.argv[1:]):
            torch.cuda.set_stream(torch.cuda.Stream())
            graph = torch.cuda.CUDAGraph()
            graph.capture_begin()
            print(type(outcome_of(x.nonzero)), flush=True)
            __import__("os")._exit(0)
    """
    assert "Error" in (error := run_script(script)) and run_script(script, "nonzero") == error


def test_threads(device):
    x = torch.randn(7, 400, device=device)
    expected, outcomes = model(x), []

    def work():
        outcomes.extend(outcome_of(lambda: model(x)) for _ in range(20))

    with serving(device) as handle:
        threads = [threading.Thread(target=work) for _ in range(4)]
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()
    for outcome in outcomes:
        but_for_rounding(20)(outcome, expected)
    assert set(called(handle).values()) == {(80, 0)}
