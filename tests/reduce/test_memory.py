"""Scratch is at most 24 bytes an entry plus 5% of the rows read, and gathered rows are never stored."""

import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode

import torch_gpuops as g
from tests.operators import tensors_in
from tests.support.reductions import METHODS, OPS, draw_ids
from torch_gpuops._methods import forcing

ENTRIES = 2**20


def scratch_of(call):
    """The most bytes that torch's CUDA allocator held during the call, beside the results."""
    torch.cuda.reset_peak_memory_stats()
    results = call()  # noqa: F841
    statistics = torch.cuda.memory_stats()
    return statistics["requested_bytes.all.peak"] - statistics["requested_bytes.all.current"]


@pytest.mark.cuda
@pytest.mark.parametrize("size", [100, ENTRIES // 16, ENTRIES])
@pytest.mark.parametrize(
    ("width", "dtype"),
    [(1, torch.float32), (2, torch.float32), (16, torch.float16), (128, torch.bfloat16)],
    ids=str,
)
def test_scratch_is_bounded(width, dtype, size):
    input, weight = (
        torch.ones(shape, dtype=dtype, device="cuda") for shape in [(ENTRIES, width), (ENTRIES,)]
    )
    ids, gather = (torch.randint(high, [ENTRIES], device="cuda") for high in (size, ENTRIES))
    offsets = torch.searchsorted(ids.sort().values, torch.arange(size + 1, device="cuda"))
    calls = {
        "sum": lambda: g.reduce_by_key(input, ids, size),
        "mean": lambda: g.reduce_by_key(input, ids, size, "mean"),
        "logsumexp": lambda: g.reduce_by_key(input, ids, size, "logsumexp"),
        "gathered": lambda: g.reduce_by_key(input, ids, size, gather=gather, weight=weight),
        "expanded": lambda: g.reduce_by_key(input[:1].expand_as(input), ids, size),
        "argmax": lambda: g.arg_reduce_by_key(input, ids, size),
        "ragged": lambda: g.ragged_reduce(input, offsets, "max", gather=gather, weight=weight),
        "softmax": lambda: g.softmax_by_key(input, ids, size),
        "gather_rows": lambda: g.gather_rows(input, ids),
    }
    allowed = 24 + 0.05 * width * dtype.itemsize
    for method in METHODS["cuda"][0], ("reduce.sorted",):
        with forcing(*method):
            by_entry = {name: scratch_of(call) / ENTRIES for name, call in calls.items()}
        # A softmax also keeps two floats for each column of each group.
        by_entry["softmax"] -= 8 * size * width / ENTRIES
        assert {name: used for name, used in by_entry.items() if used > allowed} == {}, (
            f"{method}: {allowed=}"
        )


class LargestTensor(TorchDispatchMode):
    elements = 0

    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        results = function(*args, **kwargs or {})
        self.elements = max([self.elements, *(result.numel() for result in tensors_in(results))])
        return results


def training_steps(op, entries, width, device):
    input, weight = (
        torch.rand(shape, device=device, requires_grad=True) for shape in [(100, 2, width // 2), (entries, 2)]
    )
    ids, gather = (draw_ids("stray", entries, 100).to(device) for _ in range(2))
    offsets = torch.arange(101, device=device) * (entries // 100)

    def step():
        by_key = g.reduce_by_key(input, ids, 100, op, gather=gather, weight=weight)
        ragged = g.ragged_reduce(input, offsets, op, gather=gather, weight=weight)
        return torch.autograd.grad((by_key + ragged).sum(), [input, weight])

    return step


@pytest.mark.parametrize("op", OPS)
def test_no_tensor_has_a_row_for_each_gathered_entry(op, device):
    with LargestTensor() as largest:
        training_steps(op, 400, 32, device)()
    assert largest.elements == 100 * 32


@pytest.mark.cuda
@pytest.mark.parametrize("op", OPS)
def test_a_training_step_takes_a_fraction_of_the_gathered_rows(op):
    entries, width = 2**16, 256
    assert scratch_of(training_steps(op, entries, width, "cuda")) < entries * width * 4 / 4


def test_a_sum_does_not_keep_its_input_for_the_backward_pass(device):
    input, weight = torch.ones(3, 2, device=device, requires_grad=True), torch.ones(3, device=device)
    messages = input * 2
    means = g.reduce_by_key(messages, [0, 0, 1], 2, "mean", weight=weight)
    messages.zero_()  # Autograd would notice this in a saved tensor.
    assert torch.autograd.grad(means.sum(), input)[0][:, 0].tolist() == [1, 1, 2]
