"""`--ablate` turns off the methods that an input takes, one at a time, and sums up what that costs."""

import contextlib

import pytest
import torch

import torch_gpuops
from benchmarks import __main__ as command
from benchmarks.ablation import measure, methods
from benchmarks.ablation.__main__ import main as summarize
from benchmarks.ablation.summary import summary
from benchmarks.case import Case, Row
from benchmarks.runs import Run


def test_a_method_is_off_only_within_its_block(device):
    keys = torch.randn(100, device=device)

    def served_without(method):
        with torch_gpuops.accelerate(device, only="sort", thresholds=False) as handle:
            with methods.without(method):
                keys.sort()
            keys.sort()
        return handle.report()["sort"][0]

    assert [served_without(name) for name in ("", "accelerate.ours", "accelerate.our")] == [2, 1, 2]


def test_only_the_methods_that_can_be_turned_off_are_listed():
    assert methods.taken_by(lambda: torch_gpuops.radix_sort(torch.randn(10))) == {"sort.compare_all"}
    assert methods.taken_by(lambda: torch_gpuops.radix_sort(torch.randn(300))) == set()  # "sort.by_digits"
    some = {"sort.compare_all", "sort.by_digits", "scan.tiny_rows", "unique.sort", "nn.RunningHistogram"}
    assert some & methods.in_sources("cpu") == {"sort.compare_all", "unique.sort"}
    assert some & methods.in_sources("cuda") == {"scan.tiny_rows", "unique.sort"}


@pytest.fixture
def blocks(monkeypatch):
    """Makes up methods and times. Lists the method that is off in each timed block."""
    times_ms, timed, off = {"": 20, "a.idle": 20, "a.slight": 22, "a.vital": 200}, [], [""]

    @contextlib.contextmanager
    def without(method):
        off[0] = method
        yield

    monkeypatch.setattr(methods, "without", without)
    monkeypatch.setattr(methods, "taken_by", lambda call: call())
    monkeypatch.setattr(measure, "mean_wall_ms", lambda *arguments: timed.append(off[0]) or times_ms[off[0]])
    return timed


def test_time_goes_to_the_wanted_methods_that_a_case_takes_and_most_to_those_in_doubt(blocks):
    ablation = measure.Ablation({"a.idle", "a.slight", "a.vital", "a.untaken", "a.needed"}, enough=5)
    case = Case("work", lambda: {"a.idle", "a.slight", "a.vital", "a.unwanted", "a.needed"}, pytest.fail)
    outcomes = ablation.measure(case, "cpu")["methods"]
    assert outcomes.pop("a.needed")["error"].startswith("KeyError")
    assert {name: (times["on_ms"], times["off_ms"]) for name, times in outcomes.items()} == {
        "a.idle": (20, 20),
        "a.slight": (20, 22),
        "a.vital": (20, 200),
    }
    assert [blocks.count(name) for name in outcomes] == [3, 10, 1]
    assert "a.vital" not in ablation.measure(case, "cpu")["methods"]


def test_the_summary_puts_a_method_with_its_greatest_gain():
    def result(work, **slowdowns):
        outcomes = {name: {"on_ms": 2, "off_ms": 2 * factor} for name, factor in slowdowns.items()}
        return {"row": "a/b", "work": work, "methods": outcomes}

    failed = {"row": "a/b", "work": "huge", "methods": {"needed": {"error": "out of memory"}}}
    results = [result("one", weak=1.14, rare=1), result("two", weak=0.9, rare=1.2, needed=1), failed]
    little, much, untaken = summary(results, {"weak", "rare", "needed", "dead"}).split("\n\n")
    assert little.splitlines()[1:] == [
        "  weak: 0.90x to 1.14x; 0 of 2 inputs slow down by 15% or more",
        "     1.14x  a/b: one: 2 ms, and 2.28 without",
    ]
    assert "rare: 1.00x to 1.20x; 1 of 2" in much and "fails  a/b: huge: out of memory" in much
    assert untaken.splitlines()[1:] == ["  dead"]


def test_the_command_ablates_rows_and_draws_and_its_file_gives_the_same_summary(
    device, tmp_path, monkeypatch, capsys
):
    keys = torch.randn(1000, 8, device=device)
    case = Case("short rows", lambda: torch_gpuops.radix_sort(keys), pytest.fail, clock="graph")
    monkeypatch.setattr(command, "all_rows", lambda: [Row("sort/short", device, lambda: iter([case]))])
    monkeypatch.setattr(command, "CPU_THREADS", torch.get_num_threads())
    monkeypatch.setattr(measure, "_EXPONENTS", {device: (12, 13)})
    path = str(tmp_path / "ablation.jsonl")
    with pytest.raises(SystemExit) as stop:
        command.main(
            ["sort", "survey/radix_sort", "--ablate", "--draws=2", "--device", device, "--json", path]
        )
    assert stop.value.code is None
    row, *draws = Run.read(tmp_path / "ablation.jsonl").results
    assert row["methods"] and all(times["on_ms"] > 0 < times["off_ms"] for times in row["methods"].values())
    assert [draw["work"][:3] for draw in draws] == ["#0:", "#1:"]
    printed = capsys.readouterr().out
    summarize([path])
    assert printed.startswith(capsys.readouterr().out) and all(name in printed for name in row["methods"])
