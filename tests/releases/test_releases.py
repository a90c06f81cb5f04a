"""Programs that follow a release's user docs keep working, and the files that they saved open whole."""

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

from tests.operators import map_tensors
from tests.releases.record import QUANTILES, described
from tests.support.processes import ROOT
from torch_gpuops.nn import RunningHistogram

FOLDER = ROOT / "tests" / "releases"
RELEASES = sorted(path.parent for path in FOLDER.glob("*/schemas.txt"))
PROGRAMS = sorted(FOLDER.glob("*/*.pt2"))
HISTOGRAMS = sorted(FOLDER.glob("*/running_histogram/*"))
COMMAND_LINES = ["info", "clear", "build", "build --arch 80 90 --family sort scan --device cpu cuda"]

each_release = pytest.mark.parametrize("release", RELEASES, ids=lambda path: path.name)
each_program = pytest.mark.parametrize("path", PROGRAMS, ids=lambda path: f"{path.parent.name}-{path.stem}")
each_histogram = pytest.mark.parametrize(
    "folder", HISTOGRAMS, ids=lambda path: f"{path.parts[-3]}-{path.name}"
)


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
def test_documented_names_stay_and_only_gain_parameters_with_defaults(release):
    for name, released in json.loads((release / "names.json").read_text()).items():
        now = described(pkgutil.resolve_name(name))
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
    built = capsys.readouterr().out
    assert f"{path.stem}_cpu_kernels-" in built and f"{path.stem}_cpu_binding-" in built


def equalized_by_rank(image):
    """The share of its plane that lies below each pixel, and how far a histogram's bins may move that."""
    ranks = image.flatten(-2).argsort().argsort()
    pixels = ranks.shape[-1]
    return (ranks / (pixels - 1)).view_as(image), {"rtol": 0, "atol": 2 / pixels}


# The recorded results that the fix of a fault moved, by their program and place: the place of the input,
# and what gives the right result from it. `equalize` used to pass floats through 256 levels.
CORRECTED = {
    ("format-1/image.pt2", 3): (4, equalized_by_rank),
    ("format-2/image.pt2", 4): (7, equalized_by_rank),
}


def assert_recorded_results(results, path, device, inputs=()):
    """The record is the CPU's. CUDA rounds floats in its own way, which may move a pixel by one level."""
    recorded = torch.load(path.with_name("results.pt"))[path.stem]
    for place, (result, expected) in enumerate(zip(results, recorded, strict=True)):
        assert result.device.type == device
        tolerance = {}
        if correction := CORRECTED.get((f"{path.parent.name}/{path.name}", place)):
            input_place, oracle = correction
            expected, tolerance = oracle(inputs[input_place])
        elif device == "cuda" and expected.is_floating_point():
            tolerance = {"rtol": 0, "atol": 1 / 255}
        elif device == "cuda" and path.stem in ("image", "transforms"):
            tolerance = {"rtol": 0, "atol": 1}
        torch.testing.assert_close(result.cpu(), expected, **tolerance)


@each_program
def test_an_exported_program_gives_the_same_results(path, device):
    program = torch.export.load(path)
    inputs, _ = program.example_inputs
    results = program.module()(*map_tensors(lambda t: t.to(device), inputs))
    assert_recorded_results(results, path, device, *inputs)


@each_release
def test_pickled_transforms_give_the_same_results(release, device):
    path = release / "transforms.pickle"
    loaded, image = pickle.loads(path.read_bytes())
    for transforms in (loaded, pickle.loads(pickle.dumps(loaded))):
        assert all(type(transform).__name__ in repr(transform) for transform in transforms)
        results = [transform.to(device)(image.to(device)) for transform in transforms]
        assert_recorded_results(results, path, device)


def histogram_from_pickle(folder, arguments):
    return pickle.loads((folder / "module.pickle").read_bytes())


def histogram_from_state_dict(folder, arguments):
    """The histogram is a layer of a model, so its keys have a prefix."""
    model = torch.nn.Sequential(RunningHistogram(**arguments))
    model.load_state_dict({f"0.{key}": value for key, value in torch.load(folder / "state_dict.pt").items()})
    return model[0]


each_loader = pytest.mark.parametrize("load", [histogram_from_pickle, histogram_from_state_dict])


def finite_rows(batches, arguments):
    """For each histogram of the module, the values that it counts. Channels were recorded last."""
    rows = torch.cat(batches).double().reshape(-1, arguments.get("channels", 1)).T
    return [row[row.isfinite()].numpy() for row in rows]


def later_batch(recorded):
    """A batch that lies partly outside the saved range, so that the saved bins have to merge."""
    return 40 * torch.randn_like(recorded["batches"][0]) - 20


@each_histogram
@each_loader
def test_a_saved_running_histogram_opens_whole(folder, load, device):
    recorded = torch.load(folder / "results.pt")
    histogram = load(folder, recorded["arguments"]).to(device)
    assert repr(histogram) == repr(RunningHistogram(**recorded["arguments"]))
    assert torch.equal(histogram.counts.cpu(), recorded["counts"])
    assert torch.equal(histogram.edges.cpu(), recorded["edges"])
    torch.testing.assert_close(histogram.quantile(QUANTILES).cpu(), recorded["quantile"], equal_nan=True)


@each_histogram
@each_loader
def test_a_saved_running_histogram_goes_on_counting(folder, load, device):
    recorded = torch.load(folder / "results.pt")
    histogram, batch = load(folder, recorded["arguments"]).to(device), later_batch(recorded)
    histogram(batch.to(device))
    rows = finite_rows([*recorded["batches"], batch], recorded["arguments"])
    all_counts, all_edges, all_quantiles = (
        np.atleast_2d(member.cpu().numpy())
        for member in (histogram.counts, histogram.edges, histogram.quantile(QUANTILES).movedim(0, -1))
    )
    for row, counts, edges, quantiles in zip(rows, all_counts, all_edges, all_quantiles, strict=True):
        assert counts.sum() == len(row)
        np.testing.assert_array_equal(counts, np.histogram(row, edges)[0])
        assert (quantiles[0], quantiles[-1]) == (row.min(), row.max())
        true_quantiles = np.quantile(row, QUANTILES, method="inverted_cdf")
        np.testing.assert_allclose(quantiles, true_quantiles, rtol=0, atol=np.diff(edges).max())


@each_histogram
def test_an_exported_running_histogram_goes_on_counting(folder, device):
    """Its state then loads into the module, as a user who wants the quantiles would do it."""
    recorded = torch.load(folder / "results.pt")
    program, batch = torch.export.load(folder / "program.pt2").module().to(device), later_batch(recorded)
    assert torch.equal(program(batch.to(device)).cpu(), batch)
    histogram = RunningHistogram(**recorded["arguments"])
    histogram.load_state_dict(program.state_dict())
    rows = finite_rows([*recorded["batches"], batch], recorded["arguments"])
    for row, counts, edges in zip(rows, *np.atleast_2d(histogram.counts, histogram.edges), strict=True):
        assert counts.sum() == len(row)
        np.testing.assert_array_equal(counts, np.histogram(row, edges)[0])
