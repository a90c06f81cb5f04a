"""Every job of the benchmark gives one result in all its forms, and the report shows them all."""

import pytest
import torch
from torch.utils._pytree import tree_map

from benchmarks import runner
from benchmarks.case import ACCELERATED, Row
from benchmarks.jobs import SUBJECTS
from benchmarks.jobs.job import Job
from benchmarks.report.__main__ import main as report
from benchmarks.rows.jobs import case_of
from benchmarks.runs import Run
from torch_gpuops import accelerate

RECIPES = {f"{subject}-{i}": recipe for subject, own in SUBJECTS.items() for i, recipe in enumerate(own)}


@pytest.mark.parametrize("recipe", RECIPES.values(), ids=RECIPES)
def test_all_forms_of_a_job_agree_and_a_wrong_result_would_not(recipe, device):
    with torch.device(device):
        job = recipe(lambda size: round(size**0.5))
    case = case_of(job, device)
    result = case.ours()
    assert case.is_right(result)
    assert not case.is_right(
        tree_map(lambda part: 3 * part + 1, tuple(result) if isinstance(result, tuple) else result)
    )
    for name, peer in case.peers.items():
        with peer.setting():
            assert peer.is_right(peer()), name


def test_the_accelerated_peer_is_served_while_it_is_timed_and_a_wrong_way_is_left_out(device, monkeypatch):
    values, handles = torch.randn(5000, device=device), []
    monkeypatch.setattr(
        "benchmarks.rows.jobs.accelerate", lambda *on: handles.append(accelerate(*on)) or handles[-1]
    )
    job = Job("sort", {"sort": lambda: values.sort().values, "wrong": values.neg}, lambda: values.msort())
    (result,) = runner.measure(Row("jobs/test", device, lambda: iter([case_of(job, device)])))
    assert list(result["peers_ms"]) == ["torch", ACCELERATED]
    assert list(result["left_out"]) == ["torch: wrong", f"{ACCELERATED}: wrong"]
    assert handles[0].report()["sort"][0] > 1


def test_the_report_shows_each_job_the_means_and_the_losses(tmp_path):
    def timed(work, plain, accelerated, ours):
        peers = {"torch": plain, ACCELERATED: accelerated}
        return {"row": "jobs/point-clouds", "work": work, "ours_ms": ours, "peers_ms": peers}

    machine = {"hardware": "a test", "software": "none", "ceilings": {"read": 3000, "copy": 2000}}
    for device, results in {"cuda": [timed("won", 8, 2, 1), timed("lost", 1, 1, 2)], "cpu": []}.items():
        Run(machine, results).write(tmp_path / f"{device}.jsonl")
    report(["--results", str(tmp_path), "--docs", str(tmp_path)])
    page = "".join((tmp_path / name).read_text() for name in ("benchmarks.md", "benchmark-tables.md"))
    for expected in (
        "### Point clouds",
        "| won | 8.00 | 2.00 (4.00x) | 1.00 (8.00x) |",
        "| under `accelerate()` | 2.00x | 2.50x | 1.00x | 4.00x |",
        "| with our operators | 2.00x | 4.25x | **0.500x** | 8.00x |",
        "- lost: **0.500x** with our operators\n\n",
    ):
        assert expected in page
    assert page.count("| won |") == 1
