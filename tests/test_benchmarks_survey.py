"""The survey repeats its draws, finds wrong results, and sums up rightly."""

import pytest
import torch
from torch.utils._pytree import tree_leaves

from benchmarks.distributions import DISTRIBUTIONS
from benchmarks.survey.__main__ import main
from benchmarks.survey.draw import REALS, Draw
from benchmarks.survey.trial import Trial, summary
from benchmarks.survey.twins import TWINS, Twins


@pytest.mark.parametrize("operator", TWINS)
def test_each_check_passes_our_result_and_fails_a_spoilt_one(device, operator):
    for seed in range(4):
        draw = Draw(f"{seed} {operator}", device, 13)
        twins = TWINS[operator](draw)
        ours, theirs = twins.ours(), twins.theirs()
        assert twins.is_right(ours, theirs), str(draw)
        first = tree_leaves(ours)[0]
        if first.numel():
            first.copy_(first == 0)
            first[(0,) * first.dim()] += 77
            assert not twins.is_right(ours, theirs), str(draw)


def test_a_draw_depends_on_its_seed_alone(device):
    (first, _), (other, _), (again, _) = (Draw(seed, device, 14).rows() for seed in "aba")
    assert first.equal(again) and first.shape != other.shape


def test_draws_cover_the_sizes_and_the_layouts():
    tensors = [Draw(str(seed), "cpu", 14).rows()[0] for seed in range(100)]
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
