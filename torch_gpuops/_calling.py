"""Calls an operator without the trailing arguments that have their defaults.

torch spends a good part of a microsecond on each argument, which shows beside a kernel of a few. A loop that
looked for defaults would cost as much, so each operator gets straight-line code, as a dataclass does:

    def call(input, dim=_dim, *, exclusive=_exclusive):
        if _is_dynamo_compiling(): return _overload(input, dim, exclusive=exclusive)
        if exclusive is not _exclusive: return _unwrapped(input, dim, exclusive=exclusive)
        if dim is not _dim: return _unwrapped(input, dim)
        return _unwrapped(input)

`is` runs no code of a tensor or a tracer, and leaves `0.0` in place of `0` for torch to judge. None, bools
and small ints are single objects; any other default is passed along, which costs only time.
"""

from collections.abc import Callable
from typing import Any

from torch.compiler import is_dynamo_compiling

from ._torch_private import schema_arguments, unwrapped


def caller_of(overload: Any) -> Callable[..., Any]:
    """A function that has the parameters of the overload's schema, and calls it."""
    scope = {"_is_dynamo_compiling": is_dynamo_compiling, "_overload": overload}
    scope["_unwrapped"] = unwrapped(overload)
    parameters: list[str] = []
    passed: list[str] = []
    exits: list[str] = []
    for argument in schema_arguments(overload):
        name, is_optional = argument.name, argument.has_default_value()
        scope[f"_{name}"] = argument.default_value
        if argument.kwarg_only and "*" not in parameters:
            parameters.append("*")
        parameters.append(f"{name}=_{name}" if is_optional else name)
        passed.append(f"{name}={name}" if argument.kwarg_only else name)
        call = f"return _unwrapped({', '.join(passed)})"
        exits = [f"if {name} is not _{name}: {call}", *exits] if is_optional else [call]
    body = [f"if _is_dynamo_compiling(): return _overload({', '.join(passed)})", *exits]
    source = "\n    ".join([f"def call({', '.join(parameters)}):", *body])
    exec(compile(source, f"<call of {overload}>", "exec"), scope)
    return scope["call"]
