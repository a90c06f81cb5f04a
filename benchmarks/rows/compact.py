"""Compaction, beside CUB, torch and numpy."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import torch
from torch import Tensor

import torch_gpuops
from torch_gpuops import compact, compact_if

from ..case import Case, row
from ..inputs import random_bytes
from ..oracles import equal_to, same_bits
from ..peers.baselines import native

_RANGE = 2**30


def _integers() -> Tensor:
    return torch.randint(_RANGE, [2**28], dtype=torch.int32, device="cuda")


def _below(work: str, values: Tensor, limit: int, stable: bool = True) -> Case:
    count = (values < limit).count_nonzero()
    size = int(count)
    cub = partial(native().cub_select_below, values, limit)

    def is_right(result: tuple[Tensor, Tensor]) -> bool:
        kept, expected = result[0], cub()[0][:size]
        if not stable:
            kept, expected = kept.sort().values, expected.sort().values
        return same_bits((kept, result[1]), (expected, count))

    written = size * values.element_size()
    return Case(
        f"compact_if {work}" + ("" if stable else ", stable=False"),
        partial(compact_if, values, "lt", limit, size=size, stable=stable),
        is_right,
        {"CUB": cub} if stable else {"one atomic an item": partial(native().queue_below, values, limit)},
        values.nbytes,
        written,
    )


def _share_kept(values: Tensor, share: float, stable: bool = True) -> Case:
    return _below(f"int32 2^28, {share:.0%} kept", values, int(share * _RANGE), stable)


def _masked(work: str, values: Tensor) -> Case:
    mask = torch.rand(len(values), device=values.device) < 0.5
    written = int(mask.count_nonzero()) * values[0].nbytes
    return Case(
        f"compact {work}, half kept, size=None",
        partial(compact, values, mask),
        equal_to(lambda: (values[mask], mask.count_nonzero())),
        # Of torch's two ways, masked_select is the faster where it applies.
        {"torch": lambda: values.masked_select(mask) if values.dim() == 1 else values[mask]},
        # Rows that fill a memory sector need not be read unless they are kept.
        mask.nbytes + (written if values[0].nbytes >= 32 else values.nbytes),
        written,
    )


@row("compact/stable")
def _stable() -> Iterator[Case]:
    values = _integers()
    for share in (0.5, 0.03):
        case = _share_kept(values, share)
        case.peers["torch"] = partial(lambda limit: values[values < limit], int(share * _RANGE))
        yield case


@row("compact/unordered")
def _unordered() -> Iterator[Case]:
    values = _integers()
    for share in (0.5, 0.03):
        yield _share_kept(values, share, stable=False)


@row("compact/by-mask")
def _by_mask() -> Iterator[Case]:
    yield _masked("float32 2^28", torch.randn(2**28, device="cuda"))


@row("compact/uint8")
def _bytes() -> Iterator[Case]:
    yield _below("uint8 2^30, half kept", random_bytes(2**30), 128)


@row("compact/shares-and-rows")
def _other_inputs() -> Iterator[Case]:
    values = _integers()
    for share in (0, 0.01, 0.1, 0.25, 0.75, 0.9, 1):
        yield _share_kept(values, share)
    yield _masked("2^26 rows of 3 floats", torch.randn(2**26, 3, device="cuda"))
    yield _masked("2^18 rows of 768 floats", torch.randn(2**18, 768, device="cuda"))


@row("compact/nonzero")
def _nonzero() -> Iterator[Case]:
    mask = torch.rand(2**26, device="cuda") < 0.5
    inputs = {
        "bool 2^26": mask,
        "bool [64, 1024, 1024]": mask.view(64, 1024, 1024),
        "float32 2^26": mask.float(),
    }
    for work, input in inputs.items():
        case = Case(
            f"nonzero {work}, half kept, size=None",
            partial(torch_gpuops.nonzero, input),
            equal_to(lambda input=input: (input.nonzero(), mask.count_nonzero())),  # type: ignore[misc]
            {"torch": input.nonzero},
            input.nbytes,
            int(mask.count_nonzero()) * input.dim() * 8,
        )
        if input is mask:  # The two run the same kernels, so their times should be equal.
            case.peers["compact_indices"] = partial(torch_gpuops.compact_indices, mask)
        yield case


def _put_back(work: str, values: Tensor, mask: Tensor) -> Case:
    """Ours is the operator that `accelerate` calls for torch's function."""
    expanded = mask.view(*mask.shape, *[1] * (values.dim() - mask.dim())).expand_as(values)
    source = torch.randn(int(expanded.count_nonzero()), dtype=values.dtype, device=values.device)

    def ours() -> Tensor:
        output = torch.empty_like(values)
        torch.ops.gpuops._masked_scatter(output, values, mask, source)
        return output

    twin = partial(values.masked_scatter, expanded, source)
    read = mask.nbytes + values.nbytes
    return Case(f"masked_scatter {work}", ours, equal_to(twin), {"torch": twin}, read, values.nbytes)


@row("compact/masked-scatter")
def _inverse() -> Iterator[Case]:
    embeddings = torch.randn(16, 4096, 4096, dtype=torch.bfloat16, device="cuda")
    is_image = (torch.arange(4096, device="cuda") % 2048 < 576).repeat(16, 1)
    yield _put_back("of image tokens into bfloat16 [16, 4096, 4096]", embeddings, is_image)
    values = torch.randn(2**26, device="cuda")
    yield _put_back("into half of float32 2^26", values, values > 0)


@row("compact/masked-scatter", "cpu")
def _inverse_on_the_cpu() -> Iterator[Case]:
    values = torch.randn(2**23)
    yield _put_back("into half of float32 2^23", values, values > 0)


@row("compact/by-mask", "cpu")
def _on_the_cpu() -> Iterator[Case]:
    values, mask = torch.randn(2**24), torch.rand(2**24) < 0.5
    yield Case(
        "compact float32 2^24, half kept",
        partial(compact, values, mask),
        equal_to(lambda: (values[mask], mask.count_nonzero())),
        {"torch": lambda: values[mask], "numpy": partial(np.compress, mask.numpy(), values.numpy())},
    )
