"""The backward passes of the scans and of `linear_recurrence`.

Each result of a scan is a function of the one before it, `y[t] = op(y[t - 1], x[t])`. So the gradient of the
results obeys a linear recurrence that runs the other way, whose factors are the slopes `dy[t + 1] / dy[t]`.
The gradient of `x[t]` is that times `dy[t] / dx[t]`. Nothing is divided, so zeros need no special case.
"""

import functools
import math
from typing import Any

import torch
from torch import Tensor

from .._dispatch.checks import wrap_dim
from . import cumulative


def _shifted(tensor: Tensor, dim: int, steps: int, fill: float = 0) -> Tensor:
    """Element i moves to i + steps along `dim`, which is not negative."""
    return torch.constant_pad_nd(tensor, [0, 0] * (tensor.dim() - 1 - dim) + [steps, -steps], fill)


class _Lines:
    """The lines of one scan of `input`, which are even or ragged, and the direction of the scan."""

    def __init__(self, input: Tensor, dim: int, offsets: Tensor | None, reverse: bool) -> None:
        self._input, self._dim, self._offsets, self._reverse = input, dim, offsets, reverse

    def scan(self, tensor: Tensor, op: Any, *, exclusive: bool = False, backwards: bool = False) -> Tensor:
        options = {"exclusive": exclusive, "reverse": self._reverse != backwards}
        if self._offsets is None:
            return cumulative.prefix_scan(tensor, op, self._dim, **options)
        return cumulative.ragged_prefix_scan(tensor, self._offsets, op, **options)

    @functools.cached_property
    def is_last(self) -> Tensor:
        """It broadcasts to the input. Only a line's last element has no 0 after it."""
        sizes = [size if dim == self._dim else 1 for dim, size in enumerate(self._input.shape)]
        zeros = torch.zeros(sizes, dtype=torch.bool, device=self._input.device)
        return self.scan(zeros, "min", exclusive=True, backwards=True)

    def next(self, tensor: Tensor, fill: float = 0) -> Tensor:
        """Each element's successor in its line, or `fill` for the last."""
        shifted = _shifted(tensor, self._dim, 1 if self._reverse else -1, fill)
        return shifted if self._offsets is None else shifted.masked_fill(self.is_last, fill)

    def pass_back(self, slopes: Tensor, gradient: Tensor) -> Tensor:
        """The slope of a line's last element must be 0, which keeps ragged lines apart."""
        return cumulative.linear_recurrence(slopes, gradient, self._dim, reverse=not self._reverse)


def of_scan(
    gradient: Tensor,
    input: Tensor,
    result: Tensor,
    op: str,
    exclusive: bool,
    reverse: bool,
    dim: int = 0,
    offsets: Tensor | None = None,
    **_: Any,
) -> Tensor:
    if input.dim() == 0 or input.numel() == 0:
        return gradient * 0 if exclusive else gradient
    lines = _Lines(input, wrap_dim("prefix_scan", dim, input.dim()), offsets, reverse)
    is_rounded = op in ("prod", "logsumexp") and input.element_size() < 4
    if is_rounded:
        input, gradient = input.float(), gradient.float()
    if exclusive:
        # These are the inclusive results, one place later. No result has the last element, even if it is NaN.
        input, gradient = input.masked_fill(lines.is_last, 0), lines.next(gradient)
    if op == "prod":
        return _of_products(lines, gradient, input)
    running = lines.scan(input, op) if exclusive or is_rounded else result
    return (_of_log_sums if op == "logsumexp" else _of_extremes)(lines, gradient, input, running)


def _of_products(lines: _Lines, gradient: Tensor, input: Tensor) -> Tensor:
    before = lines.scan(input, "prod", exclusive=True)
    after = lines.pass_back(lines.next(input), gradient)
    # After a zero the gradient is 0, even where the later factors overflow.
    return before * after.masked_fill((before == 0) & after.isinf(), 0)


def _of_extremes(lines: _Lines, gradient: Tensor, input: Tensor, running: Tensor) -> Tensor:
    """As in `torch.cummax`, each result counts as a copy of the latest element that has its value."""
    is_passed_over = (input != running) & (input == input)
    return lines.pass_back(lines.next(is_passed_over), gradient).masked_fill(is_passed_over, 0)


def _of_log_sums(lines: _Lines, gradient: Tensor, input: Tensor, running: Tensor) -> Tensor:
    # An element of -inf then has the share exp(-inf), where a difference of infinities would be NaN.
    finite = running.clamp(min=torch.finfo(running.dtype).min)
    # A long line multiplies millions of slopes that are nearly 1, which float32 would round too coarsely.
    slopes = (running - lines.next(finite, math.inf)).double().exp()
    return (input - finite).exp() * lines.pass_back(slopes, gradient).to(input.dtype)


def _time_of(result: Tensor, dim: int) -> int:
    """The dimension as a negative number, which means the same for a tensor that broadcasts to the result."""
    return wrap_dim("linear_recurrence", dim, result.dim()) - result.dim()


def of_states(gradient: Tensor, a: Tensor, result: Tensor, dim: int, reverse: bool, **_: Any) -> Tensor:
    """The gradient of each state, both as a result and through the later states."""
    if result.dim() == 0 or result.numel() == 0:
        return gradient
    dim = _time_of(result, dim)
    if a.dim() >= -dim and a.shape[dim] != 1:
        a = _shifted(a, a.dim() + dim, 1 if reverse else -1)
    return cumulative.linear_recurrence(a, gradient, dim, reverse=not reverse)


def of_terms(of_state: Tensor, **_: Any) -> Tensor:
    return of_state


def of_factors(
    of_state: Tensor, a: Tensor, initial: Tensor | None, result: Tensor, dim: int, reverse: bool, **_: Any
) -> Tensor:
    if result.dim() == 0 or result.numel() == 0:
        return of_state * (initial if initial is not None and result.dim() == 0 else 0)
    dim = _time_of(result, dim)
    before = _shifted(result, result.dim() + dim, -1 if reverse else 1)
    if initial is not None:
        before.select(dim, -1 if reverse else 0).copy_(initial)
    # A number that all steps share may have a wider dtype, and a sum that 16 bits cannot hold.
    return (of_state * before).sum(dtype=a.dtype) if a.dim() == 0 else of_state * before


def of_initial(
    of_state: Tensor, a: Tensor, initial: Tensor, result: Tensor, dim: int, reverse: bool, **_: Any
) -> Tensor:
    if result.dim() == 0:
        return a * of_state
    if result.numel() == 0:
        return torch.zeros_like(initial)
    first = -1 if reverse else 0
    return a.expand(result.shape).select(dim, first) * of_state.select(dim, first)
