"""What the tests of the shared primitives have in common: devices, and the operators of scans."""

import numpy as np
import pytest
import torch

on_a_gpu = pytest.mark.parametrize("device", [pytest.param("cuda", marks=pytest.mark.cuda)])
on_the_cpu = pytest.mark.parametrize("device", ["cpu"])

# An affine map is x -> scale * x + shift, modulo 2^32. It is a uint64 that has the scale in its low half.
IDENTITY_MAP = 1


def random_maps(shape):
    """Their scales are odd, so a composition depends on every map and on their order."""
    return torch.randint(-(2**63), 2**63 - 1, shape) | 1


def compose(earlier, later):
    low, half = np.uint64(2**32 - 1), np.uint64(32)
    scale = later & low
    return earlier * scale & low | (earlier >> half) * scale + (later >> half) << half


def inclusive_scan(values, combine):
    """Along the last axis, by doubling the distance. That is exact for the integers that the tests use."""
    values, distance = values.copy(), 1
    while distance < values.shape[-1]:
        values[..., distance:] = combine(values[..., :-distance], values[..., distance:])
        distance *= 2
    return values


def shifted(inclusive, identity):
    """The exclusive scan."""
    return np.concatenate([np.full_like(inclusive[..., :1], identity), inclusive[..., :-1]], -1)
