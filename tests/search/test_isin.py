"""`isin` against Python's sets, which compare numbers of any two types exactly."""

import math

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

import torch_gpuops
from tests.support import DTYPES, around, layouts, random_bits, random_values, seeds, shapes
from tests.support.searches import check_members, edge_cases, with_some_of


def test_integers_do_not_wrap(device):
    elements = torch.tensor([100, 5, -128], dtype=torch.int8, device=device)
    assert torch_gpuops.isin(elements, [-128, 261, 100]).tolist() == [True, False, True]


def test_nan_is_in_no_set_and_the_zeros_are_equal(device):
    elements = torch.tensor([math.nan, -0.0, math.inf], device=device)
    assert torch_gpuops.isin(elements, [math.nan, 0.0]).tolist() == [False, True, False]


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_every_pair_of_dtypes(each_set, dtype):
    for other in DTYPES:
        for half in (slice(0, None, 2), slice(1, None, 2)):
            each_set(check_members, edge_cases(dtype), edge_cases(other)[half])


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_every_bit_pattern(each_set, dtype):
    for count in (60, *around(2048), 20_001):
        test = random_bits([count], dtype)
        each_set(check_members, with_some_of(random_bits([5003], dtype), test), test)


@pytest.mark.parametrize("dtype", [torch.int32, torch.int64], ids=str)
@pytest.mark.parametrize("span", [0, 31, 32, *around(2**23), 2**31 - 1])
def test_the_ends_of_a_range(each_set, dtype, span):
    """The least integer has the key 0, which a hash table keeps apart. 2^23 is the span of a small bitmap."""
    for least in (torch.iinfo(dtype).min, -5):
        ends = torch.tensor([least, least + span], dtype=dtype)
        elements = (ends[:, None] + torch.arange(-33, 34, dtype=dtype)).flatten()
        each_set(check_members, elements, ends)
        each_set(check_members, elements, ends + 1)


@pytest.mark.parametrize("step", [1, 2**20, 2**32, 2**43])
def test_a_large_set_with_a_hot_key(each_set, step):
    def check(device):
        ids = torch.randperm(300_000, device=device)
        test = torch.where(ids % 3 == 0, ids, 3) * step
        assert torch_gpuops.isin(ids * step, test).equal(ids % 3 == 0)

    each_set(check)


@settings(max_examples=60)
@given(
    seed=seeds,
    sizes=st.tuples(shapes(), shapes(0, 2)),
    dtypes=st.tuples(*[st.sampled_from(DTYPES)] * 2),
    layout=layouts,
)
def test_any_shape(device, seed, sizes, dtypes, layout):
    torch.manual_seed(seed)
    check_members(device, *(random_values(*pair, 30) for pair in zip(sizes, dtypes, strict=True)), layout)
