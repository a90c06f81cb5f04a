"""A program that forks finishes under `accelerate` if it does without it.

torch's 1-D `cumsum`, `topk` and `unique_consecutive` use one thread, and ours use OpenMP's. A child
inherits the record of those threads but not the threads.
"""

import subprocess
import sys

import pytest

PROLOGUE = """
import os, signal, numpy, torch

torch.set_num_threads(2)
x = torch.from_numpy(numpy.arange(2**21) // 3)  # torch would start its threads for this.


def turn_on():
    import torch_gpuops

    global handle
    handle = torch_gpuops.accelerate("cpu", only=["cumsum", "topk", "unique_consecutive"], thresholds=False)


def serial_in_torch():
    sums, top, runs = x.cumsum(0).numpy(), x.topk(1).values.numpy(), x.unique_consecutive().numpy()
    assert (sums == x.numpy().cumsum()).all() and top[0] == runs[-1] == len(runs) - 1
    assert all(served for served, _ in handle.report().values())


def parallel_in_torch():
    assert (x * 2).numpy()[-1] == 2 * x.numpy()[-1]


def in_child(*steps):
    if (child := os.fork()) == 0:
        signal.alarm(100)  # A child that hangs must not outlive the test.
        for step in steps:
            step()
        os._exit(0)
    assert os.waitpid(child, 0)[1] == 0
"""

PROGRAMS = {
    "torch's threads, then ours in the child": "turn_on(); parallel_in_torch(); in_child(serial_in_torch)",
    "our threads, then torch's in the child": "turn_on(); serial_in_torch(); in_child(parallel_in_torch)",
    "our threads, undone": "turn_on(); serial_in_torch(); handle.undo(); in_child(parallel_in_torch)",
    "turned on in the child, which forks too": (
        "parallel_in_torch(); in_child(turn_on, serial_in_torch, lambda: in_child(serial_in_torch))"
    ),
}


@pytest.fixture(scope="module")
def built():
    """The children's alarm would not leave time for a build."""
    subprocess.run([sys.executable, "-c", PROLOGUE + "turn_on(); serial_in_torch()"], check=True)


@pytest.mark.parametrize("program", PROGRAMS.values(), ids=PROGRAMS)
def test_both_sides_of_a_fork_finish(built, program):
    subprocess.run([sys.executable, "-c", f"{PROLOGUE}{program}; parallel_in_torch()"], check=True)
