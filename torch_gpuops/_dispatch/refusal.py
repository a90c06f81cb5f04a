"""The error of a backward pass that reaches a result with no gradient."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from .declaration import TRACED_NAMESPACE


def no_gradient(name: str) -> str:
    return f"gpuops.{name} has no gradient, but one is needed. Call detach() on its input or on its result."


class Refused(torch.autograd.Function):
    """A copy of `result`, for a function that is no operator."""

    generate_vmap_rule = True

    @staticmethod
    def forward(name: str, result: Tensor, *inputs: Tensor) -> Tensor:
        return result.clone()

    @staticmethod
    def setup_context(context: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
        context.function_name = inputs[0]

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> Any:
        raise RuntimeError(no_gradient(context.function_name))


def _refuse_unless_zero(gradient: Tensor, name: str, shape: Sequence[int]) -> Tensor:
    """A compiled graph passes zeros for a result that the loss does not use, and that is no error."""
    if gradient.any():
        raise RuntimeError(no_gradient(name))
    return gradient.new_zeros(shape)


# For an operator the error comes from a kernel, because compiling traces a backward pass that may never run.
_library = torch.library.Library(TRACED_NAMESPACE, "FRAGMENT")
_library.define(
    "refuse(Tensor gradient, str name, SymInt[] shape) -> Tensor", tags=(torch.Tag.cudagraph_unsafe,)
)
_library.impl("refuse", _refuse_unless_zero, "CompositeExplicitAutograd")
_library.impl("refuse", lambda gradient, name, shape: gradient.new_empty(shape), "Meta")
refuse = torch.ops.gpuops_autograd.refuse.default
