"""The public surface: which operators there are, and their typed functions."""

import inspect
import pickle
import re

import pytest
import torch
from torch.overrides import TorchFunctionMode

import torch_gpuops
from tests.operators import ONE_OF_EACH, SAMPLES, assert_same_results, each
from tests.support.processes import run_script
from torch_gpuops._dispatch.dimensions import Flattened
from torch_gpuops._dispatch.registry import FAMILIES

OPERATORS = [operator for family in FAMILIES.values() for operator in family]


def registered():
    names = torch._C._dispatch_get_all_op_names()
    return sorted(name.removeprefix("gpuops::") for name in names if re.match("gpuops::(?!_)", name))


def test_every_registered_operator_is_in_the_table():
    assert sorted({sample.operator for sample in SAMPLES}) == registered()
    assert sorted(sample.operator for sample in ONE_OF_EACH) == registered()


@pytest.mark.parametrize("operator", OPERATORS, ids=lambda operator: str(operator.overload))
def test_a_declaration_lines_up_every_tensor(operator):
    tensors = [one.name for one in operator.overload._schema.arguments if "Tensor" in str(one.type)]
    assert set(operator.all_lineups) == set(tensors[:1] if isinstance(operator.dims, Flattened) else tensors)


@each(SAMPLES)
def test_the_short_way_into_torch_equals_the_general_one(sample, device):
    """A mode makes a call take the general way, and must see the operator."""

    class Seen(TorchFunctionMode):
        def __torch_function__(self, function, types, args=(), kwargs=None):
            seen.append(function)
            return function(*args, **kwargs or {})

    arguments, seen = sample.arguments(device), []
    expected = sample(arguments)
    with Seen():
        results = sample(arguments)
    assert sample.overload in seen
    assert_same_results(results, expected)


def test_a_subclass_in_any_argument_sees_the_call():
    class Marked(torch.Tensor):
        pass

    ids, marked = torch.arange(3), torch.ones(3).as_subclass(Marked)
    assert type(torch_gpuops.bincount(ids, 3, weight=marked)) is Marked
    assert type(torch_gpuops.radix_sort_pairs(ids, [ids, marked])[0]) is Marked


@each(ONE_OF_EACH)
def test_the_function_is_the_operators_twin(sample, device):
    function = getattr(torch_gpuops, sample.name)
    assert sample.name in torch_gpuops.__all__
    assert function.__doc__
    assert pickle.loads(pickle.dumps(function)) is function
    parameters = inspect.signature(function).parameters
    for argument in sample.overload._schema.arguments[1:]:
        if argument.has_default_value():
            default = parameters[argument.name].default
            assert argument.default_value in ([] if default == () else default, [default, default]), (
                argument.name
            )

    arguments = sample.arguments(device)
    arguments.pop("stable", None)
    # An overload that differs only in its results has to be named.
    operator = sample.overload if sample.entry.chosen_by else getattr(torch.ops.gpuops, sample.name)
    assert_same_results(sample(arguments), operator(**arguments))


def test_names_that_load_late_are_there_from_the_start():
    script = """
        import torch_gpuops as package
        print({*package.__all__, "extension"} <= set(dir(package)), hasattr(package, "missing"))
        print(package.extension.load_extension is package.load_extension, package.BuildError.__name__)
    """
    assert run_script(script).split() == ["True", "False", "True", "BuildError"]


def test_importing_builds_nothing_and_loads_no_heavy_module(tmp_path):
    script = """
        import sys, torch
        before = set(sys.modules)
        import torch_gpuops
        print(*set(sys.modules) - before)
    """
    loaded = run_script(script, TORCH_GPUOPS_CACHE=tmp_path / "cache").split()
    heavy = ("torch._dynamo", "torch.distributed.tensor", "torch.utils.cpp_extension", "torchvision", "sympy")
    assert "torch_gpuops.ops.sort" in loaded
    assert "torch_gpuops._jit" not in loaded
    assert not set(heavy) & set(loaded)
    assert not (tmp_path / "cache").exists()
