"""`accelerate` changes nothing in a process but what it is asked to, and builds no more than it needs."""

import shutil
import threading
import warnings

import pytest
import torch
from torch.fx.experimental.proxy_tensor import make_fx

from tests.support.accelerate import serving
from tests.support.processes import run_script
from torch_gpuops._accelerate import FUNCTIONS, native
from torch_gpuops._accelerate.options import Options
from torch_gpuops._jit import cache, toolchain
from torch_gpuops._jit.recipe import OVERRIDES, family_recipes
from torch_gpuops._torch_private import forget_kernels


@pytest.mark.parametrize("path", [None, "", "/a::/b"])
def test_the_process_is_as_it_was(path):
    script = """
        import multiprocessing, os, random, signal, sys, threading, warnings
        import torch, torch_gpuops

        def state():
            autograd = [torch._C._dispatch_has_kernel_for_dispatch_key("aten::msort", "AutogradCPU")]
            return {
                "environment": dict(os.environ),
                "start method": multiprocessing.get_start_method(allow_none=True),
                "settings": dict(multiprocessing.current_process()._config),
                "handlers": [signal.getsignal(number) for number in signal.valid_signals()],
                "threads": (threading.active_count(), torch.get_num_threads()),
                "random": (random.getstate(), torch.get_rng_state().tolist()),
                "python": (list(sys.path), list(sys.meta_path), list(warnings.filters), sys.excepthook),
                "kernels": autograd,
            }

        before = state()
        with torch_gpuops.accelerate("cpu", only=["sort", "cumsum"], build_first=True, profile=True):
            torch.arange(100_000.0).sort()
            print([name for name, now in state().items() if now != before[name]])
        print([name for name, now in state().items() if now != before[name]])
        multiprocessing.set_start_method("spawn")
    """
    assert run_script(script, PYTHONPATH=path) == "['environment', 'settings', 'kernels']\n[]\n"


COMPOSITES = {"argsort": (), "msort": (), "quantile.scalar": (0.5,), "nanquantile.scalar": (0.5,)}


@pytest.mark.filterwarnings("ignore:(?s).*Overriding a previously registered kernel")
@pytest.mark.parametrize("key", ["{}", "Autograd{}", "CompositeImplicitAutograd"])
@pytest.mark.parametrize("only", ["cumsum", None])
@pytest.mark.parametrize("is_registered_first", [True, False])
def test_another_librarys_kernel_is_called(device, key, only, is_registered_first):
    # A new composition takes the place of torch's kernel, so a stand-in that is on comes before it.
    names = ["argsort", "msort"] if key.startswith("Composite") and only is None else list(COMPOSITES)
    x, theirs = torch.randn(100, device=device), torch.tensor(-7)

    def register():
        for name in names:
            library.impl(name, lambda *_, **__: theirs.clone(), key.format(device.upper()))

    def are_called():
        return all(getattr(x, name.partition(".")[0])(*COMPOSITES[name]).tolist() == -7 for name in names)

    with torch.library._scoped_library("aten", "IMPL") as library:
        if is_registered_first:
            register()
        with serving(device, only=only):
            if not is_registered_first:
                register()
            assert are_called()
            with torch.inference_mode():
                assert key == "Autograd{}" or are_called()
        assert are_called()
    with serving(device) as handle:
        assert x.msort().equal(x.sort().values)
    assert handle.report()["msort"] == (1, 0)


def test_another_librarys_gradient_is_kept(device):
    x = torch.randn(100, device=device, requires_grad=True)
    with serving(device), torch.library._scoped_library("aten", "IMPL") as library, warnings.catch_warnings():
        warnings.simplefilter("ignore")
        library.impl("msort", lambda x: x.clone(), device.upper())
        library.impl("msort", lambda x: 3 * x, "Autograd")
        x.msort().sum().backward()
    assert x.grad.tolist() == [3] * 100


def test_a_function_that_was_traced_while_it_was_on_is_traced_alike_afterwards():
    """Tracers remember which kernel each operator has."""

    def trace():
        def gradient(x):
            return torch.autograd.grad(x.msort()[0], x)

        return make_fx(gradient, tracing_mode="symbolic")(torch.randn(9, requires_grad=True)).code

    expected = trace()
    with serving("cpu"):
        forget_kernels(torch.ops.aten.msort.default)  # As if this were its first trace.
        assert trace() == expected
    assert trace() == expected


def test_it_can_be_switched_while_other_threads_call():
    x, is_done, results = torch.randn(40), threading.Event(), set()

    def work():
        while not is_done.is_set():
            results.add((x.argsort()[0].item(), x.quantile(0.0).item()))

    thread = threading.Thread(target=work)
    thread.start()
    try:
        for _ in range(100):
            with serving("cpu"):
                x.msort()
    finally:
        is_done.set()
        thread.join()
    assert results == {(x.argmin().item(), x.min().item())}


def test_an_error_of_ours_reaches_the_program(tmp_path):
    (tmp_path / "faulty").mkdir()
    (tmp_path / "faulty/op.cpp").write_text("""
        #include <torch/library.h>
        void fail(const c10::OperatorHandle&, c10::Stack*) { TORCH_CHECK_VALUE(false, "a fault of ours"); }
        TORCH_LIBRARY_IMPL(gpuops, CPU, library) {
          library.impl("prefix_sum", torch::CppFunction::makeFromBoxedFunction<fail>());
        }
    """)
    script = """
        import sys, torch, torch_gpuops
        torch_gpuops.load_extension(sys.argv[1], "cpu")
        torch_gpuops.accelerate("cpu", thresholds=False)
        try:
            torch.ones(9).cumsum(0)
        except ValueError as error:
            print(error)
    """
    assert "a fault of ours" in run_script(script, tmp_path / "faulty")


def test_a_library_is_loaded_when_a_call_first_needs_it(device):
    script = """
        import re, sys, torch, torch_gpuops

        def show_loaded():
            maps = open("/proc/self/maps").read()
            print(*sorted(set(re.findall(r"/(\\w+)_(?:cpu|cuda)\\w*-\\w{16}-", maps))))

        handle = torch_gpuops.accelerate(thresholds=False)
        show_loaded()
        torch.ones(9, device=sys.argv[1]).cumsum(0)
        show_loaded()
        torch_gpuops.accelerate(sys.argv[1], only="nonzero", build_first=True)
        show_loaded()
        print(handle.report()["cumsum"])
    """
    assert run_script(script, device) == "accelerate\naccelerate scan\naccelerate compact scan\n(1, 0)\n"


def test_the_call_that_loads_a_library_is_like_any_other(device):
    """It passes through Python, where modes, subclasses and tracers could see it."""
    script = """
        import sys, torch, torch_gpuops
        from torch.fx.experimental.proxy_tensor import make_fx
        from tests.support.accelerate import assert_equal, called

        class Recorder(torch.overrides.TorchFunctionMode):
            def __torch_function__(self, function, types, args=(), kwargs=None):
                seen.append(function.__name__)
                return function(*args, **kwargs or {})

        class Subclass(torch.Tensor):
            pass

        def program():
            with Recorder():
                results = [x.sort()]
            results.append(torch.vmap(lambda row: row.cumsum(0))(ids.view(3, 33)))
            results.append(x.as_subclass(Subclass).topk(3).values.as_subclass(torch.Tensor))
            traced = make_fx(lambda ids: ids.nonzero())(ids)
            seen.append(traced.code)
            with torch.inference_mode():
                return *results, traced(ids), ids.unique(return_counts=True), ids.bincount()

        x, ids, seen = torch.randn(99, device=sys.argv[1]), torch.randint(9, [99], device=sys.argv[1]), []
        expected = program()
        seen_without_us, seen = seen, []
        with torch_gpuops.accelerate(thresholds=False) as handle:
            assert_equal(program(), expected)
        assert seen == seen_without_us, seen
        print(*(name for name, (served, _) in called(handle).items() if served))
    """
    assert run_script(script, device) == "sort topk cumsum nonzero unique bincount\n"


@pytest.mark.cuda
def test_a_library_may_first_be_needed_while_a_graph_is_captured():
    script = """
        import torch, torch_gpuops
        x, graph = torch.zeros(50, 999, dtype=torch.int64, device="cuda"), torch.cuda.CUDAGraph()
        with torch_gpuops.accelerate(thresholds=False) as handle, torch.cuda.graph(graph):
            sums = x.cumsum(1)[x[:3, 0]]
        x[:, 1:] = 1
        graph.replay()
        print(sums[:, -1].tolist(), handle.report()["cumsum"], handle.report()["x[mask]"])
    """
    assert run_script(script) == "[998, 998, 998] (1, 0) (0, 0)\n"


def test_a_missing_compiler_is_reported_at_once_unless_nothing_is_left_to_build(tmp_path):
    for library in cache.ensure_built(*family_recipes("scan", "cpu"), OVERRIDES):
        shutil.copy(library, tmp_path)
    script = """
        import torch_gpuops
        torch_gpuops.accelerate("cpu", only="cumsum")
        try:
            torch_gpuops.accelerate("cpu")
        except torch_gpuops.BuildError as error:
            print(error)
    """
    assert "Install g++" in run_script(script, TORCH_GPUOPS_CACHE=tmp_path, CXX=tmp_path / "absent")


@pytest.mark.parametrize(
    ("cores", "has_gpu", "program", "expected"),
    [
        (16, True, "def f(x): x.to('cuda:0').sort(); x.topk(1), x.median()", ["sort_cuda", "select_cuda"]),
        (16, True, "def f(x): x.cumsum(0)", ["scan_cpu"]),
        (16, False, "def f(x): x.cuda().cumsum(0)", ["scan_cpu"]),
        (4, False, "def f(x): x.unique().cumsum(0)", ["unique_cpu"]),
        (2, False, "def f(x): x.sort()", []),
        (16, True, "def f(x): x.cuda().sin()", []),
    ],
)
def test_a_first_start_builds_what_the_program_names(monkeypatch, cores, has_gpu, program, expected):
    monkeypatch.setattr(toolchain, "core_count", lambda: cores)
    monkeypatch.setattr(toolchain, "architectures_without_starting_cuda", lambda: ("sm_90",))
    monkeypatch.setattr(native, "has_gpu", lambda: has_gpu)
    options = Options(["cpu", "cuda"], list(FUNCTIONS), False, True, False)
    scope = {"__name__": "__main__", "guess": lambda: native.likely_recipes(options)}
    # In a thread, the stack does not hold pytest's own main module.
    thread = threading.Thread(target=exec, args=[f"{program}\nrecipes = guess()", scope])
    thread.start()
    thread.join()
    assert [f"{first.folder.name}_{first.backend}" for first, *_ in scope["recipes"]] == expected


def test_builds_in_parallel_all_run_or_stop_at_the_first_failure(monkeypatch):
    monkeypatch.setattr(cache, "core_count", lambda: 4)
    done, both_run, is_over = [], threading.Barrier(2, timeout=60), threading.Event()
    cache.for_each_in_parallel(lambda number: (both_run.wait(), done.append(number)), list(range(6)))
    assert sorted(done) == list(range(6))

    with pytest.raises(ZeroDivisionError):
        cache.for_each_in_parallel(
            lambda n: done.append(n) if n > 9 else is_over.wait(1 / n * 60), [0, 1, 10]
        )
    is_over.set()
    assert 10 not in done
