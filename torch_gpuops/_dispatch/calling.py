"""Calls an operator without the trailing arguments that have their defaults.

torch spends a good part of a microsecond on each argument, which shows beside a kernel of a few. A loop that
looked for defaults would cost as much, so each operator gets straight-line code, as a dataclass does:

    def call(input, dim=_dim, *, exclusive=_exclusive):
        if getattr(input, "requires_grad", 0) is True and _is_grad_enabled(): _warn_once(_name, "input")
        if _is_dynamo_compiling(): return _converted({"input": input, "dim": dim, "exclusive": exclusive})
        try:
            if exclusive is not _exclusive: return _unwrapped(input, dim, exclusive=exclusive)
            if dim is not _dim: return _unwrapped(input, dim)
            return _unwrapped(input)
        except RuntimeError as _error:
            if not _is_refusal(_error): raise
        return _call_or_explain(_name, _converted, {"input": input, "dim": dim, "exclusive": exclusive})

`is` runs no code of a tensor or a tracer, and leaves `0.0` in place of `0` for torch to judge. None, bools
and small ints are single objects; any other default is passed along, which costs only time.

For an `int[2]` and its like, torch takes one int as a list of that length. It refuses a symbolic one, such as
an argument of a function compiled with dynamic shapes, so that is made a list here.
"""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch.compiler import is_dynamo_compiling

from .._torch_private import schema_arguments, unwrapped
from .checks import Arguments
from .conversion import call_converted, call_or_explain, is_refusal, pinned
from .gradients import needs_gradient, warn_once

_HELPERS = {
    "_SymInt": torch.SymInt,
    "_call_or_explain": call_or_explain,
    "_is_dynamo_compiling": is_dynamo_compiling,
    "_is_grad_enabled": torch.is_grad_enabled,
    "_is_refusal": is_refusal,
    "_needs_gradient": needs_gradient,
    "_pinned": pinned,
    "_warn_once": warn_once,
}


def caller_of(
    name: str, overload: Any, differentiable: Sequence[str] | None, on_host: tuple[str, ...]
) -> Callable[..., Any]:
    """A function that has the parameters of the overload's schema, and calls it."""
    arguments = schema_arguments(overload)
    types = {argument.name: str(argument.type) for argument in arguments}
    tensors = tuple(one for one, type in types.items() if type in ("Tensor", "Optional[Tensor]"))
    lists = tuple(one for one, type in types.items() if type == "List[Tensor]")
    floats = [one for one, type in types.items() if "float" in type or "number" in type]
    watched = [one for one in (*tensors, *lists) if differentiable is None or one in differentiable]
    by_name = f"{{{', '.join(f'{one!r}: {one}' for one in types)}}}"
    parameters, exits = _parameters_and_exits(arguments)

    def converted(given: Arguments) -> Any:
        return call_converted(overload, tensors, lists, on_host, given)

    body = [
        *(_warning(one, types[one]) for one in watched),
        "if _is_dynamo_compiling():",
        # To Dynamo a symbolic int is an int. Other tracers pass a SymInt.
        *_indented(_widening(arguments, "int")),
        *_indented([f"{one} = _pinned({one})" for one in floats]),
        f"    return _converted({by_name})",
        *_widening(arguments, "_SymInt"),
        "try:",
        *_indented(exits),
        "except RuntimeError as _error:",
        "    if not _is_refusal(_error): raise",
        f"return _call_or_explain(_name, _converted, {by_name})",
    ]
    scope: dict[str, Any] = _HELPERS | {
        "_name": name,
        "_converted": converted,
        "_unwrapped": unwrapped(overload),
    }
    scope |= {f"_{argument.name}": argument.default_value for argument in arguments}
    source = "\n".join([f"def call({', '.join(parameters)}):", *_indented(body)])
    exec(compile(source, f"<call of {overload}>", "exec"), scope)
    return scope["call"]


def _parameters_and_exits(arguments: list[Any]) -> tuple[list[str], list[str]]:
    parameters: list[str] = []
    passed: list[str] = []
    exits: list[str] = []
    for argument in arguments:
        name, is_optional = argument.name, argument.has_default_value()
        if argument.kwarg_only and "*" not in parameters:
            parameters.append("*")
        parameters.append(f"{name}=_{name}" if is_optional else name)
        passed.append(f"{name}={name}" if argument.kwarg_only else name)
        call = f"return _unwrapped({', '.join(passed)})"
        exits = [f"if {name} is not _{name}: {call}", *exits] if is_optional else [call]
    return parameters, exits


def _warning(name: str, type: str) -> str:
    needs = (
        f"_needs_gradient({name})"
        if type == "List[Tensor]"
        else f"getattr({name}, 'requires_grad', 0) is True"
    )
    is_given = f"{name} is not None and " if type == "Optional[Tensor]" else ""
    return f"if {is_given}{needs} and _is_grad_enabled(): _warn_once(_name, {name!r})"


def _widening(arguments: list[Any], scalar: str) -> list[str]:
    return [
        f"if type({one.name}) is {scalar}: {one.name} = [{one.name}] * {one.N}" for one in arguments if one.N
    ]


def _indented(lines: list[str]) -> list[str]:
    return [f"    {line}" for line in lines]
