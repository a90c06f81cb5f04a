"""Each function under `accelerate` against the same call without it: values, layouts, `out=` and errors."""

import math
from functools import partial

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import torch_gpuops
from tests.support import FLOATS, laid_out, layouts, random_values, seeds
from tests.support.accelerate import (
    assert_equal,
    but_for_rounding,
    but_for_ties,
    called,
    check,
    serving,
)

NUMBERS = [torch.uint8, torch.int8, torch.int16, torch.int32, torch.int64, *FLOATS]
SERVED = (1, 0)


@st.composite
def inputs(draw, dtypes=NUMBERS, specials=(math.nan, math.inf, -math.inf, -0.0)):
    """A function of the device that makes a tensor with ties and special values, and a dimension."""
    torch.manual_seed(draw(seeds))
    shape = draw(st.lists(st.integers(1, 6), min_size=1, max_size=3))
    dim = draw(st.integers(-len(shape), len(shape) - 1))
    shape[dim] *= draw(st.sampled_from([1, 7, 300]))
    values = random_values(shape, draw(st.sampled_from(dtypes)), draw(st.sampled_from([3, 100])))
    if values.is_floating_point() and draw(st.booleans()):
        for special in specials:
            values[torch.rand(shape) < 0.05] = special
    layout = draw(layouts)
    return lambda device: (laid_out(values, layout, device), dim)


@given(inputs([*NUMBERS, torch.bool]), st.booleans())
def test_sorts(device, make, descending):
    x, dim = make(device)
    assert check(device, lambda: x.sort(dim=dim, descending=descending, stable=True)) == {"sort": SERVED}
    assert check(device, lambda: x.argsort(dim=dim, descending=descending, stable=True)) == {
        "argsort": SERVED
    }
    assert check(device, x.msort) == {"msort": SERVED}


def test_sort_of_an_expanded_or_permuted_tensor_has_torchs_strides(device):
    x = torch.randn(3, 4, 5, 6, device=device)
    for view in (
        x[:1].expand(3, 4, 5, 6),
        x.permute(2, 0, 3, 1),
        x.permute(0, 3, 1, 2)[:, ::2],
        x[:, :1, :, 2:],
    ):
        for dim in range(4):
            assert check(device, lambda view=view, dim=dim: view.sort(dim=dim, stable=True)) == {
                "sort": SERVED
            }


@given(inputs(), st.floats(0, 1), st.booleans(), st.booleans())
def test_selections(device, make, share, flag, is_sorted):
    x, dim = make(device)
    k = max(round(share * x.size(dim)), 1)
    assert check(device, lambda: x.topk(k, dim, flag, is_sorted), but_for_ties(x, dim, is_sorted)) == {
        "topk": SERVED
    }
    assert check(device, lambda: x.kthvalue(k, dim, flag), but_for_ties(x, dim)) == {"kthvalue": SERVED}
    for name in ("median", "nanmedian"):
        median = getattr(x, name)
        assert check(device, lambda median=median: median(dim, flag), but_for_ties(x, dim)) == {name: SERVED}
        assert check(device, median) == {name: SERVED}


@given(
    inputs([torch.float32, torch.float64]),
    st.sampled_from(["linear", "lower", "higher", "nearest", "midpoint"]),
    st.booleans(),
    st.booleans(),
)
def test_quantiles(device, make, interpolation, keepdim, is_flat):
    x, dim = make(device)
    levels = torch.tensor([0, 0.1, 0.3, 0.5, 0.7, 0.999, 1], dtype=x.dtype, device=device)
    for name in ("quantile", "nanquantile"):
        for q in (0.1, levels[2], levels):

            def call(name=name, q=q):
                return getattr(x, name)(q, None if is_flat else dim, keepdim, interpolation=interpolation)

            assert check(device, call) == {name: SERVED}


def test_a_quantile_that_needs_a_gradient_is_served_by_the_sort(device):
    x = torch.randn(5, 100, device=device, requires_grad=True)
    report = check(device, lambda: torch.autograd.grad(x.quantile(0.3, 1).sum(), x))
    # Later releases of torch select on the CPU, and have no sort to serve.
    assert report["quantile"] in ([SERVED, (0, 1)] if device == "cpu" else [SERVED]) and "sort" not in report


@given(inputs([*NUMBERS, torch.bool], specials=()), st.sampled_from([None, torch.int32, torch.float64]))
def test_cumsum(device, make, dtype):
    x, dim = make(device)
    compare = but_for_rounding(x.double().abs().sum(dim).max().item())
    assert check(device, lambda: x.cumsum(dim, dtype=dtype), compare) == {"cumsum": SERVED}
    check(device, lambda: x.clone().cumsum_(dim, dtype=dtype), compare)


@given(inputs([*NUMBERS, torch.bool]), st.sampled_from([0, 0.3, 1]), st.data())
def test_masks(device, make, share, data):
    x, _ = make(device)
    assert check(device, x.nonzero) == {"nonzero": SERVED}
    assert check(device, lambda: torch.where(x)) == {"nonzero": SERVED}
    mask = torch.rand(x.shape[: data.draw(st.integers(1, x.dim()))], device=device) < share
    report = check(device, lambda: x[mask])
    assert report["x[mask]"] == SERVED or (
        report["nonzero"] == SERVED and x.stride() != x.new_empty(x.shape).stride()
    )
    last = torch.rand(x.shape[-1], device=device) < share
    assert check(device, lambda: x.masked_select(last)) == {"masked_select": SERVED}


@given(inputs([*NUMBERS, torch.bool]), st.booleans(), st.booleans(), st.booleans())
def test_unique(device, make, inverse, counts, has_dim):
    x, dim = make(device)
    if has_dim and x.is_floating_point():
        x = x.nan_to_num(0)  # Slices that hold NaNs have no order in torch.
    for name in ("unique", "unique_consecutive"):

        def call(name=name):
            return getattr(x, name)(
                return_inverse=inverse, return_counts=counts, dim=dim if has_dim else None
            )

        assert check(device, call) == {name: SERVED}


@pytest.mark.parametrize(
    ("threads", "counts", "is_served"), [(1, False, False), (1, True, True), (2, False, True)]
)
def test_one_thread_leaves_the_bare_values_of_runs_to_torch(threads, counts, is_served, set_threads):
    set_threads(threads)
    call = partial(torch.randint(100, (2**18,)).unique_consecutive, return_counts=counts)
    expected = call()
    with torch_gpuops.accelerate("cpu", only="unique_consecutive") as handle:
        torch.testing.assert_close(call(), expected)
    assert called(handle) == {"unique_consecutive": (is_served, not is_served)}


@pytest.mark.parametrize("dtype", [torch.int32, torch.int64])
@pytest.mark.parametrize("most", [0, 3, 500])
def test_repeat_interleave(device, dtype, most):
    repeats = torch.randint(most + 1, [1000], dtype=dtype, device=device)
    for size in (None, int(repeats.sum())):
        report = check(device, lambda size=size: torch.repeat_interleave(repeats, output_size=size))
        assert report == {"repeat_interleave": SERVED}


@pytest.mark.parametrize("weight_dtype", [None, torch.float32, torch.float64, torch.float16, torch.int32])
@pytest.mark.parametrize("dtype", [torch.uint8, torch.int16, torch.int64])
def test_bincount(device, dtype, weight_dtype):
    ids = torch.randint(100, [6000], dtype=dtype, device=device)[::2]
    weights = torch.randint(9, ids.shape, device=device).to(weight_dtype) if weight_dtype else None
    for least in (0, 1000):
        assert check(device, lambda least=least: ids.bincount(weights, least)) == {"bincount": SERVED}


@given(
    st.sampled_from([torch.float32, torch.float64]),
    st.sampled_from([1, 3, 100, 256, 7777]),
    st.sampled_from([0, -1, 0.1, -3e-5, 1e4, -7e9]),
    st.sampled_from([1, 2, 0.7, 1e-3, 3e10]),
)
def test_histc_has_torchs_own_bins(device, dtype, bins, low, width):
    near = torch.linspace(low, low + width, bins + 1, dtype=dtype)
    values = [near, torch.tensor([math.nan, math.inf], dtype=dtype)]
    for towards in (-math.inf, math.inf):
        values.append(near)
        for _ in range(4):
            values.append(values[-1].nextafter(torch.tensor(towards, dtype=dtype)))
    x = torch.cat(values).to(device)
    if near[0] < near[-1]:  # Else torch divides by zero.
        assert check(device, lambda: x.histc(bins, low, low + width)) == {"histc": SERVED}
        assert check(device, lambda: x[: len(near)].histc(bins)) == {"histc": SERVED}


@pytest.mark.cuda
@pytest.mark.parametrize("dtype", [torch.int32, torch.int64])
@pytest.mark.parametrize("arguments", [(7, 0, 0), (64, 0, 63), (100, -5, 20), (13, -2.5, 40.5)])
def test_histc_of_integers(dtype, arguments):
    x = torch.randint(-20, 80, [5000], dtype=dtype, device="cuda")
    assert check("cuda", lambda: x.histc(*arguments)) == {"histc": SERVED}


def test_errors_are_torchs(device):
    x, ids = torch.randn(4, 50, device=device), torch.arange(-1, 50, device=device)
    calls = [
        lambda: x.sort(2),
        lambda: torch.sort(x, out=(x.new_empty(0), x.new_empty(0))),
        lambda: x.topk(51),
        lambda: torch.topk(x, 3, out=(x.new_empty(0), x.new_empty(0))),
        lambda: x.kthvalue(0),
        lambda: x.median(-3),
        lambda: x.quantile(1.5),
        lambda: x.quantile(0.5, interpolation="cubic"),
        lambda: x.quantile(x.new_zeros(2).double()),
        lambda: x.half().quantile(0.5),
        lambda: x.clone().cumsum_(0, dtype=torch.float64),
        lambda: torch.nonzero(x, out=x.new_empty(0)),
        lambda: x[ids > 0],
        lambda: x.masked_select(ids > 0),
        lambda: x.unique(dim=2),
        lambda: ids.bincount(),
        lambda: ids.abs().bincount(x[0]),
        lambda: ids.abs().bincount(minlength=-1),
        lambda: x.histc(0),
        lambda: x.histc(10, 2, 1),
        lambda: x.log().histc(),
        lambda: torch.repeat_interleave(ids.float()),
    ]
    if device == "cpu":  # On CUDA, they are device asserts.
        calls += [
            lambda: x.quantile(x.new_tensor([2])),
            lambda: torch.repeat_interleave(ids),
            lambda: torch.repeat_interleave(ids.abs(), output_size=3),
        ]
    for call in calls:
        check(device, call, lambda *_: pytest.fail("it raised nothing"))


def test_out_tensors_keep_their_memory_and_strides(device):
    x = torch.randn(6, 40, device=device)
    values, indices = torch.zeros(40, 12, device=device), torch.zeros(6, 40, dtype=torch.int64, device=device)
    with serving(device) as handle:
        torch.sort(x, out=(values[:, ::2].T, indices))
    assert called(handle) == {"sort": SERVED}
    assert_equal([values[:, ::2].T, indices], list(x.sort()))
    assert not values[:, 1::2].any()


def test_an_out_tensor_of_another_shape_is_resized_with_a_warning():
    x, out = torch.randn(6, 40), torch.zeros(3, dtype=torch.int64)
    with serving("cpu") as handle, pytest.warns(UserWarning, match="was resized"):
        torch.nonzero(x, out=out)
    assert called(handle) == {"nonzero": SERVED}
    assert out.stride() == x.nonzero().stride() and out.equal(x.nonzero())


def test_an_out_tensor_that_is_the_input_is_left_to_torch(device):
    x = torch.randn(100, device=device)

    def sort_in_place():
        values = x.clone()
        return torch.sort(values, out=(values, x.new_empty(0, dtype=torch.int64)))

    assert check(device, sort_in_place) == {"sort": (0, 1)}


def test_writing_moves_the_version(device):
    x, out = torch.randn(3, 50, device=device), torch.zeros(3, device=device)
    with serving(device) as handle:
        x.cumsum_(1)
        torch.quantile(x, 0.5, 1, out=out)
    assert called(handle) == {"quantile": SERVED, "cumsum": SERVED}
    assert x._version > 0 and out._version > 0


@pytest.mark.cuda
def test_histc_of_activations_is_served_from_a_million_values():
    x = torch.randn(64, 512, 7, 7, device="cuda").relu_()
    expected = x.histc(2048, 0, 5.3)
    with torch_gpuops.accelerate("cuda", only="histc") as handle:
        assert x.histc(2048, 0, 5.3).equal(expected)
    assert handle.report() == {"histc": SERVED}
