"""Turns an index or an `indptr` along any dimension into groups of rows, and the results back.

If every other dimension shares one index, `dim` moves to the front, and the index serves as it is. Otherwise
the dimensions up to the last one along which the index varies are flattened into the entries, and each of
their lines along `dim` gets groups of its own.
"""

import math
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from .._dispatch.checks import wrap_dim
from .._torch_private import are_transforms_active
from ..ops._groups import Groups, along_rows, are_inside


class Layout:
    """`shape` is that of the entries, as `src` has it in a reduction. Results have `size` in place of `dim`.

    Args:
        flattened: How many leading dimensions are flattened into the entries, or 0 if `dim` alone is.
        spare: The number of further groups in each line, which the results lack.
    """

    def __init__(
        self, groups: Groups, shape: Sequence[int], dim: int, size: int, flattened: int = 0, spare: int = 0
    ) -> None:
        self.groups, self.length = groups, shape[dim]
        self._shape, self._dim, self._size, self._flattened, self._spare = shape, dim, size, flattened, spare

    def rows_of_entries(self, tensor: Tensor) -> Tensor:
        if self._flattened:
            return tensor.flatten(0, self._flattened - 1)
        return tensor.movedim(self._dim, 0) if self._dim else tensor

    def rows_of_groups(self, tensor: Tensor) -> Tensor:
        if self._spare:
            tensor = functional.pad(tensor, [0, 0] * (tensor.dim() - 1 - self._dim) + [0, self._spare])
        return self.rows_of_entries(tensor)

    def as_entries(self, rows: Tensor) -> Tensor:
        return self._unflattened(rows, self.length).contiguous()

    def as_groups(self, rows: Tensor) -> Tensor:
        tensor = self._unflattened(rows, self._size + self._spare)
        return (tensor.narrow(self._dim, 0, self._size) if self._spare else tensor).contiguous()

    def along_dim(self, positions: Tensor) -> Tensor:
        """The places along `dim` of the rows at these positions."""
        if not self._flattened:
            return positions
        inner = math.prod(self._shape[self._dim + 1 : self._flattened])
        return positions // max(inner, 1) % max(self.length, 1)

    def _unflattened(self, rows: Tensor, length: int) -> Tensor:
        if self._flattened:
            return rows.unflatten(0, resized(self._shape, self._dim, length)[: self._flattened])
        return rows.movedim(0, self._dim) if self._dim else rows


def resized(shape: Sequence[int], dim: int, size: int) -> list[int]:
    return [*shape[:dim], size, *shape[dim + 1 :]]


def by_index(shape: Sequence[int], index: Tensor, dim: int, out: Tensor | None, size: int | None) -> Layout:
    """A 1-D index runs along `dim`, and any other lines up with `shape` from the left."""
    dim = wrap_dim("scatter", dim, len(shape))
    _require_integers("index", index, len(shape))
    size = _checked_size(index, size if out is None else size_of(out, shape, dim))
    if index.dim() == 1 and index.shape[0] == shape[dim]:
        return Layout(Groups(shape[dim], index, size), shape, dim, size)

    index = _broadcast("index", index[(None,) * dim] if index.dim() == 1 else index, shape)
    others = _varying_dims(index, dim)
    if not others:
        return Layout(Groups(shape[dim], _first_line(index, dim), size), shape, dim, size)
    flattened = max(dim, *others) + 1
    outer, inner = math.prod(shape[:dim]), math.prod(shape[dim + 1 : flattened])
    firsts: list[Any] = [0] * (len(shape) - flattened)
    index = index[(..., *firsts)].reshape(outer, shape[dim], inner).long()
    lines, columns = torch.arange(outer, device=index.device), torch.arange(inner, device=index.device)
    # An index out of range must not land in another line's groups.
    ids = ((lines[:, None, None] * size + index) * inner + columns).where(are_inside(index, size), -1)
    return Layout(Groups(ids.numel(), ids.flatten(), outer * size * inner), shape, dim, size, flattened)


def by_indptr(shape: Sequence[int], indptr: Tensor) -> Layout:
    """The segments lie along the last dimension of `indptr`, which lines up with `shape` from the left."""
    dim = last_dim_of("indptr", indptr, len(shape))
    if indptr.shape[dim] == 0:
        indptr = indptr.new_zeros([*indptr.shape[:dim], 1])
    size, length = indptr.shape[dim] - 1, shape[dim]
    indptr = _broadcast("indptr", indptr, [*shape[:dim], size + 1])
    if not _varying_dims(indptr, dim):
        return Layout(Groups(length, offsets=_first_line(indptr, dim)), shape, dim, size)
    # A spare segment runs from each line's last offset to the next line's first.
    lines = math.prod(shape[:dim])
    starts = torch.arange(lines + 1, device=indptr.device) * length
    offsets = torch.cat([(indptr.reshape(lines, size + 1) + starts[:-1, None]).flatten(), starts[-1:]])
    return Layout(Groups(lines * length, offsets=offsets), shape, dim, size, dim + 1, spare=1)


def last_dim_of(name: str, tensor: Tensor, rank: int) -> int:
    _require_integers(name, tensor, rank)
    if tensor.dim() == 0:
        raise ValueError(f"gpuops.scatter: {name} must be at least 1-D, got shape []")
    return tensor.dim() - 1


def size_of(out: Tensor, shape: Sequence[int], dim: int) -> int:
    if out.dim() != len(shape) or resized(out.shape, dim, shape[dim]) != list(shape):
        text = f"out must have the sizes {list(shape)} in all dimensions but {dim}, got {list(out.shape)}"
        raise ValueError(f"gpuops.scatter: {text}")
    return out.shape[dim]


def _require_integers(name: str, tensor: Tensor, rank: int) -> None:
    if tensor.is_floating_point() or tensor.is_complex() or tensor.dtype == torch.bool:
        raise TypeError(f"gpuops.scatter: {name} must be an integer type, got {tensor.dtype}")
    if tensor.dim() > rank:
        raise ValueError(f"gpuops.scatter: {name} must have at most {rank} dimensions, got {tensor.dim()}")


def _checked_size(index: Tensor, size: int | None) -> int:
    """The number of groups. The index is checked if that costs no further wait for a GPU."""
    size = int(size) if isinstance(size, Tensor) else size
    is_traced = torch.compiler.is_compiling() or are_transforms_active()
    if size is not None and (is_traced or not index.is_cpu):
        return size
    if index.numel() == 0:
        return size or 0
    unexpanded = index[tuple(slice(None if stride else 1) for stride in index.stride())]
    if is_traced:
        return unexpanded.max().item() + 1  # type: ignore[return-value]
    least, greatest = torch.stack(unexpanded.aminmax()).tolist()
    size = greatest + 1 if size is None else size
    if least < 0 or greatest >= size:
        text = f"index must be in [0, {max(size, 0)}), got {least if least < 0 else greatest}"
        raise IndexError(f"gpuops.scatter: {text}")
    return size


def _broadcast(name: str, tensor: Tensor, shape: Sequence[int]) -> Tensor:
    if any(own != 1 and own != size for own, size in zip(tensor.shape, shape, strict=False)):
        raise ValueError(f"gpuops.scatter: {name} must broadcast to {list(shape)}, got {list(tensor.shape)}")
    return along_rows(tensor, len(shape)).expand(shape)


def _varying_dims(tensor: Tensor, dim: int) -> list[int]:
    """The dimensions other than `dim` in which the first element does not stand for all."""
    sizes, strides = tensor.shape, tensor.stride()
    return [
        at
        for at in range(len(sizes))
        if at != dim and (sizes[at] == 0 or (sizes[at] != 1 and strides[at] != 0))
    ]


def _first_line(tensor: Tensor, dim: int) -> Tensor:
    return tensor[tuple(slice(None) if at == dim else 0 for at in range(tensor.dim()))]
