"""The details of a served call: its storage, strides and warnings, and its zeros and subnormals."""

import itertools
import warnings
from functools import partial

import pytest
import torch
from torch.utils._pytree import tree_leaves

from tests.support import FLOATS, assert_same_bits
from tests.support.accelerate import assert_equal, called, check, serving

SERVED = (1, 0)

# Each takes a tensor of at least two dimensions, and perhaps `out=`.
WITH_OUT = {
    "sort": partial(torch.sort, dim=0, stable=True),
    "msort": torch.msort,
    "topk": partial(torch.topk, k=1, dim=0),
    "kthvalue": partial(torch.kthvalue, k=1, dim=1),
    "median": partial(torch.median, dim=1),
    "nanmedian": partial(torch.nanmedian, dim=1),
    "quantile": partial(torch.quantile, q=0.3, dim=1),
    "cumsum": partial(torch.cumsum, dim=1),
    "nonzero": torch.nonzero,
    "masked_select": lambda x, **out: torch.masked_select(x, x > 2, **out),
    "histc": partial(torch.histc, bins=5),
}


def distinct_values(shape, device):
    """Small whole numbers, so that no result has ties or is rounded."""
    return torch.randperm(torch.Size(shape).numel()).view(shape).float().to(device)


def call_with(function, x, outs):
    return tree_leaves(WITH_OUT[function](x, out=tuple(outs) if len(outs) > 1 else outs[0]))


@pytest.mark.parametrize("function", WITH_OUT)
def test_an_empty_out_tensor_keeps_its_storage(device, function):
    x = distinct_values([6, 40], device)
    expected = tree_leaves(WITH_OUT[function](x))
    bases = [result.new_empty(0) for result in expected]
    outs = [base[:] for base in bases]
    with serving(device) as handle:
        call_with(function, x, outs)
    assert called(handle)[function] == SERVED
    assert_equal(
        [base.as_strided(out.shape, out.stride()) for base, out in zip(bases, outs, strict=True)], expected
    )


@pytest.mark.cuda
@pytest.mark.parametrize("function", WITH_OUT)
def test_an_empty_pinned_out_tensor_stays_pinned(function):
    x = distinct_values([6, 40], "cpu")
    expected = tree_leaves(WITH_OUT[function](x))
    outs = [torch.empty(0, dtype=result.dtype, pin_memory=True) for result in expected]
    with serving("cpu") as handle:
        assert_equal(call_with(function, x, outs), expected)
    assert called(handle)[function] == SERVED and all(out.is_pinned() for out in outs)


def observed(call):
    """A call's results, their exact layouts, and whether it warned."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        results = tree_leaves(call())
    layouts = [(x.shape, x.stride() if x.numel() else None, x.storage_offset()) for x in results]
    return results, layouts, bool(caught)


def assert_no_difference(device, call, note):
    expected, *seen = observed(call)
    with serving(device):
        results, *ours = observed(call)
    assert ours == seen, note
    assert_equal(results, expected)


@pytest.mark.parametrize("function", WITH_OUT)
def test_out_tensors_of_other_shapes_fare_as_in_torch(device, function):
    x = distinct_values([6, 40], device)
    like = tree_leaves(WITH_OUT[function](x))
    makers = {
        "one more dimension": lambda result: torch.zeros_like(result).unsqueeze(-1),
        "flat": lambda result: result.new_zeros(result.numel()),
        "empty, in two dimensions": lambda result: result.new_zeros(0, 3),
        "empty, at an offset": lambda result: result.new_zeros(5)[3:3],
    }
    for name, make in makers.items():
        assert_no_difference(device, lambda make=make: call_with(function, x, [*map(make, like)]), name)


def calls_along(x, dim):
    q = x.new_tensor([0.25, 0.5])
    for keepdim in (False, True):
        yield partial(x.kthvalue, 1, dim, keepdim)
        yield from (partial(median, dim, keepdim) for median in (x.median, x.nanmedian))
        for quantile, levels, along in itertools.product(
            (x.quantile, x.nanquantile), (0.5, q, q[:1]), (dim, None)
        ):
            for rule in ("linear", "nearest"):
                yield partial(quantile, levels, along, keepdim, interpolation=rule)
    yield from (partial(function, dim) for function in (x.sort, x.argsort, x.cumsum))
    yield partial(x.topk, 1, dim)
    for unique in (x.unique, x.unique_consecutive):
        yield from (
            partial(unique, return_inverse=True, return_counts=True, dim=along) for along in (dim, None)
        )
    yield x.add(1).nonzero
    yield partial(x.masked_select, x >= 0)
    for count in (1, x.numel()):
        mask = (torch.arange(x.shape[: dim + 1].numel(), device=x.device) < count).view(x.shape[: dim + 1])
        yield partial(x.__getitem__, mask)


@pytest.mark.parametrize("shape", [[1], [1, 5], [5, 1], [1, 1, 4], [3, 1, 4], [3, 4, 1], [1, 3, 1]], ids=str)
def test_dimensions_of_size_one_have_torchs_strides(device, shape):
    values = distinct_values(shape, device)
    odd_strides = [stride if size > 1 else 7 for size, stride in zip(shape, values.stride(), strict=True)]
    for x in (values, values.permute(*reversed(range(len(shape)))), values.as_strided(shape, odd_strides)):
        for dim in range(x.dim()):
            for call in calls_along(x, dim):
                assert_no_difference(device, call, f"strides {x.stride()}: {call}")


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
@pytest.mark.parametrize("zero", [-0.0, 0.0])
def test_a_selected_zero_keeps_its_sign(device, dtype, zero):
    x = torch.tensor([-2, 3, *[zero] * 5], dtype=dtype, device=device).repeat(3, 1)
    with_nan = torch.cat([x, torch.full_like(x[:, :1], torch.nan)], 1)
    calls = [x.median, with_nan.nanmedian, lambda: x.median(1).values, lambda: with_nan.nanmedian(1).values]
    if dtype in (torch.float32, torch.float64):
        q = x.new_tensor([0, 0.3, 0.45, 1])
        for rule, dim in itertools.product(["linear", "lower", "nearest", "midpoint"], [1, None]):
            calls += [partial(f, q, dim, interpolation=rule) for f in (x.quantile, with_nan.nanquantile)]
    for call in calls:
        report = check(device, call, lambda ours, torchs: assert_same_bits(*ours, *torchs))
        assert list(report.values()) == [SERVED]


@pytest.fixture
def flushing():
    if not torch.set_flush_denormal(True):
        pytest.skip("this CPU cannot flush subnormals")
    yield
    torch.set_flush_denormal(False)


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float32, torch.float64], ids=str)
def test_subnormals_are_flushed_where_torch_flushes_them(device, flushing, dtype):
    bits = {2: torch.int16, 4: torch.int32, 8: torch.int64}[dtype.itemsize]
    x = torch.tensor([3, 0, 1, 1, 2, 0], dtype=bits, device=device).view(dtype)
    calls = [
        x.nonzero,
        partial(x.argsort, stable=True),
        partial(x.cumsum, 0),
        x.median,
        x.unique,
        x.unique_consecutive,
    ]
    if dtype != torch.bfloat16:
        calls += [partial(x.histc, 2, -1, 1), partial(x.quantile, 0.9, interpolation="higher")]
    for call in calls:
        check(device, call, lambda ours, torchs: assert_same_bits(*ours, *torchs))


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64], ids=str)
@pytest.mark.parametrize("value", [0, 0.1, -7, 2**22, 2**23 + 1, 2**24, -(2**24), 2**25, 2**53, 1e30])
def test_histc_of_a_constant(device, dtype, value):
    x = torch.full([100], value, dtype=dtype, device=device)
    for bins in (2, 3, 100):
        check(device, partial(x.histc, bins))


def test_slices_that_hold_nans_keep_torchs_order_on_the_cpu():
    x = torch.tensor([torch.nan, 2, 2, torch.nan, 1])
    assert check("cpu", partial(x.unique, return_inverse=True, dim=0)) == {"unique": (0, 1)}
    infinities = torch.tensor([torch.inf, 2, -torch.inf])  # Their sum is NaN too.
    assert check("cpu", partial(infinities.unique, dim=0)) == {"unique": SERVED}


@pytest.mark.parametrize("k", [500, 5000])
def test_an_unsorted_topk_has_the_same_order_on_every_run(device, k):
    x = torch.randn(64, 70_000, device=device)
    with serving(device) as handle:
        first, *others = (x.topk(k, sorted=False).indices for _ in range(4))
    assert called(handle) == {"topk": (4, 0)} and all(first.equal(other) for other in others)
