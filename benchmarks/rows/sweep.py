"""Every operator that has a twin in torch, at every size, in eager mode: launches and allocations count."""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

import torch
from torch import Tensor

import torch_gpuops as ops

from .. import oracles
from ..case import Call, Case, row
from ..oracles import equal_to, same_bits
from ..peers.baselines import native

_EXPONENTS = range(10, 29, 2)
_TENTH = 50_000_000  # Too large for the L2 cache, which would flatter it.
_IDS = 1000

_Twins = Callable[[Tensor], Case]
_LAYOUTS: dict[str, Callable[[Tensor], Tensor]] = {
    "": lambda flat: flat,
    "odd size, misaligned": lambda flat: flat[1:],
    "8 rows": lambda flat: flat.view(8, -1),
    "rows of 32": lambda flat: flat.view(-1, 32),
    "square": lambda flat: flat.view(math.isqrt(len(flat)), -1),
}
_ODD, *_BATCHED = list(_LAYOUTS)[1:]


def _random(size: int, dtype: torch.dtype) -> Tensor:
    """Floats in [0, 1), and integers from all of their range."""
    if dtype.is_floating_point:
        return torch.rand(size, dtype=dtype, device="cuda")
    if dtype == torch.bool:
        return torch.rand(size, device="cuda") < 0.5
    return torch.randint(torch.iinfo(dtype).min, torch.iinfo(dtype).max, [size], dtype=dtype, device="cuda")


def _sweep(twins: _Twins, *dtypes: torch.dtype, layouts: tuple[str, ...] = ()) -> Iterator[Case]:
    """Each dtype as a plain vector, and the first in each of `layouts` too."""
    for dtype, layout in [(dtype, "") for dtype in dtypes] + [(dtypes[0], layout) for layout in layouts]:
        for exponent in _EXPONENTS:
            values = _LAYOUTS[layout](_random(2**exponent, dtype))
            case = twins(values)
            series = ", ".join(filter(None, [case.work, str(dtype).removeprefix("torch."), layout]))
            yield replace(
                case,
                work=f"{series}, 2^{exponent}",
                clock="wall",
                point=(series, values.numel()),
            )


def _counted(work: str, ours: Call, theirs: Call) -> Case:
    """For an operator that gives torch's result and its length."""

    def is_right(result: tuple[Tensor, ...]) -> bool:
        expected = theirs()
        return same_bits(result[0], expected) and int(result[-1]) == len(expected)

    return Case(work, ours, is_right, {"torch": theirs})


def _histogram(values: Tensor) -> Case:
    if values.dtype == torch.uint8:
        bincount = partial(torch.bincount, values, minlength=256)
        return Case("histogram", partial(ops.histogram, values), equal_to(bincount), {"torch": bincount})
    return Case(
        "histogram",
        partial(ops.histogram, values, 256, 0, 1),
        equal_to(lambda: oracles.bincount((values * 256).int(), 256)),
        {"torch": partial(torch.histc, values, 256, 0, 1)},
    )


def _automatic_histogram(values: Tensor) -> Case:
    return Case(
        "histogram, automatic range",
        partial(ops.histogram, values, 256),
        equal_to(lambda: oracles.histogram(values, 256, values.min().item(), values.max().item())),
        {"torch": partial(torch.histc, values, 256)},
    )


def _bincount(values: Tensor) -> Case:
    ids = values.remainder_(_IDS)
    theirs = partial(torch.bincount, ids, minlength=_IDS)
    return Case("bincount", partial(ops.bincount, ids, _IDS), equal_to(theirs), {"torch": theirs})


def _weighted_bincount(weights: Tensor) -> Case:
    ids = torch.randint_like(weights, _IDS, dtype=torch.int64)
    return Case(
        "bincount with weights",
        partial(ops.bincount, ids, _IDS, weight=weights),
        lambda sums: torch.allclose(sums, torch.bincount(ids, weights.double(), _IDS)),
        {"torch": partial(torch.bincount, ids, weights, _IDS)},
    )


def _prefix_sum(values: Tensor, dim: int = -1) -> Case:
    return Case(
        "prefix_sum" if dim else "prefix_sum down the columns",
        partial(ops.prefix_sum, values, dim),
        partial(oracles.is_prefix_sum, values, dim),
        {"torch": partial(torch.cumsum, values, dim)},
    )


def _compact(values: Tensor) -> Case:
    mask = _random(len(values), torch.bool)
    theirs = partial(torch.masked_select, values, mask) if values.dim() == 1 else lambda: values[mask]
    return _counted("compact", partial(ops.compact, values, mask), theirs)


def _compact_if(values: Tensor) -> Case:
    middle = 0.5 if values.is_floating_point() else 0
    ours = partial(ops.compact_if, values, "lt", middle)
    return _counted("compact_if", ours, lambda: values.masked_select(values < middle))


def _compact_indices(mask: Tensor) -> Case:
    return _counted("compact_indices", partial(ops.compact_indices, mask), lambda: mask.nonzero().view(-1))


def _static_indices(mask: Tensor) -> Case:
    size = int(mask.count_nonzero())
    ours = partial(ops.compact_indices, mask, size=size)
    return _counted("compact_indices with size", ours, lambda: mask.nonzero_static(size=size).view(-1))


def _expand_counts(values: Tensor) -> Case:
    counts = values.remainder_(3)
    return _counted(
        "expand_counts", partial(ops.expand_counts, counts), partial(torch.repeat_interleave, counts)
    )


def _radix_sort(keys: Tensor) -> Case:
    theirs = partial(torch.sort, keys, stable=True)
    return Case("radix_sort", partial(ops.radix_sort, keys), equal_to(theirs), {"torch": theirs})


def _radix_sort_keys(keys: Tensor) -> Case:
    theirs = partial(torch.msort, keys)
    return Case("radix_sort_keys", partial(ops.radix_sort_keys, keys), equal_to(theirs), {"torch": theirs})


def _radix_sort_pairs(keys: Tensor) -> Case:
    values = torch.rand_like(keys)

    def theirs() -> tuple[Tensor, list[Tensor]]:
        in_order, indices = keys.sort(stable=True)
        return in_order, [values[indices]]

    ours = partial(ops.radix_sort_pairs, keys, [values])
    return Case("radix_sort_pairs", ours, equal_to(theirs), {"torch": theirs})


def _group_by(values: Tensor) -> Case:
    ids = values.remainder_(_IDS)
    theirs = partial(oracles.group_by, ids, _IDS)
    return Case(
        "group_by", partial(ops.group_by, ids, _IDS), partial(oracles.is_grouping, ids), {"torch": theirs}
    )


@row("histogram/every-size")
def _histograms() -> Iterator[Case]:
    yield from _sweep(_histogram, torch.float32, torch.float64, torch.uint8, layouts=(_ODD,))
    yield from _sweep(_automatic_histogram, torch.float32)
    yield from _sweep(_bincount, torch.int64, torch.int32)
    yield from _sweep(_weighted_bincount, torch.float32)


@row("scan/every-size")
def _scans() -> Iterator[Case]:
    dtypes = torch.float32, torch.bfloat16, torch.int64, torch.int32, torch.bool
    yield from _sweep(_prefix_sum, *dtypes, layouts=(_ODD, *_BATCHED))
    yield from _sweep(lambda flat: _prefix_sum(_LAYOUTS["square"](flat), 0), torch.float32)


@row("compact/every-size")
def _compactions() -> Iterator[Case]:
    dtypes = torch.float32, torch.bfloat16, torch.int64, torch.uint8
    yield from _sweep(_compact, *dtypes, layouts=(_ODD, "rows of 32"))
    yield from _sweep(_compact_if, torch.float32, torch.int64)
    yield from _sweep(_compact_indices, torch.bool)
    yield from _sweep(_static_indices, torch.bool)
    yield from _sweep(_expand_counts, torch.int64)


@row("sort/every-size")
def _sorts() -> Iterator[Case]:
    dtypes = torch.float32, torch.bfloat16, torch.int64, torch.int32, torch.uint8
    yield from _sweep(_radix_sort, *dtypes, layouts=(_ODD, *_BATCHED))
    yield from _sweep(_radix_sort_keys, torch.float32)
    yield from _sweep(_radix_sort_pairs, torch.float32)
    yield from _sweep(_group_by, torch.int64)


def _local_entropy(values: Tensor) -> Case:
    image = (values * 16).byte().view(-1, 10_000)
    return Case(
        "local_entropy 5x5, 16 levels",
        partial(ops.local_entropy, image, bins=16, max=16),
        lambda result: oracles.is_close(result, native().per_pixel_entropy(image), 1e-5),
    )


@row("growth/ten-times-the-data")
def _growth() -> Iterator[Case]:
    """One call is timed beside ten calls on a tenth of its input. Linear growth makes that a tie."""
    values = _random(10 * _TENTH, torch.float32)
    peer = "ten calls on a tenth"
    for twins in (_histogram, _local_entropy, _prefix_sum, _compact, _compact_if, _radix_sort):
        whole, tenth = twins(values), twins(values[:_TENTH])
        yield replace(
            whole,
            work=f"{whole.work}, {len(values):,} elements",
            peers={peer: partial(_ten_times, tenth.ours)},
        )


def _ten_times(call: Call) -> None:
    for _ in range(10):
        call()
