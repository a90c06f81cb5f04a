"""What a typed function adds to its operator: conversions, plain errors, and a warning about gradients."""

import warnings

import numpy as np
import pytest
import torch

import torch_gpuops
from tests.operators import ENTRIES, ONE_OF_EACH, SAMPLES, assert_same_results, each, map_tensors, tensors_in
from tests.processes import run_script
from tests.test_bad_input import refusal, sample_with, with_each_tensor
from torch_gpuops._dispatch import gradients as _gradients


@pytest.fixture(autouse=True)
def _as_in_a_new_process(monkeypatch):
    monkeypatch.setattr(_gradients, "_warned", set())
    yield
    torch.compiler.reset()


def gradient_warnings(call, *arguments):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        call(*arguments)
    return [warning for warning in caught if "requires a gradient" in str(warning.message)]


def tracked(tensor):
    return tensor.clone().requires_grad_(tensor.is_floating_point())


@each(SAMPLES)
def test_a_gradient_that_is_lost_is_warned_of_once(sample, device):
    arguments = sample.arguments(device)
    has_float_result = any(result.is_floating_point() for result in tensors_in(sample(arguments)))
    for name, changed in with_each_tensor(arguments, tracked):
        _gradients._warned.clear()
        with torch.no_grad():
            assert not gradient_warnings(sample, changed)
        needs_one = any(tensor.requires_grad for tensor in tensors_in(changed))
        is_due = needs_one and has_float_result and name not in sample.entry.without_gradient
        caught = gradient_warnings(sample, changed)
        assert len(caught) == is_due, name
        for warning in caught:
            assert str(warning.message).startswith(f"gpuops.{sample.name}: {name}")
            assert "detach()" in str(warning.message)
            assert warning.filename.endswith("tests/operators/__init__.py")
        assert not gradient_warnings(sample, changed)


@pytest.mark.parametrize(
    "transform", [lambda f: torch.compile(f, fullgraph=True, backend="aot_eager"), torch.func.grad]
)
def test_the_warning_comes_through_transforms(transform, device):
    loss = transform(lambda x: (x * torch_gpuops.prefix_sum(x)).sum())
    values = torch.ones(3, device=device, requires_grad=True)
    assert len(gradient_warnings(loss, values)) == 1
    with torch.compiler.set_stance("fail_on_recompile"):
        assert not gradient_warnings(loss, values)


def test_a_function_with_its_own_backward_is_not_warned(device):
    class PrefixSum(torch.autograd.Function):
        forward = staticmethod(lambda context, values: torch_gpuops.prefix_sum(values))
        backward = staticmethod(lambda context, gradient: torch_gpuops.prefix_sum(gradient.flip(0)).flip(0))

    values = torch.ones(3, device=device, requires_grad=True)
    assert not gradient_warnings(lambda: PrefixSum.apply(values).sum().backward())
    assert values.grad.tolist() == [3, 2, 1]


@each(SAMPLES)
def test_arrays_serve_for_further_tensors(sample, device):
    arguments = sample.arguments(device)
    arguments.pop("stable", None)
    first, *others = arguments

    def as_array(tensor):
        return tensor if tensor.dtype == torch.bfloat16 or tensor.dim() == 0 else tensor.cpu().numpy()

    arrays = {name: map_tensors(as_array, arguments[name]) for name in others}
    assert_same_results(sample({first: arguments[first], **arrays}), sample(arguments))


@pytest.mark.parametrize("is_compiled", [False, True])
def test_lists_arrays_and_bare_tensors(is_compiled, device):
    def run(values, edges):
        return (
            torch_gpuops.histogram(values, [0, 0.1, 0.3]),
            torch_gpuops.histogram(values, edges),
            torch_gpuops.radix_sort_pairs(values, -values)[1],
            torch_gpuops.lexsort(values),
        )

    values = torch.tensor([0.3, 0.1, 0.0], dtype=torch.float64, device=device)
    run = torch.compile(run, fullgraph=True, backend="eager") if is_compiled else run
    results = run(values, np.array([0, 0.1, 0.3]))
    assert [result.tolist() for result in results] == [[1, 2], [1, 2], [0, -0.1, -0.3], [2, 1, 0]]


def test_a_wrong_python_type_is_named():
    for error in (TypeError, RuntimeError):
        with pytest.raises(error, match=r"^gpuops\.histogram: bins must be int, got float$"):
            torch_gpuops.histogram(torch.ones(3), 2.4)
    with pytest.raises(TypeError, match=r"^gpuops\.prefix_sum: input must be Tensor, got list$"):
        torch_gpuops.prefix_sum([1, 2])


@each(ONE_OF_EACH)
def test_a_jagged_tensor_is_refused_with_the_way_out(sample, device):
    def jagged(tensor):
        rows = torch.ones(5, dtype=tensor.dtype, device=device)
        return torch.nested.nested_tensor_from_jagged(rows, torch.tensor([0, 2, 5], device=device))

    for name, changed in with_each_tensor(sample.arguments(device), jagged):
        with refusal(sample, rf"{name}\w* must be a dense.*values\(\).*offsets\(\)"):
            sample(changed)


@pytest.mark.parametrize("entry", ENTRIES, ids=lambda entry: entry.operator)
def test_meta_tensors_get_the_same_refusals(entry):
    def on_meta(tree):
        return map_tensors(lambda tensor: tensor.new_empty(tensor.shape, device="meta"), tree)

    for name, values, accepted in entry.bad_arguments:
        sample = sample_with(entry.operator, name)
        arguments = sample.arguments("cpu") | ({} if sample.has_static_shape else {"size": 5})
        for value in values:
            with refusal(sample, f"{name} must .*{accepted}.*, got ."):
                sample(on_meta(arguments | {name: value}))
    for name, changed in with_each_tensor(on_meta(arguments), torch.Tensor.cfloat):
        if name not in entry.payloads:
            with refusal(sample, f"{name} must be .*, got complex64"):
                sample(changed)


def test_a_compiled_graph_follows_numbers_that_change(device):
    """Inductor would keep the second call's for good. Bounds become inputs, and others are compiled anew."""

    def count(values, shift):
        return torch_gpuops.histogram(values + shift, 2, 2 * shift, 9.0)

    def blur(values, shift):
        return torch_gpuops.gaussian_blur((values + shift).view(1, 1, -1), 3, 2 * shift)

    values = torch.arange(8.0, device=device)
    for function, stance in [(count, "fail_on_recompile"), (blur, "default")]:
        compiled = torch.compile(function, fullgraph=True)
        for call, shift in enumerate([0.25, 0.5, 2.5]):
            with torch.compiler.set_stance(stance if call == 2 else "default"):
                assert_same_results(compiled(values, shift), function(values, shift))


def test_a_first_call_on_a_constant_may_be_traced(device):
    script = """
        import sys, torch, torch_gpuops
        total = lambda: torch_gpuops.prefix_sum(torch.tensor([4.0], device=sys.argv[1]))
        print(torch.compile(total, fullgraph=True, backend="aot_eager")().tolist())
    """
    assert run_script(script, device).splitlines()[-1] == "[4.0]"
