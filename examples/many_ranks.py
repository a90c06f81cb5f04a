"""Ranks the losses of a data set that is spread over processes, and draws their histogram.

    torchrun --nproc-per-node 2 examples/many_ranks.py

It uses NCCL where each process has a GPU of its own, and otherwise gloo on the CPU.
"""

import os
import sys

import torch
import torch.distributed as dist
from torch.distributed.tensor import DTensor, Shard

import torch_gpuops
import torch_gpuops.distributed

SAMPLES_A_RANK = 100_000
BINS = 8


def join_the_other_ranks() -> torch.device:
    if "LOCAL_RANK" not in os.environ:
        sys.exit("Start this with torchrun, as in `torchrun --nproc-per-node 2 examples/many_ranks.py`.")
    if torch.cuda.device_count() < int(os.environ["LOCAL_WORLD_SIZE"]):
        dist.init_process_group("gloo")
        return torch.device("cpu")
    device = torch.device("cuda", int(os.environ["LOCAL_RANK"]))
    torch.cuda.set_device(device)
    dist.init_process_group("nccl", device_id=device)
    return device


def main() -> None:
    device = join_the_other_ranks()
    rank, ranks = dist.get_rank(), dist.get_world_size()
    # The ranks hold different distributions, so no one of them knows the range.
    generator = torch.Generator().manual_seed(rank)
    losses = (torch.randn(SAMPLES_A_RANK, generator=generator) + 2 * rank + 5).to(device)

    # The operators take DTensors as they are.
    sharded = DTensor.from_local(losses, dist.init_device_mesh(device.type, (ranks,)), [Shard(0)])
    counts = whole(torch_gpuops.histogram(sharded, BINS))
    edges = whole(torch_gpuops.histogram_edges(sharded, BINS))

    # Rank 0 gets the greatest losses of all ranks, and the samples' global numbers.
    ranked, samples = torch_gpuops.distributed.sort(losses, descending=True)

    if rank == 0:
        print(f"{sum(counts)} losses on {ranks} {dist.get_backend()} rank(s)")
        for low, high, count in zip(edges, edges[1:], counts, strict=False):
            print(f"{low:6.2f} to {high:5.2f} {count:7} {'#' * round(40 * count / max(counts))}")
        for loss, sample in zip(ranked[:3].tolist(), samples[:3].tolist(), strict=True):
            print(f"hard sample {sample}, from rank {sample // SAMPLES_A_RANK}: loss {loss:.3f}")
    dist.barrier()  # Or gloo's threads may still be freeing tensors when Python shuts down, and abort.
    dist.destroy_process_group()


def whole(result: torch.Tensor) -> list[float]:
    assert isinstance(result, DTensor)
    return result.full_tensor().tolist()


if __name__ == "__main__":
    main()
