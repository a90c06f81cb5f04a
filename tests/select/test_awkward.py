"""The calls that force each method, with every kind of row and more dtypes: too many for racecheck."""

import pytest
import torch

from tests.support import random_values
from tests.support.selection import KINDS
from tests.support.selection_methods import METHODS, every_method
from torch_gpuops import kthvalue, topk

# By whether the calls are varied.
DTYPES = {
    False: [torch.int8, torch.float16, torch.float32, torch.int64],
    True: [torch.bool, torch.uint32, torch.float32, torch.float64],
}


@every_method
@pytest.mark.parametrize("is_varied", [False, True], ids=["plain", "varied"])
def test_every_method_on_every_kind_of_row(device, method, is_varied):
    for case in METHODS[device, method]:
        for dtype in DTYPES[is_varied]:
            case.run(device, method, dtype, KINDS, is_varied)


@pytest.mark.parametrize("dtype", [torch.int16, torch.float64], ids=str)
@pytest.mark.parametrize("falls", [False, True])
@pytest.mark.parametrize("misplaced", [0, 1, 50])
def test_rows_that_are_sorted_or_only_look_it(device, dtype, falls, misplaced):
    row = random_values([20_000], dtype, 3000).sort(descending=falls).values
    row[torch.randint(len(row), [misplaced])] = random_values([misplaced], dtype, 3000)
    rising = row.sort(stable=True)
    for k in (1, 2, 7000, 19_999, 20_000):
        assert [part.item() for part in kthvalue(row.to(device), k)] == [
            part[k - 1].item() for part in rising
        ]
        assert topk(row.to(device), k, largest=False).indices.cpu().equal(rising.indices[:k])
