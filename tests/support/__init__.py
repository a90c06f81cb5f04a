"""Inputs and comparisons that the tests of all families share."""

import numpy as np
import torch
from hypothesis import strategies as st

INTEGERS = [
    *(torch.uint8, torch.uint16, torch.uint32, torch.uint64),
    *(torch.int8, torch.int16, torch.int32, torch.int64),
]
FLOATS = [torch.float16, torch.bfloat16, torch.float32, torch.float64]
DTYPES = [torch.bool, *INTEGERS, *FLOATS]
LAYOUTS = ["contiguous", "offset", "reversed dims", "every other"]

_SIGNED = {1: torch.int8, 2: torch.int16, 4: torch.int32, 8: torch.int64}

seeds = st.integers(0, 2**32 - 1)
layouts = st.sampled_from(LAYOUTS)


def shapes(min_dims=0, max_dims=4, longest=9):
    return st.lists(st.integers(0, longest), min_size=min_dims, max_size=max_dims)


def bits_of(tensor):
    """The same memory as signed integers, which torch can index and compare in every width."""
    return tensor.view(_SIGNED[tensor.element_size()])


def random_bits(shape, dtype):
    """Every bit pattern, so floats include NaNs of both signs, infinities and subnormals."""
    if dtype == torch.bool:
        return torch.rand(shape) < 0.5
    limits = torch.iinfo(_SIGNED[dtype.itemsize])
    return torch.randint(limits.min, limits.max, tuple(shape), dtype=_SIGNED[dtype.itemsize]).view(dtype)


def random_values(shape, dtype, spread=100):
    """Moderate values with many ties."""
    if dtype.is_floating_point:
        return (torch.randn(shape, dtype=torch.float64) * spread / 3).to(dtype)
    if dtype == torch.bool:
        return torch.rand(shape) < 0.5
    return torch.randint(-spread if dtype.is_signed else 0, spread, tuple(shape)).to(dtype)


def laid_out(tensor, layout, device):
    """The same values on `device`, with the strides or the misalignment that `layout` names."""
    if layout == "reversed dims":
        order = list(reversed(range(tensor.dim())))
        return tensor.permute(order).contiguous().to(device).permute(order)
    start, step = {"contiguous": (0, 1), "offset": (1, 1), "every other": (0, 2)}[layout]
    storage = torch.empty(start + step * tensor.numel(), dtype=tensor.dtype, device=device)
    return storage[start::step].view(tensor.shape).copy_(tensor)


def as_numpy(tensor):
    tensor = tensor.cpu()
    return (tensor.float() if tensor.dtype == torch.bfloat16 else tensor).numpy()


def assert_same_bits(actual, expected):
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
    np.testing.assert_array_equal(bits_of(actual.cpu()).numpy(), bits_of(expected.cpu()).numpy())


def around(*sizes):
    """Each size, and one either side."""
    return sorted({size + step for size in sizes for step in (-1, 0, 1)})
