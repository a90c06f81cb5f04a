"""Accuracy, special values, reproducible bits, and the ways in which reductions have failed elsewhere."""

import math
from math import inf, nan

import pytest
import torch

import torch_gpuops as g
from tests.support import FLOATS, assert_same_bits, random_bits
from tests.support.contracts import deterministic
from tests.support.reductions import OPS, assert_close, draw_ids
from torch_gpuops._methods import forcing


def one_group(input, op="sum"):
    """The results by key and by offsets."""
    ids = torch.zeros(len(input), dtype=torch.int32, device=input.device)
    return g.reduce_by_key(input, ids, 1, op)[0], g.ragged_reduce(input, [0, len(input)], op)[0]


@pytest.mark.parametrize("row", [(), (2,), (64,)], ids=str)
@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16], ids=str)
def test_sums_of_16_bit_floats_are_rounded_once(dtype, row, forced_device):
    ones = torch.ones(6_000, *row, dtype=dtype, device=forced_device)
    for op, input, expected in [("sum", ones, 6_000), ("mean", ones, 1), ("mean", ones * 1024, 1024)]:
        for result in one_group(input, op):
            assert_close(result, torch.full(row, expected, dtype=dtype))


def test_a_float32_sum_does_not_stall(forced_device):
    sums = one_group(torch.ones((), device=forced_device).expand(2**25))
    assert [one.item() for one in sums] == [2**25] * 2


@pytest.mark.parametrize(("entries", "width"), [(2**20, 1), (2**20, 4), (2**18, 1), (2**18, 4), (2**20, 32)])
def test_long_sums_are_as_accurate_as_torchs(entries, width, forced_device):
    device = forced_device
    entries = entries if device == "cuda" or width < 32 else entries // 16
    for input in (
        torch.rand(entries, width, device=device),
        torch.full([entries, width], 0.1, device=device),
    ):
        exact = input.sum(0, dtype=torch.float64)
        # torch's sum may be exact by luck, so it counts as at least half a unit in the last place off.
        torchs = max(((input.sum(0) - exact) / exact).abs().max().item(), 2**-24)
        errors = [((ours - exact) / exact).abs().max().item() for ours in one_group(input)]
        assert max(errors) <= 10 * torchs, f"by key and ragged: {errors}"


def test_a_maximum_does_not_start_from_0(forced_device):
    input = torch.tensor([-5.0, -2.0, -7.0], device=forced_device)
    for values, positions in (
        g.arg_reduce_by_key(input, [0, 0, 2], 3),
        g.ragged_arg_reduce(input, [0, 2, 2, 3]),
    ):
        assert (values.tolist(), positions.tolist()) == ([-2, -inf, -7], [1, -1, 2])
    assert g.reduce_by_key(input, [0, 0, 2], 3, "max").tolist() == [-2, -inf, -7]


def test_logsumexp_of_minus_infinity(forced_device):
    input = torch.tensor([-inf, -inf, -inf, 3], device=forced_device)
    assert g.reduce_by_key(input, [0, 0, 1, 1], 2, "logsumexp").tolist() == [-inf, 3]
    assert g.ragged_reduce(input, [0, 2, 4], "logsumexp").tolist() == [-inf, 3]


def test_a_softmax_does_not_overflow(forced_device):
    input = torch.tensor([900, 900, -900, -900 + math.log(3)], dtype=torch.float64, device=forced_device)
    for result in (g.softmax_by_key(input, [0, 0, 1, 1], 2), g.ragged_softmax(input, [0, 2, 4])):
        assert result.tolist() == pytest.approx([0.5, 0.5, 0.25, 0.75], rel=1e-12)
    # In float32, 900 + log(2) is too coarse to subtract.
    assert g.softmax_by_key(input.float()[:2], [0, 0], 1).tolist() == pytest.approx([0.5, 0.5], rel=3e-7)


@pytest.mark.parametrize("width", [1, 8])
@pytest.mark.parametrize("dtype", FLOATS, ids=str)
def test_nans_and_infinities_give_what_torch_gives(dtype, width, forced_device):
    triples = torch.cartesian_prod(*[torch.tensor([nan, inf, -inf, 0, 2], dtype=torch.float64)] * 3)
    groups = triples[..., None].expand(-1, -1, width)
    input, size = groups.flatten(0, 1).to(forced_device, dtype), len(groups)
    ids, offsets = torch.arange(3 * size).to(forced_device) // 3, 3 * torch.arange(size + 1).to(forced_device)
    for op in OPS:
        expected = getattr(torch, {"min": "amin", "max": "amax"}.get(op, op))(groups, 1).to(dtype)
        assert_close(g.reduce_by_key(input, ids, size, op), expected, op)
        assert_close(g.ragged_reduce(input, offsets, op), expected, op)
    for op in ("min", "max"):
        first = getattr(groups, op)(1).indices + 3 * torch.arange(size)[:, None]
        assert_close(g.arg_reduce_by_key(input, ids, size, op)[1], first)
        assert_close(g.ragged_arg_reduce(input, offsets, op)[1], first)
    for op, log in [("softmax", False), ("log_softmax", True)]:
        expected = getattr(groups, op)(1).flatten(0, 1).to(dtype)
        assert_close(g.softmax_by_key(input, ids, size, log=log), expected, op)
        assert_close(g.ragged_softmax(input, offsets, log=log), expected, op)


@pytest.mark.parametrize("width", [1, 4, 128])
def test_a_nan_reaches_its_own_group_and_no_other(width, forced_device):
    ids = draw_ids("sorted", 5_000, 7).to(forced_device)
    input = torch.ones(5_000, width, device=forced_device)
    input[2_500, 0] = nan
    for op in OPS:
        assert g.reduce_by_key(input, ids, 7, op).isnan().nonzero().tolist() == [[ids[2_500].item(), 0]], op


@pytest.mark.parametrize("width", [1, 8])
def test_entries_that_are_left_out_may_hold_anything(width, forced_device):
    input = torch.tensor([nan, 3, inf, nan], device=forced_device)[:, None].repeat(1, width)
    weight = torch.tensor([inf, 1, nan, nan], device=forced_device)
    for op in OPS:
        results = [
            g.reduce_by_key(input, [-1, 0, 1, 9], 1, op, weight=weight),
            g.reduce_by_key(input, [0] * 4, 1, op, gather=[-1, 1, 4, 9], weight=weight),
            g.ragged_reduce(input, [1, 2], op, weight=weight),
        ]
        assert torch.cat(results).unique().tolist() == [3], op
    assert g.softmax_by_key(input, [-1, 0, 1, 9], 1)[:, 0].tolist() == [0, 1, 0, 0]
    assert g.ragged_softmax(input, [1, 2], log=True)[:, 0].tolist() == [-inf, 0, -inf, -inf]


def test_subnormals_are_added(forced_device):
    tiny = torch.full([8, 4], 2.0**-140, device=forced_device)
    for input in (tiny, tiny[:, 0]):
        assert torch.stack(one_group(input)).unique().tolist() == [2.0**-137]


@pytest.mark.parametrize(("entries", "width"), [(100_001, 1), (30_001, 4), (3_001, 128)])
@pytest.mark.parametrize("kind", ["uniform", "zipf"])
def test_the_same_bits_on_every_run(kind, entries, width, device):
    input, weight = ((torch.randn(shape) * 4).exp().to(device) for shape in [(entries, width), (entries,)])
    ids, gather = (draw_ids(kind, entries, size).to(device) for size in (300, entries))
    offsets = torch.searchsorted(ids.sort().values, torch.arange(301, device=device))

    def by_key():
        rows = input.clone().requires_grad_()
        sums = g.reduce_by_key(rows, ids, 300, gather=gather, weight=weight)
        others = [g.reduce_by_key(input, ids, 300, op) for op in ("sum", "mean")]
        return [
            sums.detach(),
            *torch.autograd.grad(sums, rows, sums),
            *others,
            g.softmax_by_key(input.log(), ids, 300),
        ]

    def ragged():
        return [g.ragged_reduce(input, offsets, weight=weight), g.ragged_softmax(input.log(), offsets)]

    with forcing("reduce.atomic") as taken:
        runs = [ragged() for _ in range(3)]
        with deterministic():
            runs = [run + by_key() for run in runs]
    assert "reduce.atomic" not in taken
    for first, *others in zip(*runs, strict=True):
        for other in others:
            assert_same_bits(other, first)


def test_the_cpus_bits_do_not_depend_on_its_threads(set_threads):
    input, ids = (torch.randn(200_001, 2, dtype=torch.float64) * 4).exp(), draw_ids("zipf", 200_001, 300)
    results = []
    for threads in (1, 2, 5):
        set_threads(threads)
        results.append([g.reduce_by_key(input, ids, 300), g.ragged_reduce(input, [0, 7, 150_000, 200_001])])
    for first, *others in zip(*results, strict=True):
        for other in others:
            assert_same_bits(other, first)


def test_offsets_are_checked_on_the_host(device):
    input = torch.ones(5, device=device)
    for function in (g.ragged_reduce, g.ragged_arg_reduce, g.ragged_softmax):
        with pytest.raises(ValueError, match="offsets must not fall, got 2 after 3"):
            function(input, [0, 3, 2, 5])
        with pytest.raises(ValueError, match="offsets must be from 0 to 5, got 6"):
            function(input, [0, 6])
    assert g.ragged_reduce(input, [0, 7], gather=[1] * 7).tolist() == [7]
    with pytest.raises(ValueError, match="offsets must be from 0 to 2, got 3"):
        g.ragged_reduce(input, [0, 3], gather=[1, 1])


@pytest.mark.cuda
@pytest.mark.parametrize("width", [1, 4, 128])
@pytest.mark.parametrize("dtype", [torch.int32, torch.int64], ids=str)
def test_any_offsets_on_a_gpu_are_safe(dtype, width):
    """Memory on both sides of the input holds NaN, so a read outside it shows."""
    entries = 10_001
    input = torch.full([3, entries, width], nan, device="cuda")[1].fill_(1).requires_grad_()
    for count in (2, 50, 30_000):
        near = torch.randint(-entries, 2 * entries, [count])
        sawtooth = torch.arange(count) % 2 * entries
        for offsets in (
            random_bits([count], dtype),
            near,
            near.sort().values,
            near.sort(0, True).values,
            sawtooth,
        ):
            offsets = offsets.to("cuda", dtype)
            sums = g.ragged_reduce(input, offsets)
            (gradient,) = torch.autograd.grad(sums.sum(), input)
            g.ragged_softmax(input.detach(), offsets)
            g.ragged_arg_reduce(input.detach(), offsets)
            assert sums.shape == (count - 1, width)
            assert not sums.isnan().any()
            assert set(gradient.unique().tolist()) <= {0, 1}
