"""The top k of all ranks' data, which are among the top k of each rank."""

import torch
import torch.distributed as dist
from torch import Tensor

from ..ops import select as _local
from ._agreement import Agreement, collective, fingerprint
from ._arguments import converted, refusing_gradient
from ._collectives import Group, joined


@collective
def topk(
    input: Tensor,
    k: int,
    dim: int = -1,
    largest: bool = True,
    sorted: bool = True,
    *,
    lengths: Tensor | None = None,
    index_dtype: torch.dtype | None = None,
    group: Group = None,
) -> torch.return_types.topk:
    """`torch_gpuops.topk` of all ranks' inputs, joined along `dim` in the order of the ranks, on every rank.

    The indices and `lengths` count along the joined rows. A rank may hold fewer than `k` elements of a row,
    or none. The result is sorted even with `sorted=False`, so that all ranks have the same.
    """
    with Agreement("topk", input, group) as agreement:
        input, k, dim, largest, lengths = converted(
            "topk", input=input, k=k, dim=dim, largest=largest, lengths=lengths
        )
        rows = torch.atleast_1d(input.detach())
        # With k = 0 the operator checks the other arguments, and reads nothing.
        nothing, indices = _local.topk(
            rows, 0, dim, largest, sorted, lengths=lengths, index_dtype=index_dtype
        )
        agreement.length = rows.size(dim)
        agreement.shared |= {
            "dtype": input.dtype,
            "dim": dim % rows.dim(),
            "the shape apart from dim": list(nothing.movedim(dim, 0).shape[1:]),
            "k": k,
            "largest": largest,
            "index_dtype": indices.dtype,
            "lengths": fingerprint(lengths),
        }

    widths, rank = agreement.lengths, dist.get_rank(group)
    start, total = sum(widths[:rank]), sum(widths)
    if not 0 <= k <= total:
        raise ValueError(f"gpuops.distributed.topk: k must be from 0 to the joined length, {total}, got {k}")
    if index_dtype == torch.int32 and total > 2**31:
        raise ValueError(
            f"gpuops.distributed.topk: index_dtype must be int64 for a joined length of {total}, got int32"
        )

    offered = [min(k, width) for width in widths]
    # By way of float64, which holds any length that matters, no integer dtype wraps.
    own_lengths = None if lengths is None else (lengths.double().clamp(0, total) - start).long()
    values, indices = _local.topk(
        rows, offered[rank], dim, largest, lengths=own_lengths, index_dtype=index_dtype
    )
    indices = torch.where(indices < 0, indices, indices + start)
    values, indices = (
        joined(own.movedim(dim, 0), offered, group).movedim(0, dim) for own in (values, indices)
    )
    # The candidates are in the order of the ranks, so ties go to the lower index, and all padding comes last.
    real = None if lengths is None else (indices >= 0).sum(dim)
    values, winners = _local.topk(values, k, dim, largest, lengths=real)
    indices = indices.gather(dim, winners.clamp(min=0)).masked_fill_(winners < 0, -1)
    return torch.return_types.topk((refusing_gradient("topk", values, input), indices))
