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

For an `int[2]` and its like, torch takes one int as a list of that length. It refuses a symbolic one, such as
an argument of a function compiled with dynamic shapes, so that is made a list here.
"""

from collections.abc import Callable
from typing import Any

from torch import SymInt
from torch.compiler import is_dynamo_compiling

from ._torch_private import schema_arguments, unwrapped


def caller_of(overload: Any) -> Callable[..., Any]:
    """A function that has the parameters of the overload's schema, and calls it."""
    scope = {"_is_dynamo_compiling": is_dynamo_compiling, "_overload": overload}
    scope |= {"_unwrapped": unwrapped(overload), "_SymInt": SymInt}
    parameters: list[str] = []
    passed: list[str] = []
    exits: list[str] = []
    lengths: dict[str, int] = {}
    for argument in schema_arguments(overload):
        name, is_optional = argument.name, argument.has_default_value()
        scope[f"_{name}"] = argument.default_value
        if argument.N:
            lengths[name] = argument.N
        if argument.kwarg_only and "*" not in parameters:
            parameters.append("*")
        parameters.append(f"{name}=_{name}" if is_optional else name)
        passed.append(f"{name}={name}" if argument.kwarg_only else name)
        call = f"return _unwrapped({', '.join(passed)})"
        exits = [f"if {name} is not _{name}: {call}", *exits] if is_optional else [call]
    # To Dynamo a symbolic int is an int. Other tracers pass a SymInt.
    under_dynamo = [*_widening(lengths, "int"), f"return _overload({', '.join(passed)})"]
    body = ["if _is_dynamo_compiling():", *(f"    {line}" for line in under_dynamo)]
    body += [*_widening(lengths, "_SymInt"), *exits]
    source = "\n    ".join([f"def call({', '.join(parameters)}):", *body])
    exec(compile(source, f"<call of {overload}>", "exec"), scope)
    return scope["call"]


def _widening(lengths: dict[str, int], scalar: str) -> list[str]:
    return [f"if type({name}) is {scalar}: {name} = [{name}] * {length}" for name, length in lengths.items()]
