"""The way from a typed function into torch: convert the arguments, look for gradients, and call.

`call_in_general` says what a call means. A whole call of a small kernel takes about 1 µs, so `call` does the
same in fewer steps for arguments of the usual types. Each figure below is what a step saves in `prefix_sum`
of 8 floats on the CPU, by `timeit`, with torch 2.16 and Python 3.11.
"""

from collections.abc import Callable
from typing import Any

from torch import Tensor, is_grad_enabled
from torch.compiler import is_dynamo_compiling, is_exporting
from torch.fx import Proxy
from torch.overrides import has_torch_function_unary

from .._torch_private import may_hide_gradients, schema_arguments, without_torch_function
from .conversion import Parameter, number_on_host
from .declaration import TRACED_NAMESPACE, Operator
from .gradients import call_with_gradient, differentiate


def caller_of(operator: Operator) -> Callable[..., Any]:
    """A function that takes every argument of the schema by position, and calls the operator."""
    parameters = [Parameter(operator, argument) for argument in schema_arguments(operator.overload)]
    call_in_general = _general_caller(operator, parameters)
    leader, has_gradient = parameters[0], operator.gradient is not None
    defaults = list(enumerate(parameter.default for parameter in parameters))[1:]
    # No argument of a usual type overrides `__torch_function__`. Not asking each one saves 0.3 µs.
    dispatch = without_torch_function(operator.overload)

    def call(*values: Any) -> Any:
        first = values[0]
        if is_dynamo_compiling() or has_torch_function_unary(first):
            return call_in_general(values)
        if type(first) in leader.plain:
            needs_gradient = leader.has_gradient and first.requires_grad
        elif leader.is_plain_list(first):
            needs_gradient = leader.has_gradient and _may_need_gradient(first)
        else:
            return call_in_general(values)

        # Leaving out the arguments that have their defaults saves 0.7 µs. None, bools and small ints are
        # single objects, so `is` finds them. Any other default is passed on, which costs only time.
        positional, keywords = 1, {}
        for index, default in defaults:
            if values[index] is default:
                continue
            value, parameter = values[index], parameters[index]
            if type(value) not in parameter.plain and not parameter.is_plain_list(value):
                if type(value) not in parameter.numbers:
                    return call_in_general(values)
                value = number_on_host(value)
                values = (*values[:index], value, *values[index + 1 :])
            elif parameter.has_gradient and _may_need_gradient(value):
                needs_gradient = True
            if parameter.is_keyword:
                keywords[parameter.name] = value
            else:
                positional = index + 1

        if has_gradient and may_hide_gradients():
            return call_in_general(values)
        if needs_gradient and is_grad_enabled():
            return differentiate(operator, call, values)  # It calls again, with grad mode off.
        return dispatch(*values[:positional], **keywords) if keywords else dispatch(*values[:positional])

    return call


def _general_caller(operator: Operator, parameters: list[Parameter]) -> Callable[[tuple[Any, ...]], Any]:
    overload, has_gradient = operator.overload, operator.gradient is not None
    twin = operator.overload_in(TRACED_NAMESPACE) if has_gradient else None

    def call_in_general(values: tuple[Any, ...]) -> Any:
        positional, keywords, needs_gradient = [], {}, False
        arguments = {parameter.name: given for parameter, given in zip(parameters, values, strict=True)}
        for parameter in parameters:
            value = parameter.convert(arguments[parameter.name], arguments)
            needs_gradient = needs_gradient or (parameter.has_gradient and _may_need_gradient(value))
            if parameter.is_keyword:
                keywords[parameter.name] = value
            else:
                positional.append(value)
        if twin is None or not ((needs_gradient and is_grad_enabled()) or may_hide_gradients()):
            return overload(*positional, **keywords)
        if is_dynamo_compiling() or is_exporting() or any(isinstance(value, Proxy) for value in values):
            return twin(*positional, **keywords)
        return call_with_gradient(operator, *positional, **keywords)

    return call_in_general


def _may_need_gradient(value: Any) -> bool:
    if isinstance(value, Tensor):
        return value.requires_grad
    if isinstance(value, (list, tuple)):
        for item in value:  # `any` would take 0.2 µs longer.
            if _may_need_gradient(item):
                return True
    return isinstance(value, Proxy)  # Only the module that torch.fx makes will see the tensor.
