"""The k-th value by a thread for each row, which takes elements of up to 32 bits."""

import pytest
import torch

import torch_gpuops as g
from tests.support import assert_same_bits, random_bits
from torch_gpuops._methods import forcing


@pytest.mark.cuda
@pytest.mark.parametrize(
    "dtype", [torch.uint8, torch.int8, torch.int16, torch.bfloat16, torch.int32, torch.float32], ids=str
)
def test_a_thread_finds_what_a_stable_sort_does(dtype):
    for length in (1, 9, 16, 17, 32, *[33, 64] * (dtype.itemsize < 4)):
        varied = random_bits([3, length, 101], dtype)
        for values in (varied, varied[:, torch.randint(length, [length]) // 4]):
            order = values.sort(dim=1, stable=True).indices
            for k, on_gpu in zip(
                (1, (length + 1) // 2, length),
                [values.cuda(), values.mT.cuda().contiguous().mT] * 2,
                strict=False,
            ):
                with forcing("kth.thread_per_row") as taken:
                    found, positions = g.kthvalue(on_gpu, k, 1, keepdim=True)
                assert taken == ["kth.thread_per_row"] and positions.cpu().equal(order[:, k - 1 : k])
                bits = values.view({1: torch.int8, 2: torch.int16, 4: torch.int32}[dtype.itemsize])
                assert_same_bits(found, bits.gather(1, order[:, k - 1 : k]).view(dtype))
