"""Every operator under opcheck, torch.compile and torch.export."""

import pytest
import torch
from torch.fx.experimental.proxy_tensor import make_fx

import torch_gpuops
from tests.operators import (
    DYNAMIC_SAMPLES,
    LARGE,
    ONE_OF_EACH,
    SAMPLES,
    SMALL,
    STATIC_SAMPLES,
    AllAtOnce,
    assert_same_results,
    each,
    map_tensors,
    tensors_in,
)
from tests.releases.record import OfTensors
from tests.support.processes import run_script

TRACED = ONE_OF_EACH + DYNAMIC_SAMPLES
ONE_INT_FOR_A_LIST = [
    pytest.param(sample, argument.name, id=f"{sample.operator}-{argument.name}")
    for sample in ONE_OF_EACH
    for argument in sample.overload._schema.arguments
    if argument.N
]


pytestmark = pytest.mark.usefixtures("fresh_compiler")


@each(SAMPLES)
def test_opcheck(sample, device):
    arguments = sample.arguments(device, layout="reversed dims")
    if not arguments.get("stable", True):
        arguments["input"].fill_(5)  # opcheck compares the results of two runs in order.
    tracked = map_tensors(lambda tensor: tensor.requires_grad_(tensor.is_floating_point()), arguments)
    quick = ("test_schema", "test_autograd_registration", "test_faketensor")
    outcomes = [
        *torch.library.opcheck(sample.overload, (), tracked).values(),
        *torch.library.opcheck(sample.overload, (), sample.arguments(device), test_utils=quick).values(),
    ]
    assert outcomes == ["SUCCESS"] * 7


def test_one_compiled_graph_serves_every_size(device):
    model = AllAtOnce(TRACED)
    compiled = torch.compile(model, fullgraph=True, dynamic=True)
    for side, stance in [(23, "default"), (41, "fail_on_recompile")]:
        arguments = model.arguments(device, side)
        with torch.compiler.set_stance(stance):
            assert_same_results(compiled(arguments), model(arguments))


@pytest.mark.parametrize(("sample", "name"), ONE_INT_FOR_A_LIST)
def test_a_symbolic_int_serves_for_a_list(sample, name, device):
    arguments = sample.arguments(device)
    arguments.pop("footprint", None)  # It would take the place of kernel_size.
    for per_row in {"edges", "min", "max", "counts"} & set(arguments):
        if isinstance(arguments[per_row], torch.Tensor):
            arguments[per_row] = arguments[per_row][0]  # What is shared fits any dim.

    def call(number):
        return sample(arguments | {name: number})

    numbers = (2, -2) if name == "dim" else (3, 5)
    compiled = torch.compile(call, fullgraph=True, dynamic=True, backend="eager")
    for number in numbers:
        assert_same_results(compiled(number), call(number))

    # Without Dynamo, as in torch.export, it comes from a shape.
    def call_with_length(arguments, ruler):
        return sample(arguments | {name: ruler.shape[0]})

    tensors, ruler = tensors_in(arguments), torch.empty(numbers[0])
    module = OfTensors(lambda both: call_with_length(*both), (arguments, ruler))
    traced = make_fx(module, tracing_mode="symbolic")([*tensors, ruler])
    assert_same_results(traced([*tensors, ruler]), call(numbers[0]))


def test_a_size_may_be_any_symbol(device):
    class Model(torch.nn.Module):
        def forward(self, ids):
            narrow, count = {"index_dtype": torch.int32}, ids.shape[0]
            return (
                torch_gpuops.group_by(ids, count, **narrow),
                torch_gpuops.radix_sort(ids, **narrow),
                torch_gpuops.ragged_sort(ids, ids[:0], **narrow),
                torch_gpuops.topk(ids, count // 2, **narrow),
                torch_gpuops.kthvalue(ids, count),
                torch_gpuops.bincount2d(ids, ids, count),
                torch_gpuops.compact_indices(ids > 2, size=count),
            )

    traced_with, run_with = (torch.randint(9, [count], device=device) for count in (12, 31))
    program = torch.export.export(Model(), (traced_with,), dynamic_shapes=([torch.export.Dim("any", min=4)],))
    assert_same_results(program.module()(run_with), Model()(run_with))


@pytest.mark.parametrize("dim", [-1, 0])
def test_tracers_see_a_call_as_the_operator(device, dim):
    """The functions take a short way into torch, which must hide nothing."""

    class Model(torch.nn.Module):
        def forward(self, values):
            return torch_gpuops.prefix_sum(values, dim)

    values = torch.arange(6, device=device).view(2, 3)
    exported = [torch.export.export(Model(), (values,), strict=strict).module() for strict in (False, True)]
    assert torch.equal(torch.fx.symbolic_trace(Model())(values), values.cumsum(dim))
    for traced in (make_fx(Model())(values), *exported):
        assert torch.ops.gpuops.prefix_sum.default in [node.target for node in traced.graph.nodes]
        assert torch.equal(traced(values + 1), (values + 1).cumsum(dim))


def test_make_fx_sees_every_operator(device):
    model = AllAtOnce(ONE_OF_EACH)
    arguments = model.arguments(device)
    tensors, module = tensors_in(arguments), OfTensors(model, arguments)
    traced = make_fx(module)(tensors)
    assert {sample.overload for sample in model.samples} <= {node.target for node in traced.graph.nodes}
    assert_same_results(traced(tensors), model(arguments))


@pytest.mark.cuda
def test_reduce_overhead_replays_on_new_data():
    model = AllAtOnce([sample for sample in STATIC_SAMPLES if not sample.on_host])
    compiled = torch.compile(model, fullgraph=True, mode="reduce-overhead")
    counters = torch._dynamo.utils.counters["inductor"]
    skipped = counters["cudagraph_skips"]
    for _ in range(4):  # A warm-up, a recording, and two replays.
        arguments = model.arguments("cuda", LARGE)
        torch.compiler.cudagraph_mark_step_begin()
        assert_same_results(compiled(arguments), model(arguments))
    assert counters["cudagraph_skips"] == skipped


def test_the_very_first_call_may_be_compiled_or_exported(device, tmp_path):
    """One new process does both, with a family that the exported program leaves unloaded for the compiler."""
    model = AllAtOnce([sample for sample in TRACED if sample.name != "prefix_sum"])
    traced_with, run_with = model.arguments(device), model.arguments(device, SMALL + 9)
    module, tensors = OfTensors(model, traced_with), tensors_in(traced_with)
    any_size = [[torch.export.Dim.AUTO] * tensor.dim() for tensor in tensors]
    torch.export.save(
        torch.export.export(module, (tensors,), dynamic_shapes=(any_size,)), tmp_path / "all.pt2"
    )
    torch.save(tensors_in(run_with), tmp_path / "inputs.pt")
    script = """
        import sys, torch, torch_gpuops
        folder, device = sys.argv[1:]
        options = {"mode": "reduce-overhead"} if device == "cuda" else {"backend": "eager"}
        total = torch.compile(lambda x: torch_gpuops.prefix_sum(x)[-1], fullgraph=True, **options)
        print([total(torch.full([100], n, device=device)).item() for n in range(4)])
        program = torch.export.load(f"{folder}/all.pt2").module()
        torch.save(program(torch.load(f"{folder}/inputs.pt")), f"{folder}/results.pt")
    """
    assert run_script(script, tmp_path, device).splitlines()[-1] == "[0, 100, 200, 300]"
    assert_same_results(torch.load(tmp_path / "results.pt"), module(tensors_in(run_with)))
