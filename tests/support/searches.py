"""Oracles and checks of the searches. Python compares any int with any float exactly, and numpy does not."""

import bisect
import math

import numpy as np
import torch

import torch_gpuops
from tests.support import as_numpy, assert_same_bits, bits_of, laid_out


def in_order(tensor):
    """Sorts the last dimension, with NaNs last, in any dtype."""
    order = torch.from_numpy(np.argsort(as_numpy(tensor), axis=-1))
    return bits_of(tensor).gather(-1, order).view(tensor.dtype)


def _exact_keys(tensor):
    return [(1, 0) if math.isnan(number) else (0, number) for number in tensor.flatten().tolist()]


def _positions_in_row(row, values, right):
    if row.dtype == values.dtype:
        return np.searchsorted(as_numpy(row), as_numpy(values), "right" if right else "left")
    keys, find = _exact_keys(row), bisect.bisect_right if right else bisect.bisect_left
    return np.array([find(keys, key) for key in _exact_keys(values)], dtype=np.int64)


def positions_in(sorted, values, right=False):
    rows = math.prod(sorted.shape[:-1])
    if values.numel() == 0:
        return torch.empty(values.shape, dtype=torch.int64)
    pairs = zip(sorted.reshape(rows, sorted.shape[-1]), values.reshape(rows, -1), strict=True)
    return torch.from_numpy(np.stack([_positions_in_row(*pair, right) for pair in pairs])).view(values.shape)


def check_positions(device, sorted, values, layout="contiguous"):
    placed = laid_out(sorted, layout, device), laid_out(values, layout, device)
    assert_same_bits(torch_gpuops.searchsorted(*placed), positions_in(sorted, values))
    assert_same_bits(
        torch_gpuops.searchsorted(*placed, right=True, index_dtype=torch.int32),
        positions_in(sorted, values, right=True).int(),
    )


def members_of(elements, test):
    members = {number for number in test.flatten().tolist() if not math.isnan(number)}
    found = [number in members for number in elements.flatten().tolist()]
    return torch.tensor(found, dtype=torch.bool).view(elements.shape)


def check_members(device, elements, test, layout="contiguous"):
    placed, expected = (
        (laid_out(elements, layout, device), laid_out(test, layout, device)),
        members_of(elements, test),
    )
    assert_same_bits(torch_gpuops.isin(*placed), expected)
    assert_same_bits(torch_gpuops.isin(*placed, invert=True), ~expected)


def edge_cases(dtype):
    """The numbers of a dtype at which some conversion rounds, wraps or overflows."""
    powers = [2**bits + step for bits in (0, 7, 8, 11, 15, 16, 24, 31, 32, 53, 63, 64) for step in (-1, 0, 1)]
    whole = [*powers, *(-number for number in powers), 65504, 65520, 2**63 - 512, 2**64 - 1024]
    if dtype == torch.bool:
        return torch.tensor([False, True])
    if not dtype.is_floating_point:
        limits = torch.iinfo(dtype)
        return torch.tensor([number for number in whole if limits.min <= number <= limits.max], dtype=dtype)
    others = [0.0, 0.1, 0.5, 127.5, 128.5, 255.5, 6e-8, 1e-40, 5e-324, 3.4e38, 1e300, math.inf, math.nan]
    numbers = [*map(float, whole), *others, *(-number for number in others)]
    return torch.tensor(numbers, dtype=torch.float64).to(dtype)


def with_some_of(tensor, others):
    """`tensor`, with every other element replaced by one of `others`, so that ties are common."""
    mixed = bits_of(tensor).flatten().clone()
    mixed[::2] = bits_of(others).flatten()[torch.randint(others.numel(), mixed[::2].shape)]
    return mixed.view(tensor.dtype).view(tensor.shape)
