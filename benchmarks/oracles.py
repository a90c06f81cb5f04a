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


def lexsort(keys: Sequence[Tensor]) -> Tensor:
    order = keys[0].argsort(stable=True)
    for key in keys[1:]:
        order = order[key[order].argsort(stable=True)]
    return order


def ragged_sort(
    keys: Tensor, offsets: Tensor, index_dtype: torch.dtype = torch.int64
) -> tuple[Tensor, Tensor]:
    """By key, and then by segment. The offsets cover all the keys."""
    order = lexsort([keys, torch.repeat_interleave(offsets.diff(), output_size=len(keys))])
    return keys[order], order.to(index_dtype)


def is_prefix_sum(values: Tensor, dim: int, result: Tensor) -> bool:
    """Exactly for integers. Floats may be off by 1e-5 of the sum of magnitudes, and by one rounding."""
    if not values.is_floating_point():
        return torch.equal(result, values.cumsum(dim, dtype=result.dtype))
    exact = values.cumsum(dim, dtype=torch.float64)
    allowed = (
        1e-5 * values.abs().cumsum(dim, dtype=torch.float64) + torch.finfo(result.dtype).eps * exact.abs()
    )
    return bool(((result - exact).abs() <= allowed).all())


def is_ragged_prefix_sum(values: Tensor, offsets: Tensor, result: Tensor) -> bool:
    """Within 1e-5, for values in [0, 1) and offsets that cover them."""
    units = (values.double() * 2**34).long()  # Integers subtract exactly.
    sums = units.cumsum(0)
    starts = torch.nn.functional.pad(sums, (1, 0))[offsets[:-1]].repeat_interleave(offsets.diff())
    return torch.allclose(result.double(), (sums - starts).double() / 2**34, rtol=1e-5, atol=1e-9)


def top_k(values: Tensor, k: int) -> list[Tensor]:
    """The values and their indices, along the last dimension. Ties keep their order."""
    return [part[..., :k].clone() for part in values.sort(descending=True, stable=True)]


def is_any_top_k(rows: Tensor, greatest: Tensor, result: Sequence[Tensor]) -> bool:
    """The values of `greatest` in any order, each with an index of its own at which `rows` holds it."""
    values, indices = result[0], result[1].long()
    if indices.min() < 0 or indices.max() >= rows.shape[-1]:  # On a GPU, gather would end the process.
        return False
    return (
        torch.equal(values.sort(descending=True).values, greatest)
        and torch.equal(rows.gather(-1, indices), values)
        and bool(indices.sort().values.diff().all())
    )


def is_quantile(values: Tensor, q: Tensor, result: Tensor) -> bool:
    """Linear, along the last dimension, to one rounding."""
    rising, place = values.sort().values, q * (values.shape[-1] - 1)
    low, high = (rising[..., index.long()].double() for index in (place.floor(), place.ceil()))
    exact = torch.where(low == high, low, low * (1 - place.frac()) + high * place.frac()).movedim(-1, 0)
    eps = torch.finfo(values.dtype).eps
    return result.shape == exact.shape and torch.allclose(result.double(), exact, rtol=eps, atol=0)


def is_top_k_top_p(logits: Tensor, k: int | None, p: float, result: Tensor) -> bool:
    """A start of the stable falling order is kept. It may end wherever the mass is within 1e-5 of p."""
    falling, order = logits.sort(descending=True, stable=True)
    mass = falling[..., :k].double().softmax(-1).cumsum(-1)
    fewest, most = ((mass[..., :-1] < p + slack).sum(-1, keepdim=True) + 1 for slack in (-1e-5, 1e-5))
    kept = (result > -math.inf).sum(-1, keepdim=True)
    expected = falling.masked_fill(torch.arange(logits.shape[-1], device=logits.device) >= kept, -math.inf)
    return same_bits(result.gather(-1, order), expected) and bool(((fewest <= kept) & (kept <= most)).all())


def is_about_top_p(probabilities: Tensor, p: float, result: Tensor) -> bool:
    """All from a threshold up are nonzero, and the threshold is right to 1e-3 of the mass."""
    threshold = probabilities.masked_fill(result == 0, math.inf).amin(-1, keepdim=True)
    reached, above = probabilities >= threshold, probabilities > threshold
    with_ties, without = ((probabilities.double() * chosen).sum(-1) for chosen in (reached, above))
    return torch.equal(result != 0, reached) and bool(((with_ties >= p - 1e-3) & (without < p + 1e-3)).all())
