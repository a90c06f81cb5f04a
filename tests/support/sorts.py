"""Checks of the sorts and of group_by."""

import itertools

import numpy as np
import torch

from tests.support import (
    as_numpy,
    assert_same_bits,
    bits_of,
    laid_out,
    random_bits,
)
from torch_gpuops import group_by, radix_sort, radix_sort_keys, radix_sort_pairs, ragged_sort


def stable_order(keys, dim=-1, descending=False):
    return torch.sort(keys, dim=dim, descending=descending, stable=True).indices


def taken(tensor, order, dim=-1):
    if order.dim() == 0:
        return tensor
    index = order.view(*order.shape, *[1] * (tensor.dim() - order.dim())).expand(tensor.shape)
    return bits_of(tensor).gather(dim % order.dim(), index).view(tensor.dtype)


def check_sorts(keys, on_device, dim=-1, descending=False, order=None, **bits):
    order = stable_order(keys, dim, descending) if order is None else order
    expected = taken(keys, order, dim)
    values, indices = radix_sort(on_device, dim, descending, **bits)
    assert_same_bits(indices, order)
    assert_same_bits(values, expected)
    assert_same_bits(radix_sort_keys(on_device, dim, descending, **bits), expected)
    assert_same_bits(on_device, keys)


def check_pairs(keys, values, device, dim=-1, layout="contiguous"):
    order = stable_order(keys, dim)
    on_device = [laid_out(value, layout, device) for value in values]
    sorted_keys, sorted_values = radix_sort_pairs(keys.to(device), on_device, dim)
    assert_same_bits(sorted_keys, taken(keys, order, dim))
    for actual, value in zip(sorted_values, values, strict=True):
        assert_same_bits(actual, taken(value, order, dim))


def ranks(keys, descending=False):
    """Integers that sort as the keys should. numpy ties -0 with +0, and puts all NaNs last as one."""
    rising = np.unique(as_numpy(keys), return_inverse=True)[1].astype(np.int64)
    return -rising if descending else rising


def offsets_of(lengths, first=0):
    return torch.tensor([first, *lengths]).cumsum(0)


def check_ragged(keys, offsets, device, descending=False, index_dtype=torch.int64, layout="contiguous"):
    starts = np.arange(len(keys))
    if len(offsets):
        bounds = offsets.numpy()
        starts[bounds[0] : bounds[-1]] = np.repeat(bounds[:-1], np.diff(bounds))
    order = torch.from_numpy(np.lexsort([ranks(keys, descending), starts]))
    on_device = laid_out(keys, layout, device)
    values, indices = ragged_sort(
        on_device, laid_out(offsets, layout, device), descending, index_dtype=index_dtype
    )
    assert_same_bits(indices, order.to(index_dtype))
    assert_same_bits(values, bits_of(keys)[order].view(keys.dtype))
    assert_same_bits(on_device, keys)


def check_groups(ids, size, device, layout="contiguous"):
    flat = as_numpy(ids).ravel().astype(np.int64)
    keys = np.where((flat >= 0) & (flat < size), flat, size)
    counts = np.bincount(keys, minlength=size + 1)[:size]
    order = np.argsort(keys, kind="stable")
    expected = (order, counts, np.concatenate([[0], np.cumsum(counts)]), np.argsort(order))
    for dtype, has_inverse in itertools.product((torch.int64, torch.int32), (False, True)):
        results = group_by(laid_out(ids, layout, device), size, index_dtype=dtype, return_inverse=has_inverse)
        for actual, wanted in zip(results, expected[: 3 + has_inverse], strict=True):
            assert_same_bits(actual, torch.from_numpy(wanted).to(dtype))


def between(low, high, count):
    return torch.randint(low, high, [count])


def mostly_hashes(count, share, others):
    return torch.where(torch.rand(count) < share, others, random_bits([count], torch.int64))


WIDE_KEYS = {
    "both signs, 24 bits": lambda n: between(-(2**23), 2**23, n),
    "both signs, 32 bits": lambda n: between(-(2**31), 2**31, n),
    "both signs, 40 bits": lambda n: between(-(2**39), 2**39, n),
    "both extremes": lambda n: between(-50, 50, n) ^ (2**63 - 1),
    "top bytes shared": lambda n: between(0, 2**30, n) - 0x1234 * 2**48,
    "top two bytes equal": lambda n: between(0, 256, n) * 0x0101 << 48 | between(0, 2**48, n),
    "all bytes equal": lambda n: between(0, 256, n) * 0x0101010101010101,
    "two ids": lambda n: between(0, 2**10, n) << 32 | between(0, 2**20, n),
    "a cluster among hashes": lambda n: mostly_hashes(n, 0.3, between(0, 2**16, n)),
    "a sentinel among hashes": lambda n: mostly_hashes(n, 0.01, torch.tensor(-1)),
    "every magnitude": lambda n: random_bits([n], torch.int64) >> between(0, 64, n),
}
