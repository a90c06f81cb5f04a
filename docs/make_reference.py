"""Writes docs/reference.md from the docstrings. Run `python -m docs.make_reference` in the repository's root.

Definitions are read from the source, so the page is the same under every Python and torch.
"""

import ast
import importlib
import inspect
import re
import textwrap
from collections.abc import Iterator
from pathlib import Path

PAGE = Path(__file__).parent / "reference.md"
MODULES = (
    "torch_gpuops",
    "torch_gpuops.nn",
    "torch_gpuops.scatter",
    "torch_gpuops.transforms",
    "torch_gpuops.distributed",
)
_INTRODUCTION = """\
<!-- Made by `python -m docs.make_reference` from the docstrings. -->
# Reference

Every public function and class. Sizes and dtypes are in the [limits](limits.md)."""
_SECTION = re.compile(r"^(Args|Attributes|Returns):\n((?: {4}.*\n?)+)", re.MULTILINE)


def _section(match: re.Match[str]) -> str:
    title, body = match[1], textwrap.dedent(match[2])
    if title == "Returns":
        return f"**Returns:** {body}"
    items = re.sub(r"^(\w+):", r"- `\1`:", body, flags=re.MULTILINE)
    return items if title == "Args" else f"**{title}:**\n\n{items}"


def _description(definition: ast.FunctionDef | ast.ClassDef) -> str:
    return _SECTION.sub(_section, ast.get_docstring(definition) or "").strip()


def _signature(name: str, function: ast.FunctionDef) -> str:
    if "property" in map(ast.unparse, function.decorator_list):
        return name
    for parameter in ast.walk(function.args):
        if isinstance(parameter, ast.arg):
            parameter.annotation = None
    parameters = re.sub(r"^self(, |$)", "", ast.unparse(function.args))
    return textwrap.fill(f"{name}({parameters})", 100, subsequent_indent=" " * 4)


def _entry(name: str, definition: ast.FunctionDef | ast.ClassDef) -> Iterator[str]:
    members = definition.body if isinstance(definition, ast.ClassDef) else []
    methods = {member.name: member for member in members if isinstance(member, ast.FunctionDef)}
    call = definition if isinstance(definition, ast.FunctionDef) else methods.get("__init__")
    yield f"### `{name}`"
    if call and name != "Acceleration":  # Only `accelerate` makes one.
        yield f"```text\n{_signature(name, call)}\n```"
    yield _description(definition)
    for method in methods.values():
        if not method.name.startswith("_") and ast.get_docstring(method):
            yield f"`{_signature(f'{name}.{method.name}', method)}`: {_description(method)}"


def reference() -> str:
    parts = [_INTRODUCTION]
    for module in map(importlib.import_module, MODULES):
        parts.append(f"## `{module.__name__}`")
        for name in sorted(module.__all__, key=str.lower):
            if not inspect.ismodule(member := getattr(module, name)):
                (definition,) = ast.parse(inspect.getsource(member)).body
                assert isinstance(definition, ast.FunctionDef | ast.ClassDef)
                parts.extend(_entry(name, definition))
    return "\n\n".join(parts) + "\n"


if __name__ == "__main__":
    PAGE.write_text(reference(), encoding="utf-8")
    print(f"wrote {PAGE}")
