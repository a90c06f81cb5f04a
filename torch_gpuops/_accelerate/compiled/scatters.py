"""Finds the scatters of rows in a graph, and what their entries are made of.

Inductor's decompositions leave a few spellings of a scatter and of a gather, with products, casts and views
between them. Starting from a scatter's source, `_unfold` steps back through each node that keeps its meaning
within one form, which is that of `reduce_by_key`:

    entry i = scale * weights[0][i] * weights[1][i] * ... * table[gather[i]]
"""

import math
from dataclasses import dataclass, replace
from typing import Any

import torch
from torch.fx import Graph, Node
from torch.multiprocessing.reductions import StorageWeakRef

from .nodes import (
    RESHAPES,
    are_equal,
    arguments_of,
    fake,
    input_of,
    is_tensor,
    operator_of,
    storage_of,
    varying_rank,
    written_by,
)

SCATTERS = {"index_put", "_unsafe_index_put", "index_add", "scatter_add", "scatter_reduce"}
_FLOATS = (torch.float16, torch.bfloat16, torch.float32, torch.float64)
_OPS = {"sum": "sum", "mean": "mean", "amin": "min", "amax": "max"}


@dataclass(frozen=True)
class Ids:
    """One id for each entry. `node` may repeat them along further dimensions."""

    node: Node
    wraps: bool  # A negative id counts from the end. Otherwise it is an error.


@dataclass(frozen=True)
class Entries:
    """The rows that a scatter combines. Weights line up with the elements of a row, whatever its shape."""

    table: Node
    gather: Ids | None = None
    weights: tuple[Node, ...] = ()
    scale: float = 1


@dataclass(frozen=True)
class Scatter:
    """`node` combines the entries by `op` into the rows that `ids` name, and adds `base`."""

    node: Node
    op: str
    base: Node
    ids: Ids
    entries: Entries


def find_scatters(graph: Graph) -> list[Scatter]:
    scatters = list(filter(None, map(_as_scatter, graph.nodes)))
    if not scatters:
        return []
    # A backward pass must not come back to an input that the forward pass has since changed.
    changed = {storage_of(written) for node in graph.nodes for written in written_by(node)}
    unfolded = [replace(scatter, entries=_unfold(scatter, changed)) for scatter in scatters]
    return [scatter for scatter in unfolded if storage_of(scatter.ids.node) not in changed]


def is_zero(node: Node) -> bool:
    while operator_of(node) in RESHAPES:
        node = input_of(node)
    value = node.args[1] if operator_of(node) == "full" else None
    return isinstance(value, int | float) and value == 0


def _as_scatter(node: Node) -> Scatter | None:
    name, op, scale = operator_of(node), "sum", 1
    if name not in SCATTERS:
        return None
    given = arguments_of(node)
    base, source = given["self"], given.get("src") or given.get("source") or given["values"]
    if not all(map(is_tensor, (node, base, source))) or not _holds_rows_for(source, node):
        return None
    if "index_put" in name:
        ids = _listed_ids(given["indices"], base) if given["accumulate"] else None
    elif name == "index_add":
        ids = _listed_ids([given["index"]], base, wraps=False) if _is_first(given["dim"], base) else None
        scale = given["alpha"]
    else:
        ids = _expanded_ids(given, base)
    if name == "scatter_reduce":
        op = _OPS.get(given["reduce"], "")
        # Only a sum can take the old values in afterwards.
        if not ((op == "sum") if given["include_self"] else (op and is_zero(base))):
            return None
    if not ids or not _is_finite(scale) or not are_equal(fake(ids.node).shape[:1], fake(source).shape[:1]):
        return None
    return Scatter(node, op, base, ids, Entries(source, scale=scale))


def _holds_rows_for(source: Node, scatter: Node) -> bool:
    rows, result = fake(source), fake(scatter)
    return (
        result.dtype in _FLOATS
        and (rows.dtype, rows.device, rows.dim()) == (result.dtype, result.device, result.dim())
        and result.dim() > 0
        and are_equal(rows.shape[1:], result.shape[1:])
        and not are_equal([result.numel()], [0])
        # Views of the result count on its strides, and ours are these.
        and are_equal(result.stride(), result.new_empty(result.shape).stride())
    )


def _is_first(dim: int, table: Node) -> bool:
    return dim in (0, -fake(table).dim())


def _is_finite(number: object) -> bool:
    return isinstance(number, int | float) and math.isfinite(number)


def _listed_ids(indices: list[Any], table: Node, wraps: bool = True) -> Ids | None:
    """The ids of `table[ids]`."""
    ids, *others = indices
    is_plain = _are_ids(ids, table) and fake(ids).dim() == 1 and all(other is None for other in others)
    return Ids(_without_broadcast(ids), wraps) if is_plain else None


def _expanded_ids(given: dict[str, Any], table: Node) -> Ids | None:
    """The ids of a `gather` or a `scatter_` function, if its index repeats one id along each whole row."""
    index = given["index"]
    if not (_is_first(given["dim"], table) and _are_ids(index, table) and fake(index).dim() > 0):
        return None
    ids = _without_broadcast(index)
    are_rows = are_equal(fake(index).shape[1:], fake(table).shape[1:]) and varying_rank(ids) == 1
    return Ids(ids, wraps=False) if are_rows else None


def _are_ids(index: Any, table: Node) -> bool:
    return (
        is_tensor(index)
        and fake(index).dtype in (torch.int32, torch.int64)
        and fake(index).device == fake(table).device
    )


def _without_broadcast(ids: Node) -> Node:
    """Steps back to the node that has one id for each entry, so that all uses of the ids meet there."""
    found = ids
    while operator_of(ids) in (*RESHAPES, "expand", "repeat") and _keeps_entries(ids):
        if operator_of(ids) not in RESHAPES and fake(ids).dim() != fake(input_of(ids)).dim():
            break
        ids = input_of(ids)
        found = ids if varying_rank(ids) == 1 else found
    return found


def _keeps_entries(node: Node) -> bool:
    return is_tensor(input_of(node)) and are_equal(fake(node).shape[:1], fake(input_of(node)).shape[:1])


def _unfold(scatter: Scatter, changed: set[StorageWeakRef]) -> Entries:
    entries = scatter.entries
    while not entries.gather and (inner := _step_back(entries, scatter)):
        operands = [inner.table, *inner.weights, *([inner.gather.node] if inner.gather else [])]
        if any(storage_of(operand) in changed for operand in operands):
            break
        entries = inner
    return entries


def _step_back(entries: Entries, scatter: Scatter) -> Entries | None:
    node, name = entries.table, operator_of(entries.table)
    is_same = name == "expand" and are_equal(fake(node).shape, fake(input_of(node)).shape)
    if is_same or (name in RESHAPES and _keeps_entries(node)):
        return replace(entries, table=input_of(node))
    if name in ("index", "gather", "embedding"):
        return _through_gather(entries)
    # The gradient of a maximum goes to the entries that equal it, so those must not be rounded otherwise.
    if scatter.op in ("min", "max"):
        return None
    if name == "convert_element_type":
        old, new = fake(input_of(node)).dtype, fake(node).dtype
        # Our kernel converts to float32 or wider, and rounds only the result.
        is_implied = new in (torch.float32, torch.float64, fake(scatter.node).dtype)
        return replace(entries, table=input_of(node)) if old in _FLOATS[:3] and is_implied else None
    if name == "neg":
        return replace(entries, table=input_of(node), scale=-entries.scale)
    if name == "mul":
        return _through_product(entries, *node.args) or _through_product(entries, *reversed(node.args))
    return None


def _through_gather(entries: Entries) -> Entries | None:
    name, given = operator_of(entries.table), arguments_of(entries.table)
    table = input_of(entries.table)
    if not is_tensor(table) or are_equal([fake(table).numel()], [0]):
        return None
    if name == "gather":
        ids = _expanded_ids(given, table)
    elif name == "embedding":
        ids = _listed_ids([given["indices"]], table, wraps=False)
    else:
        ids = _listed_ids(given["indices"], table)
    return replace(entries, table=table, gather=ids) if ids else None


def _through_product(entries: Entries, rows: Any, factor: Any) -> Entries | None:
    product = fake(entries.table)
    if not (is_tensor(rows) and fake(rows).dtype in _FLOATS and are_equal(fake(rows).shape, product.shape)):
        return None
    if _is_finite(factor):
        return replace(entries, table=rows, scale=entries.scale * factor)
    if not is_tensor(factor) or fake(factor).dim() != product.dim():
        return None
    # A weight serves many neighbouring elements. One for each element would be as large as the entries.
    rank = varying_rank(factor)
    if rank >= product.dim() or not are_equal(fake(factor).shape[:rank], product.shape[:rank]):
        return None
    # Weights for each head can be multiplied only if they mean the same heads.
    others = [fake(one).shape[: varying_rank(one)] for one in entries.weights if varying_rank(one) > 1]
    if rank > 1 and not all(are_equal(shape, product.shape[:rank]) for shape in others):
        return None
    return replace(entries, table=rows, weights=(*entries.weights, factor))
