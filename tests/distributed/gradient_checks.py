"""The gradients of calls on DTensors. `test_distributed.py` runs each check on every rank."""

import pytest
import torch
from torch.distributed.tensor import DTensor, Shard

import torch_gpuops as g
from tests.distributed.checks import line_of_ranks, spread, whole


def gradients_are_those_of_one_process(device):
    mesh = line_of_ranks(device)
    values, row = (torch.rand(shape, dtype=torch.float64).to(device) for shape in [(4, 3, 5, 7), (7,)])
    calls = [
        lambda x, row: g.topk(x, 2, 2).values,
        lambda x, row: g.radix_sort_pairs(x, x.square())[1],
        lambda x, row: g.prefix_sum(x, 0),
        lambda x, row: g.compact_if(x, "gt", 0.5)[0],
        lambda x, row: g.median_filter(x),
        lambda x, row: g.histogram(x, 4, dim=(0, 3), weight=x),
    ]
    # Every shard uses the whole of `row`, so each has a share of its gradient.
    calls_with_row = [
        lambda x, row: g.quantile(x, row, 2),
        lambda x, row: g.gaussian_blur(x, 3, row[:2]),
        lambda x, row: g.bincount((x * 3).long(), 3, dim=(1, 3), weight=row),
    ]
    for dim in range(values.dim()):
        for index, call in enumerate(calls + calls_with_row):
            found = []
            for x in (values.clone(), spread(values, mesh, Shard(dim))):
                inputs = [x.requires_grad_(), row.clone().requires_grad_()]
                result = call(*inputs)
                loss = (whole(result) if isinstance(result, DTensor) else result).sin().sum()
                wanted = inputs[index >= len(calls)]
                (gradient,) = torch.autograd.grad(loss, wanted)
                found.append(whole(gradient) if isinstance(gradient, DTensor) else gradient)
            torch.testing.assert_close(*found, msg=f"call {index}, sharded along {dim}")


def a_compiled_call_has_a_gradient(device):
    values = torch.rand(6, 9).to(device).requires_grad_()
    sharded = spread(values.detach(), line_of_ranks(device), Shard(0)).requires_grad_()
    compiled = torch.compile(lambda x: g.topk(x, 2).values, fullgraph=True, backend="aot_eager")
    whole(compiled(sharded)).square().sum().backward()
    values.topk(2).values.square().sum().backward()
    torch.testing.assert_close(whole(sharded.grad), values.grad)


def a_result_without_a_gradient_raises(device):
    sharded = spread(torch.rand(3, 1, 4, 4).to(device), line_of_ranks(device), Shard(0)).requires_grad_()
    with pytest.raises(RuntimeError, match="equalize has no gradient"):
        whole(g.equalize(sharded)).sum().backward()


CHECKS = [
    gradients_are_those_of_one_process,
    a_compiled_call_has_a_gradient,
    a_result_without_a_gradient_raises,
]
