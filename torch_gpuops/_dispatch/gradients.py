"""Gives the typed functions their gradients, from the `gradient` of an operator's declaration.

`torch.ops.gpuops` stays free of autograd. A call that needs a gradient goes through the `autograd.Function`
of `function.py`. A tracer would either refuse that function, or look inside it and lose the gradient. So
tracers record the operator's twin in `torch.ops.gpuops_autograd`, whose kernel is `call_with_gradient`.
"""

import sys
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

from .._torch_private import are_transforms_active, is_forward_mode_on, requires_grad_at_any_level
from .arguments import named_tensors
from .declaration import Composite, Operator
from .function import Differentiated, UnderTransforms
from .refusal import Refused


def call_with_gradient(operator: Operator, /, *args: Any, **kwargs: Any) -> Any:
    """Calls the operator, with a gradient if any argument needs one."""
    rule, arguments = operator.gradient, operator.by_name(args, kwargs)
    if rule is None or not any(name in rule.of and is_tracked(one) for name, one in named_tensors(arguments)):
        return operator.overload(*args, **kwargs)
    sharding = sys.modules.get(f"{__package__}.sharding")
    if sharding and sharding.has_dtensor(arguments):
        return sharding.run_with_gradient(operator, arguments)

    def run(*values: Any) -> Any:
        return operator.overload(**dict(zip(operator.defaults, values, strict=True)))

    return differentiate(operator, run, list(arguments.values()))


def differentiate(operator: Operator, run: Callable[..., Any], values: Sequence[Any]) -> Any:
    """Some of the arguments need a gradient, and none is a DTensor. `run` calls the operator without one."""
    if type(rule := operator.gradient) is Composite:
        return rule.function(**dict(zip(operator.defaults, values, strict=True)))
    if not are_transforms_active():
        return Differentiated.apply(operator, run, *values)
    leaves = (_Leaf(value) if isinstance(value, list | tuple) else value for value in values)
    return UnderTransforms.apply(operator, run, *leaves)


class _Leaf(tuple[Any, ...]):
    """`torch.func` would take a plain list of numbers apart, and then expect a gradient for each."""


def without_gradient(name: str, result: Tensor, *inputs: Tensor) -> Tensor:
    """The result of a function that is no operator. A backward pass that reaches it raises."""
    return Refused.apply(name, result, *inputs) if any(map(is_tracked, inputs)) else result


def is_tracked(tensor: Tensor) -> bool:
    if torch.is_grad_enabled() and requires_grad_at_any_level(tensor):
        return True
    return is_forward_mode_on() and (tensor.is_floating_point() or tensor.is_complex())
