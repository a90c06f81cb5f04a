"""Every program agrees with itself at its toy size, wrong results fail, and the report shows them."""

import dataclasses
import math

import pytest
import torch
from torch import nn

from benchmarks import __main__ as command
from benchmarks.programs import PROGRAMS, measure
from benchmarks.programs.checks import Replay, difference
from benchmarks.programs.measure import Plan, measure_program, summary_of
from benchmarks.programs.program import Step, program, toy_size, training
from benchmarks.report.__main__ import main as report
from benchmarks.runs import Run
from torch_gpuops import accelerate

pytestmark = pytest.mark.filterwarnings("ignore")


def measured(setup, library="torch", **options):
    return measure_program(program("a test", library)(setup), Plan("cpu", toy_size, seconds=0, **options))


@pytest.mark.parametrize("one", PROGRAMS, ids=lambda one: one.name.removeprefix("programs/"))
def test_a_program_gives_the_same_result_with_every_call_served(one, device, monkeypatch):
    # TF32 would magnify a sum's last bit to a thousandth, and a toy's batch norms magnify that again.
    monkeypatch.setattr(torch.backends.cudnn, "allow_tf32", False)
    if reason := one.why_unavailable():
        pytest.skip(reason)
    with torch.device(device):
        replay = Replay(one.setup(toy_size))
    expected = replay()
    with accelerate(device, thresholds=False):
        found = replay()
    assert difference(expected, found) <= min(one.tolerance, 0.05 if device == "cuda" else 0.01)


def test_a_replay_puts_back_the_weights_the_buffers_and_the_seed():
    model, x = nn.Sequential(nn.Linear(4, 4), nn.BatchNorm1d(4), nn.Dropout()), torch.randn(9, 4)

    def loss():
        return model(x).square().sum() * model[1].num_batches_tracked

    step = training([model], loss, lambda parameters, lr: torch.optim.SGD(parameters, 0.1))
    replay = Replay(step)
    first = replay()
    assert difference(first, step.observe(step.run())) > 0.1 and difference(first, replay()) == 0


def test_the_difference_sees_each_tensor_but_not_mere_noise():
    large, small, noise = torch.full([4], 100.0), torch.full([4], 2.0), torch.full([4], 1e-9)
    assert difference([large, small], [large, small * 1.5]) == 0.5
    assert difference([large, noise], [large, -noise]) < 1e-8
    assert difference((large, noise), (large, -noise)) == 2
    assert difference({"hits": 4.0}, {"hits": 3.0}) == 0.25
    assert difference(torch.tensor([1, 2, 3, 4]), torch.tensor([1, 2, 3, 900])) == 0.25
    assert difference(small.to_sparse(), (2 * small).to_sparse()) == 1
    assert difference(small, small * math.nan) == difference(small, small[:2]) == math.inf
    assert difference(0 * small, 0 * small) == 0


def test_each_mode_is_checked_and_timed_and_the_calls_are_counted():
    modes = set()

    def sorting(size):
        values = torch.randn(size(10**9, 20_000))

        def run():
            modes.add(torch.are_deterministic_algorithms_enabled())
            return values.sort().values

        return Step(run)

    result = measured(sorting, operators=True)
    for mode in (result, result["deterministic"]):
        assert mode["calls"] == {"sort": (1, 0)} and mode["difference"] == 0
        assert mode["ours_ms"] > 0 and mode["peers_ms"]["torch"] > 0
    assert modes == {False, True} and not torch.are_deterministic_algorithms_enabled()
    ours, plain = result["operators_ms"]["ours"], result["operators_ms"]["torch"]
    assert "gpuops::radix_sort" in ours.keys() - plain.keys() and "sort" in plain
    assert "served: sort 1/1" in summary_of(result) and "error" not in result
    assert "deterministic" not in measured(sorting, deterministic=False)


def test_a_wrong_program_fails_and_one_that_lacks_a_library_is_left_out(monkeypatch):
    handles = []
    monkeypatch.setattr(measure, "accelerate", lambda on: handles.append(accelerate(on)) or handles[-1])

    def wrong(size):
        return Step(lambda: torch.full([3], 2.0 if handles else 1.0))

    def raising(size):
        return Step(lambda: 1 / 0)

    assert measured(wrong)["error"] == "the results differ by 1, and may by 0.05"
    assert "FAILED: ZeroDivisionError" in summary_of(measured(raising))
    left_out = measured(raising, "no_such_library")
    assert "error" not in left_out and "No module named 'no_such_library'" in summary_of(left_out)


def test_the_command_stores_and_prints_the_programs_that_are_named(tmp_path, monkeypatch, capsys):
    def on_the_cpu(one, plan):
        return measure_program(one, dataclasses.replace(plan, device="cpu", size=toy_size))

    monkeypatch.setattr(command, "measure_program", on_the_cpu)
    monkeypatch.setattr(command, "machine", lambda device: {"hardware": "a test", "software": "none"})
    monkeypatch.setattr(command, "CPU_THREADS", torch.get_num_threads())
    options = f"programs/two-tower --no-deterministic --seconds 0 --json {tmp_path / 'run.jsonl'}"
    assert len(command._time(command._parser().parse_args(options.split()), "cuda", pytest.fail)) == 1
    (result,) = Run.read(tmp_path / "run.jsonl").timed()
    assert (result["row"], result["turns"]) == ("programs/two-tower", 3) and "deterministic" not in result
    assert "default: torch" in capsys.readouterr().out


def test_the_report_shows_each_program_the_means_and_the_losses(tmp_path):
    def times(plain, ours):
        return {"ours_ms": ours, "peers_ms": {"torch": plain}, "calls": {"gather": [2, 0], "sort": [0, 1]}}

    programs = [
        {"row": "programs/gcn", "work": "won", "deterministic": times(30, 3)} | times(8, 1),
        {"row": "programs/gat", "work": "lost"} | times(1, 2),
        {"row": "programs/further/tabular", "work": "another"} | times(3, 1),
        {"row": "programs/gin", "work": "absent", "left_out": {"the program": "no PyG"}},
        {"row": "programs/nerf", "work": "wrong", "error": "the results differ"} | times(9, 1),
    ]
    machine = {"hardware": "a test", "software": "none", "ceilings": {"read": 3000, "copy": 2000}}
    for device, results in {"cuda": programs, "cpu": []}.items():
        Run(machine, results).write(tmp_path / f"{device}.jsonl")
    report(["--results", str(tmp_path), "--docs", str(tmp_path)])
    page = "".join((tmp_path / name).read_text() for name in ("benchmarks.md", "benchmark-tables.md"))
    for expected in (
        "| gcn | won | 8.00 | 1.00 (8.00x) | 30.0 | 3.00 (10.0x) | `gather` |",
        "| 2 programs | 2.00x | 4.25x | **0.500x** | 8.00x |\n| 1 further programs | 3.00x |",
        "These gain under 5%, or nothing: gat.",
        "| 1 programs | 10.0x |",
        "- lost: **0.500x**\n",
        "Left out of absent: the program (no PyG).",
        "**Failed** in wrong",
    ):
        assert expected in page
    assert page.count("| won |") == 1 and "| wrong |" not in page
