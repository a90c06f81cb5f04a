"""torch's `masked_scatter` under `accelerate`."""

import subprocess
import sys

import pytest
import torch

from tests.support import LAYOUTS, laid_out
from tests.support.accelerate import check, outcome_of, serving

SHAPE = (3, 70, 24)
MASKS = [SHAPE, (3, 70, 1), (70, 1), (3, 1, 1), (24,), (3, 1, 24), ()]


@pytest.mark.parametrize("stored", MASKS, ids=str)
@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("spare", [0, 5, 48])
def test_results_and_gradients(device, stored, layout, spare):
    mask = torch.rand(stored) < 0.5
    mask.view(-1)[0] = True
    input, gradient = (laid_out(torch.randn(SHAPE), layout, device) for _ in range(2))
    source = laid_out(torch.randn(int(mask.expand(SHAPE).sum()) + spare), layout, device)
    leaves, mask = (input.requires_grad_(), source.requires_grad_()), laid_out(mask, layout, device)

    def step(scatter):
        result = scatter()
        return result, *torch.autograd.grad(result, leaves, gradient)

    for scatter in (
        lambda: input.masked_scatter(mask, source),
        lambda: input.contiguous().clone().masked_scatter_(mask.expand(SHAPE), source),
    ):
        assert check(device, lambda scatter=scatter: step(scatter)) == {"masked_scatter": (2, 0)}


@pytest.mark.parametrize("stored", [SHAPE, (3, 70, 1)], ids=str)
def test_a_short_source_gets_torchs_error(stored):
    input, mask = torch.randn(SHAPE), torch.ones(stored, dtype=torch.bool)
    source = torch.randn(input.numel() - 1)
    for call in (
        lambda: input.masked_scatter(mask, source),
        lambda: input.clone().masked_scatter_(mask, source),
        lambda: torch.ops.aten.masked_scatter_backward(input, mask, [input.numel() - 24]),
    ):
        assert isinstance(outcome_of(call), RuntimeError) and check("cpu", call)["masked_scatter"][0] == 0


@pytest.mark.cuda
def test_a_short_source_asserts_on_cuda():
    """An assert ends all work on the GPU, so it needs a process of its own."""
    program = (
        "import torch, torch_gpuops; torch_gpuops.accelerate('cuda', only='masked_scatter');"
        "x = torch.ones(9, 8, device='cuda'); x.masked_scatter(x[:, :1] > 0, x.flatten()[1:]).cpu()"
    )
    ended = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert ended.returncode != 0 and "shorter than the mask needs" in ended.stdout + ended.stderr


@pytest.mark.cuda
def test_rows_take_no_scratch_for_each_element():
    input = torch.randn(4, 1024, 1024, dtype=torch.bfloat16, device="cuda")
    mask = (torch.rand(4, 1024, 1, device="cuda") < 0.3).expand_as(input)
    with serving("cuda"):
        before = torch.cuda.memory_allocated()
        torch.cuda.reset_peak_memory_stats()
        input.masked_scatter(mask, input)
        assert torch.cuda.max_memory_allocated() - before < 1.3 * input.nbytes
