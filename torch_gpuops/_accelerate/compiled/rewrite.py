"""The pass, which puts a segmented reduction in the place of each scatter that gains from one.

    order, offsets = group_by(checked(ids), size)                 once for all scatters by these ids
    reduce(table, offsets, checked(gather)[order], weight[order])

It sees the forward and the backward pass as one graph, before torch decides what the first saves for the
second. So the two share their sorts, and the gathered rows are neither stored nor saved.
"""

import functools
import hashlib
import operator
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from torch.fx import Graph, Node, map_arg
from torch.fx.experimental.symbolic_shapes import statically_known_true

from . import costs, reduction
from .nodes import Size, are_equal, fake, first_equals, operator_of, varying_rank
from .scatters import Ids, Scatter, find_scatters, is_zero

aten, prims, gpuops = torch.ops.aten, torch.ops.prims, torch.ops.gpuops

# A new node takes over what is noted about the scatter, such as that it is recomputed, but for these.
_NOTES_ON_VALUE = ("val", "tensor_meta", "eager_input_vals", "unbacked_bindings")


@dataclass(frozen=True)
class Pass:
    devices: Sequence[str]
    thresholds: bool

    def __call__(self, graph: Graph) -> int:
        """Returns the number of scatters that it rewrote."""
        scatters = [one for one in find_scatters(graph) if fake(one.node).device.type in self.devices]
        if not scatters:
            return 0
        rewriter = _Rewriter(graph)
        if self.thresholds:
            by_ids = defaultdict(list)
            for scatter in scatters:
                by_ids[rewriter.key_of(scatter.ids, scatter.base)].append(scatter)
            winners = {winner for sharing in by_ids.values() for winner in costs.worthwhile(sharing)}
            scatters = [scatter for scatter in scatters if scatter in winners]
        if scatters:
            rewriter.rewrite(scatters)
        return len(scatters)

    def cache_key(self) -> str:
        """Changes with all that the pass does. Deterministic mode is in Inductor's own key."""
        return f"{self} {_digest_of_sources()}"


@functools.cache
def _digest_of_sources() -> str:
    return hashlib.sha256(
        b"".join(map(Path.read_bytes, sorted(Path(__file__).parent.glob("*.py"))))
    ).hexdigest()


class _Rewriter:
    def __init__(self, graph: Graph) -> None:
        self._graph, self._equals = graph, first_equals(graph)
        self._made: dict[str, Node] = {}
        self._never_negative: set[tuple[Node, str]] = set()

    def key_of(self, ids: Ids, table: Node) -> tuple[Node, str]:
        """Is the same for ids that are the same, into tables of one length."""
        return self._first_equal(ids.node), str(fake(table).size(0))

    def rewrite(self, scatters: Sequence[Scatter]) -> None:
        """They are in the graph's order, so a node that is made for one is there in time for the next."""
        uses = [(one.ids, one.base) for one in scatters] + [
            (one.entries.gather, one.entries.table) for one in scatters
        ]
        # If one use forbids negative ids, the program fails on them, so all uses can share its check.
        self._never_negative = {self.key_of(ids, table) for ids, table in uses if ids and not ids.wraps}
        for scatter in scatters:
            self._scatter = scatter.node
            with self._graph.inserting_before(scatter.node):
                result = self._reduced(scatter)
            scatter.node.replace_all_uses_with(result)
            self._equals[scatter.node] = result
        self._graph.eliminate_dead_code()

    def _reduced(self, scatter: Scatter) -> Node:
        entries, base, dtype = scatter.entries, scatter.base, fake(scatter.node).dtype
        wide = torch.promote_types(dtype, torch.float32)
        order, offsets = self._grouped(scatter.ids, base)
        gather, weight = order, None
        if entries.gather:
            gather = self._call(aten.index.Tensor, self._checked(entries.gather, entries.table), [order])
        if entries.weights:
            # With `aten.index`, Inductor would compute each weight here, and load all its operands at random.
            weight = self._call(gpuops.gather_rows.default, self._product(entries.weights, wide), order)

        is_final = is_zero(base) and entries.scale == 1
        arguments = entries.table, offsets, gather, weight, scatter.op, dtype if is_final else wide
        # Two equal scatters stay two, since the program may change one's result in place.
        result = self._new(reduction.reduce, *arguments, _description(scatter))
        if not are_equal(fake(result).shape, fake(base).shape):
            shape = [self._size(base, dim) for dim in range(fake(base).dim())]
            result = self._call(aten.reshape.default, result, shape)
        if is_final:
            return result
        return self._cast(self._call(aten.add.Tensor, base, result, alpha=entries.scale), dtype)

    def _grouped(self, ids: Ids, table: Node) -> tuple[Node, Node]:
        index_dtype = _index_dtype(fake(ids.node).size(0))
        arguments = self._checked(ids, table), self._size(table, 0)
        groups = self._call(gpuops.group_by.default, *arguments, index_dtype=index_dtype)
        return self._call(operator.getitem, groups, 0), self._call(operator.getitem, groups, 2)

    def _checked(self, ids: Ids, table: Node) -> Node:
        """`arange(size)[ids]`, for which Inductor loads nothing but the ids. It wraps them, and asserts."""
        size, device = self._size(table, 0), fake(table).device
        node = self._varying_part(ids.node)
        if self.key_of(ids, table) in self._never_negative:
            beyond = self._call(aten.full.default, [], size, dtype=torch.int64, device=device)
            node = self._call(aten.where.self, self._call(aten.lt.Scalar, node, 0), beyond, node)
        options = {"dtype": _index_dtype(fake(table).size(0)), "device": device, "requires_grad": False}
        return self._call(
            aten.index.Tensor, self._call(prims.iota.default, size, start=0, step=1, **options), [node]
        )

    def _product(self, weights: Sequence[Node], dtype: torch.dtype) -> Node:
        widest_first = sorted(weights, key=varying_rank, reverse=True)
        product, *others = (self._cast(self._varying_part(weight), dtype) for weight in widest_first)
        for other in others:
            while fake(other).dim() < fake(product).dim():
                other = self._call(aten.unsqueeze.default, other, -1)
            product = self._call(aten.mul.Tensor, product, other)
        return product

    def _varying_part(self, node: Node) -> Node:
        for dim in reversed(range(varying_rank(node), fake(node).dim())):
            node = self._call(aten.select.int, node, dim, 0)
        return node

    def _cast(self, node: Node, dtype: torch.dtype) -> Node:
        return (
            node if fake(node).dtype == dtype else self._call(prims.convert_element_type.default, node, dtype)
        )

    def _size(self, node: Node, dim: int) -> Node | int:
        size = fake(node).size(dim)
        if isinstance(size, int):
            return size
        if str(size) not in self._made:
            self._made[str(size)] = self._new(aten.sym_size.int, node, dim)
        return self._made[str(size)]

    def _first_equal(self, node: Node) -> Node:
        while node in self._equals:
            node = self._equals[node]
        return node

    def _call(self, target: Any, *args: Any, **kwargs: Any) -> Node:
        """Makes each node only once, however many scatters need it."""
        call = str((target, map_arg((args, kwargs), self._first_equal)))
        if call not in self._made:
            self._made[call] = self._new(target, *args, **kwargs)
        return self._made[call]

    def _new(self, target: Any, *args: Any, **kwargs: Any) -> Node:
        node = self._graph.call_function(target, *map_arg((args, kwargs), self._first_equal))
        node.meta = {name: note for name, note in self._scatter.meta.items() if name not in _NOTES_ON_VALUE}
        with fake(self._scatter).fake_mode:  # type: ignore[attr-defined]
            node.meta["val"] = target(*map_arg(node.args, fake), **map_arg(node.kwargs, fake))
        return node


def _index_dtype(most: Size) -> torch.dtype:
    return torch.int32 if statically_known_true(most < 2**31) else torch.int64


def _description(scatter: Scatter) -> str:
    """As in "scatter_add of x[ids] * weight, into float32[*, 256]", for the report."""
    result, entries = fake(scatter.node), scatter.entries
    name = operator_of(scatter.node).removeprefix("_unsafe_") + (
        "" if scatter.op == "sum" else f" ({scatter.op})"
    )
    source = ("x[ids]" if entries.gather else "x") + " * weight" * bool(entries.weights)
    shape = ", ".join(str(size) if isinstance(size, int) else "*" for size in result.shape)
    return f"{name} of {source}, into {str(result.dtype).removeprefix('torch.')}[{shape}]"
