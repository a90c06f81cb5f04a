"""Draws a reduction by key from a short description, and checks every form and method of it against numpy.

The values are small multiples of 1/2, so sums and products are exact in float32 in any order. A result must
then equal the oracle's, rounded once, and one lost or repeated entry shows.
"""

import math
from dataclasses import dataclass, fields

import numpy as np
import pytest
import torch

import torch_gpuops as g
from tests.support import LAYOUTS, as_numpy, laid_out
from torch_gpuops._methods import forcing

OPS = ["sum", "mean", "prod", "min", "max", "logsumexp"]
ARG_OPS = ["argmin", "argmax"]
SOFTMAXES = ["softmax", "log_softmax"]
ALL_OPS = OPS + ARG_OPS + SOFTMAXES
KINDS_OF_IDS = ["uniform", "sorted", "zipf", "single", "runs", "stray"]
ROW_LAYOUTS = [*LAYOUTS, "padded rows", "expanded"]
WIDTHS = [1, 2, 3, 4, 40, 128, 300, 1030]
# Each tuple is forced in turn. The empty one leaves every choice to the operator.
METHODS = {
    "cpu": [
        (),
        ("reduce.direct",),
        ("reduce.sparse",),
        ("reduce.sorted", "reduce.rows.carried"),
        ("reduce.sorted", "reduce.rows.gathered"),
    ],
    "cuda": [
        (),
        ("reduce.atomic", "reduce.totals.narrow"),
        ("reduce.atomic", "reduce.totals.wide"),
        (
            "reduce.sorted",
            "reduce.rows.carried",
            "reduce.order.checked",
            "reduce.fill.empty_groups",
            "reduce.segments.by_warps",
        ),
        ("reduce.sorted", "reduce.rows.carried", "reduce.order.unchecked", "reduce.fill.all_groups"),
        ("reduce.sorted", "reduce.rows.gathered", "reduce.order.checked", "reduce.fill.all_groups"),
        ("reduce.sorted", "reduce.rows.gathered", "reduce.order.unchecked", "reduce.fill.empty_groups"),
    ],
}
_UFUNCS = {"sum": np.add, "mean": np.add, "prod": np.multiply, "min": np.minimum, "max": np.maximum}


@dataclass(frozen=True)
class Case:
    """One call. `rows` is the input's length if it is gathered, and `weight_dims` the weight's rank."""

    op: str = "sum"
    entries: int = 1000
    row: tuple = ()
    size: int = 37
    kind: str = "stray"
    dtype: torch.dtype = torch.float32
    ids_dtype: torch.dtype = torch.int64
    rows: int | None = None
    weight_dims: int = 0
    weight_dtype: torch.dtype | None = None
    layout: str = "contiguous"
    fill: float | None = None
    result_dtype: torch.dtype | None = None
    seed: int = 0

    def __str__(self):
        changed = [one.name for one in fields(self) if getattr(self, one.name) != one.default]
        return f"Case({', '.join(f'{name}={getattr(self, name)!r}' for name in changed)})"


def draw_ids(kind, entries, size):
    """The kind "runs" has unsorted runs of one id, and "stray" has some ids outside `[0, size)`."""
    uniform = torch.randint(max(size, 1), [entries])
    if kind == "zipf":
        return ((size + 1.0) ** torch.rand(entries).double() - 1).long() * 7919 % max(size, 1)
    if kind == "runs":
        return uniform[(torch.rand(entries) < 0.02).cumsum(0).clamp(max=entries - 1)]
    if kind == "stray":
        # The last two would be in range if they were cut to 32 bits.
        outside = torch.tensor([-1, size, size + 1, -(2**31), 2**31 - 1, 2**32, -(2**63)])
        return uniform.where(torch.rand(entries) < 0.85, outside[torch.randint(len(outside), [entries])])
    return {"uniform": uniform, "sorted": uniform.sort().values, "single": uniform * 0 + size // 2}[kind]


def draw_values(shape, dtype, op, entries):
    if dtype == torch.bool:
        return torch.rand(shape) < (1 - 2 / max(entries, 4) if op in ("prod", "min", "argmin") else 0.5)
    if op == "prod":  # Only a few factors are not 1 or -1, so that no partial product overflows.
        values = torch.where(torch.rand(shape) < min(0.3, 4 / max(entries, 1)), 2, 1)
    else:
        values = torch.randint(1, 100 if op in ("min", "max", *ARG_OPS) else 5, shape)
    if dtype.is_signed:
        values = values * (2 * torch.randint(2, shape) - 1)
    return (values / 2 if dtype.is_floating_point and op != "prod" else values).to(dtype)


def placed(tensor, layout, device):
    if layout == "expanded":
        return tensor[:1].to(device).expand(tensor.shape)
    if layout != "padded rows":
        return laid_out(tensor, layout, device)
    width = math.prod(tensor.shape[1:])
    storage = torch.empty(len(tensor), width + 4, dtype=tensor.dtype, device=device)
    return storage[:, :width].view(tensor.shape).copy_(tensor)


def default_dtype(op, input, weight=None):
    dtypes = [one.dtype for one in (input, weight) if one is not None]
    if floats := {dtype for dtype in dtypes if dtype.is_floating_point}:
        return torch.promote_types(*floats) if len(floats) == 2 else floats.pop()
    if op in ("min", "max") and weight is None:
        return input.dtype
    return torch.float64 if op in ("mean", "logsumexp") else torch.int64


def default_fill(op, dtype):
    if op in ("sum", "mean", "prod"):
        return int(op == "prod")
    if dtype.is_floating_point:
        return math.inf if op == "min" else -math.inf
    if dtype == torch.bool:
        return op == "min"
    return torch.iinfo(dtype).max if op == "min" else torch.iinfo(dtype).min


def signed(ids):
    return as_numpy(ids).astype(np.int64)


def reduced(input, ids, size, op="sum", gather=None, weight=None, fill=None, dtype=None):
    """What `reduce_by_key` should give, from numpy in float64 or int64."""
    dtype, ids = dtype or default_dtype(op, input, weight), signed(ids)
    sources = np.arange(len(ids)) if gather is None else signed(gather)
    (members,) = ((ids >= 0) & (ids < size) & (sources >= 0) & (sources < len(input))).nonzero()
    members = members[np.argsort(ids[members], kind="stable")]
    is_unsigned = dtype == torch.uint64 and op in ("min", "max")
    wide = np.float64 if dtype.is_floating_point else np.uint64 if is_unsigned else np.int64
    results = np.full([size, *input.shape[1:]], default_fill(op, dtype) if fill is None else fill, wide)
    groups, starts, counts = np.unique(ids[members], return_index=True, return_counts=True)
    with np.errstate(all="ignore"):
        values = as_numpy(input)[sources[members]].astype(wide)
        if weight is not None:
            values *= as_numpy(weight)[members].astype(wide)[(..., *[None] * (input.dim() - weight.dim()))]
        if len(members):
            results[groups] = _UFUNCS.get(op, np.logaddexp).reduceat(values, starts)
    if op == "mean":
        results[groups] /= counts.reshape(-1, *[1] * (input.dim() - 1))
    return torch.from_numpy(results).to(dtype)


def spread(by_group, ids, outside):
    """Each entry's row of `by_group`, by numpy."""
    ids, by_group = signed(ids), as_numpy(by_group)
    padded = np.concatenate([by_group, np.full([1, *by_group.shape[1:]], outside, by_group.dtype)])
    return padded[np.where((ids >= 0) & (ids < len(by_group)), ids, len(by_group))]


def arg_reduced(input, ids, size, op):
    values, numbers = reduced(input, ids, size, op), as_numpy(input)
    positions = np.arange(len(input)).reshape(-1, *[1] * (input.dim() - 1))
    found = np.where((numbers == spread(values, ids, 0)) | (numbers != numbers), positions, len(input))
    return values, reduced(torch.from_numpy(found), ids, size, "min", fill=-1)


def softmax_of(input, ids, size, log):
    totals = reduced(input, ids, size, "logsumexp", dtype=torch.float64)
    logs = torch.from_numpy(as_numpy(input) - spread(totals, ids, np.inf))
    return (logs if log else logs.exp()).to(input.dtype)


def assert_close(actual, expected, op="sum"):
    """Exact, but for the ops that divide or take logarithms."""
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape), (
        f"got {actual.dtype} {list(actual.shape)}, expected {expected.dtype} {list(expected.shape)}"
    )
    assert actual.is_contiguous(), f"got the strides {actual.stride()}"
    ours, theirs = as_numpy(actual), as_numpy(expected)
    is_right = (ours == theirs) | ((ours != ours) & (theirs != theirs))
    if op in ("mean", "logsumexp", *SOFTMAXES) and not is_right.all():
        limits, noise = torch.finfo(actual.dtype), 1e-10 if actual.dtype == torch.float64 else 2e-5
        rtol = 2 * limits.eps + (noise if op == "softmax" else 0)
        atol = limits.tiny * limits.eps if op in ("mean", "softmax") else noise
        is_right |= np.isclose(ours.astype(np.float64), theirs.astype(np.float64), rtol, atol)
    if not is_right.all():
        wrong = np.argwhere(~is_right)
        first = tuple(wrong[0].tolist())
        raise AssertionError(
            f"{len(wrong)} of {is_right.size} are wrong, from {list(first)} to {wrong[-1].tolist()}; "
            f"the first is {ours[first]}, and should be {theirs[first]}"
        )


def draw(case):
    """The arguments of `reduce_by_key` that are tensors, on the CPU."""
    torch.manual_seed(case.seed)
    is_gathered = case.rows is not None
    input = draw_values(
        [case.rows if is_gathered else case.entries, *case.row], case.dtype, case.op, case.entries
    )
    tensors = {"input": input[:1].expand(input.shape) if case.layout == "expanded" else input}
    tensors["ids"] = draw_ids(case.kind, case.entries, case.size).to(case.ids_dtype)
    if is_gathered:
        kind = "stray" if case.kind == "stray" else "uniform"
        tensors["gather"] = draw_ids(kind, case.entries, case.rows).to(case.ids_dtype)
    if case.weight_dims:
        shape, op = [case.entries, *case.row[: case.weight_dims - 1]], "prod" if case.op == "prod" else "sum"
        tensors["weight"] = draw_values(shape, case.weight_dtype or case.dtype, op, case.entries)
    return tensors


def as_ragged(tensors, size):
    """The same entries in the order of their ids, with offsets in place of those. Also returns the order."""
    ids, order = torch.from_numpy(signed(tensors["ids"])).sort(stable=True)
    offsets = torch.searchsorted(ids, torch.arange(size + 1))
    ragged = {"offsets": offsets.int() if tensors["ids"].element_size() < 8 else offsets}
    for name, tensor in tensors.items():
        if name == "input" and "gather" in tensors:
            ragged[name] = tensor
        elif name != "ids":
            ragged[name] = torch.from_numpy(as_numpy(tensor)[order.numpy()]).to(tensor.dtype)
    return ragged, order


def _calls(case):
    """The functions by key and by offsets, their arguments that are no tensors, and the oracle."""
    if case.op in ARG_OPS:
        return g.arg_reduce_by_key, g.ragged_arg_reduce, {"op": case.op[3:]}, arg_reduced
    if case.op in SOFTMAXES:
        return g.softmax_by_key, g.ragged_softmax, {"log": case.op == "log_softmax"}, softmax_of
    return (
        g.reduce_by_key,
        g.ragged_reduce,
        {"op": case.op, "fill": case.fill, "dtype": case.result_dtype},
        reduced,
    )


def _as_list(results):
    return list(results) if isinstance(results, tuple) else [results]


def failures_of(case, device):
    """Yields a line for each method, and for the ragged form, whose result is wrong."""

    def on_device(tensors):
        others = "contiguous" if case.layout == "expanded" else case.layout
        return {
            name: placed(one, case.layout if name == "input" else others, device)
            for name, one in tensors.items()
        }

    def compared(form, call, expected):
        try:
            results = _as_list(call())
            for result, wanted in zip(results, expected, strict=True):
                assert_close(result, wanted, case.op)
        except AssertionError as error:
            yield f"{case} {form}: {str(error).splitlines()[0]}"
        except Exception as error:
            raise RuntimeError(f"{case} {form} raised") from error
        # The next call gets this memory, and must not find the right answer in it.
        for result in results:
            result.view(-1).view(torch.uint8).fill_(0x55)

    by_key, by_offsets, options, oracle = _calls(case)
    tensors = draw(case)
    expected, arguments = _as_list(oracle(**tensors, size=case.size, **options)), on_device(tensors)
    for method in METHODS[device]:
        with forcing(*method) as taken:
            lines = list(compared("by key", lambda: by_key(**arguments, size=case.size, **options), expected))
        yield from (f"{line} (took {taken})" for line in lines)

    tensors, order = as_ragged(tensors, case.size)
    if case.op in ARG_OPS:
        expected[1] = torch.cat([order.argsort(), torch.tensor([-1])])[expected[1]]
    elif case.op in SOFTMAXES:
        expected[0] = expected[0][order]
    arguments = on_device(tensors)
    yield from compared("ragged", lambda: by_offsets(**arguments, **options), expected)


def check(cases, device):
    """Runs all the cases before it fails, since the pattern of failures says more than the first."""
    cases = list(cases)
    assert cases
    lines = [line for case in cases for line in failures_of(case, device)]
    if lines:
        shown = lines if len(lines) <= 6 else [*lines[:4], "...", *lines[-2:]]
        pytest.fail("\n".join([f"{len(lines)} failures in {len(cases)} cases", *shown]), pytrace=False)


def check_sums(device):
    """For a caller that has forced a method, and wants to see that it was taken."""
    for case in [
        Case(entries=5_001, kind="zipf"),
        Case(row=(2,), dtype=torch.float64),
        Case(row=(2, 20), rows=300, weight_dims=2),
    ]:
        tensors = draw(case)
        sums = g.reduce_by_key(**{name: one.to(device) for name, one in tensors.items()}, size=case.size)
        assert_close(sums, reduced(**tensors, size=case.size))
