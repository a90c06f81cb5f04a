"""The table of operators and sample calls that drives the tests of what holds for every operator."""

from collections.abc import Callable
from dataclasses import dataclass

import pytest
import torch
from torch.utils._pytree import tree_leaves, tree_map_only

import torch_gpuops
from tests.support import assert_same_bits, laid_out, random_values

# A sample's tensors are about [3, side, side]. LARGE ones span many tiles.
SMALL, LARGE = 10, 600


@dataclass(frozen=True)
class Sample:
    """A call of `torch.ops.gpuops.<operator>`. `make(side)` draws its arguments, on the CPU, by name."""

    operator: str
    variant: str
    make: Callable[[int], dict]
    on_host: tuple[str, ...] = ()

    def __str__(self):
        return f"{self.operator}-{self.variant}"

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


def _shape(side):
    return (3, side, side + 2)


def _values(side, dtype=torch.float32):
    return random_values(_shape(side), dtype)


def _ids(side, dtype=torch.int64):
    return torch.randint(-1, 20, _shape(side)).to(dtype)


def _mask(*shape):
    return torch.rand(shape) < 0.5


def _weights(*shape):
    """Quarters add up exactly, so their sums have the same bits in any order."""
    return torch.randint(1, 9, shape) / 4


def _photo(side):
    return torch.randint(0, 256, _shape(side), dtype=torch.uint8)


def _batch(side, dtype=torch.float32):
    return torch.rand(2, *_shape(side)).to(dtype)


def _eye():
    return torch.rand(3, 3, 5)


# fmt: off
SAMPLES = [
    Sample("histogram", "bytes", lambda n: {"input": _photo(n)}),
    Sample("histogram", "found range", lambda n: {
        "input": _values(n, torch.bfloat16), "bins": 17, "dim": (1, 2), "mask": _mask(n, 1)}),
    Sample("histogram", "weighted", lambda n: {
        "input": _values(n), "bins": 9, "min": -50.0, "max": 70.0, "weight": _weights(n + 2)}),
    Sample("histogram.edges", "by row", lambda n: {
        "input": _values(n), "edges": _weights(3, 8).cumsum(1) * 9 - 40, "dim": (-2, -1),
        "mask": _mask(n + 2), "weight": _weights(n, 1)}),
    Sample("histogram_edges", "found range", lambda n: {
        "input": _values(n), "bins": 7, "dim": (0, 2), "mask": _mask(n + 2)}),
    Sample("bincount", "masked", lambda n: {"ids": _ids(n), "size": 18, "dim": -1, "mask": _mask(n, n + 2)}),
    Sample("bincount", "weighted", lambda n: {"ids": _ids(n), "size": 18, "weight": _weights(*_shape(n))}),
    Sample("bincount2d", "masked", lambda n: {
        "rows": _ids(n), "cols": _ids(n, torch.uint8), "size": (18, 7), "mask": _mask(n, 1)}),

    Sample("local_entropy", "16 levels", lambda n: {"input": _photo(n), "kernel_size": 5, "bins": 16}),
    Sample("local_entropy", "footprint", lambda n: {
        "input": _values(n), "footprint": _mask(3, 4), "mask": _mask(n, n + 2)}),
    Sample("local_entropy", "host footprint", lambda n: {
        "input": _photo(n), "footprint": torch.eye(3)}, on_host=("footprint",)),

    Sample("prefix_sum", "floats", lambda n: {"input": _values(n).view(3, -1)}),
    Sample("prefix_sum", "columns", lambda n: {
        "input": _values(n, torch.int8), "dim": 1, "exclusive": True, "dtype": torch.int32}),

    Sample("compact", "exact", lambda n: {"input": _values(n), "mask": _mask(3, n), "size": None}),
    Sample("compact", "padded", lambda n: {
        "input": _values(n), "mask": _mask(*_shape(n)), "size": 2 * n * n, "fill": -1.5}),
    Sample("compact.list", "exact", lambda n: {
        "inputs": [_values(n), _photo(n)[..., 0]], "mask": _mask(3, n), "size": None}),
    Sample("compact.list", "cut", lambda n: {
        "inputs": [_values(n), _ids(n)], "mask": _mask(*_shape(n)), "size": n * n}),
    Sample("compact_if", "exact", lambda n: {"input": _values(n), "op": "gt", "value": 0.5, "size": None}),
    Sample("compact_if", "padded", lambda n: {
        "input": _photo(n), "op": "lt", "value": 99, "size": 2 * n * n, "fill": 7}),
    Sample("compact_if", "unordered", lambda n: {
        "input": _values(n, torch.int32), "op": "ge", "value": 3, "size": 4 * n * n, "stable": False}),
    Sample("compact_indices", "exact", lambda n: {"mask": _mask(*_shape(n)), "size": None}),
    Sample("compact_indices", "padded", lambda n: {"mask": _mask(*_shape(n)), "size": 2 * n * n}),
    Sample("expand_counts", "exact", lambda n: {"counts": _ids(n) // 8, "size": None}),
    Sample("expand_counts", "padded", lambda n: {"counts": _ids(n, torch.int32) // 8, "size": 3 * n * n}),

    Sample("radix_sort", "one row", lambda n: {"keys": _values(n).flatten()}),
    Sample("radix_sort", "columns", lambda n: {
        "keys": _values(n, torch.float16), "dim": 1, "descending": True, "index_dtype": torch.int32}),
    Sample("radix_sort_keys", "bit range", lambda n: {
        "keys": _values(n, torch.int64).view(3, -1), "begin_bit": 2, "end_bit": 19}),
    Sample("radix_sort_pairs", "two payloads", lambda n: {
        "keys": _ids(n, torch.int32).view(3, -1),
        "values": [_photo(n).view(3, -1), torch.rand(3, n * (n + 2), 3)]}),
    Sample("group_by", "routing", lambda n: {"ids": _ids(n), "size": 18}),

    Sample("rgb_to_grayscale", "batch", lambda n: {"image": _batch(n, torch.float16)}),
    Sample("gaussian_blur", "photo", lambda n: {"image": _photo(n), "kernel_size": (5, 3), "sigma": [1.5]}),
    Sample("equalize", "masked", lambda n: {"image": _photo(n), "mask": _weights(n, n + 2) > 0.25}),
    Sample("equalize", "batch", lambda n: {"image": _batch(n)}),
    Sample("clahe", "photo", lambda n: {"image": _photo(n), "clip_limit": 3.0, "grid": (2, 3)}),
    Sample("tone_map", "batch", lambda n: {"image": _batch(n) * 50, "bins": 64}),
    Sample("match_template", "photo", lambda n: {"image": _photo(n), "template": _eye()}),
    Sample("remove_red_eye", "photo", lambda n: {
        "image": _photo(n), "template": _eye(), "candidates": 3, "radius": 1, "min_score": 0.001}),
]
# fmt: on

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
