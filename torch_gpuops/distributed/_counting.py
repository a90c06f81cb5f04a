"""Histograms of all ranks' data: each rank counts its own, and the counts are summed."""

from collections.abc import Sequence
from typing import cast

import torch.distributed as dist
from torch import Tensor

from ..ops import histogram as _local
from ..ops._bounds import Bound, are_edges
from ..ops._shared_range import needs_data, shared_edges
from ._collectives import Group, reduced

_Dims = int | Sequence[int] | None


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
    if edges is None and not are_edges(bins) and needs_data(input, min, max):
        edges = histogram_edges(input, cast(int, bins), min, max, dim=dim, mask=mask, group=group)
        counts = _local.histogram(input, edges=edges, dim=dim, mask=mask, weight=weight)
    else:
        counts = _local.histogram(input, bins, min, max, edges=edges, dim=dim, mask=mask, weight=weight)
    return reduced(counts, group)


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
    return shared_edges(lambda own: reduced(own, group, dist.ReduceOp.MAX), input, bins, min, max, dim, mask)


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
    return reduced(_local.bincount(ids, size, dim=dim, mask=mask, weight=weight), group)
