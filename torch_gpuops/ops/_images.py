"""What the declarations of the image operators share."""

import torch
from torch import Tensor

from .._dispatch.dimensions import Last

IMAGE = Last(3)


def empty_like(image: Tensor, dtype: torch.dtype | None = None) -> Tensor:
    """A result is channels-last if its input is, by the rule of `ImageBatch` in `csrc/image/op.h`."""
    order = list(range(image.dim()))
    if image.dim() >= 3 and image.shape[-3] > 1 and 0 < image.stride(-3) < image.stride(-1):
        order.append(order.pop(-3))
    return torch.empty_permuted(image.shape, order, dtype=dtype or image.dtype, device=image.device)
