"""The gradients of `gaussian_blur`, which each function here takes as `blur`.

A Gaussian is symmetric, so away from the borders the backward pass of a blur is the same blur. Only the
samples at the borders, which the padding repeats, need more.
"""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

_Blur = Callable[..., Tensor]
_ACROSS, _DOWN = -1, -2


def of_image(
    blur: _Blur, gradient: Tensor, kernel_size: int | Sequence[int], sigma: Any, padding_mode: str, **_: Any
) -> Tensor:
    if gradient.numel() == 0:
        return gradient
    if padding_mode == "replicate":
        for axis in (_ACROSS, _DOWN):
            gradient = _replicated_backward(blur, gradient, _along(axis, kernel_size), sigma, axis)
        return gradient
    # Reflection makes an axis periodic. In each period an inner sample occurs twice, and an end sample once.
    # The blur of a periodic signal is symmetric, so transposing it only rescales the end samples.
    height, width = gradient.shape[-2:]
    scale = _doubled_ends(gradient, height)[:, None] * _doubled_ends(gradient, width)
    return blur(gradient * scale, kernel_size, sigma, padding_mode) / scale


def _doubled_ends(like: Tensor, length: int) -> Tensor:
    scale = torch.ones(length, dtype=like.dtype, device=like.device)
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
    padded = functional.pad(gradient, (1, 1) if axis == _ACROSS else (0, 0, 1, 1))
    inner = blur(padded, kernel_size, sigma, "replicate").narrow(axis, 2, length - 2)
    impulse = (torch.arange(length, device=gradient.device) == 0).to(gradient.dtype)
    line = impulse[None, None, :] if axis == _ACROSS else impulse[None, :, None]
    weights = blur(line.expand(*gradient.shape[:-3], -1, -1, -1), kernel_size, sigma, "replicate")
    first, last = ((gradient * one).sum(axis, keepdim=True) for one in (weights, weights.flip(axis)))
    return torch.cat([first, inner, last], axis)


def of_sigma(
    blur: _Blur,
    gradient: Tensor,
    image: Tensor,
    kernel_size: int | Sequence[int],
    sigma: Tensor,
    padding_mode: str,
    **_: Any,
) -> Tensor:
    """Along one axis, the image is filtered by the derivative of the taps, and along the other it is blurred.

    Our kernels have only Gaussian taps, so that filter is torch's convolution.
    """
    if image.numel() == 0:
        return torch.zeros_like(sigma)
    dtype = torch.promote_types(image.dtype, torch.float32)
    sigmas = sigma.to(image.device, dtype).expand(*image.shape[:-3], 2)
    parts = []
    for index, (axis, other) in enumerate([(_ACROSS, _DOWN), (_DOWN, _ACROSS)]):
        size = _along(axis, kernel_size)[index]
        lines = blur(image.to(dtype), _along(other, kernel_size), sigma, padding_mode).transpose(axis, -1)
        padded = lines[..., _padded_positions(lines, size // 2, padding_mode)]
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


def _padded_positions(lines: Tensor, radius: int, padding_mode: str) -> Tensor:
    """torch's own padding cannot reflect more than once."""
    last = lines.shape[-1] - 1
    positions = torch.arange(-radius, last + 1 + radius, device=lines.device)
    if padding_mode == "replicate" or last == 0:
        return positions.clamp(0, last)
    in_period = positions % (2 * last)
    return torch.minimum(in_period, 2 * last - in_period)


def _along(axis: int, kernel_size: int | Sequence[int]) -> list[int]:
    """The `kernel_size` that blurs along one axis alone."""
    sizes = kernel_size if isinstance(kernel_size, Sequence) else [kernel_size]
    return [sizes[0], 1] if axis == _ACROSS else [1, sizes[-1]]
