"""What each rank of test_distributed.py runs. All ranks draw the same whole, and keep their part of it."""

import itertools
from math import inf, nan

import numpy as np
import pytest
import torch
import torch.distributed as dist
from torch.distributed.tensor import DTensor, Partial, Replicate, Shard, distribute_tensor
from torch.distributed.tensor.debug import CommDebugMode

import torch_gpuops
from tests.operators import SAMPLES, assert_same_results, map_tensors, tensors_in
from tests.support import DTYPES, as_numpy, assert_same_bits, bits_of, random_bits, random_values
from tests.support.running_histograms import after, assert_same_state
from torch_gpuops import distributed
from torch_gpuops.nn import RunningHistogram


def own_parts(length):
    """This rank's slice when spread evenly, at random, all on the last rank, and all on the first."""
    rank, ranks = dist.get_rank(), dist.get_world_size()
    even = [length * index // ranks for index in range(1, ranks)]
    uneven = sorted(torch.randint(0, length + 1, (ranks - 1,)).tolist())
    for cuts in (even, uneven, [0] * (ranks - 1), [length] * (ranks - 1)):
        yield slice(*[0, *cuts, length][rank : rank + 2])


def own_chunk(tensor):
    size = -(-len(tensor) // dist.get_world_size())
    return tensor[dist.get_rank() * size :][:size]


def line_of_ranks(device):
    return dist.init_device_mesh(device, (dist.get_world_size(),))


def spread(tensor, mesh, *placements):
    return distribute_tensor(tensor, mesh, placements, src_data_rank=None)


def whole(results):
    return map_tensors(DTensor.full_tensor, results)


def histograms_equal_numpys_of_all_the_data(device):
    for dtype in (torch.int16, torch.int64, torch.float32, torch.float64):
        values = random_values([2, 999], dtype).abs().sort().values + 3  # No two ranks share a range.
        mask, weight = torch.rand(999) < 0.7, torch.randint(0, 9, (999,)) / 4
        rows = [as_numpy(row[mask]) for row in values]
        for part in own_parts(999):
            own = {"mask": mask[part].to(device), "weight": weight[part].to(device), "dim": 1}
            for low, high in [(None, None), (10.0, 60.0), (None, 50.5)]:
                counts = distributed.histogram(values[:, part].to(device), 13, low, high, **own)
                for row, row_counts in zip(rows, counts, strict=True):
                    bounds = (low or row.min().item(), high or row.max().item())
                    expected, _ = np.histogram(row, 13, bounds, weights=weight[mask].double().numpy())
                    assert row_counts.tolist() == expected.tolist()


def bounds_may_be_tensors_and_edges_a_list(device):
    values, lows = torch.randn(2, 99).to(device), torch.tensor([-1.0, 0.5], device=device)
    for part in own_parts(99):
        for arguments in [(7, lows), (7, lows, 1.5), ([-1, 0.1, 2],)]:
            counts = distributed.histogram(values[:, part], *arguments, dim=1)
            assert_same_bits(counts, torch_gpuops.histogram(values, *arguments, dim=1))


def awkward_ranges_are_those_of_one_process(device):
    awkward = [
        [5.0] * 4,
        [nan, inf, 7, 9],
        [nan] * 4,
        [-3, -2, 0, 1],
        [1e17] * 4,
        [-3e38, 3e38, 0, 1],
        [65504] * 3,
    ]
    wholes = [torch.tensor(row).to(dtype) for row in awkward for dtype in (torch.float16, torch.float32)]
    wholes += [random_bits([50], dtype) for dtype in DTYPES] + [torch.empty(0)]
    for values in (tensor.to(device) for tensor in wholes):
        for part in own_parts(len(values)):
            for function in ("histogram", "histogram_edges"):
                expected = getattr(torch_gpuops, function)(values, 4)
                assert_same_bits(getattr(distributed, function)(values[part], 4), expected)


def bincount_and_given_edges_count_all_the_data(device):
    ids, edges = torch.randint(-1, 12, (500,)), torch.tensor([0.0, 1.0, 5.0, 9.0])
    for part in own_parts(500):
        own = ids[part].to(device)
        assert distributed.bincount(own, 10).tolist() == torch.bincount(ids + 1)[1:11].tolist()
        assert distributed.histogram(own, edges.to(device)).tolist() == np.histogram(ids, edges)[0].tolist()


def check_sort(keys, part, descending, device):
    ordinals = np.unique(as_numpy(keys), return_inverse=True)[
        1
    ]  # NaNs tie and are last; so do the zeros tie.
    order = torch.from_numpy(np.argsort(-ordinals if descending else ordinals, kind="stable"))
    results = distributed.sort(keys[part].to(device), descending)
    assert_same_results(results, (own_chunk(bits_of(keys)[order].view(keys.dtype)), own_chunk(order)))


def sort_is_stable_and_balanced_for_every_dtype(device):
    for dtype, descending in itertools.product(DTYPES, (False, True)):
        keys = bits_of(random_bits([40], dtype))[torch.randint(0, 40, (301,))].view(dtype)
        check_sort(keys, list(own_parts(301))[1], descending, device)


def sort_takes_equal_keys_extremes_and_empty_ranks(device):
    limits = torch.iinfo(torch.int64)
    wholes = [
        torch.full([1000], 7, dtype=torch.int16),
        torch.tensor([0.0, -0.0, nan, -nan, inf, -inf, 1.0]).repeat(5),
        torch.tensor([limits.max, limits.min]).repeat(4),
        torch.randn(1),
        torch.randn(0),
    ]
    for keys, descending in itertools.product(wholes, (False, True)):
        for part in own_parts(len(keys)):
            check_sort(keys, part, descending, device)


def values_travel_with_their_keys(device):
    keys = torch.randint(0, 9, (100,), dtype=torch.int8)
    values = [torch.randn(100, 3), torch.rand(100) < 0.5, torch.empty(100, 0)]
    order = keys.argsort(stable=True)
    for part in own_parts(100):
        results = distributed.sort_pairs(keys[part].to(device), [value[part].to(device) for value in values])
        assert_same_results(results, [own_chunk(tensor[order]) for tensor in (keys, *values)])


def a_bad_sort_on_one_rank_raises_on_all(device):
    keys, is_first = torch.zeros(4, device=device), dist.get_rank() == 0
    with pytest.raises(ValueError, match="keys must be 1-D" if is_first else "rank 0.*keys must be 1-D"):
        distributed.sort(keys.view(2, 2) if is_first else keys)
    if dist.get_world_size() > 1:
        with pytest.raises(ValueError, match="must be the same on all ranks"):
            distributed.sort(keys.int() if is_first else keys)
    assert len(distributed.sort(keys)[0]) == 4


def a_subgroup_sees_only_its_members(device):
    members = list(range(dist.get_world_size()))[-2:]
    group = dist.new_group(members)
    if dist.get_rank() in members:
        own = torch.tensor([-dist.get_rank()], device=device)
        assert distributed.histogram(own, len(members), group=group).tolist() == [1] * len(members)
        assert distributed.sort(own, group=group)[0].item() == -members[::-1][dist.get_rank(group)]


def a_running_histogram_keeps_its_own_counts_under_ddp(device):
    watch, norm = RunningHistogram(32, 2), torch.nn.BatchNorm1d(2)
    model = torch.nn.Sequential(torch.nn.Sequential(watch), torch.nn.Linear(2, 2), norm).to(device)
    batches = [(torch.randn(5 + dist.get_rank(), 2) * 9 ** dist.get_rank()).to(device) for _ in range(4)]
    model(batches[0])
    parallel = torch.nn.parallel.DistributedDataParallel(model)
    for batch in batches[1:]:
        parallel(batch).sum().backward()
    assert_same_state(watch, after(batches, device, 32, 2))
    assert set(parallel.named_module_buffers) == dict(norm.named_buffers("2")).keys()


def every_operator_takes_dtensors_sharded_along_any_dimension(device):
    mesh = line_of_ranks(device)
    for sample in SAMPLES:
        arguments = sample.arguments(device)
        first = next(iter(arguments))
        if tensors_in(arguments)[0].dtype == torch.int16:  # gloo cannot gather it.
            arguments[first] = arguments[first].float()
        expected = sample(arguments)
        for dim in range(tensors_in(arguments)[0].dim()):
            # The other tensors are plain, or else sharded in a way that does not line up.
            sharded = {
                name: map_tensors(
                    lambda t, at=(dim if name == first else 0): spread(t, mesh, Shard(at % t.dim())), value
                )
                for name, value in arguments.items()
                if name == first or (dim != 1 and name not in sample.on_host and getattr(value, "ndim", 1))
            }
            results, tolerance = whole(sample(arguments | sharded)), sample.entry.shape_tolerance
            torch.testing.assert_close(results, expected, rtol=0, atol=tolerance, msg=f"{sample}, dim {dim}")


def batch_sharded_operators_stay_local(device):
    mesh = line_of_ranks(device)
    images = torch.rand(2, 3, 8, 8, device=device)  # With three ranks, one holds nothing.
    sharded = spread(images, mesh, Shard(0))
    calls = [
        lambda x: torch_gpuops.histogram(x, 5, dim=(2, 3), mask=images > 0.5),
        lambda x: torch_gpuops.local_entropy(x, footprint=torch.eye(3)),
        lambda x: torch_gpuops.prefix_sum(x, dtype=torch.float64),
        lambda x: torch_gpuops.radix_sort_pairs(x, [x], 1),
        lambda x: torch_gpuops.match_template(x, images[0, :, :3, :3]),
        torch_gpuops.equalize,
        lambda x: torch_gpuops.topk(x, 2, 1, lengths=(images[:, 0] * 4).long()),
        lambda x: torch_gpuops.kthvalue(x, 2, 1),
        lambda x: torch_gpuops.quantile(x, 0.3, (1, 3), mask=images > 0.1),
        lambda x: torch_gpuops.top_k_top_p(x, 5, images[..., :1]),
    ]
    for call in calls:
        with CommDebugMode() as communication:
            results = call(sharded)
        assert communication.get_total_counts() == 0
        assert {result.placements for result in tensors_in(results)} == {(Shard(0),)}
        torch.testing.assert_close(whole(results), call(images), equal_nan=True)


def a_sharded_histogram_moves_only_its_range_and_counts(device):
    values = torch.randn(1001)
    sharded = spread(values.to(device, copy=True).requires_grad_(), line_of_ranks(device), Shard(0))
    with CommDebugMode() as communication:
        counts = torch_gpuops.histogram(sharded, 10)
    assert list(map(str, communication.get_comm_counts())) == ["c10d_functional.all_reduce"]
    assert (counts.placements, counts.requires_grad) == ((Partial(),), False)
    assert not torch.ops.gpuops.radix_sort_keys(sharded).requires_grad
    assert (
        whole(counts).tolist()
        == np.histogram(values, 10, (values.min().item(), values.max().item()))[0].tolist()
    )


def meshes_of_two_dimensions_and_partial_inputs(device):
    mesh = dist.init_device_mesh(device, (1, dist.get_world_size()))
    values = torch.randint(0, 99, (5, 7)).float().to(device)
    for placements in itertools.product([Shard(0), Shard(1), Replicate()], repeat=2):
        counts = torch_gpuops.histogram(spread(values, mesh, *placements), 6, dim=1)
        assert_same_bits(whole(counts), torch_gpuops.histogram(values, 6, dim=1))
    summands = DTensor.from_local(values, mesh, [Replicate(), Partial()])
    assert_same_bits(whole(torch_gpuops.radix_sort_keys(summands)), values.sort().values * mesh.size())


def a_mask_of_a_shards_shape_is_refused(device):
    sharded = spread(torch.zeros(12, device=device), line_of_ranks(device), Shard(0))
    with pytest.raises(
        ValueError, match=r"gpuops.histogram: mask must match the input's global shape, \[12\]"
    ):
        torch_gpuops.histogram(sharded, mask=torch.ones(6, dtype=torch.bool, device=device))


def dtensors_compile(device):
    def model(x):
        return torch_gpuops.histogram(x, 5), torch_gpuops.radix_sort(x)

    values = torch.randn(6, 9).to(device)
    compiled = torch.compile(model, fullgraph=True, backend="aot_eager")
    assert_same_results(whole(compiled(spread(values, line_of_ranks(device), Shard(0)))), model(values))


CHECKS = [
    histograms_equal_numpys_of_all_the_data,
    bounds_may_be_tensors_and_edges_a_list,
    awkward_ranges_are_those_of_one_process,
    bincount_and_given_edges_count_all_the_data,
    sort_is_stable_and_balanced_for_every_dtype,
    sort_takes_equal_keys_extremes_and_empty_ranks,
    values_travel_with_their_keys,
    a_bad_sort_on_one_rank_raises_on_all,
    a_subgroup_sees_only_its_members,
    a_running_histogram_keeps_its_own_counts_under_ddp,
    every_operator_takes_dtensors_sharded_along_any_dimension,
    batch_sharded_operators_stay_local,
    a_sharded_histogram_moves_only_its_range_and_counts,
    meshes_of_two_dimensions_and_partial_inputs,
    a_mask_of_a_shards_shape_is_refused,
    dtensors_compile,
]
