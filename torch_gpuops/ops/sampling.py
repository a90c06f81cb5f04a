"""Sampling from logits: the top-k and top-p filters, and the draw of a token, without a sort."""

import math

import torch
from torch import Tensor

from .._dispatch.arguments import Arguments
from .._dispatch.checks import require_tensor
from .._dispatch.declaration import Composite, Operator
from .._dispatch.dimensions import Last, PerRow, kept_dims
from .._dispatch.registry import register

__all__ = ["sample", "top_k_top_p"]


def top_k_top_p(logits: Tensor, k: int | Tensor | None = None, p: float | Tensor | None = None) -> Tensor:
    """The logits, with all that top-k and then top-p sampling drop along the last dimension set to -inf.

    The same row always keeps the same tokens, in any batch. They differ from those that float64 would keep
    only by tokens whose running mass is within 1e-5 of `p`.

    Args:
        logits: Any float dtype.
        k: Keep the `k` greatest, or all for `k < 1`.
        p: Of those, keep the fewest whose softmax mass reaches `p`, and at least one. Keep all for `p >= 1`.
            A greatest logit that is not finite shares all the mass with its equals. Like `k`, `p` may be a
            tensor, on the logits' device or the CPU, that broadcasts to their shape without the last
            dimension, or with a 1 in its place.
    """
    return _top_k_top_p(logits, k, p)


def sample(
    logits: Tensor,
    k: int | Tensor | None = None,
    p: float | Tensor | None = None,
    temperature: float | Tensor | None = None,
    *,
    generator: torch.Generator | None = None,
    uniform: float | Tensor | None = None,
) -> Tensor:
    """One int64 token for each row, drawn from the softmax of `top_k_top_p(logits / temperature, k, p)`.

    The token is the first, in the order of indices, at which the running mass of the kept tokens exceeds
    the row's uniform number. A token of -inf is never drawn, except that a row of nothing else gives 0.

    Args:
        logits: Any float dtype. The result has their shape without the last dimension.
        k: As in `top_k_top_p`.
        p: As in `top_k_top_p`.
        temperature: At least 0, and by default 1. At 0, the token is the first greatest logit. It may be a
            tensor, like `k` and `p`.
        generator: Draws the uniform numbers. By default, torch's own generator of the device does.
        uniform: The numbers themselves, in [0, 1), in place of a generator. It may be a tensor, like `k`.
    """
    if uniform is not None and generator is not None:
        raise ValueError("gpuops.sample: generator must be None if uniform is given, got a generator")
    if uniform is None:
        require_tensor("sample", "logits", logits)
        if not isinstance(generator, torch.Generator | None):
            given = type(generator).__name__
            raise TypeError(f"gpuops.sample: generator must be a torch.Generator or None, got {given}")
        device = logits.device if generator is None else generator.device
        uniform = torch.rand(logits.shape[:-1], dtype=torch.float64, device=device, generator=generator)
    return _sample(logits, uniform, k, p, temperature)


def _masked_logits(logits: Tensor, k: Tensor | None, p: Tensor | None) -> Tensor:
    is_dropped = torch.ops.gpuops.top_k_top_p.default(logits, k, p).isneginf()
    return torch.where(is_dropped, -math.inf, logits).contiguous()


class _OverLast(Last):
    """The last dimension, which the result lacks."""

    def in_results(self, arguments: Arguments, along: list[int], rank: int) -> dict[int, int]:
        return {dim: dim for dim in kept_dims(along, rank)}


_top_k_top_p = register(
    Operator(
        "sampling",
        "top_k_top_p(Tensor logits, Tensor? k=None, Tensor? p=None) -> Tensor",
        Last(1),
        fake=lambda logits, **_: logits.new_empty(logits.shape),
        gradient=Composite(_masked_logits, of=("logits",)),
        lineups={"k": PerRow(or_keepdim=True), "p": PerRow(or_keepdim=True)},
        may_be_on_host=("k", "p"),
    )
)
_PER_ROW = ("uniform", "k", "p", "temperature")
_sample = register(
    Operator(
        "sampling",
        "sample(Tensor logits, Tensor uniform, Tensor? k=None, Tensor? p=None, Tensor? temperature=None) "
        "-> Tensor",
        _OverLast(1),
        fake=lambda logits, **_: logits.new_empty(logits.shape[:-1], dtype=torch.int64),
        gradient=None,
        lineups=dict.fromkeys(_PER_ROW, PerRow(or_keepdim=True)),
        may_be_on_host=_PER_ROW,
    )
)
