"""The vmap rule of every operator: the batch becomes one more kept dimension. See `dimensions.py`."""

from typing import Any

import torch
from torch import Tensor

from .._torch_private import tree_map, tree_map_only
from .arguments import Arguments
from .declaration import Operator
from .dimensions import Shared, kept_dims


def rule(operator: Operator, info: Any, in_dims: tuple[Arguments], arguments: Arguments) -> tuple[Any, int]:
    """Returns the results, and which of their dimensions is the batch."""

    def batch_first(value: Any, dim: int | None) -> Any:
        if not isinstance(value, Tensor):
            return value
        return value.expand(info.batch_size, *value.shape) if dim is None else value.movedim(dim, 0)

    batched = tree_map(batch_first, arguments, in_dims[0])
    shared = {
        name: arguments[name] for name, lineup in operator.all_lineups.items() if isinstance(lineup, Shared)
    }
    if all(in_dims[0][name] is None for name in shared):
        sample_rank = operator.leader_in(batched).dim() - 1
        changes = operator.dims.for_batch(operator.name, batched | shared, sample_rank)
        if changes is not None:
            is_scalar_row = sample_rank == 0 and bool(operator.dims.along(operator.name, batched | shared, 0))
            return _in_one_call(operator, batched | shared | changes, is_scalar_row)
    return _sample_by_sample(operator, batched, info.batch_size), 0


def _in_one_call(operator: Operator, arguments: Arguments, is_scalar_row: bool) -> tuple[Any, int]:
    """With `is_scalar_row`, each sample is 0-dim, and needs a dimension to work along during the call."""
    rank = operator.leader_in(arguments).dim() + is_scalar_row
    along = operator.dims.along(operator.name, arguments, rank)

    def lined_up(name: str) -> Any:
        def padded(tensor: Tensor) -> Tensor:
            lineup = operator.all_lineups[name]
            if operator.dims.batch_dim and not isinstance(lineup, Shared):
                return tensor.movedim(0, operator.dims.batch_dim)
            if is_scalar_row and not lineup.broadcasts:
                return tensor.unsqueeze(1)
            # Broadcasting aligns on the right, so a shorter tensor needs ones after its batch dimension.
            missing = -(lineup.own_dim(0, kept_dims(along, rank), rank, tensor.dim()) or 0)
            return tensor[(slice(None), *[None] * missing)] if missing > 0 else tensor

        return tree_map_only(Tensor, padded, arguments[name])

    results = operator.overload(**arguments | {name: lined_up(name) for name in operator.all_lineups})
    places = operator.dims.in_results(arguments, along, rank)
    if is_scalar_row and 1 in places:
        results = tree_map(lambda result: result.squeeze(places[1]), results)
    return results, places[operator.dims.batch_dim]


def _sample_by_sample(operator: Operator, arguments: Arguments, batch_size: int) -> Any:
    def sample(index: int) -> Arguments:
        # An empty batch still needs the shapes of one sample's results.
        return tree_map_only(
            Tensor, lambda t: t[index] if batch_size else t.new_zeros(t.shape[1:]), arguments
        )

    results = [operator.overload(**sample(index)) for index in range(max(batch_size, 1))]
    return tree_map(lambda *parts: torch.stack(parts)[:batch_size], *results)
