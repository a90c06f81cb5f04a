"""FlashInfer's kernels for top-k and top-p, and CUB's for top-k, from the headers in FlashInfer's wheel."""

import ctypes
from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch import Tensor

from ...case import Call, Peer
from .flashinfer import libraries

# For each peer: its source, and the variant that the source is asked for.
_TOP_K = {
    "FlashInfer: radix": ("flashinfer_radix", 0),
    "FlashInfer: filtered": ("flashinfer_filtered", 0),
    **{f"FlashInfer: clusters of {blocks}": ("flashinfer_clusters", blocks) for blocks in (1, 2, 4, 8)},
    "CUB: DeviceTopK": ("cub_topk", 0),
    "CUB: DeviceBatchedTopK": ("cub_batched_topk", 0),
}
_TOP_P = {
    "FlashInfer: float sums": ("flashinfer_top_p", 0),
    "FlashInfer: integer sums": ("flashinfer_top_p", 1),
}
_DOES_NOT_APPLY = 801  # cudaErrorNotSupported


class _Job(ctypes.Structure):
    """See job.cuh."""

    _fields_ = (
        *((name, ctypes.c_void_p) for name in ("input", "values", "indices", "scratch")),
        ("scratch_bytes", ctypes.c_size_t),
        ("stream", ctypes.c_void_p),
        *((name, ctypes.c_int) for name in ("rows", "length", "k", "is_bfloat16", "variant")),
        ("p", ctypes.c_float),
    )


def top_k(rows: Tensor, k: int, is_right: Callable[[Any], bool]) -> dict[str, Call]:
    """The peers that apply to this matrix. Each gives values and int32 indices, in any order."""
    return _peers(_TOP_K, rows, is_right, k=k)


def top_p(probabilities: Tensor, p: float, is_right: Callable[[Any], bool]) -> dict[str, Call]:
    """Each gives the probabilities, with zeros for those that are dropped."""
    return _peers(_TOP_P, probabilities, is_right, p=p)


def _peers(
    kernels: dict[str, tuple[str, int]], rows: Tensor, is_right: Callable[[Any], bool], **limit: float
) -> dict[str, Call]:
    if not libraries():
        return {}
    peers: dict[str, Call] = {}
    for name, (source, variant) in kernels.items():
        job = _Job(input=rows.data_ptr(), rows=len(rows), length=rows.shape[1], variant=variant, **limit)
        job.is_bfloat16 = rows.dtype == torch.bfloat16
        library = libraries()[source]
        status = library.start(ctypes.byref(job)) if library else None
        if library and status == 0:
            peers[name] = Peer(partial(_run, library, job, rows), is_right)
        elif status != _DOES_NOT_APPLY:
            peers[name] = partial(_fail, f"CUDA error {status}" if library else "it could not be built")
    return peers


def _run(library: ctypes.CDLL, job: _Job, rows: Tensor) -> Tensor | tuple[Tensor, Tensor]:
    values = rows.new_empty(job.rows, job.k or job.length)
    indices = rows.new_empty(job.rows, job.k, dtype=torch.int32)
    scratch = rows.new_empty(max(job.scratch_bytes, 1), dtype=torch.uint8)  # Never null.
    job.values, job.indices, job.scratch = values.data_ptr(), indices.data_ptr(), scratch.data_ptr()
    job.stream = torch.cuda.current_stream().cuda_stream
    if status := library.start(ctypes.byref(job)):
        _fail(f"CUDA error {status}")
    return (values, indices) if job.k else values


def _fail(reason: str) -> None:
    raise RuntimeError(reason)
