"""Scans in plain torch, by recursive doubling: each pass combines elements that are twice as far apart."""

import torch
from torch import Tensor

COMBINE = {"prod": torch.mul, "min": torch.minimum, "max": torch.maximum, "logsumexp": torch.logaddexp}


def torch_scan(values: Tensor, op: str, dim: int) -> Tensor:
    """torch's own function."""
    if op in ("min", "max"):
        return (values.cummin(dim) if op == "min" else values.cummax(dim)).values
    return values.cumprod(dim) if op == "prod" else values.logcumsumexp(dim)


def scan_by_doubling(values: Tensor, op: str, dim: int = 0, offsets: Tensor | None = None) -> Tensor:
    """With `offsets`, the values are 1-D, and the segments cover them all."""
    results = values.movedim(dim, 0).clone()
    longest, ranks = len(results), None
    if offsets is not None:
        longest, starts = int(offsets.diff().max()), offsets[:-1].repeat_interleave(offsets.diff())
        ranks = torch.arange(len(values), device=values.device) - starts
    for distance in _distances(longest):
        combined = COMBINE[op](results[:-distance], results[distance:])
        results[distance:] = (
            combined if ranks is None else combined.where(ranks[distance:] >= distance, results[distance:])
        )
    return results.movedim(0, dim)


def recurrence_by_doubling(a: Tensor, b: Tensor, dim: int) -> Tensor:
    a, states = (one.movedim(dim, 0).clone() for one in (a.expand_as(b), b))
    for distance in _distances(len(states)):
        states[distance:] += a[distance:] * states[:-distance]
        a[distance:] = a[distance:] * a[:-distance]
    return states.movedim(0, dim)


def _distances(length: int) -> list[int]:
    return [2**level for level in range((length - 1).bit_length())]


def is_scan(values: Tensor, op: str, dim: int, results: Tensor, offsets: Tensor | None = None) -> bool:
    if not values.is_floating_point():
        return results.equal(scan_by_doubling(values.long() if op == "prod" else values, op, dim, offsets))
    if op in ("min", "max"):
        return _is_near(results, scan_by_doubling(values, op, dim, offsets), 0)
    exact = scan_by_doubling(values.double(), op, dim, offsets)
    length = values.shape[dim]
    if op == "prod":  # Every factor adds a rounding error.
        return _is_near(results, exact, exact.abs() * length**0.75)
    # So does every term of a sum, which shows only where the sum is no wider than the result.
    return _is_near(results, exact, exact.abs() + 9 + (length**0.5 if values.dtype == torch.float64 else 0))


def is_recurrence(a: Tensor, b: Tensor, dim: int, states: Tensor) -> bool:
    a, b = a.double(), b.double()
    return _is_near(
        states, recurrence_by_doubling(a, b, dim), 30 * recurrence_by_doubling(a.abs(), b.abs(), dim)
    )


def _is_near(results: Tensor, exact: Tensor, scale: Tensor | int) -> bool:
    """The results are rounded once, from arithmetic in at least float32 whose errors grow with `scale`."""
    limits = torch.finfo(results.dtype)
    allowed = limits.eps / 2 * (exact.abs() + limits.tiny) + 4 * min(limits.eps, 2**-23) * scale
    is_same = (results == exact.to(results.dtype)) | (results.isnan() & exact.isnan())
    return bool((is_same | ((results - exact).abs() <= allowed) & exact.isfinite()).all())
