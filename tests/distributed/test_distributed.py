"""DTensors and `torch_gpuops.distributed`, on ranks that the tests start on this machine's loopback."""

import datetime
import multiprocessing.connection
import os
import pickle
import re
import socket
import traceback

import pytest
import torch
import torch.distributed as dist

from tests.distributed import argument_checks, checks, gradient_checks, reduction_checks, selection_checks
from tests.support.processes import ROOT, TIMEOUT_SECONDS, finish, run_script, start_python
from torch_gpuops import distributed

CHECKS = gradient_checks.CHECKS + checks.CHECKS + selection_checks.CHECKS + argument_checks.CHECKS
CHECKS += reduction_checks.CHECKS
LOOPBACK = {"GLOO_SOCKET_IFNAME": "lo", "NCCL_SOCKET_IFNAME": "lo"}


def serve(connection, backend, store, rank, size):
    """A rank. It runs each check that it is sent, and answers with a traceback or with None."""
    os.environ.update(LOOPBACK)
    torch.set_num_threads(1)
    device = "cuda" if backend == "nccl" else "cpu"
    timeout = datetime.timedelta(seconds=TIMEOUT_SECONDS)
    dist.init_process_group(backend, store.as_uri(), timeout, world_size=size, rank=rank)
    while check := connection.recv():
        torch.manual_seed(0)
        try:
            check(device)
            connection.send(None)
        except BaseException:
            connection.send(f"rank {rank}: {traceback.format_exc()}")


class Ranks:
    """Started once for all checks, and again after a failure, which may leave ranks inside a collective."""

    def __init__(self, backend, size, new_folder):
        self._backend, self._size, self._new_folder = backend, size, new_folder
        self._processes, self._connections = [], []

    def run(self, check):
        if not self._processes:
            self._start()
        for connection in self._connections:
            connection.send(check)
        waiting = set(self._connections)
        try:
            while waiting:
                answered = multiprocessing.connection.wait(waiting, TIMEOUT_SECONDS)
                assert answered, "the ranks hang"
                for connection in answered:
                    if failure := connection.recv():
                        pytest.fail(failure, pytrace=False)
                    waiting.remove(connection)
        finally:
            if waiting:
                self.stop()

    def _start(self):
        # A fork server imports torch once for all ranks, but CUDA may not survive the fork.
        context = multiprocessing.get_context("forkserver" if self._backend == "gloo" else "spawn")
        context.set_forkserver_preload([__name__, "torch._dynamo"])
        store = self._new_folder("ranks") / "store"
        for rank in range(self._size):
            ours, theirs = context.Pipe()
            process = context.Process(target=serve, args=(theirs, self._backend, store, rank, self._size))
            process.start()
            theirs.close()
            self._processes.append(process)
            self._connections.append(ours)

    def stop(self):
        for process in self._processes:
            process.kill()
            process.join()
        self._processes, self._connections = [], []


@pytest.fixture(
    scope="module",
    params=[("gloo", 2), ("gloo", 3), pytest.param(("nccl", 1), marks=pytest.mark.cuda)],
    ids=lambda param: f"{param[1]} {param[0]}",
)
def ranks(request, tmp_path_factory):
    started = Ranks(*request.param, tmp_path_factory.mktemp)
    yield started
    started.stop()


@pytest.mark.parametrize("check", CHECKS, ids=lambda check: check.__name__)
def test_on_every_rank(ranks, check):
    ranks.run(check)


@pytest.mark.parametrize("name", distributed.__all__)
def test_a_function_is_pickled_by_its_public_name(name):
    function = getattr(distributed, name)
    assert pickle.dumps(function, 0).split()[:2] == [b"ctorch_gpuops.distributed", name.encode()]
    assert pickle.loads(pickle.dumps(function)) is function


def test_the_dtensor_rules_load_when_dtensor_does():
    """The ranks above import DTensor first. This is the other order."""
    script = """
        import importlib.util, sys, torch, torch_gpuops
        importlib.util.find_spec("torch.distributed.tensor")
        print("torch_gpuops._dispatch.sharding" in sys.modules)
        import torch.distributed as dist
        from torch.distributed.tensor import DTensor, Shard
        dist.init_process_group("gloo", store=dist.HashStore(), rank=0, world_size=1)
        ones = DTensor.from_local(torch.ones(2, 2), dist.init_device_mesh("cpu", (1,)), [Shard(0)])
        print(torch_gpuops.prefix_sum(ones).full_tensor().tolist())
        print(any("torch_gpuops" in type(finder).__module__ for finder in sys.meta_path))
    """
    assert run_script(script, **LOOPBACK).splitlines()[-3:] == ["False", "[[1.0, 2.0], [1.0, 2.0]]", "False"]


def test_the_torchrun_example(device):
    size, hidden = (1, {}) if device == "cuda" else (2, {"CUDA_VISIBLE_DEVICES": ""})
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    torchrun = ["-m", "torch.distributed.run", "--master-addr=127.0.0.1", f"--master-port={port}"]
    path = os.pathsep.join(filter(None, [str(ROOT), os.environ.get("PYTHONPATH")]))
    example = [f"--nproc-per-node={size}", "examples/many_ranks.py"]
    output, _ = finish(start_python(*torchrun, *example, PYTHONPATH=path, **LOOPBACK, **hidden))
    assert f"{size * 100_000} losses on {size} {'nccl' if device == 'cuda' else 'gloo'} rank" in output
    seeded = (torch.Generator().manual_seed(rank) for rank in range(size))
    losses = torch.cat(
        [torch.randn(100_000, generator=own) + 2 * rank + 5 for rank, own in enumerate(seeded)]
    )
    assert list(map(int, re.findall(r"hard sample (\d+)", output))) == losses.topk(3).indices.tolist()
