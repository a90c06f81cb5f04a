"""Slow, plain versions of the operators in torch, against which results are checked before they are timed."""

import math
from collections.abc import Callable, Sequence

import torch
from torch import Tensor

_SIGNED = {1: torch.int8, 2: torch.int16, 4: torch.int32, 8: torch.int64}
_LEVELS_AT_ONCE = 8

Tensors = Tensor | Sequence["Tensors"]


def same_bits(actual: Tensors, expected: Tensors) -> bool:
    """Of two tensors, or of two nests of them."""
    if isinstance(actual, Tensor) and isinstance(expected, Tensor):
        signed = _SIGNED[actual.element_size()]
        return actual.dtype == expected.dtype and torch.equal(actual.view(signed), expected.view(signed))
    return len(actual) == len(expected) and all(map(same_bits, actual, expected))


def is_close(actual: Tensor, expected: Tensor, tolerance: float) -> bool:
    return actual.shape == expected.shape and bool(((actual - expected).abs() <= tolerance).all())


def equal_to(oracle: Callable[[], Tensors]) -> Callable[[Tensors], bool]:
    """A check that holds the oracle's result only while it runs."""
    return lambda result: same_bits(result, oracle())


def bincount(ids: Tensor, size: int) -> Tensor:
    """Along the last dimension. Ids equal to `size` are dropped."""
    rows = ids.reshape(-1, ids.shape[-1])
    if len(rows) > 1:
        rows = rows + (size + 1) * torch.arange(len(rows), device=ids.device)[:, None]
    counts = torch.bincount(rows.flatten(), minlength=len(rows) * (size + 1))
    return counts.view(*ids.shape[:-1], size + 1)[..., :size]


def histogram(values: Tensor, bins: int, low: float, high: float) -> Tensor:
    """numpy's rule for float32 and narrower floats, along the last dimension."""
    steps = torch.arange(bins + 1, dtype=torch.float64, device=values.device)
    edges = (low + steps * ((high - low) / bins)).float()
    edges[-1] = high
    values = values.float().contiguous()
    ids = torch.bucketize(values, edges[1:-1], right=True, out_int32=True)
    return bincount(ids.masked_fill_((values < edges[0]) | (values > edges[-1]), bins), bins)


def local_entropy(image: Tensor, footprint: Tensor, levels: int) -> Tensor:
    """Counts each level in every window by a convolution. The footprint's sides are odd."""
    kernels = footprint.to(image.device).float().expand(_LEVELS_AT_ONCE, 1, -1, -1).contiguous()

    def window_counts(planes: Tensor) -> Tensor:
        padding = [side // 2 for side in footprint.shape]
        sums = torch.conv2d(planes.float(), kernels[: len(planes)], padding=padding, groups=len(planes))
        return sums.round_().double()

    image = image.int()
    area = window_counts(torch.ones_like(image)[None])
    groups = torch.arange(levels, device=image.device).view(-1, _LEVELS_AT_ONCE, 1, 1)
    nats = torch.zeros_like(area[0])
    for group in groups:
        nats += torch.special.entr(window_counts(image == group) / area).sum(0)
    return nats / math.log(2)


def group_by(ids: Tensor, size: int) -> tuple[Tensor, Tensor, Tensor]:
    """The order, the counts and the groups' ends, as a user of torch would find them."""
    counts = torch.bincount(ids, minlength=size)
    return ids.sort(stable=True).indices, counts, counts.cumsum(0)


def is_grouping(ids: Tensor, result: Sequence[Tensor]) -> bool:
    order, counts, ends = group_by(ids, len(result[1]))
    return same_bits(result, (order, counts, torch.nn.functional.pad(ends, (1, 0))))


def is_prefix_sum(values: Tensor, dim: int, result: Tensor) -> bool:
    """Exactly for integers. Floats may be off by 1e-5 of the sum of magnitudes, and by one rounding."""
    if not values.is_floating_point():
        return torch.equal(result, values.cumsum(dim, dtype=result.dtype))
    exact = values.cumsum(dim, dtype=torch.float64)
    allowed = (
        1e-5 * values.abs().cumsum(dim, dtype=torch.float64) + torch.finfo(result.dtype).eps * exact.abs()
    )
    return bool(((result - exact).abs() <= allowed).all())
