"""What the table says about an operator, and the tensors that its samples are made of."""

from collections.abc import Callable
from dataclasses import dataclass, field

import torch

from tests.support import random_values

ABSURD = 1 << 62


@dataclass(frozen=True)
class Entry:
    """All that the tests of every operator need to know about `torch.ops.gpuops.<operator>`.

    Args:
        operator: Its name, with its overload's if that has one.
        samples: Good calls, by name. Each takes a side, and draws its arguments, by name, on the CPU.
        bad_arguments: An argument, its bad values, and what the message offers instead.
        chosen_by: The typed function's arguments that choose this overload, and that it lacks.
        payloads: The tensors whose bits only move, and which so take any dtype.
        without_gradient: The float tensors that count as constants, since they only decide indices.
        on_host: For a sample, the tensors that stay on the CPU.
        device_tolerance: How far CUDA may be from the CPU, given the arguments and one of the CPU's results.
        shape_tolerance: How far a row's result may move with the number of rows, as a float sum's does.
    """

    operator: str
    samples: dict[str, Callable[[int], dict]]
    bad_arguments: list[tuple[str, list, str]]
    chosen_by: dict = field(default_factory=dict)
    payloads: tuple[str, ...] = ()
    without_gradient: tuple[str, ...] = ()
    on_host: dict[str, tuple[str, ...]] = field(default_factory=dict)
    device_tolerance: Callable[[dict, torch.Tensor], float] = lambda arguments, result: 0
    shape_tolerance: float = 0


def shape_of(side):
    return (3, side, side + 2)


def values(side, dtype=torch.float32):
    return random_values(shape_of(side), dtype)


def ids(side, dtype=torch.int64):
    return torch.randint(-1, 20, shape_of(side)).to(dtype)


def coin_flips(*shape):
    return torch.rand(shape) < 0.5


def quarters(*shape):
    """Quarters add up exactly, so their sums have the same bits in any order."""
    return torch.randint(1, 9, shape) / 4


def photo(side):
    return torch.randint(0, 256, shape_of(side), dtype=torch.uint8)


def zeros(*shape, dtype=torch.float32):
    """They take no memory, so the shape may be absurd."""
    return torch.zeros((), dtype=dtype).expand(shape)
