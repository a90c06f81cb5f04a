"""What each rank of test_distributed.py runs: the arguments of every collective, good and bad."""

import inspect

import numpy as np
import pytest
import torch
import torch.distributed as dist
from torch.distributed.tensor import Shard

from tests.distributed.checks import line_of_ranks, spread
from tests.operators import assert_same_results, map_tensors, tensors_in
from torch_gpuops import distributed


def good_calls(device):
    """For each function, calls that between them give every argument."""
    values = torch.arange(8.0, device=device).view(2, 4) + dist.get_rank()
    rows = {"dim": 1, "mask": values > 1}
    bounds = {"min": torch.zeros(2, dtype=torch.float64), "max": 9.0}
    order = {"keys": values[0], "descending": True}
    lengths = torch.tensor([3, 5], device=device)
    edges = torch.tensor([0.0, 2, 9], device=device)
    return [
        (distributed.histogram, {"input": values, "bins": 3, **rows}),
        (distributed.histogram, {"input": values, "bins": 3, "weight": values / 2, **rows}),
        (distributed.histogram, {"input": values, "bins": 3, **bounds, **rows}),
        (distributed.histogram, {"input": values, "edges": edges, **rows}),
        (distributed.histogram_edges, {"input": values, "bins": 3, **rows}),
        (distributed.histogram_edges, {"input": values, "bins": 3, **bounds, **rows}),
        (distributed.bincount, {"ids": values.long(), "size": 9, "weight": values / 2, **rows}),
        (distributed.topk, {"input": values, "k": 2, "dim": 1, "largest": False, "lengths": lengths}),
        (distributed.quantile, {"input": values, "q": torch.tensor([0.5]), "ignore_nan": True, **rows}),
        (distributed.sort, order),
        (distributed.sort_pairs, {**order, "values": [values.T, values[1].long()]}),
    ]


def assert_all_raise(function, good, bad, reason):
    """Only the last rank's call is bad."""
    last = dist.get_world_size() - 1
    if dist.get_rank() == last:
        with pytest.raises((TypeError, ValueError, IndexError), match=reason):
            function(**bad)
    else:
        with pytest.raises(ValueError, match=f"(?s)failed on rank {last}, .*{reason}"):
            function(**good)


def any_bad_argument_on_one_rank_raises_on_all(device):
    calls = good_calls(device)
    assert {function.__name__ for function, _ in calls} == set(distributed.__all__)
    sharded = spread(torch.zeros(6, device=device), line_of_ranks(device), Shard(0))
    for function, good in calls:
        first, *_ = names = [name for name in inspect.signature(function).parameters if name != "group"]
        for name in names:
            # Edges rule out bins and bounds, and that error comes first.
            reason = name if name not in ("bins", "min", "max", "edges") else f"({name}|either edges)"
            for value in ("yes", object(), sharded):
                assert_all_raise(function, good, good | {name: value}, reason)
        for value in (None, good[first].to_sparse(), good[first].cfloat()):
            assert_all_raise(function, good, good | {first: value}, f"{first} must")
        assert_all_raise(function, good, good | {"colour": 1}, "colour")
        assert_all_raise(function, good, {}, "missing")
        with pytest.raises(TypeError, match="group must be a ProcessGroup, got str"):
            function(**good, group="world")
        function(**good)


def bad_shapes_and_values_on_one_rank_raise_on_all(device):
    three = torch.ones(3, device=device)
    changes = {"bins": 0, "size": -1, "dim": 2, "mask": three > 0, "weight": three, "values": [three]}
    changes |= {
        "min": torch.tensor([0, 99.0]),
        "max": float("nan"),
        "edges": [3.0, 2.0],
        "q": np.array([9.0]),
    }
    for function, good in good_calls(device):
        for name in sorted(changes.keys() & good.keys()):
            assert_all_raise(function, good, good | {name: changes[name]}, f"{name} must")


def histograms_that_disagree_all_raise(device):
    if dist.get_world_size() == 1:
        return
    changes = {"bins": 4, "size": 8, "min": 1.0, "max": None, "edges": [0, 3, 9], "weight": None, "dim": 0}
    for function, good in good_calls(device)[:7]:
        for name in sorted(changes.keys() & good.keys()):
            if name == "dim" and "min" in good:  # The bounds would not fit the other rows.
                continue
            with pytest.raises(ValueError, match=rf"\b{name}\b.* must be the same on all ranks"):
                function(**good | ({name: changes[name]} if dist.get_rank() == 0 else {}))


def one_rank_may_give_lists_arrays_and_numpys_numbers(device):
    def as_array(value):
        if torch.is_tensor(value):
            return value.cpu().numpy()
        return np.array(value)[()] if isinstance(value, int | float) else value

    for function, good in good_calls(device):
        expected = function(**good)
        for respell in (as_array, lambda value: value.tolist() if torch.is_tensor(value) else value):
            others = {name: respell(value) for name, value in list(good.items())[1:]}
            assert_same_results(function(**good | (others if dist.get_rank() == 0 else {})), expected)


def no_gradient_is_lost_silently(device):
    def tracked(tensor):
        return tensor.clone().requires_grad_(tensor.is_floating_point())

    for function, good in good_calls(device):
        results = function(**{name: map_tensors(tracked, value) for name, value in good.items()})
        assert_same_results(map_tensors(torch.Tensor.detach, results), function(**good))
        for result in filter(torch.is_floating_point, tensors_in(results)):
            with pytest.raises(RuntimeError, match=rf"distributed\.{function.__name__} has no .*detach\(\)"):
                result.sum().backward()


def collectives_run_in_a_compiled_function(device):
    values = torch.randn(9, device=device) + dist.get_rank()

    def count(values):
        return distributed.histogram(values * 2, 4) + 1

    assert_same_results(torch.compile(count, backend="eager")(values), count(values))


CHECKS = [
    any_bad_argument_on_one_rank_raises_on_all,
    bad_shapes_and_values_on_one_rank_raise_on_all,
    histograms_that_disagree_all_raise,
    one_rank_may_give_lists_arrays_and_numpys_numbers,
    no_gradient_is_lost_silently,
    collectives_run_in_a_compiled_function,
]
