"""The way from tests to the probes in this folder, which probes.h explains."""

import pytest
import torch

from tests.support import as_numpy
from tests.support.processes import ROOT
from torch_gpuops import _libraries
from torch_gpuops._jit.recipe import Recipe

# Never collected: torch.ops would keep its names, and Inductor's import then fails on them.
library = torch.library.Library("primitives", "DEF")
library.define("run(str name, Tensor[] tensors, int[] numbers) -> ()")
library.define("counted(Tensor like, int count, int? size, Scalar fill) -> int[]")
library.define("offsets_of_rows(Tensor values, int[] dims) -> int[]")


@pytest.fixture
def probes(device):
    # This is load_extension, but it also lets tests force the methods of the shared headers.
    _libraries.load(Recipe(ROOT / "tests" / "primitives", device))
    return torch.ops.primitives


@pytest.fixture
def run(probes, device):
    """Runs a probe on inputs, and on zeroed outputs of the given shapes, which it returns as arrays."""

    def run(name, inputs, shapes, *numbers, dtype=torch.int64, on_host=()):
        inputs = [tensor if i in on_host else tensor.to(device) for i, tensor in enumerate(inputs)]
        outputs = [torch.zeros(shape, dtype=dtype, device=device) for shape in shapes]
        probes.run(name, inputs + outputs, numbers)
        return [as_numpy(output) for output in outputs]

    return run
