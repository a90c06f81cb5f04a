"""Inputs, oracles and checks for the scans with other operators, and for linear recurrences."""

from itertools import accumulate, pairwise

import numpy as np
import torch

from tests.support import as_numpy, assert_same_bits, random_values
from torch_gpuops import linear_recurrence, prefix_scan, ragged_prefix_scan

UFUNCS = {"prod": np.multiply, "min": np.minimum, "max": np.maximum, "logsumexp": np.logaddexp}

# A shape as [outer, length, inner], and the methods that a GPU is to take for it. On the CPU, the longest
# lines are cut into pieces.
METHODS = [
    ((70, 3, 1), ["scan.tiny_rows"]),
    ((70, 29, 1), ["scan.tiny_rows"]),
    ((70, 21, 1), ["scan.short_rows"]),
    ((9, 601, 1), ["scan.short_rows"]),
    ((9, 96, 1), ["scan.short_rows"]),
    ((9, 201, 3), ["scan.short_rows"]),
    ((2, 34_003, 1), ["scan.long_rows", "pipeline.tickets"]),
    ((3, 7001, 1), ["scan.long_rows", "pipeline.block_per_row"]),
    ((5, 4, 77), ["scan.short_columns"]),
    ((2, 301, 35), ["scan.long_columns", "scan.columns.by_block"]),
    ((2, 101, 35), ["scan.long_columns", "scan.columns.whole"]),
    ((2, 2101, 17), ["scan.long_columns", "scan.columns.in_pieces"]),
]


def scannable(shape, dtype, op, dim=-1, reverse=False):
    """Values whose running result keeps changing to the end of a line, and stays in range."""
    length = shape[dim] if shape else 1
    if op == "prod" and dtype.is_floating_point:
        # The running products are the exponentials of these, with random signs.
        logs = torch.randn(shape, dtype=torch.float64)
        steps = logs - logs.roll(1, dim) if shape else logs
        return (steps.exp() * torch.randn(shape).sign()).to(dtype)
    if op == "prod":
        return (random_values(shape, torch.int64) | 1).to(dtype)
    if dtype == torch.bool:
        return (torch.rand(shape) < 2 / max(length, 3)) ^ (op == "min")
    drift = torch.linspace(*((50, -50) if reverse != (op == "min") else (-50, 50)), length)
    values = (drift + 10 * torch.rand(torch.empty(shape).movedim(dim, -1).shape or [1])).movedim(-1, dim)
    return (values if dtype.is_signed else values + 51).to(dtype).reshape(shape).contiguous()


def identity_of(op, dtype):
    if op == "prod" or dtype == np.bool_:
        return op != "max"
    if np.issubdtype(dtype, np.floating):
        return np.inf if op == "min" else -np.inf
    return np.iinfo(dtype).max if op == "min" else np.iinfo(dtype).min


def expected_scan(input, op, dim, offsets, exclusive, reverse):
    values = np.atleast_1d(as_numpy(input.double() if input.is_floating_point() else input))
    if op == "prod" and not input.is_floating_point():
        values = values.astype(np.int64)
    results = np.full_like(values, identity_of(op, values.dtype)) if exclusive else values.copy()
    lines, written = np.moveaxis(values, dim, 0), np.moveaxis(results, dim, 0)
    for begin, end in pairwise([0, len(lines)] if offsets is None else offsets.tolist()):
        order = slice(None, None, -1 if reverse else 1)
        with np.errstate(all="ignore"):
            running = UFUNCS[op].accumulate(lines[begin:end][order], 0, values.dtype)
        written[begin:end][order][exclusive:] = running[:-1] if exclusive else running
    return results.reshape(input.shape)


def assert_rounded(result, exact, scale):
    """The result is rounded once, from arithmetic whose errors are small beside `scale`."""
    limits = torch.finfo(result.dtype)
    allowed = limits.eps / 2 * (np.abs(exact) + limits.tiny) + (1e-12 if limits.bits == 64 else 1e-6) * scale
    found, rounded = as_numpy(result.double()), torch.as_tensor(exact).to(result.dtype).double().numpy()
    with np.errstate(invalid="ignore"):
        is_close = np.isfinite(exact) & (np.abs(found - exact) <= allowed)
    np.testing.assert_array_equal(np.where(is_close, rounded, found), rounded)


def check_scan(input, on_device, op, dim=-1, exclusive=False, reverse=False, offsets=None):
    options = {"exclusive": exclusive, "reverse": reverse}
    if offsets is None:
        result = prefix_scan(on_device, op, dim, **options)
    else:
        result, dim = ragged_prefix_scan(on_device, offsets.to(on_device.device), op, **options), 0
    dtype = torch.int64 if op == "prod" and not input.is_floating_point() else input.dtype
    assert (result.dtype, result.shape) == (dtype, input.shape)
    exact = expected_scan(input, op, dim, offsets, exclusive, reverse)
    if op in ("min", "max") or not input.is_floating_point():
        return np.testing.assert_array_equal(as_numpy(result), exact)
    # Each product rounds, and those errors add up as a random walk.
    steps = input.shape[dim] if input.dim() else 1
    assert_rounded(result, exact, np.abs(exact) * steps**0.5 if op == "prod" else np.abs(exact) + 1)


def check_positions(input, device, op, dim):
    """torch's CPU kernel is the oracle."""
    found = torch.ops.gpuops._arg_scan(input.to(device), op, dim)
    values, positions = (torch.cummin if op == "min" else torch.cummax)(input, dim)
    assert_same_bits(found[1], positions)
    assert_same_bits(found[0].nan_to_num(77, 88, -88), values.nan_to_num(77, 88, -88))


def states_by_loop(a, b, dim, initial, reverse):
    """Takes arrays of one shape and dtype. `initial` lacks `dim`."""
    a, b = (np.moveaxis(np.flip(one, dim) if reverse else one, dim, -1) for one in (a, b))

    def step(state, pair):
        state = pair[0] * state + pair[1] if pair[0] else pair[1]
        return state if isinstance(state, float) else (state + 2**63) % 2**64 - 2**63

    states = np.empty(b.shape, b.dtype)
    for line in np.ndindex(b.shape[:-1]):
        pairs = zip(a[line].tolist(), b[line].tolist(), strict=True)
        states[line] = list(accumulate(pairs, step, initial=initial[line].item()))[1:]
    states = np.moveaxis(states, -1, dim)
    return np.flip(states, dim).copy() if reverse else states


def check_recurrence(a, b, device, dim=-1, initial=None, reverse=False, place=None):
    place = place or (lambda tensor: tensor.to(device))
    start = None if initial is None else place(initial)
    result = linear_recurrence(place(a), place(b), dim, initial=start, reverse=reverse)
    has_floats = a.is_floating_point() or b.is_floating_point()
    assert (result.dtype, result.shape) == ((a * b).dtype if has_floats else torch.int64, b.shape)
    lines, wide = torch.atleast_1d(b).movedim(dim, 0).shape[1:], torch.float64 if has_floats else torch.int64
    initial = (torch.zeros(()) if initial is None else initial).to(wide).expand(lines).numpy()
    a, b = (torch.atleast_1d(one.to(wide).expand(b.shape)).numpy() for one in (a, b))
    exact = states_by_loop(a, b, dim, initial, reverse).reshape(result.shape)
    if not has_floats:
        return np.testing.assert_array_equal(as_numpy(result), exact)
    magnitudes = states_by_loop(np.abs(a), np.abs(b), dim, np.abs(initial), reverse)
    assert_rounded(result, exact, 10 * magnitudes.reshape(result.shape))


def factors(shape, dtype):
    """A state lasts for thousands of steps, and so across tiles."""
    if not dtype.is_floating_point:
        return (random_values(shape, torch.int64) | 1).to(dtype)
    a = (1 - torch.rand(shape, dtype=torch.float64) / 4000) * torch.randn(shape).sign()
    return (a * torch.where(torch.rand(shape) < 0.1 / max(shape, default=1) ** 0.8, 0.5, 1)).to(dtype)
