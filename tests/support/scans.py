"""Checks of prefix sums."""

import numpy as np
import torch

from tests.support import (
    as_numpy,
)
from torch_gpuops import prefix_sum


def running_sums(values, dim, exclusive, reverse=False):
    if reverse and values.ndim:
        return np.flip(running_sums(np.flip(values, dim), dim, exclusive), dim)
    sums = np.cumsum(np.atleast_1d(values), dim, values.dtype)
    if exclusive:
        sums = np.roll(sums, 1, dim)
        np.moveaxis(sums, dim, 0)[:1] = 0
    return sums.reshape(values.shape)


def check_sums(input, on_device, dim=-1, exclusive=False, dtype=None, reverse=False):
    result = prefix_sum(on_device, dim, exclusive=exclusive, dtype=dtype, reverse=reverse)
    assert_sums(result, input, dtype, lambda values: running_sums(values, dim, exclusive, reverse))


def assert_sums(result, input, dtype, oracle):
    dtype = dtype or (input.dtype if input.is_floating_point() else torch.int64)
    assert (result.dtype, result.shape) == (dtype, input.shape)
    values = as_numpy(input.to(dtype))
    if not dtype.is_floating_point:
        return np.testing.assert_array_equal(as_numpy(result), oracle(values))
    values = values.astype(np.longdouble if dtype == torch.float64 else np.float64)
    exact, magnitudes = oracle(values), oracle(np.abs(values))
    one_rounding = torch.finfo(dtype).eps / 2 * np.abs(exact)
    allowed = one_rounding + (1e-12 if dtype == torch.float64 else 1e-5) * magnitudes
    assert (np.abs(as_numpy(result) - exact) <= allowed).all()


def weights(shape, dtype):
    """None is negative, half are zero, and their sizes differ so much that nearly every addition rounds."""
    values = (4 * torch.randn(shape, dtype=torch.float64)).exp() * (torch.rand(shape) < 0.5)
    values.view(-1)[len(values.view(-1)) // 3 :][:30_000:2] = 0
    return (values.clamp(max=1e4) / (1e4 if dtype == torch.float16 else 1)).to(dtype)


def assert_never_falls(sums, values, continues=True):
    """Along the last dimension. `values` are those that lie between neighbouring sums."""
    steps = sums.double().diff()
    assert not ((steps < 0) & continues).any()
    assert not ((steps != 0) & (values == 0) & continues).any()


def check_rising(input, device, dim, exclusive=False, reverse=False):
    sums = prefix_sum(input.to(device), dim, exclusive=exclusive, reverse=reverse).cpu()
    assert_sums(sums, input, None, lambda values: running_sums(values, dim, exclusive, reverse))
    sums, input = (part.movedim(dim, -1).flip([-1] if reverse else []) for part in (sums, input))
    assert_never_falls(sums, input[..., :-1] if exclusive else input[..., 1:])
