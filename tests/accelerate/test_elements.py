"""gather and scatter_add with an id for each element, along the last dimension."""

from functools import partial

import pytest
import torch

from tests.support import assert_same_bits
from tests.support.accelerate import called, check, outcome_of, serving

SERVED, LEFT = (1, 0), (0, 1)
# The leading sizes, the length of the table's lines, and the number of ids in each line.
SHAPES = [((2,), 1, 1), ((3, 5), 7, 33), ((2, 3, 4), 512, 512), ((9,), 4096, 257), ((11,), 40, 1500)]


def indices(leading, length, count, device):
    """Random, falling and equal ids, for each line and shared by several."""
    random = torch.randint(length, [*leading, count], device=device)
    yield from (random, random.sort(descending=True).values.int(), random * 0, random % 2)
    yield random[:1].expand_as(random)


@pytest.mark.parametrize(("leading", "length", "count"), SHAPES, ids=str)
@pytest.mark.parametrize("dtype", [torch.uint8, torch.bfloat16, torch.float32, torch.int64], ids=str)
def test_elements_are_taken(device, dtype, leading, length, count):
    table = torch.randint(100, [*leading, length], device=device).to(dtype)
    for index in indices(leading, length, count, device):
        assert check(device, partial(table.gather, -1, index)) == {"gather": SERVED}


@pytest.mark.parametrize(("leading", "length", "count"), SHAPES, ids=str)
@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.float32], ids=str)
def test_elements_are_added_and_rounded_once(device, dtype, leading, length, count):
    table = torch.randint(-4, 5, [*leading, length], device=device).to(dtype)
    source = torch.randint(5, [*leading[:-1], count, leading[-1]], device=device).to(dtype).mT
    for index in indices(leading, length, count, device):
        expected = table.double().scatter_add(-1, index, source.double()).to(dtype)
        with serving(device) as handle:
            found = (
                table.scatter_add(-1, index, source),
                table.clone().scatter_add_(-1, index, source.contiguous()),
            )
        assert called(handle) == {"scatter_add": (2, 0)} and all(map(expected.equal, found))


def test_sums_repeat_and_other_elements_keep_their_bits(device):
    index, source = torch.randint(9, [50, 700], device=device), torch.randn(50, 700, device=device).exp()
    with serving(device):
        first, second = (source.new_full([50, 12], -0.0).scatter_add_(1, index, source) for _ in range(2))
    assert_same_bits(first, second)
    assert first.signbit().sum(0).tolist() == [0] * 9 + [50] * 3


def test_lines_that_are_too_long_to_sum_are_left(device):
    table, index = torch.zeros(2, 4097, device=device), torch.tensor([[1, 4096], [0, 0]], device=device)
    assert check(device, partial(table.scatter_add, 1, index, index.float())) == {"scatter_add": LEFT}


@pytest.mark.parametrize("bad", [-1, 4])
def test_a_bad_id_gets_torchs_error_on_the_cpu(bad):
    table, index = torch.zeros(2, 4), torch.tensor([[1, bad], [0, 0]])
    for name, more in {"gather": [], "scatter_add": [torch.ones(2, 2)]}.items():
        call = partial(getattr(table, name), 1, index, *more)
        assert isinstance(outcome_of(call), Exception) and check("cpu", call) == {name: LEFT}
