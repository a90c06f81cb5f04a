"""Checks of ragged prefix sums."""

from itertools import pairwise

import numpy as np
import torch

from tests.support import random_values
from tests.support.scans import assert_never_falls, assert_sums, running_sums, weights
from torch_gpuops import ragged_prefix_sum


def offsets_of(lengths, first=0):
    return torch.tensor([first, *lengths]).cumsum(0)


def segment_sums(values, offsets, exclusive, reverse):
    sums = np.zeros_like(values) if exclusive else values.copy()
    for begin, end in pairwise(offsets.tolist()):
        sums[begin:end] = running_sums(values[begin:end], 0, exclusive, reverse)
    return sums


def check_sums(input, on_device, offsets, exclusive=False, reverse=False, dtype=None):
    options = {"exclusive": exclusive, "reverse": reverse, "dtype": dtype}
    result = ragged_prefix_sum(on_device, offsets.to(on_device.device), **options).cpu()
    assert_sums(result, input, dtype, lambda values: segment_sums(values, offsets, exclusive, reverse))
    return result


def check_rising(input, device, offsets, exclusive, reverse):
    sums = check_sums(input, input.to(device), offsets, exclusive, reverse)
    continues = torch.zeros(len(input) + 1, dtype=torch.bool)
    continues[offsets[0] : offsets[-1]] = True
    continues[offsets] = False
    sums, input, continues = (
        x.movedim(0, -1).flip([-1] if reverse else []) for x in (sums, input, continues)
    )
    assert_never_falls(sums, input[..., :-1] if exclusive else input[..., 1:], continues[1:-1])


def check_some_dtypes(device, lengths, trailing):
    offsets, shape = offsets_of(lengths, 2), [sum(lengths) + 5, *trailing]
    for dtype in (torch.int8, torch.int64):
        input = random_values(shape, dtype)
        check_sums(input, input.to(device), offsets, exclusive=True)
    check_rising(weights(shape, torch.float32), device, offsets, False, True)
