"""What each rank of test_distributed.py runs for `topk` and `quantile`, in the manner of checks.py."""

import itertools
from math import inf, nan

import numpy as np
import pytest
import torch
import torch.distributed as dist
from torch.utils._python_dispatch import TorchDispatchMode

import torch_gpuops
from tests.distributed.checks import own_parts
from tests.operators import tensors_in
from tests.support import DTYPES, FLOATS, as_numpy, assert_same_bits, bits_of, random_bits, random_values
from torch_gpuops import distributed

INTERPOLATIONS = ["linear", "lower", "higher", "nearest", "midpoint"]


def uneven_part(length):
    return [list(own_parts(length))[1]]


def along(tensor, dim, part):
    return tensor.movedim(dim, 0)[part].movedim(0, dim)


def with_ties(shape, dtype):
    return bits_of(random_bits([40], dtype))[torch.randint(0, 40, shape)].view(dtype)


def check_topk(values, k, dim=-1, parts=own_parts, **options):
    expected = torch_gpuops.topk(values, k, dim, **options)
    for part in parts(values.size(dim)):
        result = distributed.topk(along(values, dim, part), k, dim, **options)
        assert_same_bits(result.values, expected.values)
        assert_same_bits(result.indices, expected.indices)
    return result


def topk_is_the_start_of_a_stable_sort_for_every_dtype(device):
    for dtype, largest in itertools.product(DTYPES, (False, True)):
        values = with_ties([301], dtype)
        ordinals = np.unique(as_numpy(values), return_inverse=True)[1]
        result = check_topk(values.to(device), 120, parts=uneven_part, largest=largest)
        assert (
            result.indices.tolist()
            == np.argsort(-ordinals if largest else ordinals, stable=True)[:120].tolist()
        )


def topk_takes_any_k_dim_and_spread(device):
    values = random_values([3, 11, 4], torch.int16, spread=3).to(device)
    for dim in (0, 1, -1):
        for k in (0, 1, values.size(dim)):
            check_topk(values, k, dim, index_dtype=torch.int32 if dim else None)
    check_topk(torch.tensor([0.0, -0.0, nan, -nan, inf, -inf, -inf], device=device).repeat(3), 17)
    check_topk(torch.empty(0, 9, device=device), 2)
    check_topk(torch.empty(2, 0, device=device), 0)
    score = torch.tensor(float(dist.get_rank()), device=device, requires_grad=True)
    best = distributed.topk(score, 1, sorted=False)
    assert best.indices.tolist() == [dist.get_world_size() - 1]


def topk_hides_what_lies_past_the_joined_lengths(device):
    values = torch.tensor([-inf, 2, nan, inf, -inf, 2, nan, 5, inf], device=device).repeat(6, 1)
    lengths = torch.tensor([-(2**63), 0, 2, 5, 8, 2**63 - 1], device=device)
    for largest, k in itertools.product((False, True), (3, 9)):
        check_topk(values, k, largest=largest, lengths=lengths)
    check_topk(values.T, 4, 0, lengths=lengths.view(torch.uint64))


def check_quantile(values, q, dim=None, parts=own_parts, mask=None, **options):
    """The values are split along their last dimension, which the mask must have."""
    expected = torch_gpuops.quantile(values, q, dim, mask=mask, **options)
    for part in parts(values.size(-1)):
        own_mask = None if mask is None else mask[..., part]
        result = distributed.quantile(values[..., part], q, dim, mask=own_mask, **options)
        assert_same_bits(result, expected)
    return result


def quantiles_are_numpys(device):
    values, q = torch.randn(2, 501, dtype=torch.float64), [0, 0.001, 0.25, 1 / 3, 0.777, 1]
    for method in INTERPOLATIONS:
        result = check_quantile(values.to(device), q, 1, uneven_part, interpolation=method)
        np.testing.assert_allclose(result.cpu(), np.quantile(values, q, 1, method=method), rtol=1e-15)


def quantiles_have_the_operators_bits_for_every_dtype(device):
    q = [0, 1, *torch.rand(9, dtype=torch.float64).tolist()]
    for dtype, interpolation in itertools.product(DTYPES, ("linear", "nearest")):
        rows = [random_bits([60], dtype), with_ties([60], dtype), random_values([60], dtype)]
        values = torch.stack(rows).to(device)
        check_quantile(values, q, 1, uneven_part, interpolation=interpolation, ignore_nan=True)


def quantiles_of_awkward_rows(device):
    unchecked = [-0.1, 1.1, nan] if device == "cuda" else []
    q = torch.tensor([0, 0.1, 0.5, 0.9, 1, *unchecked], device=device)
    for dtype, ignore_nan in itertools.product(FLOATS, (False, True)):
        most, least = torch.finfo(dtype).max, torch.finfo(dtype).tiny * torch.finfo(dtype).eps
        rows = [[1, inf], [-inf, 1], [-inf, inf], [inf, inf], [-most, most], [-least, 0], [-0.0, -0.0]]
        values = torch.tensor([*rows, [-nan, 3], [nan, nan]], dtype=dtype, device=device)
        check_quantile(values, q, 1, uneven_part, ignore_nan=ignore_nan)
    for dtype in (torch.float16, torch.bfloat16):
        # Just past half way, by less than float32 can hold.
        neighbours = torch.tensor([1, 1 + torch.finfo(dtype).eps], dtype=dtype, device=device)
        assert check_quantile(neighbours, 0.5 + 2**-30) == neighbours[1]
    check_quantile(torch.tensor([-(2**63), 2**53 + 1, 2**53 + 3, 2**63 - 1], device=device), q)
    for shape in ([2, 0], [0, 5]):
        check_quantile(torch.empty(shape, device=device), [0.5], 1)
    check_quantile(torch.ones(2, 5, device=device), [], 1)
    score = torch.tensor(float(dist.get_rank()), device=device, requires_grad=True)
    middle = distributed.quantile(score, torch.tensor(0.5, requires_grad=True))
    assert middle.item() == (dist.get_world_size() - 1) / 2


def quantiles_take_dims_and_masks(device):
    values, mask = torch.randn(3, 4, 20).half(), torch.rand(4, 20) < 0.6
    values[0, 1, :5], mask[2] = nan, False
    for dim, keepdim in itertools.product((None, -1, (2, 0), (1, 2)), (False, True)):
        check_quantile(values.to(device), [0.3, 0.5], dim, mask=mask.to(device), keepdim=keepdim)
    for interpolation in INTERPOLATIONS:
        options = {"mask": mask.to(device), "interpolation": interpolation, "ignore_nan": True}
        check_quantile(values.to(device), 0.5, 2, uneven_part, **options)


class Traffic(TorchDispatchMode):
    """For each collective, the bytes of its tensors on this rank, sent and received."""

    def __init__(self):
        super().__init__()
        self.sizes = []

    def __torch_dispatch__(self, operator, types, args=(), kwargs=None):
        if "c10d" in operator.namespace:
            self.sizes.append(sum(tensor.nbytes for tensor in tensors_in(args)))
        return operator(*args, **(kwargs or {}))


def selection_moves_a_few_bytes_however_long_the_data(device):
    copies = dist.get_world_size() + 1
    for values in (torch.randn(1000), torch.randn(300_000), torch.zeros(300_000)):
        with Traffic() as traffic:
            distributed.topk(values.to(device), 10)
        assert len(traffic.sizes) == 3 and sum(traffic.sizes) <= copies * (32 + 10 * (4 + 8))
        with Traffic() as traffic:
            distributed.quantile(values.to(device), 0.3)
        assert len(traffic.sizes) == 2 + 4 and sum(traffic.sizes) <= copies * 32 + 16 + 4 * 2 * 256 * 8


def many_rows_take_narrower_digits(device):
    values = torch.randn(5000, 6).half().to(device)
    with Traffic() as traffic:
        check_quantile(values, 0.3, 1, uneven_part)
    assert len(traffic.sizes) == 2 + 3 and max(traffic.sizes) <= 8 << 20


def calls_of_both(device):
    values = torch.zeros(2, 4, device=device)
    return {"input": values, "k": 2, "dim": 1}, {"input": values, "q": 0.5, "dim": 1}


def a_bad_selection_on_one_rank_raises_on_all(device):
    topk, quantile = calls_of_both(device)
    three = torch.ones(3, dtype=torch.bool, device=device)
    of_both = [
        ({"dim": 2}, "dim must"),
        ({"input": three.cfloat(), "dim": 0}, "input must"),
        ({"input": None}, ""),
    ]
    of_topk = [
        ({"k": 1.5}, "k must be an int"),
        ({"index_dtype": torch.int8}, "index_dtype"),
        ({"lengths": three}, "lengths"),
    ]
    of_quantile = [({"q": 1.5}, "q must"), ({"mask": three}, "mask"), ({"interpolation": "cubic"}, "cubic")]
    is_last = dist.get_rank() == dist.get_world_size() - 1
    for function, good, own in (
        (distributed.topk, topk, of_topk),
        (distributed.quantile, quantile, of_quantile),
    ):
        for change, reason in of_both + own:
            kind, start = (Exception, "") if is_last else (ValueError, f"rank {dist.get_world_size() - 1}, ")
            with pytest.raises(kind, match=f"(?s){start}.*{reason}"):
                function(**good | (change if is_last else {}))
        function(**good)
    for k in (-1, 4 * dist.get_world_size() + 1):
        with pytest.raises(ValueError, match=f"k must be from 0 to the joined length, .*got {k}"):
            distributed.topk(**topk | {"k": k})
    with pytest.raises(IndexError, match="dim must"):
        distributed.quantile(**quantile | {"dim": 2})
    if dist.get_world_size() > 1:
        wide = torch.zeros(1, dtype=torch.uint8, device=device).expand(2**30 + 1)
        with pytest.raises(ValueError, match="index_dtype must be int64"):
            distributed.topk(wide, 1, index_dtype=torch.int32)


def ranks_that_disagree_all_raise(device):
    if dist.get_world_size() == 1:
        return
    topk, quantile = calls_of_both(device)
    values, is_first = topk["input"], dist.get_rank() == 0
    of_both = {"dtype": {"input": values.int()}, "shape": {"input": values[:1]}, "dim": {"dim": 0}}
    of_topk = {"k": 1, "largest": False, "index_dtype": torch.int32, "lengths": values[:, 0].long()}
    of_quantile = {"q": 0.25, "interpolation": "lower", "ignore_nan": True}
    for function, good, own in (
        (distributed.topk, topk, of_topk),
        (distributed.quantile, quantile, of_quantile),
    ):
        for what, change in (of_both | {name: {name: value} for name, value in own.items()}).items():
            with pytest.raises(
                ValueError, match=rf"\b{what}\b.* must be the same on all ranks, .* on rank 1"
            ):
                function(**good | (change if is_first else {}))
    with pytest.raises(ValueError, match="got topk on rank 0 and quantile on rank 1"):
        distributed.topk(**topk) if is_first else distributed.quantile(**quantile)
    respelled = {"q": torch.tensor(0.5), "dim": [-1], "mask": values == 0}
    assert distributed.quantile(**quantile | (respelled if is_first else {})).tolist() == [0, 0]


def a_subgroup_selects_among_its_members(device):
    members = list(range(dist.get_world_size()))[-2:]
    group, own = dist.new_group(members), torch.tensor([dist.get_rank()], device=device)
    if dist.get_rank() in members:
        assert distributed.topk(own, 1, group=group).indices.item() == len(members) - 1
        assert distributed.quantile(own, 0.5, group=group).item() == np.mean(members)
    else:
        with pytest.raises(ValueError, match="only the ranks of group may call"):
            distributed.topk(own, 1, group=group)


CHECKS = [
    topk_is_the_start_of_a_stable_sort_for_every_dtype,
    topk_takes_any_k_dim_and_spread,
    topk_hides_what_lies_past_the_joined_lengths,
    quantiles_are_numpys,
    quantiles_have_the_operators_bits_for_every_dtype,
    quantiles_of_awkward_rows,
    quantiles_take_dims_and_masks,
    selection_moves_a_few_bytes_however_long_the_data,
    many_rows_take_narrower_digits,
    a_bad_selection_on_one_rank_raises_on_all,
    ranks_that_disagree_all_raise,
    a_subgroup_selects_among_its_members,
]
