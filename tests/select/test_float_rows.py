"""Top-k of contiguous floats, which the GPU compares as they are with a bound that is a float too."""

from math import inf, nan

import pytest
import torch

import torch_gpuops
from tests.support.selection import KINDS, check_topk, rows_of

DTYPES = [torch.float32, torch.bfloat16, torch.float16]
METHODS = ["topk.block_per_row", "topk.cluster_per_row", "topk.blocks_per_row"]
each_method = pytest.mark.parametrize("method", METHODS)
each_dtype = pytest.mark.parametrize("dtype", DTYPES, ids=str)


@each_method
@each_dtype
@pytest.mark.parametrize("largest", [True, False])
def test_the_threshold_may_lie_on_a_special_value(device, method, dtype, largest):
    """Each row has a few elements that beat its special value, so that the k-th is one of many copies."""
    info = torch.finfo(dtype)
    subnormal = info.tiny * info.eps
    values = torch.tensor([-inf, info.min, -subnormal, -0.0, 0.0, subnormal, info.tiny, info.max, inf, nan])
    rows = values[:, None].repeat(1, 9001)
    rows[:, torch.randperm(9001)[:100]] = values.repeat(10)
    rows[-1, ::3] = -nan
    check_topk(rows.to(dtype), device, [300], largest=largest, layout="offset", methods=[method])


@each_method
@each_dtype
@pytest.mark.parametrize("is_sorted", [True, False])
def test_rows_of_any_length_and_alignment(device, method, dtype, is_sorted):
    rows = rows_of(KINDS, 20_003, dtype)
    lengths = torch.tensor([20_003, 19_999, 12_001, 8190, 20_000, 4099, 400, 17, 0])
    for largest in (True, False):
        options = {"lengths": lengths, "sorted": is_sorted, "methods": [method]}
        check_topk(rows, device, [1, 600], largest=largest, **options)


@each_method
def test_a_far_outlier_in_the_sample(device, method):
    rows = 1 + torch.rand(3, 16_384) / 1000
    rows[:, ::257] = torch.tensor([[1e30], [inf], [nan]])
    check_topk(rows, device, [500], methods=[method])


@each_method
@each_dtype
def test_a_second_round_divides_the_bin_beyond_the_outliers(device, method, dtype):
    """The outliers lie ever farther out, and the values are rounded ever more coarsely."""
    noise, steps = torch.randn(12, 50_257), torch.tensor([2**-20, 2**-6, 2**-3]).repeat(4)[:, None]
    rows = (noise / steps).round() * steps + 40
    rows[:, 5::128] += torch.tensor([3, 30, 300, 30_000]).repeat_interleave(3)[:, None]
    for largest, sign in [(True, 1), (False, -1)]:
        check_topk((sign * rows).to(dtype), device, [500, 2048], largest=largest, methods=[method])


def test_each_call_sees_what_the_call_before_wrote(device):
    """On the GPU, a call starts while the one before is still running."""
    rows = torch.randn(4, 65_536)
    values = rows.to(device)
    for k in (4096, 2048, 1024, 300, 40):
        values = torch_gpuops.topk(values, k, sorted=False).values
    assert values.cpu().sort(descending=True).values.equal(rows.topk(40).values)
