"""The pass over compiled code, on graphs that are traced as Inductor traces them, and run eagerly."""

import random
from functools import partial

import pytest
import torch
from torch._functorch.aot_autograd import aot_function, make_boxed_func
from torch._functorch.partitioners import min_cut_rematerialization_partition
from torch._inductor.decomposition import select_decomp_table
from torch._subclasses import FakeTensorMode
from torch.fx.experimental.proxy_tensor import make_fx

from benchmarks.modes import deterministic
from torch_gpuops._accelerate.compiled.rewrite import Pass

NODES, EDGES, HEADS, CHANNELS = 11, 53, 3, 4


class Rewritten:
    """Calls a function through the pass, and keeps what became of its graph."""

    def __init__(self, function, dynamic=False):
        self._call = aot_function(
            function,
            self._compile_forward,
            lambda module, _: make_boxed_func(module),
            self._partition,
            select_decomp_table(),
            inference_compiler=lambda module, _: make_boxed_func(self._rewrite(module)),
            keep_inference_input_mutations=True,
            dynamic=dynamic,
        )

    def __call__(self, *inputs):
        return self._call(*inputs)

    def _rewrite(self, module):
        Pass(["cpu", "cuda"], thresholds=False)(module.graph)
        module.graph.lint()
        module.recompile()
        self.reductions, self.sorts = reductions_and_sorts_in(module.graph)
        return module

    def _partition(self, module, inputs, **options):
        return min_cut_rematerialization_partition(self._rewrite(module), inputs, **options)

    def _compile_forward(self, module, _):
        outputs = module.graph.output_node().all_input_nodes
        self.largest_saved = max(
            one.meta["val"].numel() for one in outputs if torch.is_tensor(one.meta["val"])
        )
        return make_boxed_func(module)


def reductions_and_sorts_in(graph):
    """A reduction is given by its description, up to the result's shape."""
    reductions = graph.find_nodes(op="call_function", target=torch.ops.gpuops_compiled.reduce.default)
    sorts = graph.find_nodes(op="call_function", target=torch.ops.gpuops.group_by.default)
    return [node.args[-1].partition(",")[0] for node in reductions], len(sorts)


def results_and_gradients(function, inputs):
    inputs = [x.clone().requires_grad_(x.is_floating_point()) for x in inputs]
    result = function(*inputs)
    slopes = torch.arange(result.numel(), device=result.device).view(result.shape) % 5 - 2
    floats = [x for x in inputs if x.requires_grad]
    return result, torch.autograd.grad(result, floats, slopes.to(result.dtype), materialize_grads=True)


def rewritten_and_checked(function, *inputs, dynamic=False, **tolerances):
    rewritten = Rewritten(function, dynamic)
    found, expected = (results_and_gradients(one, inputs) for one in (rewritten, function))
    torch.testing.assert_close(found, expected, equal_nan=True, **tolerances)
    return rewritten


def graph_of(device, dtype=torch.float64, nodes=NODES, edges=EDGES):
    """Features, a weight for each edge and head, and the edges. The last node has none."""
    x, weight = torch.randn(nodes, HEADS, CHANNELS), torch.randn(edges, HEADS)
    return x.to(device, dtype), weight.to(device, dtype), torch.randint(nodes - 1, (2, edges), device=device)


def along(ids, rows):
    return ids.view(-1, *[1] * (rows.dim() - 1)).expand(-1, *rows.shape[1:])


GATHERS = [
    lambda x, ids: x[ids],
    lambda x, ids: x[ids - len(x), :],
    lambda x, ids: x.index_select(-3, ids.int()),
    lambda x, ids: x.gather(0, along(ids, x)),
    lambda x, ids: x.gather(0, ids[:, None, None].repeat(1, *x.shape[1:])),
    lambda x, ids: x.repeat(1, 1, 2)[..., :CHANNELS][ids],
]
FOLDED_STEPS = [
    lambda rows, weight: rows * weight[:, :1, None],
    lambda rows, weight: weight.unsqueeze(-1) * rows,
    lambda rows, weight: (rows.flatten(1) * weight[:, 1:2]).view(rows.shape),
    lambda rows, weight: rows * weight[..., None].expand_as(rows),
    lambda rows, weight: rows * (weight[..., None] > 0),
    lambda rows, weight: rows * 0.5,
    lambda rows, weight: -rows,
    lambda rows, weight: rows.clone(),
]
# Each of these looks like one of those, and means something else.
OTHER_STEPS = [
    lambda rows, weight: rows + weight[..., None],
    lambda rows, weight: rows * weight[0, :, None],
    lambda rows, weight: rows * weight[:1, :, None],
    lambda rows, weight: rows * weight[:, None, [0, 1, 2, 0]],
    lambda rows, weight: (rows.reshape(-1, CHANNELS, HEADS) * weight[:, [0, 1, 2, 0], None]).view(rows.shape),
    lambda rows, weight: rows.mT.reshape(rows.shape),
    lambda rows, weight: (rows.reshape(HEADS, -1) * weight[0, :, None]).view(rows.shape),
    lambda rows, weight: rows[:, :1] * weight[..., None],
    lambda rows, weight: rows.flip(0),
    lambda rows, weight: rows * rows,
    lambda rows, weight: rows.relu(),
]
SUMS = [
    lambda base, ids, rows: base.index_add(0, ids, rows),
    lambda base, ids, rows: base.clone().index_add_(-3, ids.int(), rows, alpha=-1.5),
    lambda base, ids, rows: base.scatter_add(0, along(ids, rows), rows),
    lambda base, ids, rows: base.scatter_reduce(0, along(ids, rows), rows, "sum"),
    lambda base, ids, rows: base.index_put((ids - len(base),), rows, accumulate=True),
    lambda base, ids, rows: base.flatten(1).index_add(0, ids, rows.flatten(1)),
]


def random_layer(choices, steps):
    gather, add = choices.choice(GATHERS), choices.choice(SUMS)
    make_base = choices.choice([torch.zeros_like, torch.zeros_like, torch.ones_like, torch.sin])

    def layer(x, weight, edges):
        rows = gather(x, edges[0])
        for step in steps:
            rows = step(rows, weight)
        return add(make_base(x), edges[1], rows)

    return layer


@pytest.mark.parametrize("seed", range(24))
def test_a_gather_and_its_weights_are_folded_however_they_are_spelled(device, seed):
    choices = random.Random(seed)
    steps = [FOLDED_STEPS[seed % len(FOLDED_STEPS)], *choices.choices(FOLDED_STEPS, k=seed % 3)]
    rewritten = rewritten_and_checked(random_layer(choices, steps), *graph_of(device), dynamic=seed % 7 == 6)
    assert len(rewritten.reductions) == 2 and "of x[ids]" in rewritten.reductions[0]


@pytest.mark.parametrize("seed", range(2 * len(OTHER_STEPS)))
def test_near_misses_of_a_weight_keep_their_meaning(device, seed):
    choices = random.Random(seed)
    steps = [OTHER_STEPS[seed // 2], FOLDED_STEPS[1], choices.choice(FOLDED_STEPS)]
    choices.shuffle(steps)
    layer = random_layer(
        choices, [lambda rows, w, s=s: s(rows, w).expand_as(rows).contiguous() for s in steps]
    )
    assert "x[ids]" not in rewritten_and_checked(layer, *graph_of(device)).reductions[0]


NO_SCATTERS_OF_ROWS = {
    "another dimension": lambda x, ids, rows: x.index_add(1, ids[:HEADS] % HEADS, rows[:NODES]),
    "two dimensions": lambda x, ids, rows: x.index_put((ids, ids % HEADS), rows[:, 0], True),
    "no accumulation": lambda x, ids, rows: x.index_put((torch.arange(5, device=x.device),), rows[:5]),
    "a mask": lambda x, ids, rows: x.index_put((ids[:NODES] >= 0,), rows[:NODES], True),
    "one row for all": lambda x, ids, rows: x.index_put((ids,), rows[:1], True),
    "an id for each element": lambda x, ids, rows: x.scatter_add(0, (rows > 0).long(), rows),
    "an id for each head": lambda x, ids, rows: x.scatter_add(
        0, (rows[..., :1] > 0).long().expand_as(rows), rows
    ),
    "parts of rows": lambda x, ids, rows: x.scatter_add(0, along(ids, rows)[:, :2], rows),
    "fewer ids than rows": lambda x, ids, rows: x.scatter_add(0, along(ids[:9], rows), rows),
    "a product": lambda x, ids, rows: x.scatter_reduce(0, along(ids, rows), rows, "prod"),
    "a maximum with old values": lambda x, ids, rows: x.scatter_reduce(0, along(ids, rows), rows, "amax"),
    "kept old values": lambda x, ids, rows: x.scatter_reduce(
        0, along(ids, rows), rows, "sum", include_self=False
    ),
    "integers": lambda x, ids, rows: x.long().index_add(0, ids, rows.long()),
    "other strides": lambda x, ids, rows: x.mT.index_put((ids,), rows.mT, True),
}


@pytest.mark.parametrize("name", NO_SCATTERS_OF_ROWS)
def test_other_scatters_are_left_alone(name):
    x, _, (_, ids) = graph_of("cpu")
    rewritten = Rewritten(NO_SCATTERS_OF_ROWS[name])
    rewritten(x, ids, torch.randn(EDGES, HEADS, CHANNELS, dtype=x.dtype))
    assert rewritten.reductions == []


@pytest.mark.parametrize("op", ["sum", "mean", "amin", "amax"])
def test_every_reduction_passes_nan_on_and_leaves_zeros_in_rows_without_entries(device, op):
    def layer(x, weight, edges):
        rows = x[edges[0]]
        return torch.zeros_like(x).scatter_reduce(0, along(edges[1], rows), rows, op, include_self=False)

    x, weight, edges = graph_of(device)
    x[edges[0, 0], 0, 0] = torch.nan
    assert "of x[ids]" in rewritten_and_checked(layer, x, weight, edges).reductions[0]


def convolve(x, weight, edges):
    return torch.zeros_like(x).index_add(0, edges[1], x[edges[0]] * weight[..., None])


def test_layers_share_one_sort_for_each_direction_and_save_no_gathered_rows(device):
    def network(x, weight, edges):
        for _ in range(3):
            x = convolve(x, weight, edges)
        return x

    rewritten = rewritten_and_checked(network, *graph_of(device))
    assert rewritten.reductions == ["index_put of x[ids] * weight"] * 6 and rewritten.sorts == 2
    assert rewritten.largest_saved < EDGES * HEADS * CHANNELS


def test_ids_into_tables_of_two_lengths_and_random_ids_are_not_taken_for_the_same(device):
    def sums(rows, ids):
        def into(size, ids):
            return rows.new_zeros(size, 2).index_put((ids,), rows, True)

        return into(5, ids), into(7, ids), *(into(5, torch.randint_like(ids, 5)) for _ in range(2))

    rewritten = Rewritten(sums)
    short, long, first, second = rewritten(
        torch.ones(99, 2, device=device), torch.full([99], -1, device=device)
    )
    assert short[4, 0] == long[6, 0] == 99 and not first.equal(second) and rewritten.sorts == 4


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_casts_are_folded_and_a_16_bit_sum_is_rounded_once(device, dtype):
    def layer(x, weight, edges):
        return torch.ones_like(x).index_add(0, edges[1], (x[edges[0]] * weight[:, None]).to(dtype))

    x, weight = torch.ones(2, 8, dtype=dtype, device=device), torch.ones(4095, device=device)
    rewritten = Rewritten(layer)
    result = rewritten(x, weight, torch.zeros(2, 4095, dtype=torch.int64, device=device))
    assert result.dtype == dtype and result[:, 0].tolist() == [4096, 1]
    assert rewritten.reductions[0].endswith("of x[ids] * weight")


def test_a_cast_that_the_program_can_see_is_kept(device):
    def layer(x, weight, edges):
        return torch.zeros_like(x).index_add(0, edges[1], x[edges[0]].bfloat16().float())

    inputs = graph_of(device, torch.float32)
    torch.testing.assert_close(Rewritten(layer)(*inputs), layer(*inputs))


def test_an_input_that_changes_in_place_is_not_read_afterwards(device):
    def layer(x, weight, edges):
        result = convolve(x, weight, edges)
        x.copy_(result.detach())
        return result

    def run(function):
        changed, learned = x.clone(), weight.clone().requires_grad_()
        return changed, torch.autograd.grad(function(changed, learned, edges).square().sum(), learned)

    # With so few edges, torch saves the gathered rows and not `x`.
    (x, weight, edges), rewritten = graph_of(device, edges=4), Rewritten(layer)
    torch.testing.assert_close(run(rewritten), run(layer))
    assert rewritten.reductions == ["index_put of x * weight"]


def test_an_embedding_is_a_gather(device):
    def bags(x, weight, edges):
        rows = torch.nn.functional.embedding(edges[0], x.flatten(1), padding_idx=2)
        return rows.new_zeros(NODES, rows.size(1)).index_add(0, edges[1], rows)

    assert rewritten_and_checked(bags, *graph_of(device)).reductions[0] == "index_put of x[ids]"


def test_no_edges(device):
    x, weight, edges = graph_of(device, edges=0)
    assert rewritten_and_checked(convolve, x, weight, edges).reductions


@pytest.mark.parametrize(("side", "id"), [(0, NODES), (0, -NODES - 1), (1, NODES), (1, -1)])
def test_an_id_out_of_range_is_an_error(side, id):
    def layer(x, edges):
        return torch.zeros_like(x).scatter_add(0, along(edges[1], x), x[edges[0]])

    x, _, edges = graph_of("cpu")
    edges[side, 7] = id
    with pytest.raises(IndexError, match="out of bounds"):
        Rewritten(layer)(x, edges)


def reductions_chosen(function, device, nodes, edges, columns):
    with FakeTensorMode():
        x, weight = (torch.empty(shape, device="meta") for shape in ([nodes, columns], [edges, 1]))
        module = make_fx(function, select_decomp_table())(
            x, weight, x.new_empty([2, edges], dtype=torch.int64)
        )
    Pass([device], thresholds=True)(module.graph)
    return reductions_and_sorts_in(module.graph)[0]


def test_only_what_gains_on_a_gpu_is_rewritten():
    """The meta device is costed as a GPU, and needs none."""

    def weighted(x, weight, edges, change=lambda rows: rows, make_base=torch.zeros_like):
        return make_base(x).index_add(0, edges[1], change(x[edges[0]] * weight))

    def is_rewritten(nodes, edges, columns, **options):
        return bool(
            reductions_chosen(lambda *inputs: weighted(*inputs, **options), "meta", nodes, edges, columns)
        )

    large = partial(is_rewritten, 200_000, 2_000_000)
    assert large(256) and not large(4) and not large(256, change=torch.tanh)
    assert not is_rewritten(2_000, 20_000, 64)
    assert not is_rewritten(50_000_000, 2_000_000, 256, make_base=lambda x: x)
    assert not reductions_chosen(lambda *inputs: weighted(*inputs), "cpu", 200_000, 2_000_000, 256)
    with deterministic():
        assert large(16) and large(256)
