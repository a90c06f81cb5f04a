"""What a typed function adds to its operator: it converts its arguments, or names the one that is wrong."""

import math

import numpy as np
import pytest
import torch
from torch.overrides import TorchFunctionMode

import torch_gpuops
from tests.operators import ONE_OF_EACH, SAMPLES, assert_same_results, each, map_tensors
from tests.support.contracts import refusal, with_each_tensor
from tests.support.processes import run_script

# For each type of a schema, values that torch would take for it, or would refuse in words of its own.
WRONG_VALUES = {
    "int": [2.0, "2", True, torch.int8, torch.tensor(1.5), torch.ones(2, 2).long(), np.float32(2)],
    "float": ["0.5", 1j, torch.float32, {}],
    "number": ["0", torch.int8, [0], None],
    "bool": ["yes", 2, 0.5, torch.ones(2, 2).bool()],
    "str": [3, None],
    "ScalarType": [7, "float32", float],
    "Tensor": ["a", {}, [[1], [2, 3]], ["a"]],
}


pytestmark = pytest.mark.usefixtures("fresh_compiler")


@each(SAMPLES)
def test_arrays_serve_for_further_tensors(sample, device):
    arguments = sample.arguments(device)
    arguments.pop("stable", None)
    first, *others = arguments

    def as_array(tensor):
        return tensor if tensor.dtype == torch.bfloat16 or tensor.dim() == 0 else tensor.cpu().numpy()

    arrays = {name: map_tensors(as_array, arguments[name]) for name in others}
    assert_same_results(sample({first: arguments[first], **arrays}), sample(arguments))


@pytest.mark.parametrize("is_compiled", [False, True])
def test_lists_arrays_and_bare_tensors(is_compiled, device):
    def run(values, edges):
        return (
            torch_gpuops.histogram(values, [0, 0.1, 0.3]),
            torch_gpuops.histogram(values, edges),
            torch_gpuops.radix_sort_pairs(values, -values)[1],
            torch_gpuops.lexsort(values),
        )

    values = torch.tensor([0.3, 0.1, 0.0], dtype=torch.float64, device=device)
    run = torch.compile(run, fullgraph=True, backend="eager") if is_compiled else run
    results = run(values, np.array([0, 0.1, 0.3]))
    assert [result.tolist() for result in results] == [[1, 2], [1, 2], [0, -0.1, -0.3], [2, 1, 0]]


@each(ONE_OF_EACH)
def test_a_value_of_the_wrong_type_is_named(sample, device):
    arguments = sample.arguments(device)
    for position, argument in enumerate(sample.overload._schema.arguments):
        kind = str(argument.real_type).rstrip("]").rpartition("[")[2]
        wrong_as_first = [None, [1.0]] if sample.name == "linear_recurrence" else [None, 3, [1.0]]
        for value in WRONG_VALUES[kind] + wrong_as_first * (position == 0):
            if value is None and "Optional" in str(argument.real_type):
                continue
            # Some of these choose another overload, which may have other words for them.
            with refusal(sample, r"(\w+ must .*, got .|give either)"):
                sample(arguments | {argument.name: value})


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda x: torch_gpuops.histogram(x, 2.4), "histogram: bins must be an int, got float"),
        (lambda x: torch_gpuops.histogram(x, torch.int8), "histogram: bins must be an int, got dtype"),
        (lambda x: torch_gpuops.prefix_sum([1, 2]), "prefix_sum: input must be a tensor, got list"),
        (lambda x: torch_gpuops.prefix_sum(x, -1.0), "prefix_sum: dim must be an int, got float"),
        (lambda x: torch_gpuops.topk(None, 2), "topk: input must be a tensor, got None"),
        (lambda x: torch_gpuops.topk(x, 2, True), "topk: dim must be an int, got bool"),
        (
            lambda x: torch_gpuops.topk(x, torch.tensor(1.5)),
            r"topk: k must be an int, got a tensor of float32 with shape \[\]",
        ),
        (lambda x: torch_gpuops.ragged_sort(x, None), "ragged_sort: offsets must be a tensor, got None"),
        (
            lambda x: torch_gpuops.ragged_prefix_sum(x, [0, 3], dtype=7),
            "ragged_prefix_sum: dtype must be a torch.dtype, got int",
        ),
    ],
)
def test_the_words_of_a_type_error(call, message):
    with pytest.raises(TypeError, match=rf"^gpuops\.{message}$"):
        call(torch.ones(3))


def test_numbers_of_numpy_and_tensors_of_one_element_serve_for_numbers(device):
    values = torch.tensor([[4.0, 1.0, 3.0]], device=device)
    for k in (np.int16(2), np.array(2), torch.tensor(2)):
        assert torch_gpuops.topk(values, k, np.int64(1), np.False_).values.tolist() == [[1, 3]]
    assert torch_gpuops.histogram(values, np.uint8(2), np.float32(0), 4, dim=np.arange(2)).tolist() == [1, 2]
    assert torch_gpuops.compact_if(values, "gt", np.float16(3), size=2, fill=np.int8(7))[0].tolist() == [4, 7]
    assert torch_gpuops.quantile(values, np.float32(0.5)) == 3
    assert torch_gpuops.bincount2d(values.int(), values.int(), np.int32(2)).tolist() == [[0, 0], [0, 1]]


def test_an_argument_is_converted_before_torch_sees_it(device):
    """torch would print the tensors of a call that it refuses, which waits for the GPU."""

    class Calls(TorchFunctionMode):
        def __torch_function__(self, function, types, args=(), kwargs=None):
            seen.append(str(function))
            return function(*args, **kwargs or {})

    seen, keys = [], torch.tensor([2, 1], device=device)
    torch_gpuops.radix_sort_pairs(keys, [keys])
    with Calls():
        _, values = torch_gpuops.radix_sort_pairs(keys, keys)
    assert [name for name in seen if "__get__" not in name] == ["gpuops.radix_sort_pairs.default"]
    assert values.tolist() == [1, 2]


@pytest.mark.cuda
def test_a_bare_tensor_for_a_list_can_be_captured():
    keys, graph = torch.rand(1000, device="cuda"), torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        _, values = torch_gpuops.radix_sort_pairs(keys, -keys)
    graph.replay()
    assert torch.equal(values, -keys.sort().values)


@pytest.mark.parametrize("wrap", [list, np.array], ids=["list", "array"])
def test_values_on_the_host_are_checked(wrap, device):
    values = torch.arange(5.0, device=device)
    for function, wrong, message in [
        (torch_gpuops.histogram, [3.0, 2, 1, 0], "edges must rise, got 3 and then 2"),
        (torch_gpuops.histogram, [0, math.nan, 2], "edges must rise, got 0 and then nan"),
        (torch_gpuops.quantile, [1.0, 99.0], "q must be from 0 to 1, got 99"),
        (torch_gpuops.ragged_sort, [0, 3, 2, 5], "offsets must not fall, got 2 after 3"),
        (torch_gpuops.ragged_prefix_sum, [0, 3, 2, 5], "offsets must not fall, got 2 after 3"),
        (torch_gpuops.ragged_sort, [-1, 5], "offsets must be from 0 to 5, got -1"),
        (torch_gpuops.ragged_prefix_sum, [0, 6], "offsets must be from 0 to 5, got 6"),
        (lambda x, p: torch_gpuops.top_k_top_p(x[None], p=p), [math.nan], "p must be at least 0, got nan"),
        (
            lambda x, sigma: torch_gpuops.gaussian_blur(x[None, None], 3, sigma),
            [1.0, -1.0],
            "sigma must be positive.*, got -1",
        ),
    ]:
        with pytest.raises(ValueError, match=message):
            function(values, wrap(wrong))


def test_a_fill_is_rounded_to_a_float(device):
    values = torch.ones(1, dtype=torch.bfloat16, device=device)
    assert torch_gpuops.compact_if(values, "lt", 0, size=1, fill=0.1)[0] == 0.1
    assert torch_gpuops.compact_if(values.long(), "lt", 0, size=1, fill=3.0)[0] == 3


@pytest.mark.parametrize(
    ("fill", "dtype"),
    [(0.5, torch.int64), (-1, torch.uint8), (300, torch.uint8), (1e6, torch.float16), (2, torch.bool)],
)
def test_a_fill_that_the_dtype_cannot_hold_is_refused(fill, dtype, device):
    values = torch.ones(3, dtype=dtype, device=device)
    for call in [
        lambda: torch_gpuops.compact(values, values.bool(), size=5, fill=fill),
        lambda: torch_gpuops.compact([values.double(), values], values.bool(), size=5, fill=fill),
        lambda: torch_gpuops.compact_if(values, "gt", 0, size=5, fill=fill),
        lambda: torch_gpuops.unique(values, size=5, fill=fill),
        lambda: torch_gpuops.unique_consecutive(values, size=5, fill=fill),
    ]:
        with pytest.raises(ValueError, match=f"fill must fit {str(dtype).removeprefix('torch.')}, got"):
            call()


@each(ONE_OF_EACH)
def test_a_jagged_tensor_is_refused_with_the_way_out(sample, device):
    def jagged(tensor):
        rows = torch.ones(5, dtype=tensor.dtype, device=device)
        return torch.nested.nested_tensor_from_jagged(rows, torch.tensor([0, 2, 5], device=device))

    for name, changed in with_each_tensor(sample.arguments(device), jagged):
        with refusal(sample, rf"{name}\w* must be a dense.*values\(\).*offsets\(\)"):
            sample(changed)


def test_a_compiled_graph_follows_numbers_that_change(device):
    """Bounds become inputs of the graph. For any other float, Inductor's cache would return an old graph."""
    operators = torch.ops.gpuops

    def count(values, shift):
        return torch_gpuops.histogram(values + shift, 2, 2 * shift, 9.0)

    def blur(values, shift):
        return torch_gpuops.gaussian_blur((values + shift).view(1, 1, -1), 3, 2 * shift)

    def count_directly(values, shift):
        return operators.histogram(values + shift, 2, 2 * shift, 9.0)

    def pad_directly(values, shift):
        return operators.compact_if(values + shift, "gt", 2 * shift, size=9, fill=-shift)

    values = torch.arange(8.0, device=device)
    for function in (count, blur, count_directly, pad_directly):
        compiled = torch.compile(function, fullgraph=True)
        for call, shift in enumerate([0.25, 0.5, 2.5]):
            is_settled = function is count and call == 2
            with torch.compiler.set_stance("fail_on_recompile" if is_settled else "default"):
                assert_same_results(compiled(values, shift), function(values, shift))


def test_a_first_call_on_a_constant_may_be_traced(device):
    script = """
        import sys, torch, torch_gpuops
        total = lambda: torch_gpuops.prefix_sum(torch.tensor([4.0], device=sys.argv[1]))
        print(torch.compile(total, fullgraph=True, backend="aot_eager")().tolist())
    """
    assert run_script(script, device).splitlines()[-1] == "[4.0]"
