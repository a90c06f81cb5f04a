"""The table that drives the tests of what holds for every operator. Each family has its part in a module."""

import importlib
from dataclasses import dataclass

import pytest
import torch
from torch.utils._pytree import tree_leaves, tree_map_only

import torch_gpuops
from tests.operators.entry import Entry
from tests.support import assert_same_bits, laid_out
from torch_gpuops._dispatch.registry import FAMILIES

# A sample's tensors are about [3, side, side]. LARGE ones span many tiles.
SMALL, LARGE = 10, 600


@dataclass(frozen=True, eq=False)
class Sample:
    """One of an entry's good calls."""

    entry: Entry
    variant: str

    def __str__(self):
        return f"{self.operator}-{self.variant}"

    @property
    def operator(self):
        return self.entry.operator

    @property
    def make(self):
        return self.entry.samples[self.variant]

    @property
    def on_host(self):
        return self.entry.on_host.get(self.variant, ())

    @property
    def name(self):
        return self.operator.partition(".")[0]

    @property
    def overload(self):
        return getattr(getattr(torch.ops.gpuops, self.name), self.operator.partition(".")[2] or "default")

    @property
    def has_static_shape(self):
        return self.make(SMALL).get("size", 0) is not None

    def arguments(self, device, side=SMALL, layout="contiguous"):
        def place(name, value):
            where = "cpu" if name in self.on_host else device
            return map_tensors(lambda tensor: laid_out(tensor, layout, where), value)

        return {name: place(name, value) for name, value in self.make(side).items()}

    def __call__(self, arguments):
        """Calls the typed function. The unordered queue is sorted, so that results can be compared."""
        first, *_ = arguments
        others = {name: value for name, value in arguments.items() if name != first}
        others |= self.entry.chosen_by
        result = getattr(torch_gpuops, self.name)(arguments[first], **others)
        return (
            result if arguments.get("stable", True) else (torch_gpuops.radix_sort_keys(result[0]), result[1])
        )


def map_tensors(function, tree):
    return tree_map_only(torch.Tensor, function, tree)


def tensors_in(tree):
    return [leaf for leaf in tree_leaves(tree) if isinstance(leaf, torch.Tensor)]


def assert_same_results(actual, expected):
    for one, other in zip(tensors_in(actual), tensors_in(expected), strict=True):
        assert_same_bits(one, other)


def each(samples):
    return pytest.mark.parametrize("sample", samples, ids=str)


# The private operators of the family "gradient" have their own tests.
_MODULES = [importlib.import_module(f"{__name__}.{family}") for family in FAMILIES if family != "gradient"]
ENTRIES = [entry for module in _MODULES for entry in module.ENTRIES]
SAMPLES = [Sample(entry, variant) for entry in ENTRIES for variant in entry.samples]
STATIC_SAMPLES = [sample for sample in SAMPLES if sample.has_static_shape]
DYNAMIC_SAMPLES = [sample for sample in SAMPLES if not sample.has_static_shape]
ONE_OF_EACH = list({sample.operator: sample for sample in STATIC_SAMPLES}.values())


class AllAtOnce(torch.nn.Module):
    """Many samples in one graph: compiling each alone would take minutes."""

    def __init__(self, samples):
        super().__init__()
        self.samples = samples

    def forward(self, all_arguments):
        return [sample(arguments) for sample, arguments in zip(self.samples, all_arguments, strict=True)]

    def arguments(self, device, side=SMALL, layout="contiguous"):
        return [sample.arguments(device, side, layout) for sample in self.samples]
