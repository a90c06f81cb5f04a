"""Inputs for the selection operators, and their oracles: a stable sort on the CPU, numpy and float64.

Each check takes its arguments on the CPU, and returns the methods that its calls took.
"""

import warnings
from math import inf, nan

import numpy as np
import torch

import torch_gpuops
from tests.support import as_numpy, bits_of, laid_out, random_bits, random_values
from torch_gpuops._methods import forcing

INTERPOLATIONS = ["linear", "lower", "higher", "nearest", "midpoint"]


def worst_value(dtype, largest):
    if dtype == torch.bool:
        return not largest
    low, high = (-inf, inf) if dtype.is_floating_point else (torch.iinfo(dtype).min, torch.iinfo(dtype).max)
    return low if largest else high


def filled_unless(condition, tensor, value):
    fill = bits_of(torch.tensor(value, dtype=tensor.dtype))
    return torch.where(condition, bits_of(tensor), fill).view(tensor.dtype)


def _order(tensor, dim=-1, descending=False):
    """torch 2.11 cannot sort long rows of the wider unsigned types."""
    if tensor.dtype in (torch.uint16, torch.uint32):
        tensor = tensor.long()
    if tensor.dtype == torch.uint64:
        tensor = tensor.view(torch.int64) ^ torch.iinfo(torch.int64).min
    return tensor.sort(dim=dim, descending=descending, stable=True).indices


def _normal(length, dtype):
    return random_values([length], dtype, 9 if dtype.is_floating_point else 100)


def _rising(length, dtype):
    values = _normal(length, dtype) if dtype.is_floating_point else random_bits([length], dtype)
    return _taken(values, _order(values))


def _within_ulps(length, dtype):
    one = bits_of(torch.ones(length, dtype=dtype))
    bits = one + torch.randint(100, [length], dtype=one.dtype)
    return bits > 1 if dtype == torch.bool else bits.view(dtype)


def _periodic(length, dtype):
    """A sample at a power of two sees only the greatest, or none of them."""
    return filled_unless(torch.arange(length) % 32 != 0, _normal(length, dtype), 100)


KINDS = {
    "normal": _normal,
    "any bits": lambda length, dtype: random_bits([length], dtype),
    "constant": lambda length, dtype: torch.ones(length, dtype=dtype),
    "rising": _rising,
    "falling": lambda length, dtype: bits_of(_rising(length, dtype)).flip(0).view(dtype),
    "mostly least": lambda length, dtype: filled_unless(
        torch.rand(length) < 0.1, _normal(length, dtype), worst_value(dtype, True)
    ),
    "within 100 ulps": _within_ulps,
    "periodic": _periodic,
    "two values": lambda length, dtype: torch.randint(2, [length]).to(dtype),
}


def rows_of(kinds, length, dtype, count=None):
    """A row of each kind in turn, until there are `count`."""
    kinds = list(kinds)
    return torch.stack([KINDS[kinds[row % len(kinds)]](length, dtype) for row in range(count or len(kinds))])


class Trial:
    """Calls an operator on one input, and says in a failure what was called."""

    def __init__(self, operator, input, device, layout, methods):
        self._operator, self._device, self._layout, self._methods = operator, device, layout, methods
        self._input = laid_out(input, layout, device)
        self.taken = set()

    def __call__(self, *args, **options):
        placed = {
            name: laid_out(value, self._layout, self._device) if torch.is_tensor(value) else value
            for name, value in options.items()
        }
        with forcing(*self._methods) as taken:
            results = getattr(torch_gpuops, self._operator)(self._input, *args, **placed)
        self.taken |= set(taken)
        self._last_call = args, options, taken
        return results.cpu() if torch.is_tensor(results) else [result.cpu() for result in results]

    def expect(self, name, actual, expected, *, nans_tie=False):
        __tracebackhide__ = True
        if (actual.dtype, actual.shape) != (expected.dtype, expected.shape):
            self._fail(f"{name}: {actual.dtype} {actual.shape}, not {expected.dtype} {expected.shape}")
        differs = bits_of(actual) != bits_of(expected)
        if nans_tie:
            differs &= ~(actual.isnan() & expected.isnan())
        if differs.any():
            at = tuple(differs.nonzero()[0].tolist())
            self._fail(
                f"{name}: {differs.sum()} of {differs.numel()} differ, first at {at}: "
                f"{actual[at].item()!r}, not {expected[at].item()!r}"
            )

    def _fail(self, text):
        __tracebackhide__ = True
        args, options, taken = self._last_call
        input = f"{self._layout} {self._input.dtype} {list(self._input.shape)} on {self._device}"
        raise AssertionError(f"{text}\n{self._operator} of {input}, {args}, {options}\nby {taken}")


def _taken(rows, order):
    return bits_of(rows).gather(-1, order).view(rows.dtype)


def check_topk(input, device, ks, dim=-1, largest=True, *, layout="contiguous", methods=(), **options):
    trial = Trial("topk", input, device, layout, methods)
    rows = input.movedim(dim, -1)
    order = _order(rows, descending=largest)
    if (lengths := options.get("lengths")) is not None:
        is_hidden = order >= lengths.double().unsqueeze(-1)
        order = order.masked_fill(is_hidden, -1).gather(-1, is_hidden.argsort(stable=True))
    for k in ks:
        values, indices = (result.movedim(dim, -1) for result in trial(k, dim, largest, **options))
        best = order[..., :k]
        if not options.get("sorted", True):
            best, (indices, moves) = best.sort().values, indices.sort()
            values = _taken(values, moves)
        trial.expect("indices, with dim last", indices, best.to(options.get("index_dtype") or torch.int64))
        padded = filled_unless(best >= 0, _taken(rows, best.clamp(min=0)), worst_value(input.dtype, largest))
        trial.expect("values, with dim last", values, padded)
    return trial.taken


def check_kthvalue(input, device, ks, dim=-1, keepdim=False, *, layout="contiguous", methods=()):
    trial = Trial("kthvalue", input, device, layout, methods)
    order = _order(input, dim)
    for k in ks:
        values, indices = trial(k, dim, keepdim)
        index = order.narrow(dim, k - 1, 1)
        value = bits_of(input).gather(dim, index).view(input.dtype)
        trial.expect("indices", indices, index if keepdim else index.squeeze(dim))
        trial.expect("values", values, value if keepdim else value.squeeze(dim))
    return trial.taken


def _numpy_quantiles(rows, q, interpolation):
    """`[q, row]`. numpy gives NaN beside an infinity, where the limit is wanted."""
    if rows.size == 0:
        return np.full([len(q), len(rows)], np.nan)
    quantiles = np.quantile(rows, q, axis=1, method=interpolation)
    if interpolation in ("linear", "midpoint") and np.isinf(rows).any():
        low, high = (np.quantile(rows, q, axis=1, method=side) for side in ("lower", "higher"))
        quantiles = np.where(
            low == high, low, np.where(np.isinf(low) | np.isinf(high), low + high, quantiles)
        )
    return quantiles


def _rounded_once(values, dtype):
    """torch would round to a 16-bit float by way of float32."""
    if dtype.is_floating_point and dtype != torch.float64:
        limits = torch.finfo(dtype)
        step = np.maximum(np.ldexp(0.5, np.frexp(values)[1]), limits.tiny) * limits.eps
        return torch.from_numpy(np.rint(values / step) * step).to(dtype)
    return torch.from_numpy(values)


def check_quantile(input, device, q, dim=-1, keepdim=False, *, layout="contiguous", methods=(), **options):
    trial = Trial("quantile", input, device, layout, methods)
    actual = trial(q=q, dim=dim, keepdim=keepdim, **options)

    along = range(input.dim()) if dim is None else [d % input.dim() for d in np.atleast_1d(dim).tolist()]
    kept = [d for d in range(input.dim()) if d not in along]
    shape = [input.shape[d] if d in kept else 1 for d in range(input.dim()) if keepdim or d in kept]
    count = int(np.prod(shape))

    def as_rows(tensor):
        return as_numpy(tensor.permute([*kept, *along])).reshape(count, input.numel() // max(count, 1))

    levels = torch.as_tensor(q, dtype=torch.float64)
    arguments = levels.flatten().numpy(), options.get("interpolation", "linear")
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", RuntimeWarning)
        rows = as_rows(input).astype(np.float64)
        shown = ~np.isnan(rows) if options.get("ignore_nan") else np.ones(rows.shape, bool)
        if options.get("mask") is not None:
            shown &= as_rows(options["mask"].expand(input.shape))
        if shown.all():
            quantiles = _numpy_quantiles(rows, *arguments)
        else:
            pairs = zip(rows, shown, strict=True)
            quantiles = np.hstack([_numpy_quantiles(row[own][None], *arguments) for row, own in pairs])
        expected = _rounded_once(quantiles + 0.0, input.dtype)
    trial.expect("quantiles", actual, expected.reshape([*levels.shape, *shape]), nans_tie=True)
    return trial.taken


def check_quantile_elements(rows, device, q, *, ignore_nan, methods=()):
    """Makes half of the elements zeros of either sign, and expects the bits that a stable sort has there."""
    is_zero = torch.rand(rows.shape) < 0.5
    rows = torch.where(is_zero, torch.randn(rows.shape).to(rows.dtype) * 0, rows)
    rows[0, 0] = nan
    levels = torch.tensor(q, dtype=torch.float64)
    with forcing(*methods):
        actual = torch.ops.gpuops._quantile_elements(rows.to(device), levels, [-1], "lower", ignore_nan)
    counts = (~rows.isnan()).sum(-1, keepdim=True)
    expected = _taken(rows, _order(rows).gather(-1, (levels * (counts - 1).clamp(min=0)).long()))
    is_nan = counts == 0 if ignore_nan else counts < rows.shape[-1]
    actual = actual.cpu().T
    assert torch.equal(actual.isnan(), is_nan.expand_as(actual))
    assert torch.equal(
        bits_of(filled_unless(~is_nan, actual, 0)), bits_of(filled_unless(~is_nan, expected, 0))
    )
