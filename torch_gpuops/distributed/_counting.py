"""Histograms of all ranks' data: each rank counts its own, and the counts are summed."""

from collections.abc import Callable, Sequence
from typing import Any, cast

import torch
import torch.distributed as dist
from torch import Tensor

from ..ops import histogram as _local
from ..ops._bounds import Bound, are_edges
from ..ops._shared_range import needs_data, shared_edges
from ._agreement import Agreement, collective, fingerprint
from ._arguments import detached, refusing_gradient
from ._collectives import Group, reduced

_Dims = int | Sequence[int] | None


@collective
def histogram(
    input: Tensor,
    bins: int | Tensor | Sequence[float] = 256,
    min: Bound = None,
    max: Bound = None,
    *,
    edges: Tensor | Sequence[float] | None = None,
    dim: _Dims = None,
    mask: Tensor | None = None,
    weight: Tensor | None = None,
    group: Group = None,
) -> Tensor:
    """`torch_gpuops.histogram` of all ranks' inputs together, on every rank. An automatic range is global.

    The inputs may differ in the dimensions that are counted over, and may be empty there.
    """
    input, own_weight = detached(input), detached(weight)

    def is_range_automatic() -> bool:
        return (
            edges is None
            and not are_edges(bins)
            and isinstance(input, Tensor)
            and needs_data(input, min, max)
        )

    def count() -> Tensor:
        """With an automatic range this only checks the arguments, which the edges do in one read."""
        if is_range_automatic() and weight is None:
            return _local.histogram_edges(input, cast(int, bins), min, max, dim=dim, mask=mask)
        return _local.histogram(input, bins, min, max, edges=edges, dim=dim, mask=mask, weight=own_weight)

    numbers = {"bins or edges": bins if edges is None else edges, "min": min, "max": max}
    counts = _agreed("histogram", input, weight, group, count, numbers)
    if is_range_automatic():
        joint = _joint_edges(input, cast(int, bins), min, max, dim, mask, group)
        counts = _local.histogram(input, edges=joint, dim=dim, mask=mask, weight=own_weight)
    return refusing_gradient("histogram", reduced(counts, group), weight)


@collective
def histogram_edges(
    input: Tensor,
    bins: int = 256,
    min: Bound = None,
    max: Bound = None,
    *,
    dim: _Dims = None,
    mask: Tensor | None = None,
    group: Group = None,
) -> Tensor:
    """The edges of this module's `histogram` with the same arguments."""

    def own_edges() -> Tensor:
        return _local.histogram_edges(input, bins, min, max, dim=dim, mask=mask)

    _agreed("histogram_edges", input, None, group, own_edges, {"bins": bins, "min": min, "max": max})
    joint = _joint_edges(input, bins, min, max, dim, mask, group)
    return refusing_gradient("histogram_edges", joint, input, min, max)


@collective
def bincount(
    ids: Tensor,
    size: int,
    *,
    dim: _Dims = None,
    mask: Tensor | None = None,
    weight: Tensor | None = None,
    group: Group = None,
) -> Tensor:
    """`torch_gpuops.bincount` of all ranks' ids together, on every rank."""

    def count() -> Tensor:
        return _local.bincount(ids, size, dim=dim, mask=mask, weight=detached(weight))

    counts = _agreed("bincount", ids, weight, group, count, {"size": size})
    return refusing_gradient("bincount", reduced(counts, group), weight)


def _agreed(
    name: str, input: Tensor, weight: object, group: Group, run: Callable[[], Tensor], numbers: dict[str, Any]
) -> Tensor:
    """The result of `run` on this rank, once all ranks have one, and agree on `numbers`."""
    if torch.cuda.is_initialized() and torch.cuda.is_current_stream_capturing():  # The host cannot wait.
        return run()
    with Agreement(name, input, group) as agreement:
        result = run()
        agreement.shared |= {what: fingerprint(value) for what, value in numbers.items()}
        agreement.shared |= {
            "dtype": None if name == "bincount" else input.dtype,  # An id has the same bin in any dtype.
            "the shape apart from dim": list(result.shape[:-1]),
            "whether there is a weight": weight is not None,
        }
    return result


def _joint_edges(
    input: Tensor, bins: int, min: Bound, max: Bound, dim: _Dims, mask: Tensor | None, group: Group
) -> Tensor:
    def greatest_of_ranks(own: Tensor) -> Tensor:
        return reduced(own, group, dist.ReduceOp.MAX)

    return shared_edges(greatest_of_ranks, input.detach(), bins, detached(min), detached(max), dim, mask)
