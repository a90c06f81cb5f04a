"""What the cases in `tests/<family>/gradient_cases.py` are made of."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pytest
import torch

from tests.operators import tensors_in
from tests.support.families import modules_named
from tests.support.rank_filters import NUMPY_MODES

OFFSETS = [1, 1, 4, 9, 11]


@dataclass(frozen=True)
class Case:
    """`ours` and `torchs` take float tensors of `shapes`, and return a tensor or a list of them."""

    name: str
    ours: Callable
    torchs: Callable
    shapes: list
    waits: bool = False

    def inputs(self, device, dtype=torch.float64):
        """The values lie in (0, 1), and far enough apart for finite differences to keep their order."""

        def spread(shape):
            count = math.prod(shape)
            return ((torch.randperm(count) + 0.3 + 0.4 * torch.rand(count)) / count).reshape(shape)

        return [spread(shape).to(device, dtype).requires_grad_() for shape in self.shapes]


def each_case(cases):
    return pytest.mark.parametrize("case", cases, ids=lambda case: case.name)


def pattern(like, *shape, modulus=3):
    """Integers from 0 to below `modulus` that look random, and that are made on the device."""
    positions = torch.arange(math.prod(shape), device=like.device).view(shape)
    return (positions * positions // 3 + positions) % modulus


def offsets_on(like):
    return torch.stack([torch.full((), offset, device=like.device) for offset in OFFSETS])


def by_segment(function, x):
    cuts = sorted({*range(OFFSETS[0] + 1), *OFFSETS, *range(OFFSETS[-1], len(x) + 1)})
    return torch.cat([function(part) for part in x.tensor_split(cuts[1:-1])])


def extended(x, dim, before, after, padding_mode):
    """Position 0 holds the zeros of a constant border."""
    positions = np.pad(np.arange(1, x.shape[dim] + 1), (before, after), NUMPY_MODES[padding_mode])
    x = torch.cat([torch.zeros_like(x.narrow(dim, 0, 1)), x], dim)
    return x.index_select(dim, torch.from_numpy(positions).to(x.device))


def gradients_of(function, inputs, seed=1):
    """The results, and the gradients of a loss that weighs each of their elements differently."""
    results = tensors_in(function(*inputs))
    generator = torch.Generator().manual_seed(seed)
    weights = [(torch.randint(1, 9, one.shape, generator=generator) / 4).to(one) for one in results]
    return results, torch.autograd.grad(results, inputs, weights, materialize_grads=True)


def listed(name):
    """Joins the families' lists of this name, which is `CASES` or `WITHOUT_GRADIENT`."""
    return [item for module in modules_named("gradient_cases") for item in getattr(module, name, [])]
