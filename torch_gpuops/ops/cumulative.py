"""Scans with operators other than addition, and linear recurrences."""

from typing import Any, Literal

import numpy as np
import torch
from torch import Tensor

from .._dispatch.arguments import Arguments
from .._dispatch.checks import require_tensor
from .._dispatch.declaration import Backward, Operator
from .._dispatch.dimensions import Along, Broadcast, Flattened, PerRow
from .._dispatch.registry import register
from . import _cumulative_backward as backward
from ._offsets import check_offsets

__all__ = ["linear_recurrence", "prefix_scan", "ragged_prefix_scan"]

ScanOp = Literal["prod", "min", "max", "logsumexp"]
_INTEGERS, _FLOATS = (int, np.integer, torch.SymInt), (float, np.floating, torch.SymFloat)


def prefix_scan(
    input: Tensor, op: ScanOp, dim: int = -1, *, exclusive: bool = False, reverse: bool = False
) -> Tensor:
    """The running product, minimum, maximum or logsumexp along `dim`, with the same bits on every run.

    The result has the input's dtype, but a product of integers or bools is int64, and wraps around. From a
    NaN on, every result is NaN.

    Args:
        input: Any real dtype. `logsumexp` needs floats.
        op: `prod`, `min`, `max` or `logsumexp`. For sums, call `prefix_sum`.
        dim: The dimension to scan along.
        exclusive: Leave each element out of its own result. The first result is then 1 for `prod`, and the
            dtype's worst value for the others, such as -inf for `max`.
        reverse: Scan from the last element to the first.
    """
    return _prefix_scan(input, op, dim, exclusive, reverse)


def ragged_prefix_scan(
    input: Tensor, offsets: Tensor, op: ScanOp, *, exclusive: bool = False, reverse: bool = False
) -> Tensor:
    """`prefix_scan` along dimension 0 that starts afresh in each segment.

    Args:
        input: Any real dtype, with any trailing dimensions.
        offsets: The bounds of the segments, as in `ragged_prefix_sum`.
        op: `prod`, `min`, `max` or `logsumexp`.
        exclusive: Leave each element out of its own result.
        reverse: Scan each segment from its last element to its first.
    """
    return _ragged_prefix_scan(input, offsets, op, exclusive, reverse)


def linear_recurrence(
    a: Tensor | float, b: Tensor, dim: int = -1, *, initial: Tensor | None = None, reverse: bool = False
) -> Tensor:
    """The states `h[t] = a[t] * h[t - 1] + b[t]` along `dim`, with the same bits on every run.

    Where `a` is 0 the recurrence starts afresh, even from a state that is infinite or NaN. The result has the
    shape of `b`, and the dtype of `a * b`, or int64 if neither has floats. 16-bit floats are computed in
    float32 or wider, and rounded once.

    Args:
        a: The factors: a number, or any real tensor that broadcasts to `b`.
        b: The terms, of any real dtype.
        dim: The dimension of `b` that is time.
        initial: The state before the first step, which is 0 by default. It broadcasts to the shape of `b`
            without `dim`.
        reverse: Go back in time: `h[t] = a[t] * h[t + 1] + b[t]`, as discounted returns do.
    """
    if isinstance(a, (*_INTEGERS, *_FLOATS)):
        a = _as_factor(a, b)
    return _linear_recurrence(a, b, dim, initial, reverse)


def _as_factor(number: Any, b: Any) -> Any:
    """The number gets the dtype in which the states are computed, so that 16 bits never round a decay."""
    if isinstance(b, torch.fx.Proxy):  # Only the module that torch.fx makes will see the dtype.
        return b.tracer.create_proxy("call_function", _as_factor, (number, b), {})
    require_tensor("linear_recurrence", "b", b)
    is_exact = isinstance(number, _INTEGERS) and not b.is_floating_point()
    dtype = torch.int64 if is_exact else torch.float64 if b.dtype == torch.float64 else torch.float32
    if torch.compiler.is_compiling():  # Only arithmetic makes a number that changes an input of the graph.
        return torch.ones((), dtype=dtype, device=b.device) * number
    return torch.full((), number, dtype=dtype, device=b.device)


def _fake_scan(input: Tensor, op: str, **_: Any) -> Tensor:
    widens = op == "prod" and not input.is_floating_point()
    return input.new_empty(input.shape, dtype=torch.int64 if widens else None)


def _fake_arg_scan(input: Tensor, **_: Any) -> tuple[Tensor, Tensor]:
    return input.new_empty(input.shape), input.new_empty(input.shape, dtype=torch.int64)


def _fake_states(a: Tensor, b: Tensor, **_: Any) -> Tensor:
    has_floats = a.is_floating_point() or b.is_floating_point()
    return b.new_empty(b.shape, dtype=torch.result_type(a, b) if has_floats else torch.int64)


class _AlongTime(Along):
    def for_batch(self, operator_name: str, arguments: Arguments, rank: int) -> Arguments | None:  # type: ignore[override]
        """A sample's 0-dim `a` does not widen the result, as a whole batch of them would."""
        a, b = arguments["a"], arguments["b"]
        if a.dim() == 1 and rank > 0 and b.is_floating_point() and torch.result_type(a, b) != b.dtype:
            return None
        return super().for_batch(operator_name, arguments, rank)


_prefix_scan = register(
    Operator(
        "cumulative",
        "prefix_scan(Tensor input, str op, int dim=-1, *, bool exclusive=False, bool reverse=False) "
        "-> Tensor",
        Along("dim"),
        fake=_fake_scan,
        gradient=Backward(input=backward.of_scan, saves=("input", "result")),
    )
)
_ragged_prefix_scan = register(
    Operator(
        "cumulative",
        "ragged_prefix_scan(Tensor input, Tensor offsets, str op, *, bool exclusive=False, "
        "bool reverse=False) -> Tensor",
        Flattened(),
        fake=_fake_scan,
        gradient=Backward(input=backward.of_scan, saves=("input", "result", "offsets")),
        checks_before_upload={"offsets": check_offsets},
    )
)
_linear_recurrence = register(
    Operator(
        "cumulative",
        "linear_recurrence(Tensor a, Tensor b, int dim=-1, *, Tensor? initial=None, bool reverse=False) "
        "-> Tensor",
        _AlongTime("dim"),
        fake=_fake_states,
        gradient=Backward(
            shared_step=backward.of_states,
            a=backward.of_factors,
            b=backward.of_terms,
            initial=backward.of_initial,
            saves=("a", "initial", "result"),
        ),
        leader="b",
        lineups={"a": Broadcast(), "initial": PerRow()},
    )
)
# `accelerate` serves cummax and cummin with this, below autograd.
register(
    Operator(
        "cumulative",
        "_arg_scan(Tensor input, str op, int dim=-1) -> (Tensor, Tensor)",
        Along("dim"),
        fake=_fake_arg_scan,
        gradient=None,
    )
)
