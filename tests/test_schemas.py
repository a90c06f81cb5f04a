"""The public surface: which operators there are, and their typed functions."""

import inspect
import pickle

import torch

import torch_gpuops
from tests.operators import ONE_OF_EACH, SAMPLES, assert_same_results, each
from tests.processes import run_script


def registered():
    names = torch._C._dispatch_get_all_op_names()
    return sorted(name.removeprefix("gpuops::") for name in names if name.startswith("gpuops::"))


def test_every_registered_operator_is_in_the_table():
    assert sorted({sample.operator for sample in SAMPLES}) == registered()
    assert sorted(sample.operator for sample in ONE_OF_EACH) == registered()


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
            assert argument.default_value in (default, [default, default]), argument.name

    arguments = sample.arguments(device)
    arguments.pop("stable", None)
    assert_same_results(sample(arguments), getattr(torch.ops.gpuops, sample.name)(**arguments))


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
    assert not set(heavy) & set(loaded)
    assert not (tmp_path / "cache").exists()
