"""How the operators run on DTensors. Imported when `torch.distributed.tensor` is.

Each dimension of an operator's first input is kept, counted over, or needed whole. Shards of a kept dimension
stay where they are, shards of a counted one give partial sums, and the rest are gathered.

`register_sharding` cannot serve: it does not reshard keyword-only tensors, such as `mask`, and has no place
for the collective that finds a histogram's range.
"""

from dataclasses import dataclass
from typing import Any, cast

import torch
from torch import Tensor
from torch.distributed._functional_collectives import all_reduce, wait_tensor
from torch.distributed.device_mesh import DeviceMesh
from torch.distributed.tensor import DTensor, Partial, Placement, Replicate, Shard
from torch.utils._pytree import tree_map, tree_map_only

from ._arguments import Arguments, by_name, counted_dims, name_of, named_tensors, window_rank, wrap_dim
from ._registry import FAMILIES
from ._shared_range import needs_data, shared_edges

_BROADCAST = ("mask", "weight", "edges")


@dataclass(frozen=True)
class _Dims:
    """Dimensions of the first input. The kept ones map to their place in every result."""

    shape: torch.Size
    kept: dict[int, int]
    counted: tuple[int, ...] = ()

    @staticmethod
    def of(family: str, name: str, arguments: Arguments) -> "_Dims":
        shape = next(named_tensors(arguments))[1].shape
        dims = range(len(shape))
        if family == "histogram":
            counted = counted_dims(name, arguments["dim"], len(shape))
            kept = [dim for dim in dims if dim not in counted]
            return _Dims(shape, {dim: place for place, dim in enumerate(kept)}, tuple(counted))
        if family == "entropy":
            kept = list(dims[: -window_rank(arguments)])
        elif family == "image":
            kept = list(dims[:-3])
        elif "dim" in arguments:
            kept = [dim for dim in dims if dim != wrap_dim(name, arguments["dim"], len(shape))]
        else:
            kept = []  # The operator flattens its input.
        return _Dims(shape, {dim: dim for dim in kept})

    def stays_sharded(self, placement: Placement) -> int | None:
        dim = placement.dim % len(self.shape) if type(placement) is Shard else None
        return dim if dim in self.kept or dim in self.counted else None

    def of_input(self, operator_name: str, name: str, tensor: Tensor, dim: int | None) -> Placement:
        """Where a tensor must be, to line up with a first input that is sharded along `dim`."""
        if dim is None or name in ("footprint", "template") or (name == "edges" and dim in self.counted):
            return Replicate()
        own = dim
        if name == "edges":
            own = self.kept[dim] + tensor.dim() - 1 - len(self.kept)
        elif name in _BROADCAST:
            own = dim + tensor.dim() - len(self.shape)
        size = tensor.shape[own] if 0 <= own < tensor.dim() else None
        if size is not None and size == self.shape[dim]:
            return Shard(own)
        if name in _BROADCAST and (size is None or size == 1):
            return Replicate()
        # Left to the kernels, this might be raised on some ranks only, or fit a shard by chance.
        raise ValueError(
            f"gpuops.{operator_name}: {name} must match the input's global shape, {list(self.shape)}, "
            f"got {list(tensor.shape)}"
        )

    def of_result(self, dim: int | None, when_counted: Placement) -> Placement:
        return Replicate() if dim is None else Shard(self.kept[dim]) if dim in self.kept else when_counted


def _run(family: str, operator: Any, arguments: Arguments) -> Any:
    name = name_of(operator)
    mesh = _one_mesh(name, arguments)
    dims = _Dims.of(family, name, arguments)
    first = next(named_tensors(arguments))[1]
    given = first.placements if isinstance(first, DTensor) else [Replicate()] * mesh.ndim
    sharded = [dims.stays_sharded(placement) for placement in given]

    def local(argument: str) -> Any:
        def shard(tensor: Tensor) -> Tensor:
            return _local_part(tensor, mesh, [dims.of_input(name, argument, tensor, dim) for dim in sharded])

        return tree_map_only(Tensor, shard, arguments[argument])

    counting_axes = [axis for axis, dim in enumerate(sharded) if dim in dims.counted]
    results = _run_locally(
        operator, {argument: local(argument) for argument in arguments}, mesh, counting_axes
    )

    when_counted = Replicate() if name == "histogram_edges" else Partial()
    placements = [dims.of_result(dim, when_counted) for dim in sharded]
    # Shards may be uneven, so only the operator itself can tell the shape of the whole.
    is_whole = all(dim is None for dim in sharded)
    wholes = results if is_whole else operator(**tree_map_only(Tensor, _as_meta, arguments))
    return tree_map(
        lambda part, whole: DTensor.from_local(
            part, mesh, placements, shape=whole.shape, stride=whole.stride()
        ),
        results,
        wholes,
    )


def _run_locally(operator: Any, arguments: Arguments, mesh: DeviceMesh, counting_axes: list[int]) -> Any:
    if not (counting_axes and "min" in arguments):
        return operator(**arguments)
    input, bins, low, high, dim, mask = (
        arguments[key] for key in ("input", "bins", "min", "max", "dim", "mask")
    )
    if not needs_data(input, low, high):
        return operator(**arguments)

    def greatest_of_ranks(tensor: Tensor) -> Tensor:
        for axis in counting_axes:
            tensor = wait_tensor(all_reduce(tensor, "max", (mesh, axis)))
        return tensor

    edges = shared_edges(input, bins, low, high, dim, mask, greatest_of_ranks)
    if name_of(operator) == "histogram_edges":
        return edges
    return torch.ops.gpuops.histogram.edges(input, edges, dim=dim, mask=mask, weight=arguments["weight"])


def _one_mesh(operator_name: str, arguments: Arguments) -> DeviceMesh:
    tensors = named_tensors(arguments)
    (first, mesh), *others = ((name, t.device_mesh) for name, t in tensors if isinstance(t, DTensor))
    for name, other in others:
        if other != mesh:
            raise ValueError(f"gpuops.{operator_name}: {name} must be on the mesh of {first}, got {other}")
    if mesh.get_coordinate() is None:
        raise ValueError(f"gpuops.{operator_name}: {first} must be on a mesh that has this rank, got {mesh}")
    return mesh


def _local_part(tensor: Tensor, mesh: DeviceMesh, placements: list[Placement]) -> Tensor:
    """A plain tensor counts as replicated."""
    if not isinstance(tensor, DTensor):
        if all(placement.is_replicate() for placement in placements):
            return tensor
        tensor = DTensor.from_local(tensor, mesh, [Replicate()] * mesh.ndim)
    # torch 2.11 cannot redistribute, without grad, a tensor that requires it.
    return cast(DTensor, tensor.detach()).redistribute(mesh, placements).to_local()


def _as_meta(tensor: Tensor) -> Tensor:
    return torch.empty_strided(tensor.shape, tensor.stride(), dtype=tensor.dtype, device="meta")


def _register(family: str, operator: Any) -> None:
    def rule(_: type, operator: Any, types: Any, args: Any, kwargs: Arguments) -> Any:
        with torch.no_grad():
            return _run(family, operator, by_name(operator, args, kwargs))

    torch.library.register_torch_dispatch(operator, DTensor, rule)


for _family, _operators in FAMILIES.items():
    for _operator in _operators:
        _register(_family, _operator.overload)
