"""What the declarations of the image operators, and the functions over them, share."""

import torch
from torch import Tensor

from .._dispatch.dimensions import Last

IMAGE = Last(3)


def is_matrix(image: Tensor) -> bool:
    """Anything that is no dense tensor goes to the operator as it is, which names the fault."""
    return isinstance(image, Tensor) and image.dim() == 2 and image.layout == torch.strided


def is_channels_last(image: Tensor) -> bool:
    """`ImageBatch` in `csrc/image/op.h` must agree with this."""
    return image.dim() >= 3 and image.shape[-3] > 1 and 0 < image.stride(-3) < image.stride(-1)


def empty_like(image: Tensor, dtype: torch.dtype | None = None) -> Tensor:
    """A result is channels-last if its input is."""
    order = list(range(image.dim()))
    if is_channels_last(image):
        order.append(order.pop(-3))
    return torch.empty_permuted(image.shape, order, dtype=dtype or image.dtype, device=image.device)


def dtype_of(tensor: Tensor) -> str:
    return str(tensor.dtype).removeprefix("torch.")


def check_real(name: str, argument: str, tensor: Tensor) -> None:
    if not isinstance(tensor, Tensor):
        raise TypeError(f"gpuops.{name}: {argument} must be a tensor, got {type(tensor).__name__}")
    if tensor.is_complex():
        raise TypeError(f"gpuops.{name}: {argument} must be real, got {dtype_of(tensor)}")


def check_images(name: str, argument: str, tensor: Tensor, ndim: int) -> None:
    """A function that is made of several operators checks its own images, so that errors bear its name."""
    check_real(name, argument, tensor)
    if ndim not in (2, 3) or isinstance(ndim, float):
        raise ValueError(f"gpuops.{name}: ndim must be 2 or 3, got {ndim!r}")
    if tensor.dim() < ndim:
        form = "[..., H, W]" if ndim == 2 else "[..., D, H, W]"
        raise ValueError(f"gpuops.{name}: {argument} must be {form}, got {[*tensor.shape]}")
