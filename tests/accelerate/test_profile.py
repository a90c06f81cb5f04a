"""`accelerate(profile=True)`: what it reports, and that a program cannot tell that it is being timed."""

import re
import time
import warnings

import pytest
import torch
from torch.utils.checkpoint import checkpoint

import torch_gpuops
from tests.support.accelerate import assert_equal, called, outcome_of
from torch_gpuops._accelerate.options import FUNCTIONS, Options
from torch_gpuops._accelerate.report import Report
from torch_gpuops._accelerate.tally import Calls, Reading


def program(device):
    """It has a call of every form, and returns all that it can see."""
    torch.manual_seed(1)
    x = torch.randn(5, 300, device=device, requires_grad=True)
    data, ids = x.detach(), torch.randint(9, [300], device=device)
    in_place, base = ids.clone(), torch.zeros(2, 300, dtype=torch.int64, device=device)
    outs, resized = (data.new_empty(0), ids.new_empty(0)), ids.new_zeros(7)
    with warnings.catch_warnings(record=True) as warned:
        warnings.simplefilter("always")
        in_place.cumsum_(0)
        torch.cumsum(ids, 0, out=base[1])
        torch.cumsum(ids, 0, out=resized)
        torch.topk(data, 3, out=outs)
    # A checkpoint ends its recomputation by raising in the last call, and a call that raises is not timed.
    checkpoint(lambda x: (x.msort()[0].sum() + x.quantile(0.3)).square(), x, use_reentrant=False).backward()
    results = [x.sort(), data.argsort(), data.quantile(0.2, 1), data[data > 0], ids.unique(), data.histc(5)]
    counters = torch.tensor([len(warned), in_place._version, base._version, outs[0]._version])
    return results, x.grad, in_place, base, resized, outs, counters, torch.rand(3, device=device)


@pytest.mark.parametrize("thresholds", [False, True])
def test_a_program_cannot_tell(device, thresholds):
    with torch_gpuops.accelerate(device, thresholds=thresholds) as unprofiled:
        expected = outcome_of(lambda: program(device))
    with torch_gpuops.accelerate(device, thresholds=thresholds, profile=True) as profiled:
        assert_equal(outcome_of(lambda: program(device)), expected)
    assert not isinstance(expected, Exception)
    assert profiled.report() == unprofiled.report() and unprofiled.times() == {}
    assert set(profiled.times()) == {name for name, (served, _) in profiled.report().items() if served}
    assert "not timed" not in str(profiled)


def test_each_way_is_timed_with_its_own_kernel(device):
    """Another kernel stands in for torch's, so that its time is known."""
    x, calls, pause = torch.randint(9, [777], device=device), [], 0.02

    def slow(x, *_, **__):
        calls.append(time.sleep(pause))
        return x.clone()

    with torch.library._scoped_library("aten", "IMPL") as library, warnings.catch_warnings():
        warnings.simplefilter("ignore")
        library.impl("bincount", slow, device.upper())
        with torch_gpuops.accelerate(device, only="bincount", thresholds=False, profile=True) as handle:
            results = [x.bincount() for _ in range(100)]
    assert all(result.equal(x.bincount()) for result in results)
    ours, torchs = handle.times()["bincount"]
    assert 0 < ours != torchs and torchs >= 99 * pause
    assert 6 <= len(calls) <= 50


def test_it_lists_the_calls_that_were_left(device):
    x = torch.randn(3, 7, device=device)
    with torch_gpuops.accelerate(device, only="histc", profile=True) as handle:
        x.histc(5, -1, 1), x.histc(5, -1, 1)
    row = rf"histc +2 +[\d.]+ .?s +{device} float32\[3, 7\], 5 +torch is as fast at this size"
    assert re.fullmatch(row, str(handle).splitlines()[-1])


def test_the_table():
    calls = [
        Calls("sort", "cuda", "served", "", 12, 0, 0),
        Calls("sort", "cuda", "served", "float32[9]", 10, 0.1, 0.4),
        Calls("sort", "cuda", "served", "float32[99]", 2, 0, 0),
        Calls("x[mask]", "cpu", "served", "", 1000, 0, 0),
        Calls("x[mask]", "cpu", "served", "int64[5]", 1000, 0.002, 0.001),
        Calls("topk", "cpu", "dtype", "", 4, 0, 0),
        Calls("topk", "cpu", "dtype", "uint16[3], 1", 3, 0, 0.000_01),
        Calls("topk", "cpu", "dtype", "uint16[8000], 1", 1, 0, 0.005),
    ]
    reading = Reading(dict(enumerate(calls)), wall_time=9, running_time=7, overhead=1)
    report = Report(Options(["cpu", "cuda"], list(FUNCTIONS), True, True, False), reading)
    assert str(report).splitlines() == [
        "function  served  left to torch  why",
        "sort          12              0",
        "topk           0              4  dtype: 4",
        "x[mask]    1,000              0",
        "",
        "function  served    ours   torch    saved",
        "sort          12  1.00 s  4.00 s   3.00 s  2 not timed",
        "x[mask]    1,000  2.00 s  1.00 s  -1.00 s  SLOWER: avoid it with --skip 'x[mask]'",
        "saved 2.00 s in all: 20.0% of the 10.00 s that the run would have taken",
        "",
        "slowest left to torch  calls     time  arguments, such as   why",
        "topk                       1   5.0 ms  cpu uint16[8000], 1  dtype",
        "topk                       3  30.0 us  cpu uint16[3], 1     dtype",
    ]


@pytest.mark.cuda
def test_nothing_is_timed_while_a_graph_is_captured():
    x, graph = torch.randn(13, 3001, device="cuda"), torch.cuda.CUDAGraph()
    with torch_gpuops.accelerate("cuda", thresholds=False, profile=True) as handle, torch.cuda.graph(graph):
        results = *x.sort(), *x.topk(5)
    assert called(handle) == {"sort": (1, 0), "topk": (1, 0)} and handle.times() == {}
    x.copy_(torch.randperm(x.numel()).view_as(x))
    graph.replay()
    assert_equal(results, (*x.sort(), *x.topk(5)))


@pytest.mark.cuda
def test_timing_on_a_side_stream_is_not_taken_for_a_wait_of_the_programs():
    x = torch.randn(40, 3001, device="cuda")
    x.sort(), torch_gpuops.radix_sort(x), torch.cuda.synchronize()
    with torch_gpuops.accelerate("cuda", profile=True) as handle, torch.cuda.stream(torch.cuda.Stream()):
        torch.cuda.set_sync_debug_mode("error")
        try:
            x.sort()
        finally:
            torch.cuda.set_sync_debug_mode("default")
    assert min(handle.times()["sort"]) > 0


@pytest.mark.cuda
def test_a_function_that_torch_lacks_goes_untimed():
    x = torch.randn(1234, device="cuda")
    with torch_gpuops.accelerate("cuda", only="histogram", profile=True) as handle:
        counts, _ = x.histogram(7)
    assert counts.sum() == 1234 and handle.report() == {"histogram": (1, 0)}
    assert handle.times() or "1 not timed" in str(handle)
