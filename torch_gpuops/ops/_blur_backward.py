"""The gradients of `gaussian_blur`, which each function here takes as `blur`.

A Gaussian is symmetric, so away from the borders the backward pass of a blur is the same blur. Only the
samples at the borders, which the padding repeats, need more.
"""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from ._windows import sizes_of

_Blur = Callable[..., Tensor]
_Sizes = int | Sequence[int]


def of_image(
    blur: _Blur, gradient: Tensor, kernel_size: _Sizes, sigma: Any, padding_mode: str, **_: Any
) -> Tensor:
    if gradient.numel() == 0:
        return gradient
    sizes = _sizes_by_axis(kernel_size)
    if padding_mode in ("symmetric", "constant"):  # With these, the blur is a symmetric matrix.
        return blur(gradient, kernel_size, sigma, padding_mode)
    if padding_mode == "replicate":
        for axis in sizes:
            alone = [size if other == axis else 1 for other, size in sizes.items()]
            gradient = _replicated_backward(blur, gradient, alone, sigma, axis)
        return gradient
    # Reflection makes an axis periodic. In each period an inner sample occurs twice, and an end sample once.
    # The blur of a periodic signal is symmetric, so transposing it only rescales the end samples.
    scale = functools.reduce(torch.mul, (_doubled_ends(gradient, axis) for axis in sizes))
    return blur(gradient * scale, kernel_size, sigma, padding_mode) / scale


def _doubled_ends(like: Tensor, axis: int) -> Tensor:
    length = like.shape[axis]
    scale = torch.ones(length, *[1] * (-1 - axis), dtype=like.dtype, device=like.device)
    scale[:: torch.sym_max(length - 1, 1)] = 2
    return scale


def _replicated_backward(
    blur: _Blur, gradient: Tensor, kernel_size: list[int], sigma: Any, axis: int
) -> Tensor:
    """An inner sample gets the blur of the gradient with zeros around it.

    An end sample also stands for all the padding beyond it. Blurring a lone 1 at that end shows what it
    weighs in each result.
    """
    length = gradient.shape[axis]
    if length == 1:
        return gradient
    padded = functional.pad(gradient, [0, 0] * (-1 - axis) + [1, 1])
    inner = blur(padded, kernel_size, sigma, "replicate").narrow(axis, 2, length - 2)
    impulse = (torch.arange(length, device=gradient.device) == 0).to(gradient.dtype)
    lines = impulse[None, None].transpose(axis, -1).expand(*gradient.shape[:-3], -1, -1, -1)
    weights = blur(lines, kernel_size, sigma, "replicate")
    first, last = ((gradient * one).sum(axis, keepdim=True) for one in (weights, weights.flip(axis)))
    return torch.cat([first, inner, last], axis)


def of_sigma(
    blur: _Blur,
    gradient: Tensor,
    image: Tensor,
    kernel_size: _Sizes,
    sigma: Tensor,
    padding_mode: str,
    **_: Any,
) -> Tensor:
    """Along one axis, the image is filtered by the derivative of the taps, and along the others, blurred.

    Our kernels have only Gaussian taps, so that filter is torch's convolution.
    """
    if image.numel() == 0:
        return torch.zeros_like(sigma)
    dtype = torch.promote_types(image.dtype, torch.float32)
    sizes = _sizes_by_axis(kernel_size)
    sigmas = sigma.to(image.device, dtype).expand(*image.shape[:-3], len(sizes))
    parts = []
    for index, (axis, size) in enumerate(sizes.items()):
        others = [1 if other == axis else other_size for other, other_size in sizes.items()]
        lines = blur(image.to(dtype), others, sigma, padding_mode).transpose(axis, -1)
        padded = _padded(lines, size // 2, padding_mode)
        taps = _derivative_of_taps(sigmas[..., index].reshape(-1, 1), size)
        planes = padded.reshape(1, len(taps), -1, padded.shape[-1])
        change = functional.conv2d(planes, taps[:, None, None], groups=len(taps)).reshape(lines.shape)
        parts.append((change * gradient.transpose(axis, -1)).sum((-3, -2, -1)))
    return torch.stack(parts, -1).to(sigma.device)


def _derivative_of_taps(sigma: Tensor, size: int) -> Tensor:
    is_blurred = sigma > 0
    sigma = sigma.where(is_blurred, 1)
    squares = ((torch.arange(size, device=sigma.device) - size // 2) / sigma).square()
    taps = (-0.5 * squares).softmax(-1)
    return taps * (squares - (taps * squares).sum(-1, keepdim=True)) / sigma * is_blurred


def _padded(lines: Tensor, radius: int, padding_mode: str) -> Tensor:
    """torch's own padding cannot reflect more than once."""
    if padding_mode == "constant":
        return functional.pad(lines, (radius, radius))
    last = lines.shape[-1] - 1
    positions = torch.arange(-radius, last + 1 + radius, device=lines.device)
    if padding_mode == "replicate" or last == 0:
        return lines[..., positions.clamp(0, last)]
    repeats = int(padding_mode == "symmetric")
    period = 2 * (last + repeats)
    in_period = positions % period
    return lines[..., torch.minimum(in_period, period - repeats - in_period)]


def _sizes_by_axis(kernel_size: _Sizes) -> dict[int, int]:
    """The sizes are given from the last dimension backwards."""
    return {-1 - index: size for index, size in enumerate(sizes_of(kernel_size))}
