"""A forward and a backward pass of each function that has a gradient, beside torch's or torchvision's."""

import math
from collections.abc import Callable, Iterator

import torch
from torch import Tensor
from torch.nn import functional
from torchvision.transforms import v2

import torch_gpuops as gpuops

from ..case import Case, row

_Function = Callable[[Tensor], Tensor]


def _case(work: str, input: Tensor, ours: _Function, peer: _Function, library: str = "torch") -> Case:
    input = input.detach().requires_grad_()
    gradient = torch.rand_like(ours(input))

    def step(function: _Function) -> Tensor:
        result = function(input)
        return torch.autograd.grad(result, input, gradient.to(result.dtype))[0]

    def is_right(found: Tensor) -> bool:
        # Of equal elements, torch may pick another one. They are rare here.
        return (~torch.isclose(found, step(peer), rtol=2e-3, atol=1e-4)).float().mean().item() < 1e-3

    work = f"{work} of {[*input.shape]}, forward and backward"
    return Case(work, lambda: step(ours), is_right, {library: lambda: step(peer)}, clock="wall", rounds=3)


def _top_p(logits: Tensor, p: float) -> Tensor:
    ordered, order = logits.detach().sort(descending=True)
    masses = ordered.softmax(-1)
    is_dropped = masses.cumsum(-1) - masses >= p
    return logits.masked_fill(is_dropped.scatter(-1, order, is_dropped), -math.inf)


def _median(image: Tensor) -> Tensor:
    windows = functional.pad(image, (1, 1, 1, 1), "reflect").unfold(-2, 3, 1).unfold(-2, 3, 1)
    return windows.flatten(-2).median(-1).values


def _weighted_histogram(values: Tensor, weight: Tensor) -> Tensor:
    bins = (values * 256).long().flatten()
    return weight.new_zeros(256).index_add(0, bins, weight.flatten())


def _cases(device: str, rows: int, length: int, images: int, side: int) -> Iterator[Case]:
    x = torch.randn(rows, length, device=device)
    mask, ids, values = x > 0, torch.randint(1000, [x.numel()], device=device), torch.rand_like(x)
    k, middle = min(50, length // 8), length // 2
    yield _case(f"top {k}", x, lambda x: gpuops.topk(x, k).values, lambda x: x.topk(k).values)
    yield _case("radix_sort", x, lambda x: gpuops.radix_sort(x)[0], lambda x: x.sort(stable=True).values)
    yield _case(
        "kthvalue", x, lambda x: gpuops.kthvalue(x, middle).values, lambda x: x.kthvalue(middle).values
    )
    yield _case("quantile", x, lambda x: gpuops.quantile(x, 0.3, 1), lambda x: x.quantile(0.3, 1))
    yield _case("top-p 0.9", 3 * x, lambda x: gpuops.top_k_top_p(x, p=0.9), lambda x: _top_p(x, 0.9))
    yield _case("prefix_sum", x, gpuops.prefix_sum, lambda x: x.cumsum(-1))
    yield _case("compact", x, lambda x: gpuops.compact(x, mask)[0], lambda x: x[mask])
    yield _case("compact_if", x, lambda x: gpuops.compact_if(x, "gt", 0)[0], lambda x: x[x > 0])
    yield _case(
        "bincount's weight",
        x.flatten(),
        lambda weight: gpuops.bincount(ids, 1000, weight=weight),
        lambda weight: weight.new_zeros(1000).index_add(0, ids, weight),
    )
    yield _case(
        "histogram's weight",
        x,
        lambda weight: gpuops.histogram(values, 256, 0, 1, weight=weight),
        lambda weight: _weighted_histogram(values, weight),
    )
    batch, theirs = torch.rand(images, 3, side, side, device=device), v2.functional
    yield _case("median_filter 3x3", batch, gpuops.median_filter, _median)
    yield _case(
        "gaussian_blur 9x9",
        batch,
        lambda x: gpuops.gaussian_blur(x, 9),
        lambda x: theirs.gaussian_blur(x, [9, 9]),
        "torchvision",
    )
    yield _case("rgb_to_grayscale", batch, gpuops.rgb_to_grayscale, theirs.rgb_to_grayscale, "torchvision")


@row("gradients/large")
def _large() -> Iterator[Case]:
    return _cases("cuda", 120, 131072, 16, 512)  # torch.quantile takes at most 16 million elements.


@row("gradients/small")
def _small() -> Iterator[Case]:
    return _cases("cuda", 4096, 64, 1, 224)


@row("gradients/large-and-small", "cpu")
def _on_the_cpu() -> Iterator[Case]:
    yield from _cases("cpu", 16, 131072, 2, 512)
    yield from _cases("cpu", 256, 64, 1, 64)
