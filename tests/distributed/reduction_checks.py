"""The reductions by key on DTensors. `test_distributed.py` runs each check on every rank."""

import itertools
from math import inf, nan

import pytest
import torch
import torch.distributed as dist
from torch.distributed.tensor import DTensor, Partial, Replicate, Shard
from torch.distributed.tensor.debug import CommDebugMode

import torch_gpuops as g
from tests.distributed.checks import line_of_ranks, spread, whole
from tests.operators import tensors_in
from tests.support.reductions import OPS

SIZE = 5


def calls_on(ids, offsets):
    """Yields the calls that take rows alone."""
    for op in ("min", "max"):
        yield lambda x, op=op: g.arg_reduce_by_key(x, ids, SIZE, op)
        yield lambda x, op=op: g.ragged_arg_reduce(x, offsets, op)
    for op in OPS:
        yield lambda x, op=op: g.reduce_by_key(x, ids, SIZE, op)
        yield lambda x, op=op: g.ragged_reduce(x, offsets, op, fill=1)
    for log in (False, True):
        yield lambda x, log=log: g.softmax_by_key(x, ids, SIZE, log=log)
        yield lambda x, log=log: g.ragged_softmax(x, offsets, log=log)


def results_and_gradients(call, *inputs):
    inputs = [one.detach().requires_grad_() for one in inputs]
    results = [whole(one) if isinstance(one, DTensor) else one for one in tensors_in(call(*inputs))]
    weights = torch.arange(results[0].numel()).view(results[0].shape).to(results[0]) % 5
    gradients = torch.autograd.grad(results[0], inputs, weights)
    return [*results, *(whole(one) if isinstance(one, DTensor) else one for one in gradients)]


def sharded_entries_give_the_results_and_gradients_of_one_process(device):
    """The values have ties and zeros on several ranks. With 2 entries and 3 ranks, one rank has none."""
    mesh = line_of_ranks(device)
    for entries in (19, 2):
        values, ids = torch.randint(-1, 3, [entries, 2]).double().to(device), torch.randint(-1, 4, [entries])
        offsets = torch.randint(entries + 1, [SIZE + 1]).sort().values
        for index, call in enumerate(calls_on(ids.to(device), offsets.to(device))):
            found = [results_and_gradients(call, x) for x in (spread(values, mesh, Shard(0)), values)]
            torch.testing.assert_close(*found, msg=f"call {index} of {entries} entries: ".__add__)


def sharded_edges_use_the_whole_input(device):
    mesh = line_of_ranks(device)
    input, weight = (torch.randint(-1, 3, shape).double().to(device) for shape in [(4, 2, 3), (23, 2)])
    ids, gather = (torch.randint(-1, 5, [23]).to(device) for _ in range(2))
    for op, placement in itertools.product(OPS, [Replicate(), Shard(0), Shard(1)]):

        def call(x, w, op=op):
            return g.reduce_by_key(x, ids, 7, op, gather=gather, weight=w, fill=-2)

        found = results_and_gradients(call, spread(input, mesh, placement), spread(weight, mesh, Shard(0)))
        torch.testing.assert_close(found, results_and_gradients(call, input, weight), msg=f"{op}: ".__add__)
    found = results_and_gradients(lambda x: g.gather_rows(x, spread(ids, mesh, Shard(0))), input)
    torch.testing.assert_close(found, results_and_gradients(lambda x: g.gather_rows(x, ids), input))


def extreme_values_cross_the_ranks(device):
    mesh, ids = line_of_ranks(device), torch.arange(12, device=device) % 4
    floats = torch.tensor([nan, 1, -inf, 900, 2, 1, -inf, 900, 3, nan, -inf, 900], device=device)
    for index, call in enumerate(calls_on(ids, torch.tensor([0, 2, 2, 9, 11], device=device))):
        found = whole(call(spread(floats, mesh, Shard(0))))
        torch.testing.assert_close(found, call(floats), equal_nan=True, msg=f"call {index}: ".__add__)
    for dtype, op in itertools.product([torch.uint64, torch.int16, torch.bool], ["min", "max"]):
        integers = (torch.arange(12, device=device) - 5).to(dtype)
        found = g.reduce_by_key(integers, spread(ids, mesh, Shard(0)), SIZE, op)
        assert found.to_local().tolist() == g.reduce_by_key(integers, ids, SIZE, op).tolist(), (dtype, op)


def sharded_entries_are_never_gathered(device):
    mesh, ids = line_of_ranks(device), torch.randint(SIZE, [30]).to(device)
    rows, sharded_ids = spread(torch.rand(30, 4).to(device), mesh, Shard(0)), spread(ids, mesh, Shard(0))
    with CommDebugMode() as communication:
        sums = g.reduce_by_key(rows, sharded_ids, SIZE)
        columns = g.reduce_by_key(spread(torch.ones(30, 4, device=device), mesh, Shard(1)), ids, SIZE, "max")
        gathered = g.gather_rows(torch.ones(SIZE, 4, device=device), sharded_ids)
    assert communication.get_total_counts() == 0
    assert [one.placements for one in (sums, columns, gathered)] == [(Partial(),), (Shard(1),), (Shard(0),)]
    with CommDebugMode() as communication:
        for call in calls_on(sharded_ids, torch.tensor([0, 9, 30], device=device)):
            call(rows)
    assert list(map(str, communication.get_comm_counts())) == ["c10d_functional.all_reduce"]


def entries_on_a_mesh_of_two_dimensions(device):
    values, offsets = torch.rand(11, 3).to(device), torch.tensor([1, 5, 5, 10], device=device)
    for shape in [(1, dist.get_world_size()), (dist.get_world_size(), 1)]:
        mesh = dist.init_device_mesh(device, shape)
        for placements in [(Shard(0), Shard(0)), (Shard(1), Shard(0)), (Replicate(), Shard(0))]:
            for call in (
                lambda x: g.ragged_arg_reduce(x, offsets),
                lambda x: g.ragged_reduce(x, offsets, fill=3),
            ):
                torch.testing.assert_close(whole(call(spread(values, mesh, *placements))), call(values))


def what_sharded_entries_refuse(device):
    rows = spread(torch.rand(12).to(device), line_of_ranks(device), Shard(0)).requires_grad_()
    ids = torch.zeros(12, dtype=torch.int64, device=device)
    with pytest.raises(
        ValueError, match=r"reduce_by_key: ids must have a row for each of all \[12\] entries"
    ):
        g.reduce_by_key(rows, ids[:6], 1)
    with pytest.raises(ValueError, match="op must be sum, mean"):
        g.reduce_by_key(rows, ids, 1, "amax")
    (gradient,) = torch.autograd.grad(whole(g.reduce_by_key(rows, ids, 1, "prod")), rows, create_graph=True)
    # In torch 2.11, DTensor itself cuts the graph of a backward pass.
    if torch.autograd.grad(rows.to_local().prod(), rows, create_graph=True)[0].grad_fn:
        with pytest.raises(RuntimeError, match="backward pass on sharded entries has no gradient"):
            whole(gradient).sum().backward()


def sharded_entries_compile(device):
    values, ids = torch.rand(12, 2).to(device), torch.randint(SIZE, [12]).to(device)

    def model(x):
        return g.reduce_by_key(g.softmax_by_key(x, ids, SIZE), ids, SIZE, "max", fill=0)

    compiled = torch.compile(model, fullgraph=True, backend="aot_eager")
    found = results_and_gradients(compiled, spread(values, line_of_ranks(device), Shard(0)))
    torch.testing.assert_close(found, results_and_gradients(model, values))


CHECKS = [
    sharded_entries_give_the_results_and_gradients_of_one_process,
    sharded_edges_use_the_whole_input,
    extreme_values_cross_the_ranks,
    sharded_entries_are_never_gathered,
    entries_on_a_mesh_of_two_dimensions,
    what_sharded_entries_refuse,
    sharded_entries_compile,
]
