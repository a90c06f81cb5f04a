"""Programs that were written against a release, and the files that they saved, keep working."""

import argparse
import inspect
import json
import pickle
import pkgutil
import runpy
import sys

import numpy as np
import pytest
import torch

import torch_gpuops
from tests.operators import map_tensors
from tests.processes import ROOT
from tests.releases.record import described

FOLDER = ROOT / "tests" / "releases"
RELEASES = sorted(path.parent for path in FOLDER.glob("*/schemas.txt"))
PROGRAMS = sorted(FOLDER.glob("*/*.pt2"))
COMMAND_LINES = ["info", "clear", "build", "build --arch 80 90 --family sort scan --device cpu cuda"]

each_release = pytest.mark.parametrize("release", RELEASES, ids=lambda path: path.name)
each_program = pytest.mark.parametrize("path", PROGRAMS, ids=lambda path: f"{path.parent.name}-{path.stem}")


def extends_schema(schema, released):
    """Whether it is the released one, with perhaps further arguments that have defaults."""
    arguments, _, results = str(released).partition(") -> ")
    added = schema.arguments[len(released.arguments) :]
    return (
        str(schema).startswith(arguments + (", " if added else ")"))
        and str(schema).endswith(f") -> {results}")
        and all(argument.has_default_value() for argument in added)
    )


def extends_parameters(text, released_text):
    """The same for Python's parameters, where those that are keywords alone have no order."""
    now, released = (
        inspect.signature(eval(f"lambda {t[1:-1]}: 0")).parameters for t in (text, released_text)
    )
    positional = [name for name, one in released.items() if one.kind <= one.POSITIONAL_OR_KEYWORD]
    return (
        list(now)[: len(positional)] == positional
        and all(
            name in now and (now[name].kind, str(now[name])) == (p.kind, str(p))
            for name, p in released.items()
        )
        and all(one.default is not one.empty for name, one in now.items() if name not in released)
    )


@pytest.mark.parametrize(
    ("changed", "is_allowed"),
    [
        ("(Tensor x, SymInt n=1, *, Tensor? mask=None, bool more=False) -> Tensor", True),
        ("(Tensor x, SymInt n=1, *, Tensor? mask=None, bool more) -> Tensor", False),
        ("(Tensor x, SymInt n=1, bool more=False, *, Tensor? mask=None) -> Tensor", False),
        ("(Tensor x, SymInt n=2, *, Tensor? mask=None) -> Tensor", False),
        ("(Tensor x, int n=1, *, Tensor? mask=None) -> Tensor", False),
        ("(Tensor y, SymInt n=1, *, Tensor? mask=None) -> Tensor", False),
        ("(Tensor x, SymInt n=1, *, Tensor? mask=None) -> (Tensor, Tensor)", False),
        ("(Tensor x, SymInt n=1) -> Tensor", False),
    ],
)
def test_the_rule_for_schemas(changed, is_allowed):
    released = torch._C.parse_schema("f(Tensor x, SymInt n=1, *, Tensor? mask=None) -> Tensor")
    assert extends_schema(torch._C.parse_schema(f"f{changed}"), released) == is_allowed


def test_the_rule_for_parameters():
    allowed = ["(x, n=1, m=2, *, k=None)", "(x, n=1, *, j=0, k=None)"]
    refused = [
        "(x, m=2, n=1, *, k=None)",
        "(x, n=2, *, k=None)",
        "(x, *, n=1, k=None)",
        "(x, n=1, *, k=None, j)",
    ]
    refused += ["(y, n=1, *, k=None)", "(x, n=1)"]
    assert [text for text in allowed + refused if extends_parameters(text, "(x, n=1, *, k=None)")] == allowed


@each_release
def test_a_schema_only_gains_trailing_arguments_with_defaults(release):
    for released in map(torch._C.parse_schema, (release / "schemas.txt").read_text().splitlines()):
        schema = torch._C._get_schema(released.name, released.overload_name)
        assert extends_schema(schema, released), f"{released} became {schema}"


@each_release
def test_public_names_stay_and_only_gain_parameters_with_defaults(release):
    for name, released in json.loads((release / "names.json").read_text()).items():
        module, _, attribute = name.rpartition(".")
        assert attribute in pkgutil.resolve_name(f"{module}:__all__"), name
        now = described(pkgutil.resolve_name(f"{module}:{attribute}"))
        assert extends_parameters(now["parameters"], released["parameters"]), name
        assert set(released.get("bases", [])) <= set(now.get("bases", [])), name


def run_command(monkeypatch, line):
    monkeypatch.setattr(sys, "argv", ["torch_gpuops", *line.split()])
    monkeypatch.delitem(sys.modules, "torch_gpuops.__main__", raising=False)  # Or runpy warns.
    runpy.run_module("torch_gpuops", run_name="__main__")


@pytest.mark.parametrize("line", COMMAND_LINES)
def test_command_lines_are_understood(line, monkeypatch):
    """They are not run: one would clear the cache."""
    parse = argparse.ArgumentParser.parse_args

    def parse_and_stop(*args, **kwargs):
        parse(*args, **kwargs)
        sys.exit("understood")

    monkeypatch.setattr(argparse.ArgumentParser, "parse_args", parse_and_stop)
    with pytest.raises(SystemExit, match="understood"):
        run_command(monkeypatch, line)


@each_program
def test_a_family_builds_by_its_name(path, monkeypatch, capsys):
    run_command(monkeypatch, f"build --family {path.stem} --device cpu")
    assert f"{path.stem}_cpu-" in capsys.readouterr().out


def assert_recorded_results(results, path, device):
    """The record is the CPU's. CUDA rounds floats in its own way, which may move a pixel by one level."""
    recorded = torch.load(path.with_name("results.pt"))[path.stem]
    for result, expected in zip(results, recorded, strict=True):
        assert result.device.type == device
        tolerance = {}
        if device == "cuda" and expected.is_floating_point():
            tolerance = {"rtol": 0, "atol": 1 / 255}
        elif device == "cuda" and path.stem in ("image", "transforms"):
            tolerance = {"rtol": 0, "atol": 1}
        torch.testing.assert_close(result.cpu(), expected, **tolerance)


@each_program
def test_an_exported_program_gives_the_same_results(path, device):
    program = torch.export.load(path)
    inputs, _ = program.example_inputs
    assert_recorded_results(program.module()(*map_tensors(lambda t: t.to(device), inputs)), path, device)


@each_release
def test_pickled_transforms_give_the_same_results(release, device):
    path = release / "transforms.pickle"
    transforms, image = pickle.loads(path.read_bytes())
    assert_recorded_results(
        [transform.to(device)(image.to(device)) for transform in transforms], path, device
    )


# Never collected: torch.ops would keep its names, and Inductor's import then fails on them.
library = torch.library.Library("shared_layers", "DEF")
library.define("histogram(Tensor input, int bins, float? min, float? max, Tensor? mask) -> Tensor")
library.define("running_sums(Tensor input) -> Tensor")
library.define("check(Tensor like) -> (int, int)")


def test_an_extension_that_uses_every_shared_header(device):
    torch_gpuops.load_extension(FOLDER / "shared_layers", device)
    extension = torch.ops.shared_layers
    values, mask = torch.randn(3, 40_001), torch.rand(40_001) < 0.5
    counts = extension.histogram(values.to(device), 20, -1.0, None, mask.to(device))
    rows = values[:, mask].numpy()
    assert counts.tolist() == [np.histogram(row, 20, (-1.0, row.max().item()))[0].tolist() for row in rows]
    with pytest.raises(ValueError, match="bins must be from 1 to 256, got 0"):
        extension.histogram(values.to(device), 0, None, None, None)

    integers = torch.randint(-9, 9, (3, 40_001), dtype=torch.int32)
    assert torch.equal(extension.running_sums(integers.to(device)).cpu(), integers.cumsum(1).int())

    checks, failed_line = extension.check(values.to(device))
    assert failed_line == 0
    assert checks >= 20
