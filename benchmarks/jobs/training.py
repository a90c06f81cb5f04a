"""Steps of a model in training."""

from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor

import torch_gpuops as gpuops

from ..case import Call
from .job import Job, Recipe, Scale, within


def _there_and_back(forward: Callable[[Tensor], Tensor], input: Tensor, gradient: Tensor | None) -> Call:
    return lambda: torch.autograd.grad(forward(input), input, gradient)[0]


def _running_sums(scale: Scale, rows: int, length: int) -> Job:
    values = torch.randn(scale(rows), scale(length), requires_grad=True)
    gradient = torch.rand_like(values)
    return Job(
        f"cumsum of [{rows}, {length}], forward and backward",
        {"cumsum": _there_and_back(lambda x: x.cumsum(-1), values, gradient)},
        _there_and_back(gpuops.prefix_sum, values, gradient),
        within(1e-3),
    )


def _lovasz_sort(scale: Scale) -> Job:
    errors = torch.randn(scale(19), scale(2**20), requires_grad=True)
    gradient = torch.rand_like(errors)
    return Job(
        "sort the errors of a Lovász loss [19, 2^20], forward and backward",
        {"sort": _there_and_back(lambda x: x.sort(descending=True, stable=True).values, errors, gradient)},
        _there_and_back(lambda x: gpuops.radix_sort(x, descending=True)[0], errors, gradient),
    )


def _masked_loss(scale: Scale) -> Job:
    losses = torch.randn(scale(2**24), requires_grad=True)
    mask = losses > 0
    plain = {
        "x[mask]": _there_and_back(lambda x: x[mask].sum(), losses, None),
        "masked_select": _there_and_back(lambda x: x.masked_select(mask).sum(), losses, None),
        "index_select": _there_and_back(
            lambda x: x.index_select(0, mask.nonzero()[:, 0]).sum(), losses, None
        ),
    }
    # This is quicker than `compact`, whose backward pass finds the positions a second time.
    ours = _there_and_back(lambda x: x.index_select(0, gpuops.compact_indices(mask)[0]).sum(), losses, None)
    return Job("select half of 2^24 floats by a mask, forward and backward", plain, ours)


def _foreground(scale: Scale) -> Job:
    mask = torch.rand(scale(256), scale(512), scale(512)) < 0.05
    work = "the coordinates of 5% of a volume [256, 512, 512]"
    return Job(work, {"nonzero": mask.nonzero}, lambda: gpuops.nonzero(mask)[0])


JOBS: list[Recipe] = [
    partial(_running_sums, rows=65_536, length=192),
    partial(_running_sums, rows=8, length=131_072),
    _lovasz_sort,
    _masked_loss,
    _foreground,
]
