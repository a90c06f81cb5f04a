"""The reductions by key and the gather of rows, beside torch, cuSPARSE and PyG."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

import torch
import torch.nn.functional as F
from torch import Tensor

import torch_gpuops as g

from ..case import Call, Case, Peer, row
from ..distributions import zipf_ranks
from ..inputs import even_offsets, power_law_offsets
from ..modes import deterministic

_TOLERANCES = {torch.float32: 1e-5, torch.bfloat16: 5e-3}


def _zipf(count: int, size: int, device: str) -> Tensor:
    """The frequent ids are scattered over the range."""
    ranks = zipf_ranks(count, size, device) - 1
    return torch.randperm(size, device=device)[ranks]


def _ids(count: int, size: int, device: str = "cuda") -> Iterator[tuple[str, Tensor]]:
    uniform = torch.randint(size, [count], device=device)
    yield "uniform", uniform
    yield "sorted", uniform.sort().values
    yield "Zipf", _zipf(count, size, device)
    yield "one id", torch.full_like(uniform, size // 2)


def _name(tensor: Tensor) -> str:
    sizes = ", ".join(
        f"2^{n.bit_length() - 1}" if n > 4096 and n.bit_count() == 1 else f"{n:,}" for n in tensor.shape
    )
    return f"{str(tensor.dtype).removeprefix('torch.')} [{sizes}]"


def _is_near(result: Tensor, exact: Tensor) -> bool:
    error = torch.linalg.vector_norm(result.double() - exact)
    return bool(error <= _TOLERANCES[result.dtype] * torch.linalg.vector_norm(exact))


def _exact_sums(rows: Tensor, ids: Tensor, size: int) -> Tensor:
    """Differences of running sums in float64, which no skew slows down."""
    sorted_ids, order = ids.sort()
    ends = torch.searchsorted(sorted_ids, torch.arange(size + 1, device=ids.device))
    columns = rows[order].reshape(len(ids), -1).T.contiguous()
    running = F.pad(columns.cumsum(1, dtype=torch.float64), (1, 0))
    return running[:, ends].diff().T.reshape(size, *rows.shape[1:])


def _is_sum(rows: Tensor, ids: Tensor, size: int, result: Tensor) -> bool:
    return _is_near(result, _exact_sums(rows, ids, size))


def _for_rows(ids: Tensor, rows: Tensor) -> Tensor:
    return ids.view(-1, *[1] * (rows.dim() - 1)).expand_as(rows)


def _torch_sums(rows: Tensor, ids: Tensor, size: int) -> dict[str, Call]:
    zeros = partial(rows.new_zeros, size, *rows.shape[1:])
    return {
        "torch: index_add": lambda: zeros().index_add_(0, ids, rows),
        "torch: scatter_add": lambda: zeros().scatter_add_(0, _for_rows(ids, rows), rows),
    }


def _in_deterministic_mode(call: Call) -> Call:
    def run() -> object:
        with deterministic():
            return call()

    return run


def _sums(
    shape: list[int], size: int, dtype: torch.dtype = torch.float32, device: str = "cuda"
) -> Iterator[Case]:
    rows = torch.randn(shape, dtype=dtype, device=device)
    for kind, ids in _ids(shape[0], size, device):
        # torch takes seconds where all the ids are one, or where 16-bit atomics queue on a few.
        peers = _torch_sums(rows, ids, size) if kind != "one id" or device == "cpu" else {}
        if kind == "Zipf" and dtype.itemsize == 2:
            del peers["torch: scatter_add"]
        case = Case(
            f"sum of {_name(rows)} into {size:,}, {kind}",
            partial(g.reduce_by_key, rows, ids, size),
            partial(_is_sum, rows, ids, size),
            peers,
            rows.nbytes + ids.nbytes + size * rows[0].nbytes,
        )
        yield case
        if device == "cuda":
            strict: dict[str, Call] = {
                name: Peer(call, setting=deterministic) for name, call in peers.items() if kind == "uniform"
            }
            yield replace(
                case, work=f"{case.work}, deterministic", ours=_in_deterministic_mode(case.ours), peers=strict
            )


_SUMS: dict[str, Callable[[], Iterator[Case]]] = {
    "wide-float32": partial(_sums, [2**22, 128], 2**18),
    "wide-bfloat16": partial(_sums, [2**22, 128], 2**18, torch.bfloat16),
    "rows-of-16": partial(_sums, [2**24, 16], 2**20),
    "rows-of-8": partial(_sums, [2**22, 8], 2**16),
    "rows-of-4": partial(_sums, [2**21, 4], 2**18),
    "numbers": partial(_sums, [2**26], 2**20),
    "experts": partial(_sums, [2**17, 4096], 2**14, torch.bfloat16),
    "small": partial(_sums, [2**17, 64], 2**12),
}
for _work, _cases in _SUMS.items():
    row(f"reduce/sum/{_work}")(_cases)
row("reduce/sum/wide-float32", "cpu")(partial(_sums, [2**18, 128], 2**14, device="cpu"))
row("reduce/sum/rows-of-16", "cpu")(partial(_sums, [2**20, 16], 2**16, device="cpu"))
row("reduce/sum/numbers", "cpu")(partial(_sums, [2**22], 2**16, device="cpu"))


def _greatest(rows: Tensor, ids: Tensor, size: int) -> Tensor:
    return rows.new_full([size, rows.shape[1]], -torch.inf).scatter_reduce_(
        0, _for_rows(ids, rows), rows, "amax"
    )


def _is_arg_max(rows: Tensor, ids: Tensor, result: tuple[Tensor, Tensor]) -> bool:
    """Each value is in its own group, at its position, and no entry of the group is greater."""
    values, positions = result
    found, at = positions >= 0, positions.clamp(min=0)
    groups = torch.arange(len(values), device=ids.device)[:, None]
    is_there = (rows.gather(0, at) == values) & (ids[at] == groups)
    return bool((is_there | ~found & values.isneginf()).all() and (rows <= values[ids]).all())


@row("reduce/max")
def _max() -> Iterator[Case]:
    rows, size = torch.randn(2**22, 128, device="cuda"), 2**18
    for kind, ids in _ids(len(rows), size):
        yield Case(
            f"max with positions of {_name(rows)} into {size:,}, {kind}",
            partial(g.arg_reduce_by_key, rows, ids, size),
            partial(_is_arg_max, rows, ids),
            {"torch, no positions": partial(_greatest, rows, ids, size)} if kind != "one id" else {},
            rows.nbytes + ids.nbytes + 3 * size * rows[0].nbytes,
        )


def _segment_ids(offsets: Tensor) -> Tensor:
    return torch.repeat_interleave(offsets.diff().long())


@row("reduce/ragged")
def _ragged() -> Iterator[Case]:
    for shape, dtype in (
        ([2**22, 128], torch.float32),
        ([2**22, 128], torch.bfloat16),
        ([2**26], torch.float32),
    ):
        rows, count = torch.randn(shape, dtype=dtype, device="cuda"), shape[0]
        lengths = {
            "mean length 16": even_offsets(count, 16),
            "mean length 1,000": even_offsets(count, 1000),
            "power law to 2^20": power_law_offsets(count),
            "one segment": torch.tensor([0, count], dtype=torch.int32, device="cuda"),
        }
        for kind, offsets in lengths.items():
            size = len(offsets) - 1
            torchs = partial(torch.segment_reduce, rows, "sum", offsets=offsets, unsafe=True)
            yield Case(
                f"ragged sum of {_name(rows)}, {kind}",
                partial(g.ragged_reduce, rows, offsets),
                partial(_is_sum, rows, _segment_ids(offsets), size),
                {"torch": torchs} if kind.startswith("mean") else {},
                rows.nbytes + offsets.nbytes + size * rows[0].nbytes,
            )


@row("reduce/message-passing")
def _message_passing() -> Iterator[Case]:
    edges, nodes = 2**22, 2**18
    features, weight = torch.randn(nodes, 128, device="cuda"), torch.rand(edges, device="cuda")
    for (kind, targets), (_, sources) in zip(_ids(edges, nodes), _ids(edges, nodes), strict=True):
        targets, sources = targets.sort().values, sources.int()
        offsets = torch.searchsorted(targets, torch.arange(nodes + 1, device="cuda")).int()
        adjacency = torch.sparse_csr_tensor(offsets, sources, weight, (nodes, nodes), check_invariants=False)
        yield Case(
            f"{edges:,} weighted edges among {_name(features)}, in sorted groups, {kind}",
            partial(g.ragged_reduce, features, offsets, gather=sources, weight=weight),
            partial(_is_sum, features[sources] * weight[:, None], targets, nodes),
            {"cuSPARSE": partial(torch.matmul, adjacency, features)},
        )


def _gathers(device: str, *sizes: tuple[int, int, int]) -> Iterator[Case]:
    for count, size, width in sizes:
        table = torch.randn(size, width, device=device)
        for kind, ids in _ids(count, size, device):
            torchs = partial(torch.index_select, table, 0, ids)
            yield Case(
                f"gather_rows of {count:,} from {_name(table)}, {kind}",
                partial(g.gather_rows, table, ids),
                lambda result, torchs=torchs: torch.equal(result, torchs()),  # type: ignore[misc]
                {"torch": torchs},
                ids.nbytes,
                count * table[0].nbytes,
            )


row("reduce/gather")(partial(_gathers, "cuda", (2**22, 2**18, 128), (2**24, 2**20, 16)))
row("reduce/gather", "cpu")(
    partial(_gathers, "cpu", (2**18, 2**14, 128), (2**20, 2**16, 16), (2**22, 2**16, 1))
)


def _with_gradient(function: Callable[[Tensor], Tensor], input: Tensor, gradient: Tensor) -> Tensor:
    return torch.autograd.grad(function(input), input, gradient)[0]


@row("reduce/softmax")
def _softmax() -> Iterator[Case]:
    from torch_geometric.utils import softmax

    scores, size = torch.randn(2**22, 4, device="cuda", requires_grad=True), 2**18
    gradient = torch.randn_like(scores)
    for kind, ids in _ids(len(scores), size):
        pygs = partial(softmax, index=ids, num_nodes=size)
        # PyG's atomics would take seconds on one id.
        exact = partial(torch.softmax, dim=0) if kind == "one id" else pygs
        expected = _with_gradient(exact, scores.double(), gradient.double())
        yield Case(
            f"softmax of {_name(scores)} in {size:,} groups, forward and backward, {kind}",
            partial(_with_gradient, partial(g.softmax_by_key, ids=ids, size=size), scores, gradient),
            partial(_is_near, exact=expected),
            {"PyG": partial(_with_gradient, pygs, scores, gradient)} if kind != "one id" else {},
        )


@row("reduce/backward")
def _backward() -> Iterator[Case]:
    """Both sides give the same bits on every run, as torch's do by default."""
    tokens, vocabulary = _zipf(32768, 50257, "cuda"), 50257
    gradient = torch.randn(len(tokens), 768, dtype=torch.bfloat16, device="cuda")
    yield Case(
        f"the backward pass of embedding: {_name(gradient)} into {vocabulary:,}, Zipf",
        partial(g.reduce_by_key, gradient, tokens, vocabulary),
        partial(_is_sum, gradient, tokens, vocabulary),
        {"torch": partial(torch.ops.aten.embedding_dense_backward, gradient, tokens, vocabulary, -1, False)},
    )
    ids, gradient = torch.randint(100, [2**20], device="cuda"), torch.randn(2**20, 8, device="cuda")
    yield Case(
        f"the backward pass of x[ids]: {_name(gradient)} into 100",
        _in_deterministic_mode(partial(g.reduce_by_key, gradient, ids, 100)),
        partial(_is_sum, gradient, ids, 100),
        {"torch": lambda: gradient.new_zeros(100, 8).index_put_((ids,), gradient, accumulate=True)},
    )
