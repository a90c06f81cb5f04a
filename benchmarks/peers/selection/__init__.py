"""Top-k, top-p and sampling by SGLang, DeepSelect, FlashInfer and CUB, from the headers in their wheels.

Each function returns the peers that apply to a contiguous matrix of float32 or bfloat16.
"""

import ctypes
from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch import Tensor

from ...case import Call, Peer
from .sources import libraries

Check = Callable[[Any], bool]

# For each peer: its source, and the variant that the source is asked for.
_FLASHINFERS_TOP_K = {
    "radix": ("flashinfer_radix", 0),
    "filtered": ("flashinfer_filtered", 0),
    **{f"clusters of {blocks}": ("flashinfer_clusters", blocks) for blocks in (1, 2, 4, 8)},
}
_TOP_K = {
    **{f"FlashInfer: {name}": kernel for name, kernel in _FLASHINFERS_TOP_K.items()},
    "CUB: DeviceTopK": ("cub_topk", 0),
    "CUB: DeviceBatchedTopK": ("cub_batched_topk", 0),
    "DeepSelect": ("deep_select", 0),
}
_TOP_K_WITHOUT_VALUES = {
    "SGLang: decoding": ("sglang_topk", 0),
    "SGLang: prefill": ("sglang_topk", 1),
    "SGLang: prefill of bfloat16": ("sglang_topk_bfloat16", 1),
}
_TOP_P = {
    "FlashInfer: float sums": ("flashinfer_top_p", 0),
    "FlashInfer: integer sums": ("flashinfer_top_p", 1),
}
_SOFTMAX, _DRAW_FROM_LOGITS, _DRAW_BY_TOP_P = (("flashinfer_sampling", step) for step in range(3))
_DOES_NOT_APPLY = 801  # cudaErrorNotSupported


class _Job(ctypes.Structure):
    """See job.cuh."""

    _fields_ = (
        *((name, ctypes.c_void_p) for name in ("input", "values", "indices", "tables", "scratch")),
        ("scratch_bytes", ctypes.c_size_t),
        ("stream", ctypes.c_void_p),
        *((name, ctypes.c_int) for name in ("rows", "length", "k", "is_bfloat16", "variant")),
        ("p", ctypes.c_float),
    )


class _Kernel:
    """One peer, set up for matrices like `rows`. It is false if it does not apply to them.

    A call returns values and int32 indices, `k` of each for a row. With no `k`, the values fill the row.
    """

    def __init__(self, source: str, variant: int, rows: Tensor, k: int = 0, p: float = 1) -> None:
        self._library, self._status = libraries().get(source), 0 if source in libraries() else _DOES_NOT_APPLY
        self._tables = rows.new_zeros(4 * (len(rows) + 1), dtype=torch.int32)
        self._job = _Job(rows=len(rows), length=rows.shape[1], k=k, p=p, variant=variant)
        self._job.input, self._job.tables = rows.data_ptr(), self._tables.data_ptr()
        self._job.is_bfloat16 = rows.dtype == torch.bfloat16
        if self._library:
            self._status = self._library.start(ctypes.byref(self._job))

    def __bool__(self) -> bool:
        return self._status != _DOES_NOT_APPLY

    def __call__(self, rows: Tensor) -> tuple[Tensor, Tensor]:
        if not self._library:
            raise RuntimeError("it could not be built")
        job = self._job
        values = rows.new_empty(job.rows, job.k or job.length)
        indices = rows.new_empty(job.rows, job.k, dtype=torch.int32)
        scratch = rows.new_empty(max(job.scratch_bytes, 1), dtype=torch.uint8)  # Never null.
        job.input, job.values, job.indices, job.scratch = map(
            Tensor.data_ptr, (rows, values, indices, scratch)
        )
        job.stream = torch.cuda.current_stream().cuda_stream
        if status := self._status or self._library.start(ctypes.byref(job)):
            raise RuntimeError(f"CUDA error {status}")
        return values, indices


def _applying(
    table: dict[str, tuple[str, int]], rows: Tensor, k: int = 0, p: float = 1
) -> dict[str, _Kernel]:
    return {name: kernel for name, source in table.items() if (kernel := _Kernel(*source, rows, k, p))}


def top_k(rows: Tensor, k: int, is_right: Check) -> dict[str, Call]:
    """`is_right` takes values and int32 indices, in any order."""

    def are_indices_right(result: tuple[Tensor, Tensor]) -> bool:
        indices = result[1].long()
        return is_right((rows.gather(1, indices.clamp(0, rows.shape[1] - 1)), indices))

    return {
        name: Peer(partial(kernel, rows), check)
        for table, check in ((_TOP_K, is_right), (_TOP_K_WITHOUT_VALUES, are_indices_right))
        for name, kernel in _applying(table, rows, k).items()
    }


def top_p(probabilities: Tensor, p: float, is_right: Check) -> dict[str, Call]:
    """`is_right` takes the probabilities, with zeros for those that are dropped."""
    return {
        name: Peer(partial(kernel, probabilities), lambda result: is_right(result[0]))
        for name, kernel in _applying(_TOP_P, probabilities, p=p).items()
    }


def sampling(logits: Tensor, k: int | None, p: float | None, is_right: Check) -> dict[str, Call]:
    """FlashInfer's paths from logits to tokens. `is_right` takes an int32 token for each row.

    With a `k`, these are the steps of its own quickest path, except that the top k are left unsorted.
    """
    candidates = logits.new_empty(len(logits), k) if k else logits
    draw = _Kernel(*(_DRAW_BY_TOP_P if k or p else _DRAW_FROM_LOGITS), candidates, 1, p or 1)
    if not draw:
        return {}
    softmax = _Kernel(*_SOFTMAX, logits)

    def after_top_k(select: _Kernel) -> Tensor:
        values, indices = select(logits)
        return indices.gather(1, draw(values.softmax(1))[1].long())

    calls: dict[str, Call]
    if k:
        selections = _applying(_FLASHINFERS_TOP_K, logits, k)
        calls = {name: partial(after_top_k, select) for name, select in selections.items()}
    elif p:
        calls = {
            "its own softmax": lambda: draw(softmax(logits)[0])[1],
            "torch's softmax": lambda: draw(logits.softmax(1))[1],
        }
    else:
        calls = {"Gumbel noise": lambda: draw(logits)[1]}
    return {
        f"FlashInfer: {name}": Peer(call, lambda tokens: is_right(tokens[:, 0]))
        for name, call in calls.items()
    }
