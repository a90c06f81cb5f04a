"""The typed functions give the true gradient, or raise in the backward pass. None is ever lost silently."""

import math

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.autograd import forward_ad, gradcheck, gradgradcheck
from torchvision.transforms import v2

import torch_gpuops as g
from tests.image.gradient_cases import blur
from tests.operators import SAMPLES, assert_same_results, each, map_tensors, tensors_in
from tests.rank.gradient_cases import rank_filter
from tests.support import FLOATS, assert_same_bits, laid_out, layouts, random_values, seeds
from tests.support.contracts import deterministic, with_each_tensor
from tests.support.gradients import each_case, gradients_of, listed
from torch_gpuops import transforms

CASES, WITHOUT_GRADIENT = listed("CASES"), set(listed("WITHOUT_GRADIENT"))


def as_tuple(function):
    return lambda *inputs: tuple(tensors_in(function(*inputs)))


def test_every_function_is_checked_or_known_to_have_no_gradient():
    def has_float_result(sample):
        return any(result.is_floating_point() for result in tensors_in(sample(sample.arguments("cpu"))))

    checked = {case.name.partition("-")[0] for case in CASES}
    assert {sample.name for sample in SAMPLES if has_float_result(sample)} <= checked | WITHOUT_GRADIENT


@each_case(CASES)
def test_the_gradient_is_torchs(case, device):
    inputs = case.inputs(device)
    torch.testing.assert_close(gradients_of(case.ours, inputs), gradients_of(case.torchs, inputs))


@each_case(CASES)
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16], ids=str)
def test_narrow_floats_keep_their_results_and_get_a_rounded_gradient(case, dtype, device):
    inputs = case.inputs(device, dtype)
    results, gradients = gradients_of(case.ours, inputs)
    with torch.no_grad(), deterministic():
        torch.testing.assert_close(results, tensors_in(case.ours(*inputs)))
    _, exact = gradients_of(case.ours, [one.detach().double().requires_grad_() for one in inputs])
    tolerance = 32 * torch.finfo(dtype).eps
    torch.testing.assert_close(gradients, exact, check_dtype=False, rtol=tolerance, atol=tolerance / 4)


@each_case(CASES)
def test_gradcheck(case, device):
    """It also checks forward mode, batched gradients, and results that the loss does not use."""
    assert gradcheck(
        as_tuple(case.ours), case.inputs(device), check_forward_ad=True, nondet_tol=1e-12, fast_mode=True
    )


@each_case(CASES)
def test_gradgradcheck(case, device):
    def squares(*inputs):
        return tuple(result.square() for result in tensors_in(case.ours(*inputs)))

    assert gradgradcheck(squares, case.inputs(device), nondet_tol=1e-12, fast_mode=True)


@each_case([case for case in CASES if not case.waits])
@pytest.mark.filterwarnings("ignore:There is a performance drop")
def test_the_transforms_of_torch_func(case, device):
    def loss_of(function):
        return lambda *inputs: sum(result.sin().sum() for result in tensors_in(function(*inputs)))

    ours, torchs, inputs = loss_of(case.ours), loss_of(case.torchs), case.inputs(device)
    batch = [torch.stack(both) for both in zip(inputs, case.inputs(device), strict=True)]
    expected = torch.stack([torch.func.grad(torchs)(*sample) for sample in zip(*batch, strict=True)])
    torch.testing.assert_close(torch.vmap(torch.func.grad(ours))(*batch), expected)
    # Inside vmap, a tensor does not say that it requires grad.
    torch.testing.assert_close(torch.autograd.grad(torch.vmap(ours)(*batch).sum(), batch[0])[0], expected)
    hessian = torch.func.hessian(torchs)(*inputs)
    torch.testing.assert_close(torch.func.hessian(ours)(*inputs), hessian)
    torch.testing.assert_close(torch.func.jacfwd(torch.func.jacfwd(ours))(*inputs), hessian)


@each(SAMPLES)
def test_no_gradient_is_lost_silently(sample, device):
    def tracked(tensor):
        return tensor.clone().requires_grad_(tensor.is_floating_point())

    arguments = sample.arguments(device)
    expected = sample(arguments)
    for name, changed in with_each_tensor(arguments, tracked):
        results = sample(changed)
        assert_same_results(map_tensors(torch.Tensor.detach, results), expected)
        inputs = [tensor for tensor in tensors_in(changed) if tensor.requires_grad]
        floats = [result for result in tensors_in(results) if result.is_floating_point()]
        if not inputs or not floats or name in sample.entry.without_gradient:
            continue
        loss = sum(result.nan_to_num(neginf=0).sum() for result in floats)
        if sample.name in WITHOUT_GRADIENT:
            with pytest.raises(RuntimeError, match=rf"gpuops\.{sample.name} has no gradient.*detach\(\)"):
                loss.backward()
        else:
            assert [one.shape for one in torch.autograd.grad(loss, inputs)] == [one.shape for one in inputs]


def test_forward_mode_raises_only_where_a_tangent_would_be_lost(device):
    image = torch.rand(1, 4, 4, device=device)
    with forward_ad.dual_level():
        dual = forward_ad.make_dual(image, torch.ones_like(image))
        assert forward_ad.unpack_dual(g.prefix_sum(dual)).tangent[0, 0].tolist() == [1, 2, 3, 4]
        assert forward_ad.unpack_dual(g.equalize(image)).tangent is None
        assert g.histogram(dual, 2).sum() == 16
        assert g.prefix_sum(dual + 1, dtype=torch.int32)[0, 0].tolist() == [1, 2, 3, 4]
        with pytest.raises(RuntimeError, match="equalize has no gradient"):
            g.equalize(dual)


def test_integer_results_of_a_function_without_a_gradient_can_be_used(device):
    scores = torch.tensor([3.0, 1.0, 3.0], device=device, requires_grad=True)
    found = g.unique(scores, return_inverse=True, return_counts=True)
    (scores / found.counts[found.inverse]).sum().backward()
    assert scores.grad.tolist() == [0.5, 1, 0.5]


def test_a_tensor_that_would_be_read_as_a_number_is_refused(device):
    image, number = torch.rand(1, 4, 4, device=device), torch.tensor(0.5, requires_grad=True)
    for call in [
        lambda: g.gaussian_blur(image, 3, (number, number)),
        lambda: g.quantile(image, [number, 0.7]),
        lambda: g.compact_if(image, "gt", 0, size=20, fill=number),
    ]:
        with pytest.raises(TypeError, match=r"got a tensor that requires grad\. Call detach\(\)"):
            call()
        with torch.no_grad():
            call()


def test_a_result_may_be_changed_in_place(device):
    image = torch.rand(3, 4, 4, device=device, requires_grad=True)
    calls = [g.prefix_sum, g.median_filter, g.rgb_to_grayscale, lambda x: g.topk(x, 2).values]
    for call in [*calls, lambda x: g.gaussian_blur(x, 3), lambda x: g.top_k_top_p(x, 4)]:
        once, twice = (torch.autograd.grad(call(image).mul_(factor).sum(), image)[0] for factor in (1, 2))
        torch.testing.assert_close(2 * once, twice)


def test_a_saved_tensor_that_changes_is_noticed(device):
    values, mask = torch.ones(3, device=device, requires_grad=True), torch.ones(3, device=device).bool()
    kept, _ = g.compact(values, mask)
    mask.zero_()
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        kept.sum().backward()


def test_empty_inputs_and_results(device):
    rows, image = (torch.rand(shape, device=device, requires_grad=True) for shape in [(3, 0), (2, 0, 4)])
    full = torch.rand(3, device=device, requires_grad=True)
    ids = torch.zeros(3, 0, dtype=torch.int64, device=device)
    calls = [
        (rows, [g.prefix_sum, g.radix_sort_keys, lambda x: g.quantile(x, 0.5, 1)]),
        (rows, [lambda x: g.bincount(ids, 2, weight=x), lambda x: g.histogram(ids, 2, dim=1, weight=x)]),
        (image, [g.median_filter, lambda x: g.gaussian_blur(x, 3)]),
        (full, [lambda x: g.topk(x, 0).values, lambda x: g.compact_if(x, "gt", 2)[0]]),
        (full, [lambda x: g.quantile(x, 0.5, mask=x > 2), lambda x: g.quantile(x, [])]),
    ]
    for input, functions in calls:
        for function in functions:
            assert_same_bits(torch.autograd.grad(function(input).sum(), input)[0], torch.zeros_like(input))


@given(seeds, st.sampled_from(FLOATS), layouts, st.integers(0, 2))
def test_ties_send_the_gradient_where_a_stable_sort_does(device, seed, dtype, layout, dim):
    torch.manual_seed(seed)
    shape = torch.randint(1, 40, [3]).tolist()
    values = laid_out(random_values(shape, dtype, 6).round(), layout, device).requires_grad_()
    k = shape[dim] // 2 + 1

    def ordered(x, descending):
        return x.sort(dim=dim, descending=descending, stable=True).values

    for ours, torchs in [
        (lambda x: g.radix_sort(x, dim, True)[0], lambda x: ordered(x, True)),
        (lambda x: g.topk(x, k, dim).values, lambda x: ordered(x, True).narrow(dim, 0, k)),
        (lambda x: g.kthvalue(x, k, dim).values, lambda x: ordered(x, False).select(dim, k - 1)),
        (
            lambda x: g.quantile(x, 0.5, dim, interpolation="higher"),
            lambda x: ordered(x, False).select(dim, k - 1),
        ),
    ]:
        on_cpu = values.detach().cpu().requires_grad_()
        assert_same_bits(gradients_of(ours, [values])[1][0], gradients_of(torchs, [on_cpu])[1][0] + 0)


@given(seeds, st.sampled_from(FLOATS), st.sampled_from(["reflect", "replicate"]), st.booleans())
def test_a_rank_filter_sends_the_gradient_where_a_stable_sort_does(device, seed, dtype, mode, is_on_host):
    torch.manual_seed(seed)
    dims = 2 + seed % 2
    footprint = torch.rand(torch.randint(1, 6, [dims]).tolist()) < 0.7
    footprint.view(-1)[0] = True
    rank = int(torch.randint(footprint.sum(), ()))
    image = torch.randint(1, 5, [2, *torch.randint(1, 9, [dims]).tolist()]).to(device, dtype).requires_grad_()
    given_footprint = footprint if is_on_host else footprint.to(device)
    _, (ours,) = gradients_of(
        lambda x: g.rank_filter(x, rank, footprint=given_footprint, padding_mode=mode), [image]
    )
    exact = image.detach().cpu().double().requires_grad_()
    _, (torchs,) = gradients_of(lambda x: rank_filter(x, rank, footprint, mode), [exact])
    assert_same_bits(ours, torchs.to(dtype))


@given(seeds, st.sampled_from(["reflect", "replicate"]), layouts)
def test_blurs_of_any_shape(device, seed, mode, layout):
    torch.manual_seed(seed)
    image = laid_out(torch.rand(2, 3, *torch.randint(1, 50, [2]).tolist()), layout, device).requires_grad_()
    sizes, sigmas = (2 * torch.randint(20, [2]) + 1).tolist(), (0.2 + 9 * torch.rand(2)).tolist()
    _, ours = gradients_of(lambda x: g.gaussian_blur(x, sizes, sigmas, mode), [image])
    _, torchs = gradients_of(lambda x: blur(x.double(), sizes, sigmas, mode), [image])
    torch.testing.assert_close(ours, torchs, rtol=2e-5, atol=1e-5)


@given(seeds, st.sampled_from([*FLOATS, torch.uint8, torch.int64]), st.integers(1, 300))
def test_a_weight_gets_the_gradient_of_the_bin_that_counted_it(device, seed, dtype, bins):
    torch.manual_seed(seed)
    values = random_values([3, 500], dtype).to(device)
    if dtype.is_floating_point:
        values = values.round()  # Many then lie on an edge.
        values[0, :3] = torch.tensor([math.nan, math.inf, -math.inf])
    weight = torch.ones(3, 500, dtype=torch.float64, device=device, requires_grad=True)
    numbers = torch.arange(1.0, bins + 1, dtype=torch.float64, device=device).expand(3, -1)
    for bounds in [(), (3, 33), (None, 20), (5, 5), (None, -1000), (0, 1e39)]:
        if bounds == (None, -1000) and dtype == torch.uint8:
            continue
        sums = g.histogram(values, bins, *bounds, dim=1, weight=weight)
        (found,) = torch.autograd.grad(sums, weight, numbers)
        assert torch.equal(g.bincount(found.long() - 1, bins, dim=1), sums.long()), bounds


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
def test_compact_if_keeps_the_same_elements_with_a_gradient(dtype, device):
    values = torch.tensor([0.1, -0.0, math.nan, math.inf, -math.inf, 65504, 3], dtype=dtype, device=device)
    for op in ("lt", "le", "gt", "ge", "eq", "ne"):
        for value in (0.1, 0, 3, 1e6, -1e300, math.inf, math.nan, torch.tensor(0.1), torch.tensor(70_000)):
            kept, count = g.compact_if(values.clone().requires_grad_(), op, value)
            assert_same_results((kept.detach(), count), g.compact_if(values, op, value))
    with pytest.raises(ValueError, match="compact_if: op must be"):
        g.compact_if(values.requires_grad_(), "add", 1)


def test_quantiles_of_rows_with_nans(device):
    rows = torch.tensor(
        [[1, math.nan, 4, 2], [math.nan] * 4, [3, 5, 1, 2]], device=device, requires_grad=True
    )
    _, ours = gradients_of(lambda x: g.quantile(x, 0.25, 1)[::2], [rows])
    torch.testing.assert_close(ours, gradients_of(lambda x: x.quantile(0.25, 1)[::2], [rows])[1])
    (ours,) = torch.autograd.grad(g.quantile(rows, 0.25, 1, ignore_nan=True).sum(), rows)
    assert ours.tolist() == [[0.5, 0, 0, 0.5], [0] * 4, [0, 0, 0.25, 0.75]]


def test_tensors_on_the_host_get_their_gradients_there(device):
    image = torch.rand(2, 1, 5, 5, dtype=torch.float64, device=device)
    for function, number in [
        (g.quantile, [0.3, 0.55]),
        (lambda x, s: g.gaussian_blur(x, 5, s), [[0.7], [1.2]]),
    ]:
        on_host = torch.tensor(number, dtype=torch.float64, requires_grad=True)
        assert gradcheck(lambda one, function=function: function(image, one), [on_host])


@pytest.mark.parametrize("size", [1000, 1025, 70_001])
def test_rows_that_span_many_blocks(size, device):
    values = torch.randn(3, size, 2, device=device, requires_grad=True)
    mask = torch.rand(3, size, device=device) < 0.5
    for ours, torchs in [
        (lambda x: g.radix_sort_keys(x, 1), lambda x: x.sort(dim=1, stable=True).values),
        (lambda x: g.compact(x, mask)[0], lambda x: x[mask]),
    ]:
        assert_same_results(gradients_of(ours, [values])[1], gradients_of(torchs, [values])[1])


def test_an_image_too_large_for_a_rank_filters_gradient_is_refused_at_once(device):
    image = torch.zeros((), device=device, requires_grad=True).expand(2**15, 2**15 + 1)
    with pytest.raises(ValueError, match=r"median_filter: input must have at most 2\^30 elements"):
        g.median_filter(image)


def test_deterministic_mode_repeats_the_bits(device):
    image = (torch.randn(2, 1, 150, 150, dtype=torch.float64, device=device) * 5).requires_grad_()
    weights = (torch.randn_like(image) * 9).exp()
    with deterministic():
        for call in (lambda x: g.rank_filter(x, 0, 9), lambda x: g.gaussian_blur(x, 9, 2.0, "replicate")):
            first, *others = (torch.autograd.grad(call(image), image, weights)[0] for _ in range(3))
            assert_same_results(others, [first] * 2)


@pytest.mark.cuda
@each_case([case for case in CASES if not case.waits])
def test_forward_and_backward_replay_in_a_cuda_graph(case):
    def step(inputs):
        loss = sum(result.sin().sum() for result in tensors_in(case.ours(*inputs)))
        return torch.autograd.grad(loss, inputs)

    step(case.inputs("cuda"))
    inputs, graph = case.inputs("cuda"), torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        gradients = step(inputs)
    fresh = case.inputs("cuda")
    for input, values in zip(inputs, fresh, strict=True):
        input.detach().copy_(values)
    graph.replay()
    torch.testing.assert_close(gradients, step(fresh))


def trained_loss(parameters, loss_of, steps, rate):
    optimizer = torch.optim.Adam(parameters, rate)
    for _ in range(steps):
        optimizer.zero_grad()
        loss = loss_of()
        loss.backward()
        optimizer.step()
    return loss.item()


def test_a_router_trains_as_with_torchs_topk(device):
    def train(topk):
        torch.manual_seed(0)
        tokens, experts, teacher = (torch.randn(shape).to(device) for shape in [(256, 8), (6, 4), (8, 6)])
        router = (0.1 * torch.randn(8, 6)).to(device).requires_grad_()

        def mixture(weights, topk):
            scores, chosen = topk((tokens @ weights).softmax(-1), 2)
            return (scores[..., None] * experts[chosen]).sum(1)

        target = mixture(teacher, torch.topk)
        return trained_loss([router], lambda: (mixture(router, topk) - target).square().mean(), 200, 0.05)

    ours, torchs = train(g.topk), train(torch.topk)
    assert ours == pytest.approx(torchs, rel=0.05)
    assert ours < 0.2 * train(lambda scores, k: torch.topk(scores.detach() + 0 * scores, k))


def test_a_loss_through_a_blur_falls_as_with_torchvisions(device):
    def train(blur):
        torch.manual_seed(0)
        target = blur(torch.rand(3, 24, 24).to(device))
        image = torch.zeros_like(target, requires_grad=True)
        return trained_loss([image], lambda: (blur(image) - target).square().mean(), 150, 0.05)

    ours, theirs = train(transforms.GaussianBlur(5, 1.0)), train(v2.GaussianBlur(5, 1.0))
    assert ours < 1e-4
    assert ours == pytest.approx(theirs, rel=0.05)
