"""vmap support. `torch.library.register_vmap` refuses keyword-only tensors, such as `mask`; this does not."""

from collections.abc import Callable
from typing import Any

import torch
from torch._functorch.autograd_function import custom_function_call_vmap_helper
from torch._functorch.pyfunctorch import retrieve_current_functorch_interpreter
from torch.utils._pytree import tree_leaves, tree_map, tree_map_only

from ._arguments import Arguments, by_name, name_of, wrap_dim

Rule = Callable[[Any, Arguments], Any]
"""Takes the operator and all its arguments. Tensors come, and results go, with the batch in dimension 0."""


def kernel(operator: Any, rule: Rule, shared: tuple[str, ...]) -> Callable[..., Any]:
    def run_batched(info: Any, in_dims: tuple[Arguments], arguments: Arguments) -> tuple[Any, int]:
        def batch_first(value: Any, dim: int | None) -> Any:
            if not isinstance(value, torch.Tensor):
                return value
            return value.expand(info.batch_size, *value.shape) if dim is None else value.movedim(dim, 0)

        batched = tree_map(batch_first, arguments, in_dims[0])
        if any(in_dims[0][name] is not None for name in shared):
            return sample_by_sample(operator, batched), 0
        return rule(operator, batched | {name: arguments[name] for name in shared}), 0

    def dispatch(*args: Any, **kwargs: Any) -> Any:
        arguments = by_name(operator, args, kwargs)
        interpreter: Any = retrieve_current_functorch_interpreter()
        return custom_function_call_vmap_helper(interpreter, run_batched, lambda a: operator(**a), arguments)

    return dispatch


def aligned(tensor: torch.Tensor, rank: int) -> torch.Tensor:
    """Broadcasting aligns on the right, so a shorter tensor needs ones after its batch dimension."""
    return tensor[(slice(None), *[None] * (rank - tensor.dim()))]


def along_dim(operator: Any, arguments: Arguments) -> Any:
    """For operators that work along `dim` of their first argument, and keep its shape."""
    rank = next(iter(arguments.values())).dim() - 1
    dim = wrap_dim(name_of(operator), arguments["dim"], rank) + 1
    if rank > 0:
        return operator(**arguments | {"dim": dim})
    rows = tree_map_only(torch.Tensor, lambda scalars: scalars.unsqueeze(1), arguments)
    return tree_map(lambda result: result.squeeze(1), operator(**rows | {"dim": dim}))


def sample_by_sample(operator: Any, arguments: Arguments) -> Any:
    """For operators that flatten their input: a call for each sample."""
    batch_size = next(leaf for leaf in tree_leaves(arguments) if isinstance(leaf, torch.Tensor)).shape[0]
    if arguments.get("size", 0) is None:
        raise ValueError(f"gpuops.{name_of(operator)}: size must be an int under vmap, got None")

    def sample(index: int) -> Arguments:
        # An empty batch still needs the shapes of one sample's results.
        return tree_map_only(
            torch.Tensor, lambda t: t[index] if batch_size else t.new_zeros(t.shape[1:]), arguments
        )

    results = [operator(**sample(index)) for index in range(max(batch_size, 1))]
    return tree_map(lambda *parts: torch.stack(parts)[:batch_size], *results)
