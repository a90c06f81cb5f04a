"""A collective's arguments, as its operator would take them, and their gradients."""

import functools
from typing import Any

import torch
from torch import Tensor

from .._dispatch.conversion import Parameter
from .._dispatch.gradients import without_gradient
from .._dispatch.registry import FAMILIES
from .._torch_private import schema_arguments


def converted(operator_name: str, **arguments: Any) -> list[Any]:
    """The values in their order, which starts with the operator's first argument. A wrong type raises."""
    parameters = _parameters_of(operator_name)
    return [parameters[name].convert(value, arguments) for name, value in arguments.items()]


def detached(value: Any) -> Any:
    return value.detach() if isinstance(value, Tensor) else value


def refusing_gradient(name: str, result: Tensor, *inputs: object) -> Tensor:
    """No gradient passes between ranks. If `inputs` need one, a backward pass through `result` raises."""
    tensors = [one for one in inputs if isinstance(one, Tensor)]
    return without_gradient(f"distributed.{name}", result, *tensors)


@functools.cache
def _parameters_of(operator_name: str) -> dict[str, Parameter]:
    overload = getattr(torch.ops.gpuops, operator_name).default
    operator = next(one for family in FAMILIES.values() for one in family if one.overload is overload)
    return {argument.name: Parameter(operator, argument) for argument in schema_arguments(overload)}
