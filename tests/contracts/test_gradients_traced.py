"""Gradients under torch.compile, torch.export and the other tracers."""

import io

import pytest
import torch
from torch.autograd import gradcheck, gradgradcheck

import torch_gpuops as g
from tests.operators import tensors_in
from tests.support.gradients import gradients_of, listed

CASES = listed("CASES")
FEW = [case for case in CASES if case.name in ("topk", "prefix_sum", "gaussian_blur", "median_filter")]


pytestmark = pytest.mark.usefixtures("fresh_compiler")


class Together(torch.nn.Module):
    """Many cases in one graph: compiling each alone would take minutes."""

    def __init__(self, cases):
        super().__init__()
        self.cases = cases

    def forward(self, *inputs):
        remaining = iter(inputs)
        return tuple(tensors_in([case.ours(*[next(remaining) for _ in case.shapes]) for case in self.cases]))

    def inputs(self, device):
        return tuple(one for case in self.cases for one in case.inputs(device))


@pytest.mark.parametrize("part", range(2))
def test_compiled_gradients(part, device):
    model = Together(CASES[part::2])
    compiled, inputs = torch.compile(model, fullgraph=True), model.inputs(device)
    torch.testing.assert_close(gradients_of(compiled, inputs), gradients_of(model, inputs))


def test_gradcheck_of_compiled_calls(device):
    """Only Dynamo's own backend has gradients of gradients, for torch's functions as for ours."""
    model = Together(CASES)
    inputs, options = model.inputs(device), {"nondet_tol": 1e-12, "fast_mode": True}
    with torch._functorch.config.patch(donated_buffer=False):
        compiled = torch.compile(model, fullgraph=True, backend="aot_eager")
        assert gradcheck(lambda *x: sum(one.sin().sum() for one in compiled(*x)), inputs, **options)
    compiled = torch.compile(model, fullgraph=True, backend="eager")
    assert gradgradcheck(lambda *x: sum(one.sin().sum() for one in compiled(*x)), inputs, **options)


def test_one_graph_has_the_gradients_of_every_size(device):
    def model(x):
        return (
            g.topk(x, 3).values,
            g.radix_sort_keys(x, 1),
            g.quantile(x, 0.3, (0, 2)),
            g.prefix_sum(x),
            g.compact_if(x, "gt", 0.5)[0],
            g.histogram(x.detach(), 5, dim=1, weight=x),
            g.median_filter(x),
            g.gaussian_blur(x, 5),
            g.gaussian_blur(x, 5, padding_mode="replicate"),
        )

    compiled = torch.compile(model, fullgraph=True, dynamic=True, backend="aot_eager")
    for shape, stance in [((4, 6, 7), "default"), ((8, 13, 9), "fail_on_recompile")]:
        inputs = [torch.rand(shape, device=device, requires_grad=True)]
        with torch.compiler.set_stance(stance):
            torch.testing.assert_close(gradients_of(compiled, inputs), gradients_of(model, inputs))


@pytest.mark.parametrize("strict", [False, True])
def test_an_exported_program_trains_after_it_is_saved(strict, device):
    model, file = Together(FEW if strict else CASES), io.BytesIO()
    torch.export.save(torch.export.export(model, model.inputs(device), strict=strict), file)
    file.seek(0)
    program, inputs = torch.export.load(file), model.inputs(device)
    torch.testing.assert_close(gradients_of(program.module(), inputs), gradients_of(model, inputs))
    for_inference = program.run_decompositions()
    assert "gpuops_autograd" not in for_inference.graph_module.code
    torch.testing.assert_close(for_inference.module()(*inputs), model(*inputs))


def test_torch_fx_keeps_the_gradient(device):
    def model(x):
        return g.prefix_sum(g.radix_sort_keys(x))

    inputs, traced = [torch.rand(5, device=device, requires_grad=True)], torch.fx.symbolic_trace(model)
    torch.testing.assert_close(gradients_of(traced, inputs), gradients_of(model, inputs))


def test_compiled_transforms_of_torch_func(device):
    def loss(x):
        return g.prefix_sum(g.topk(x, 3).values).square().sum()

    batch = torch.rand(4, 5, device=device, requires_grad=True)
    for function in (torch.vmap(loss), torch.vmap(torch.func.grad(loss))):
        compiled = torch.compile(function, fullgraph=True, backend="aot_eager")
        torch.testing.assert_close(gradients_of(compiled, [batch]), gradients_of(function, [batch]))
        torch.testing.assert_close(compiled(batch.detach()), function(batch.detach()))


def test_a_compiled_backward_pass_raises_only_if_it_reaches_a_result_without_a_gradient(device):
    compiled = torch.compile(lambda x: (x.square().sum(), g.equalize(x)), fullgraph=True)
    image = torch.rand(1, 4, 4, device=device, requires_grad=True)
    compiled(image)[0].backward()
    assert torch.equal(image.grad, 2 * image)
    with pytest.raises(RuntimeError, match=r"gpuops\.equalize has no gradient.*detach\(\)"):
        compiled(image)[1].sum().backward()


@pytest.mark.parametrize("use_reentrant", [False, True])
def test_checkpointing(use_reentrant, device):
    model = Together(FEW)
    inputs = model.inputs(device)
    expected = torch.autograd.grad(sum(one.square().sum() for one in model(*inputs)), inputs)
    results = torch.utils.checkpoint.checkpoint(model, *inputs, use_reentrant=use_reentrant)
    sum(one.square().sum() for one in results).backward()
    torch.testing.assert_close([one.grad for one in inputs], list(expected))
