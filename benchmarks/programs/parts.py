"""Synthetic data and small networks that programs of several fields share."""

import itertools

import torch
from torch import Tensor, nn
from torch.nn import functional


def zipf(count: int, *shape: int, exponent: float = 1.0) -> Tensor:
    """Draws ids below `count` by a power law. The frequent ids may lie anywhere in the range."""
    cumulative = torch.arange(1, count + 1, dtype=torch.float64).pow(-exponent).cumsum(0)
    draws = torch.rand(shape, dtype=torch.float64) * cumulative[-1]
    ranks = torch.searchsorted(cumulative, draws).clamp_(max=count - 1)
    return torch.randperm(count)[ranks]


def smooth_noise(batch: int, channels: int, height: int, width: int, cell: int) -> Tensor:
    """Noise whose features are about `cell` pixels wide."""
    knots = torch.randn(batch, channels, height // cell + 2, width // cell + 2)
    return functional.interpolate(knots, (height, width), mode="bilinear")


def photos(batch: int, height: int, width: int) -> Tensor:
    fine, medium, coarse = (smooth_noise(batch, 3, height, width, cell) for cell in (4, 16, 64))
    return (fine + medium + coarse).sigmoid()


def mlp(*widths: int, activation: type[nn.Module] = nn.ReLU) -> nn.Sequential:
    """Linear layers, with an activation after each but the last."""
    layers: list[nn.Module] = []
    for inputs, outputs in itertools.pairwise(widths):
        layers += [nn.Linear(inputs, outputs), activation()]
    return nn.Sequential(*layers[:-1])


def calibrate_batch_norms(model: nn.Module, images: Tensor) -> None:
    """Takes the running statistics from one batch, or a random network's activations would explode."""
    for layer in model.modules():
        if isinstance(layer, nn.BatchNorm2d):
            layer.momentum = 1.0
    with torch.no_grad():
        model.train()(images)
    model.eval()
