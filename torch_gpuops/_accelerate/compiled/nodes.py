"""Reads the nodes of a functional ATen graph: their operators, arguments, shapes and equals."""

from collections.abc import Iterable, Sequence
from typing import Any

import torch
from torch import SymInt, Tensor
from torch.fx import Graph, Node, map_arg
from torch.fx.experimental.symbolic_shapes import statically_known_true
from torch.multiprocessing.reductions import StorageWeakRef

from ..._torch_private import is_overload, schema_arguments

Size = int | SymInt

# These keep the elements, and their order.
RESHAPES = {"view", "_unsafe_view", "reshape", "unsqueeze", "squeeze", "alias", "detach", "clone"}


def operator_of(node: Node) -> str:
    """The name of torch's own operator, such as "mul", without its overload. Other nodes have none."""
    is_torchs = is_overload(node.target) and node.target.namespace in ("aten", "prims")  # type: ignore[union-attr]
    return str(node.target).split(".")[1] if is_torchs else ""


def arguments_of(node: Node) -> dict[str, Any]:
    defaults = {argument.name: argument.default_value for argument in schema_arguments(node.target)}
    return defaults | dict(zip(defaults, node.args, strict=False)) | node.kwargs


def input_of(node: Node) -> Node:
    return node.all_input_nodes[0]


def fake(node: Node) -> Tensor:
    return node.meta["val"]


def is_tensor(argument: object) -> bool:
    """Whether it is a dense tensor whose shape the graph knows."""
    value = argument.meta.get("val") if isinstance(argument, Node) else None
    return isinstance(value, Tensor) and value.layout == torch.strided


def are_equal(first: Sequence[Size], second: Sequence[Size]) -> bool:
    """Whether they are equal for every input of the graph. Asking adds no guard."""
    return len(first) == len(second) and all(
        statically_known_true(a == b) for a, b in zip(first, second, strict=True)
    )


def varying_rank(node: Node) -> int:
    """The rank that is left without the last dimensions that are broadcast. The first is always left."""
    value, rank = fake(node), fake(node).dim()
    while rank > 1 and (are_equal([value.size(rank - 1)], [1]) or are_equal([value.stride(rank - 1)], [0])):
        rank -= 1
    return rank


def storage_of(node: Node) -> StorageWeakRef:
    return StorageWeakRef(fake(node).untyped_storage())


def written_by(node: Node) -> Iterable[Node]:
    """A functional graph writes only to its inputs, if the program changes those in place."""
    for argument in schema_arguments(node.target) if is_overload(node.target) else ():
        if argument.alias_info and argument.alias_info.is_write:
            yield from filter(is_tensor, [arguments_of(node)[argument.name]])


def first_equals(graph: Graph) -> dict[Node, Node]:
    """Maps each node that only repeats an earlier one to that one.

    Each layer of a network takes its ids out of the edge list anew. torch finds such repeats only later.
    """
    repeats: dict[Node, Node] = {}
    by_call: dict[str, Node] = {}
    for node in filter(_is_repeatable, graph.nodes):
        call = str((node.target, map_arg((node.args, node.kwargs), lambda one: repeats.get(one, one))))
        if (first := by_call.setdefault(call, node)) is not node:
            repeats[node] = first
    return repeats


def _is_repeatable(node: Node) -> bool:
    name = operator_of(node)
    return (
        bool(name)
        and "empty" not in name
        and torch.Tag.nondeterministic_seeded not in node.target.tags  # type: ignore[union-attr]
        and not node.meta.get("unbacked_bindings")
        and not any(written_by(node))
    )
