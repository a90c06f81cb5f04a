"""Even and strided rows."""

import pytest
import torch

from tests.support.probes import on_the_cpu


@on_the_cpu
def test_even_rows_count_in_64_bits(run):
    assert run("even_rows", [], [3], 5, 2**32 + 1, 2**33 + 2)[0].tolist() == [
        5 * 2**32 + 5,
        2**34 + 4,
        2**33 + 2,
    ]
    assert run("even_rows", [], [3], 1, 9, 8)[0].tolist() == [9, 0, 0]


@on_the_cpu
@pytest.mark.parametrize("dims", [[], [1], [0, 3], [0, 1, 2]], ids=str)
def test_strided_rows_need_no_copy(probes, dims):
    values = torch.arange(2 * 3 * 4 * 10).view(2, 3, 4, 10)[..., :5]
    is_in_place, *offsets = probes.offsets_of_rows(values, dims)
    assert is_in_place
    assert offsets == values.permute(*(dim for dim in range(4) if dim not in dims), *dims).flatten().tolist()
