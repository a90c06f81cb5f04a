"""Runs a call with and without `accelerate`, and compares all that a program can see."""

import contextlib

import torch
from torch.utils._pytree import tree_leaves

import torch_gpuops
from torch_gpuops._methods import forcing


@contextlib.contextmanager
def serving(device, **options):
    """`accelerate` with the thresholds off, so that small inputs reach our kernels."""
    with torch_gpuops.accelerate(device, **options) as handle, forcing("accelerate.ours"):
        yield handle


def called(handle):
    return {name: calls for name, calls in handle.report().items() if calls != (0, 0)}


def outcome_of(call):
    """Its tensors, or its exception."""
    try:
        return tree_leaves(call())
    except Exception as error:
        return error


def layout_of(tensor):
    """A stride means nothing unless it is ever taken."""
    strides = [stride for size, stride in zip(tensor.shape, tensor.stride(), strict=True) if size > 1]
    return tensor.device, tensor.dtype, tensor.shape, strides if tensor.numel() else [], tensor.requires_grad


def assert_same_outcome(ours, torchs, compare=None):
    """`compare(ours, torchs)` takes the two lists of tensors, where values need not be equal."""
    if isinstance(torchs, Exception):
        assert (type(ours), str(ours)) == (type(torchs), str(torchs))
        return
    if isinstance(ours, Exception):
        raise ours
    assert list(map(layout_of, ours)) == list(map(layout_of, torchs))
    (compare or assert_equal)(ours, torchs)


def assert_equal(ours, torchs):
    torch.testing.assert_close(ours, torchs, rtol=0, atol=0, equal_nan=True)


def check(device, call, compare=None):
    """Asserts that `accelerate` makes no difference to a call. Returns the report, of what was called."""
    torchs = outcome_of(call)
    with serving(device) as handle:
        ours = outcome_of(call)
    assert_same_outcome(ours, torchs, compare)
    return called(handle)


def but_for_ties(input, dim, is_ordered=True):
    """Compares values and indices. An index may differ if it leads to an equal value, and no other does."""

    def compare(ours, torchs):
        if len(ours) == 1:  # A median of everything.
            return assert_equal(ours, torchs)
        (values, indices), (expected, _) = ours, torchs
        if input.dtype in (
            torch.uint16,
            torch.uint32,
            torch.uint64,
        ):  # Left to torch, and not to be gathered.
            return assert_equal(ours, torchs)
        assert_equal(*([x] if is_ordered else [x.sort(dim).values] for x in (values, expected)))
        if values.dim() < input.dim():
            values, indices = values.unsqueeze(dim), indices.unsqueeze(dim)
        if input.numel() and input.dim():
            assert_equal([input.gather(dim, indices)], [values])
            assert indices.sort(dim).values.diff(dim=dim).all()

    return compare


def but_for_rounding(scale):
    """Compares sums of terms whose magnitudes add up to at most `scale`."""

    def compare(ours, torchs):
        for mine, theirs in zip(ours, torchs, strict=True):
            error = 8 * torch.finfo(mine.dtype).eps * scale if mine.is_floating_point() else 0
            torch.testing.assert_close(mine, theirs, rtol=0, atol=error, equal_nan=True)

    return compare


SORT = "import torch; torch.randn(100_000).sort()"


def rows_of(text):
    return [line.split() for line in text.splitlines()]
