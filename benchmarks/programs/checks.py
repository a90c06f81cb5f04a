"""Runs a step from a fixed state, and tells how far two of its results lie apart."""

import math
from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor

from .program import Step

# A gradient that should be 0, as of a bias before a batch norm, is all rounding noise. So a tensor in a list
# is measured against at least this share of the list's largest.
_NOISE_FLOOR = 0.01


class Replay:
    """Repeats a step from the state that it had when this was made, with the same random numbers."""

    def __init__(self, step: Step) -> None:
        self._step = step
        self._saved = [tensor.detach().clone() for tensor in self._state()]

    def __call__(self) -> Any:
        for tensor, saved in zip(self._state(), self._saved, strict=True):
            tensor.detach().copy_(saved)
        self._step.rewind()
        torch.manual_seed(0)
        return self._step.observe(self._step.run())

    def _state(self) -> list[Tensor]:
        return [one for module in self._step.modules for one in (*module.parameters(), *module.buffers())]


def _norm(tensor: Tensor) -> float:
    values = tensor.coalesce().values() if tensor.is_sparse else tensor
    return float(torch.linalg.vector_norm(values.float()))


def _difference_of_tensors(expected: Tensor, found: Tensor, least_norm: float = 0) -> float:
    if expected.shape != found.shape:
        return math.inf
    if not expected.is_floating_point():
        return float((expected != found).sum()) / max(expected.numel(), 1)
    error = _norm(expected - found)
    if not error < math.inf:
        return math.inf
    return error and error / max(_norm(expected), least_norm, math.ulp(0))


def difference(expected: Any, found: Any) -> float:
    """The greatest over all the tensors and numbers of two results.

    For floats, it is the norm of the error over the norm of `expected`. For integers, it is the share of the
    elements that differ. It is infinite if the shapes differ, or if there is a NaN.
    """
    if isinstance(expected, Mapping):
        return max(difference(value, found[name]) for name, value in expected.items())
    if not isinstance(expected, list | tuple):
        return _difference_of_tensors(torch.as_tensor(expected), torch.as_tensor(found))
    if len(expected) != len(found):
        return math.inf
    if isinstance(expected, tuple):
        return max(map(difference, expected, found))
    least_norm = _NOISE_FLOOR * max(map(_norm, expected))
    return max(_difference_of_tensors(*pair, least_norm) for pair in zip(expected, found, strict=True))
