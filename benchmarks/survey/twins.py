"""For each operator: a call made from a draw, the same job in torch, and a check of our result."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import torch
from torch import Tensor

import torch_gpuops

from .. import oracles
from ..case import Call
from ..oracles import same_bits
from .draw import FLOATS, INTEGERS, WIDE_FLOATS, Draw


@dataclass(frozen=True)
class Twins:
    """`is_right` takes our result and torch's."""

    ours: Call
    theirs: Call
    is_right: Callable[[Any, Any], bool] = same_bits


Operator = Callable[..., Any]
Maker = Callable[[Operator, Draw], Twins]
TWINS: dict[str, Callable[[Draw], Twins]] = {}


def _twins(make: Maker) -> Maker:
    """The function is named after the operator, and is given it."""
    name = make.__name__.removeprefix("_")
    TWINS[name] = partial(make, getattr(torch_gpuops, name))
    return make


def _same_values(ours: Tensor, theirs: Tensor) -> bool:
    """Where torch may choose either of -0 and +0."""
    return ours.dtype == theirs.dtype and torch.equal(ours, theirs)


def _counted(ours: tuple[Tensor, ...], theirs: Tensor) -> bool:
    return same_bits(ours[0], theirs) and int(ours[-1]) == len(theirs)


@_twins
def _radix_sort(operator: Operator, draw: Draw) -> Twins:
    (keys, dim), descending = draw.rows(), draw.flag("descending")
    return Twins(
        partial(operator, keys, dim, descending),
        partial(keys.sort, dim=dim, descending=descending, stable=True),
    )


@_twins
def _radix_sort_keys(operator: Operator, draw: Draw) -> Twins:
    keys, dim = draw.rows()
    return Twins(partial(operator, keys, dim), lambda: keys.sort(dim).values, _same_values)


@_twins
def _radix_sort_pairs(operator: Operator, draw: Draw) -> Twins:
    keys, dim = draw.rows()
    values = torch.randint_like(keys, 100, dtype=draw.choice("values", INTEGERS))

    def theirs() -> tuple[Tensor, list[Tensor]]:
        rising, order = keys.sort(dim=dim, stable=True)
        return rising, [values.gather(dim, order)]

    return Twins(partial(operator, keys, [values], dim), theirs)


@_twins
def _ragged_sort(operator: Operator, draw: Draw) -> Twins:
    keys = draw.values(draw.shape([1]))
    inner = torch.randint(len(keys), [draw.scale("segments", 1, len(keys) // 2) - 1], device=draw.device)
    offsets = torch.cat([inner.new_tensor([0, len(keys)]), inner]).sort().values
    return Twins(partial(operator, keys, offsets), partial(oracles.ragged_sort, keys, offsets))


@_twins
def _lexsort(operator: Operator, draw: Draw) -> Twins:
    shape = draw.shape([1])
    keys = [draw.values(shape) for _ in range(draw.choice("keys", [2, 2, 3]))]
    return Twins(partial(operator, keys), partial(oracles.lexsort, keys))


@_twins
def _group_by(operator: Operator, draw: Draw) -> Twins:
    (count,) = draw.shape([1])
    size = draw.scale("size", 2, 4 * count)
    ids = draw.ids(count, size)
    return Twins(
        partial(operator, ids, size),
        partial(oracles.group_by, ids, size),
        lambda ours, theirs: same_bits([*ours[:2], ours[2][1:]], theirs) and int(ours[2][0]) == 0,
    )


@_twins
def _topk(operator: Operator, draw: Draw) -> Twins:
    values, dim = draw.rows()
    arguments = (draw.scale("k", 1, values.shape[dim]), dim, draw.flag("largest"))

    def is_right(ours: tuple[Tensor, Tensor], theirs: tuple[Tensor, Tensor]) -> bool:
        is_distinct = bool(ours[1].sort(dim).values.diff(dim=dim).all())
        return _is_selection(values, dim, ours, theirs) and is_distinct

    return Twins(partial(operator, values, *arguments), partial(values.topk, *arguments), is_right)


def _is_selection(
    values: Tensor, dim: int, ours: tuple[Tensor, Tensor], theirs: tuple[Tensor, Tensor]
) -> bool:
    """torch may give the index of any value that ties. On a GPU, a wrong one would end the process."""
    at_indices = values.gather(dim, ours[1].clamp(0, values.shape[dim] - 1))
    return _same_values(ours[0], theirs[0]) and same_bits(ours[0], at_indices)


@_twins
def _kthvalue(operator: Operator, draw: Draw) -> Twins:
    values, dim = draw.rows()
    k = max(round(draw.choice("at", [0, 0.1, 0.5, 0.99]) * values.shape[dim]), 1)

    def by_sorting() -> list[Tensor]:
        return [part.narrow(dim, k - 1, 1) for part in values.sort(dim)]

    # On a GPU torch gives a row to one block, so that its own sort is far quicker for long ones.
    is_long = values.is_cuda and values.shape[dim] > 2**18
    theirs = by_sorting if is_long else partial(values.kthvalue, k, dim, True)
    return Twins(partial(operator, values, k, dim, True), theirs, partial(_is_selection, values, dim))


@_twins
def _quantile(operator: Operator, draw: Draw) -> Twins:
    values, dim = draw.rows(WIDE_FLOATS, greatest_exponent=24)  # torch refuses more.
    q = values.new_tensor(draw.choice("q", [[0.5], [0.99], [0.25, 0.5, 0.75], [n / 10 for n in range(11)]]))

    def is_right(ours: Tensor, theirs: Tensor) -> bool:
        # torch finds a quantile's place in the input's dtype, so its result is only near.
        rising, place = values.sort(dim).values.movedim(dim, -1), q.double() * (values.shape[dim] - 1)
        low, high = (rising[..., index.long()].double() for index in (place.floor(), place.ceil()))
        error = ours.movedim(0, -1) - low.lerp(high, place.frac())
        allowed = 2 * torch.finfo(values.dtype).eps * torch.maximum(low.abs(), high.abs())
        return ours.shape == theirs.shape and bool((error.abs() <= allowed).all())

    return Twins(partial(operator, values, q, dim), partial(values.quantile, q, dim), is_right)


@_twins
def _prefix_sum(operator: Operator, draw: Draw) -> Twins:
    values, dim = draw.rows()
    values = summable(values, dim)

    def is_right(ours: Tensor, theirs: Tensor) -> bool:
        if not values.is_floating_point():
            return same_bits(ours, theirs)
        return ours.dtype == theirs.dtype and is_float_sum(values, dim, ours)

    return Twins(partial(operator, values, dim), partial(values.cumsum, dim), is_right)


def summable(values: Tensor, dim: int) -> Tensor:
    """Scales float16 values down, in place, so that their sums do not overflow."""
    if values.dtype == torch.float16:
        values /= max(values.abs().sum(dim, dtype=torch.float64).max().item() / 30_000, 1)
    return values


def is_float_sum(values: Tensor, dim: int, sums: Tensor) -> bool:
    """The check runs in whichever layout torch scans quickly."""
    rows, sums = values.movedim(dim, -1), sums.movedim(dim, -1)
    if rows.shape[-1] < 64:
        return oracles.is_prefix_sum(rows.movedim(-1, 0).contiguous(), 0, sums.movedim(-1, 0))
    return oracles.is_prefix_sum(rows.contiguous(), -1, sums)


@_twins
def _compact(operator: Operator, draw: Draw) -> Twins:
    values = draw.values(draw.shape())
    mask = draw.mask(values.shape[: draw.choice("masked dims", range(1, values.dim() + 1))])
    return Twins(partial(operator, values, mask), lambda: values[mask], _counted)


@_twins
def _compact_if(operator: Operator, draw: Draw) -> Twins:
    values, op = draw.values(draw.shape()), draw.choice("", ["lt", "ge", "eq", "ne"])
    value, compare = values[tuple(side // 3 for side in values.shape)].item(), getattr(torch, op)
    return Twins(partial(operator, values, op, value), lambda: values[compare(values, value)], _counted)


@_twins
def _compact_indices(operator: Operator, draw: Draw) -> Twins:
    mask = draw.laid_out(draw.mask(draw.shape()))
    return Twins(partial(operator, mask), lambda: mask.flatten().nonzero().view(-1), _counted)


@_twins
def _nonzero(operator: Operator, draw: Draw) -> Twins:
    mask = draw.mask(draw.shape())
    values = draw.laid_out(mask.to(draw.choice("", [torch.bool] * 5 + [*INTEGERS, *FLOATS])))
    return Twins(partial(operator, values), values.nonzero, _counted)


@_twins
def _expand_counts(operator: Operator, draw: Draw) -> Twins:
    (total,) = draw.shape([1])
    items = draw.scale("items", 16, total)
    counts = torch.bincount(draw.ids(total, items), minlength=items)
    return Twins(partial(operator, counts), partial(torch.repeat_interleave, counts), _counted)


@_twins
def _bincount(operator: Operator, draw: Draw) -> Twins:
    (count,) = draw.shape([1])
    size = draw.scale("size", 2, 4 * count)
    ids = draw.ids(count, size)
    if draw.choice("weighted", [False, False, True]):
        # Sums of quarters are exact in any order.
        weight = torch.randint(-4, 5, [count], device=draw.device) / 4
        ours, theirs = partial(operator, ids, size, weight=weight), partial(ids.bincount, weight, size)
        return Twins(ours, theirs, lambda ours, theirs: torch.equal(ours.double(), theirs.double()))
    return Twins(partial(operator, ids, size), partial(ids.bincount, minlength=size))


@_twins
def _histogram(operator: Operator, draw: Draw) -> Twins:
    values, bins = draw.values(draw.shape(), [torch.float32]), draw.scale("bins", 2, 2**16)
    low, high = (extreme.item() for extreme in values.aminmax())
    bounds = (low, high) if draw.flag("with a range") else ()

    def is_right(ours: Tensor, theirs: Tensor) -> bool:
        # histc has a bin rule of its own, and counts in floats.
        return same_bits(ours, oracles.histogram(values.flatten(), bins, low, high))

    return Twins(partial(operator, values, bins, *bounds), partial(values.histc, bins, *bounds), is_right)


def _distinct(operator: Operator, twin: Operator, draw: Draw) -> Twins:
    values = draw.values(draw.shape())
    wanted = {name: draw.flag(name) for name in ("return_inverse", "return_counts")}

    def is_right(ours: Any, theirs: Any) -> bool:
        given = [part for part in ours[:3] if part is not None]
        theirs = [theirs] if isinstance(theirs, Tensor) else theirs
        return len(given) == len(theirs) and all(map(_same_values, given, theirs))

    return Twins(partial(operator, values, **wanted), partial(twin, values, **wanted), is_right)


@_twins
def _unique(operator: Operator, draw: Draw) -> Twins:
    return _distinct(operator, torch.unique, draw)


@_twins
def _unique_consecutive(operator: Operator, draw: Draw) -> Twins:
    return _distinct(operator, torch.unique_consecutive, draw)
