"""The survey repeats its draws, finds wrong results, and sums up rightly."""

from functools import partial

import pytest
import torch
from torch.utils._pytree import tree_leaves

import torch_gpuops
from benchmarks.distributions import DISTRIBUTIONS
from benchmarks.runs import Run
from benchmarks.survey.__main__ import main
from benchmarks.survey.draw import REALS, Draw
from benchmarks.survey.families import TORCH_CALLS, TWINS
from benchmarks.survey.torch_calls import TorchCall
from benchmarks.survey.trial import Trial, run_trial, summary
from benchmarks.survey.twins import Twins


@pytest.mark.parametrize("operator", TWINS)
def test_each_check_passes_our_result_and_fails_a_spoilt_one(device, operator):
    for seed in range(4):
        draw = Draw(f"{seed} {operator}", device, (12, 13))
        twins = TWINS[operator](draw)
        ours, theirs = twins.ours(), twins.theirs()
        assert twins.is_right(ours, theirs), str(draw)
        first = tree_leaves(ours)[0]
        if first.numel():
            first.copy_(first == 0)
            first[(0,) * first.dim()] += True if first.dtype == torch.bool else 77
            assert not twins.is_right(ours, theirs), str(draw)


@pytest.mark.parametrize("function", TORCH_CALLS)
def test_each_check_of_torchs_calls_passes_our_result_and_fails_a_spoilt_one(device, function):
    for seed in range(4):
        draw = Draw(f"{seed} {function}", device, (4, 12))
        drawn = TORCH_CALLS[function](draw)
        theirs = [result.clone() for result in tree_leaves(drawn.call())]
        with torch_gpuops.accelerate(device, only=function, thresholds=False):
            ours = tree_leaves(drawn.call())
        assert drawn.is_same(ours, theirs), str(draw)
        if ours[0].numel():
            ours[0].copy_(ours[0] == 0)
            ours[0][(0,) * ours[0].dim()] += True if ours[0].dtype == torch.bool else 77
            assert not drawn.is_same(ours, theirs), str(draw)


def test_a_trial_tells_served_calls_from_left_ones_and_compares_layouts(monkeypatch):
    def trial_of(call):
        monkeypatch.setitem(TORCH_CALLS, "sort", lambda draw: TorchCall(partial(call)))
        return run_trial("sort", 0, Draw("", "cpu", (4, 4)), is_accelerated=True)

    served, left = trial_of(torch.randperm(100_000).sort), trial_of(torch.randperm(3).sort)
    assert (served.is_left, served.error, left.is_left, left.error) == (False, None, True, None)
    layouts = iter([torch.zeros(2, 3), *[torch.zeros(3, 2).T] * 2])
    assert "layout" in trial_of(layouts.__next__).error


def test_a_draw_depends_on_its_seed_alone(device):
    (first, _), (other, _), (again, _) = (Draw(seed, device, (12, 14)).rows() for seed in "aba")
    assert first.equal(again) and first.shape != other.shape


def test_draws_cover_the_sizes_and_the_layouts():
    tensors = [Draw(str(seed), "cpu", (12, 14)).rows()[0] for seed in range(100)]
    assert all(2**10 < tensor.numel() <= 2**14 for tensor in tensors)
    assert {(tensor.dim(), tensor.is_contiguous()) for tensor in tensors} == {
        (rank, is_contiguous) for rank in (1, 2, 3) for is_contiguous in (False, True)
    }
    assert {tensor.dtype for tensor in tensors} == set(REALS)


@pytest.mark.parametrize("kind", DISTRIBUTIONS)
def test_each_distribution_is_finite_and_varies_in_every_dtype(device, kind):
    for dtype in set(REALS):
        values = DISTRIBUTIONS[kind](5000, dtype, device)
        assert values.dtype == dtype and values.isfinite().all() and values.min() < values.max()


def test_the_summary_has_the_mean_the_losses_the_failures_and_the_worst():
    trials = [Trial("sort", index, "keys", 1, ms) for index, ms in enumerate([8, 0.5, 2, 2])]
    lines = summary("sort", [*trials, Trial("sort", 4, "keys", error="wrong")], worst=1).splitlines()
    assert lines[0] == "sort: 5 draws, 1 failed; 2.00x torch by the geometric mean; 25.0% under 0.9x"
    assert [line.split()[0] for line in lines[1:]] == ["FAILED", "0.50x"] and "#1" in lines[2]


def test_the_summary_lists_the_gains_that_were_left_to_torch():
    left = [Trial("sort", index, "keys", 1, ms, is_left=True) for index, ms in enumerate([0.1, 4, 9])]
    lines = summary("sort", [*left, Trial("sort", 3, "keys", 1, 2)], worst=1).splitlines()
    assert lines[0].endswith("2.00x torch by the geometric mean; 0.0% under 0.9x")
    assert lines[2] == "  left to torch: 3, of which 2 would gain over 3x" and "9.00x" in lines[3]


def test_wrong_and_raising_draws_fail_the_run(monkeypatch, capsys):
    ones = torch.ones(3)
    monkeypatch.setitem(TWINS, "right", lambda draw: Twins(ones.clone, ones.clone))
    monkeypatch.setitem(TWINS, "wrong", lambda draw: Twins(ones.neg, ones.clone))
    monkeypatch.setitem(TWINS, "raises", lambda draw: Twins(lambda: ones[9], ones.clone))
    monkeypatch.setattr(torch, "set_num_threads", lambda count: None)
    with pytest.raises(SystemExit, match="4 of 6 draws failed"):
        main(["right", "wrong", "raises", "--device", "cpu", "--draws", "2"])
    output = capsys.readouterr().out
    assert "right: 2 draws, 0 failed" in output and "FAILED (IndexError" in output


def test_the_stored_summary_keeps_each_operator_of_both_kinds(tmp_path, monkeypatch):
    monkeypatch.setattr(torch, "set_num_threads", lambda count: None)
    options = ["--device", "cpu", "--draws", "3", "--largest", "12", "--summary", str(tmp_path / "summary")]
    main(["prefix_sum", *options])
    main(["cumsum", "--accelerate", "--seed", "5", *options])
    ours, accelerated = Run.read(tmp_path / "summary").results
    assert (ours["row"], ours["served"], ours["failed"]) == ("operators/prefix_sum", 3, 0)
    assert ours["mean"] >= ours["worst"]["speed_up"] > 0
    assert (accelerated["row"], accelerated["seed"], accelerated["draws"]) == ("accelerated/cumsum", 5, 3)
