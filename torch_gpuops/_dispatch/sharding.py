"""How the operators run on DTensors. Imported when `torch.distributed.tensor` is.

Shards of a kept dimension stay where they are, and so do all shards if the operator can work on parts of a
row, or on a part of the entries. The rest are gathered. See `dimensions.py`.

`register_sharding` cannot serve: it does not reshard keyword-only tensors, such as `mask`, and has no place
for the collective that finds a histogram's range.
"""

import dataclasses
import functools
from collections.abc import Callable
from typing import Any, cast

import torch
from torch import Tensor
from torch.distributed.device_mesh import DeviceMesh
from torch.distributed.tensor import DTensor, Partial, Placement, Replicate, Shard

from .._torch_private import all_reduce, tree_map, tree_map_only
from .arguments import Arguments, first_tensor, named_tensors
from .declaration import Backward, Operator
from .dimensions import Entries, Ranks, kept_dims
from .gradients import call_with_gradient, differentiate, without_gradient
from .registry import FAMILIES


class _Plan:
    """Where the tensors of one call must be."""

    def __init__(self, operator: Operator, arguments: Arguments, mesh: DeviceMesh) -> None:
        first = operator.leader_in(arguments)
        self._operator, self._shape, self._mesh = operator, first.shape, mesh
        along = operator.dims.along(operator.name, arguments, first.dim())
        self._kept = kept_dims(along, first.dim())
        self._places = operator.dims.in_results(arguments, along, first.dim())
        # For each axis of the mesh, the first tensor's dimension that stays sharded along it.
        self.sharded = [self._stays_sharded(arguments, axis) for axis in range(mesh.ndim)]
        self.axes_that_cut_rows = [axis for axis, dim in enumerate(self.sharded) if dim in along]

    def _stays_sharded(self, arguments: Arguments, axis: int) -> int | None:
        dim = _sharded_dim(self._operator.leader_in(arguments), axis)
        return dim if dim in self._kept or self._operator.dims.parts else None

    def of_input(self, name: str, tensor: Tensor, dim: int | None) -> Placement:
        """Where a tensor must be, to line up with a first one that is sharded along `dim`."""
        if dim is None:
            return Replicate()
        lineup = self._operator.all_lineups[name]
        own = lineup.own_dim(dim, self._kept, len(self._shape), tensor.dim())
        size = tensor.shape[own] if own is not None and 0 <= own < tensor.dim() else None
        if own is not None and size == self._shape[dim]:
            return Shard(own)
        if own is None or (lineup.broadcasts and (size is None or size == 1)):
            return Replicate()
        # Left to the kernels, this might be raised on some ranks only, or fit a shard by chance.
        raise ValueError(
            f"gpuops.{self._operator.name}: {name} must match the input's global shape, {list(self._shape)}, "
            f"got {list(tensor.shape)}"
        )

    def of_results(self, dim: int | None) -> Placement:
        if dim in self._kept:
            return Shard(self._places[dim])
        parts = self._operator.dims.parts
        return Partial() if dim is not None and parts and parts.add_up else Replicate()

    def run_on_parts(self, arguments: Arguments, run_locally: Callable[..., Any]) -> Any:
        parts = self._operator.dims.parts
        if parts and parts.run:
            return parts.run(functools.partial(self._all_reduce, op="max"), **arguments)
        return run_locally(**arguments)

    def _all_reduce(self, tensor: Tensor, op: str) -> Tensor:
        for axis in self.axes_that_cut_rows:
            tensor = all_reduce(tensor, op, self._mesh, axis)
        return tensor


class _PlanOfEntries(_Plan):
    """Dimension 0 stands for the entries, which are sharded if any tensor with a row for each of them is."""

    def __init__(self, operator: Operator, arguments: Arguments, mesh: DeviceMesh) -> None:
        self._dims = cast(Entries, operator.dims)
        self._by_entry = {name: arguments[name] for name in self._dims.by_entry(arguments)}
        self._adds_up = self._dims.add_up and self._dims.add_up(arguments)
        super().__init__(operator, arguments, mesh)

    def _stays_sharded(self, arguments: Arguments, axis: int) -> int | None:
        if any(_sharded_dim(tensor, axis) == 0 for tensor in self._by_entry.values()):
            return 0
        return super()._stays_sharded(arguments, axis)

    def of_input(self, name: str, tensor: Tensor, dim: int | None) -> Placement:
        if dim != 0:
            return super().of_input(name, tensor, dim)
        if name not in self._by_entry:
            return Replicate()
        if tensor.shape[:1] != (entries := first_tensor(self._by_entry).shape[:1]) or not entries:
            text = f"{name} must have a row for each of all {list(entries)} entries, got {list(tensor.shape)}"
            raise ValueError(f"gpuops.{self._operator.name}: {text}")
        return Shard(0)

    def of_results(self, dim: int | None) -> Placement:
        if dim != 0:
            return super().of_results(dim)
        return Shard(0) if self._adds_up is None else Partial() if self._adds_up else Replicate()

    def run_on_parts(self, arguments: Arguments, run_locally: Callable[..., Any]) -> Any:
        if (run := self._dims.run) is None:
            return run_locally(**arguments)
        ranks, rule = self._ranks(), cast(Backward, self._operator.gradient)
        functions: dict[str, Any] = {
            name: functools.partial(_backward_on_parts, self._operator.name, function, ranks=ranks)
            for name, function in rule.functions.items()
        }
        rule = Backward(saves=rule.saves, needs_first=rule.needs_first, **functions)
        return differentiate(
            dataclasses.replace(self._operator, gradient=rule),
            lambda *values: run(ranks, **dict(zip(arguments, values, strict=True))),
            list(arguments.values()),
        )

    def _ranks(self) -> Ranks:
        start, length = 0, first_tensor(self._by_entry).shape[0]
        coordinates = [self._mesh.get_local_rank(axis) for axis in self.axes_that_cut_rows]
        # Each axis cuts the shard of the axes before it, as `torch.chunk` does.
        for axis, coordinate in zip(self.axes_that_cut_rows, coordinates, strict=True):
            chunk = (length + self._mesh.size(axis) - 1) // self._mesh.size(axis)
            before = min(coordinate * chunk, length)
            start, length = start + before, min(chunk, length - before)
        return Ranks(start, not any(coordinates), self._all_reduce)


def _backward_on_parts(name: str, backward: Callable[..., Tensor], gradient: Tensor, **others: Any) -> Tensor:
    """What the ranks exchange has no gradient, so a second backward pass must raise."""
    with torch.no_grad():
        found = backward(gradient, **others)
    tensors = [tensor for _, tensor in named_tensors(others)]
    return without_gradient(f"{name}'s backward pass on sharded entries", found, gradient, *tensors)


def _sharded_dim(tensor: Tensor, axis: int) -> int | None:
    placement = tensor.placements[axis] if isinstance(tensor, DTensor) else None
    return placement.dim % tensor.dim() if type(placement) is Shard else None


def has_dtensor(arguments: Arguments) -> bool:
    return any(isinstance(tensor, DTensor) for _, tensor in named_tensors(arguments))


def run_with_gradient(operator: Operator, arguments: Arguments) -> Any:
    """Each rank differentiates the call on its own shards, so no backward pass meets a DTensor."""
    return _run(operator, arguments, functools.partial(call_with_gradient, operator))


def _run(operator: Operator, arguments: Arguments, run_locally: Callable[..., Any]) -> Any:
    mesh = _one_mesh(operator.name, arguments)
    plan = (_PlanOfEntries if isinstance(operator.dims, Entries) else _Plan)(operator, arguments, mesh)

    def local(name: str) -> Any:
        def shard(tensor: Tensor) -> Tensor:
            placements = [plan.of_input(name, tensor, dim) for dim in plan.sharded]
            # A tensor that all shards of the first one use gets a share of its gradient from each.
            of_gradient = [
                Partial() if dim is not None and placement.is_replicate() else placement
                for dim, placement in zip(plan.sharded, placements, strict=True)
            ]
            # DTensor's backward pass fails on a shard that got no gradient, and torch 2.11 cannot
            # redistribute, without grad, a tensor that requires it.
            has_gradient = torch.is_grad_enabled() and operator.gradient and name in operator.gradient.of
            return _local_part(tensor if has_gradient else tensor.detach(), mesh, placements, of_gradient)

        return tree_map_only(Tensor, shard, arguments[name])

    local_arguments = {name: local(name) for name in arguments}
    if plan.axes_that_cut_rows:
        results = plan.run_on_parts(local_arguments, run_locally)
    else:
        results = run_locally(**local_arguments)

    placements = [plan.of_results(dim) for dim in plan.sharded]
    # Shards may be uneven, so only the operator itself can tell the shape of the whole.
    is_whole = all(dim is None for dim in plan.sharded)
    wholes = results if is_whole else operator.overload(**tree_map_only(Tensor, _as_meta, arguments))
    return tree_map(
        lambda part, whole: DTensor.from_local(
            part, mesh, placements, shape=whole.shape, stride=whole.stride()
        ),
        results,
        wholes,
    )


def _one_mesh(operator_name: str, arguments: Arguments) -> DeviceMesh:
    tensors = named_tensors(arguments)
    (first, mesh), *others = ((name, t.device_mesh) for name, t in tensors if isinstance(t, DTensor))
    for name, other in others:
        if other != mesh:
            raise ValueError(f"gpuops.{operator_name}: {name} must be on the mesh of {first}, got {other}")
    if mesh.get_coordinate() is None:
        raise ValueError(f"gpuops.{operator_name}: {first} must be on a mesh that has this rank, got {mesh}")
    return mesh


def _local_part(
    tensor: Tensor, mesh: DeviceMesh, placements: list[Placement], of_gradient: list[Placement]
) -> Tensor:
    """A plain tensor counts as replicated."""
    if not isinstance(tensor, DTensor):
        if not tensor.requires_grad and all(placement.is_replicate() for placement in placements):
            return tensor
        tensor = DTensor.from_local(tensor, mesh, [Replicate()] * mesh.ndim)
    return cast(DTensor, tensor).redistribute(mesh, placements).to_local(grad_placements=of_gradient)


def _as_meta(tensor: Tensor) -> Tensor:
    return torch.empty_strided(tensor.shape, tensor.stride(), dtype=tensor.dtype, device="meta")


def _register(operator: Operator) -> None:
    def rule(_: type, overload: Any, types: Any, args: Any, kwargs: Arguments) -> Any:
        with torch.no_grad():
            return _run(operator, operator.by_name(args, kwargs), operator.overload)

    torch.library.register_torch_dispatch(operator.overload, DTensor, rule)


for _operators in FAMILIES.values():
    for _operator in _operators:
        _register(_operator)
