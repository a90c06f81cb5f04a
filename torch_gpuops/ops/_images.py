"""What the declarations of the image operators share."""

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
