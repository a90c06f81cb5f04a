"""Routes tokens to experts with `group_by`, in modules that compile whole and replay as CUDA graphs.

Its offsets go as they are to `ragged_sort` in one module, and to torch's grouped product in the other.
"""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn
from torch.utils.benchmark import Timer

import torch_gpuops

Layer = Callable[[Tensor], Tensor]


class InTorch:
    """The same two operators, for comparison."""

    @staticmethod
    def group_by(ids: Tensor, size: int, index_dtype: torch.dtype = torch.int64) -> tuple[Tensor, ...]:
        """It counts by scattering, because `torch.bincount` waits for the device and cannot be captured."""
        ids = ids.flatten()
        counts = ids.new_zeros(size).scatter_add_(0, ids, torch.ones_like(ids))
        results = ids.argsort(stable=True), counts, nn.functional.pad(counts.cumsum(0), (1, 0))
        return tuple(result.to(index_dtype) for result in results)

    @staticmethod
    def ragged_sort(keys: Tensor, offsets: Tensor, descending: bool) -> tuple[Tensor, Tensor]:
        order = keys.argsort(descending=descending, stable=True)
        order = order[torch.bucketize(order, offsets, right=True).argsort(stable=True)]
        return keys[order], order


class MixtureOfExperts(nn.Module):
    """Each token picks two experts. `ops` is `torch_gpuops` or `InTorch`."""

    def __init__(self, width: int, experts: int, ops: Any) -> None:
        super().__init__()
        self.router = nn.Linear(width, experts)
        self.experts = nn.Parameter(torch.randn(experts, width, width) / width**0.5)
        self.ops = ops

    def route(self, tokens: Tensor) -> tuple[Tensor, Tensor]:
        gates, choices = self.router(tokens).softmax(-1).topk(2)
        return gates.flatten(), choices


class WithCapacity(MixtureOfExperts):
    """An expert serves the `capacity` tokens that want it most, so all experts' batches have one shape."""

    def __init__(self, width: int, experts: int, ops: Any, capacity: int) -> None:
        super().__init__(width, experts, ops)
        self.capacity = capacity

    def forward(self, tokens: Tensor) -> Tensor:
        gates, choices = self.route(tokens)
        order, counts, offsets = self.ops.group_by(choices, len(self.experts))
        _, keenest_first = self.ops.ragged_sort(gates.detach()[order], offsets, descending=True)

        seats = torch.arange(self.capacity, device=tokens.device)
        is_taken = seats < counts[:, None]
        picks = order[keenest_first[(offsets[:-1, None] + seats) * is_taken]]  # [experts, capacity]
        owners, weights = picks // 2, gates[picks] * is_taken
        outputs = torch.bmm(tokens[owners], self.experts).relu() * weights[..., None]
        return tokens.index_add(0, owners.flatten(), outputs.flatten(0, 1))


class Dropless(MixtureOfExperts):
    """Every token is served. The grouped product takes bfloat16, and the groups' ends in int32."""

    def forward(self, tokens: Tensor) -> Tensor:
        gates, choices = self.route(tokens)
        picks, _, offsets = self.ops.group_by(choices, len(self.experts), index_dtype=torch.int32)
        owners = picks // 2
        outputs = nn.functional.grouped_mm(
            tokens[owners].bfloat16(), self.experts.bfloat16(), offs=offsets[1:]
        )
        return tokens.index_add(0, owners, outputs.relu() * gates[picks, None])


def can_capture(layer: MixtureOfExperts) -> bool:
    """But for compute capabilities 9 and 10, the grouped product reads its offsets back."""
    if not layer.experts.is_cuda:
        return False
    return not isinstance(layer, Dropless) or torch.cuda.get_device_capability()[0] in (9, 10)


def captured(layer: Layer, example: Tensor) -> Layer:
    tokens, graph = example.clone(), torch.cuda.CUDAGraph()
    layer(tokens)  # Compiling cannot be captured.
    with torch.cuda.graph(graph):
        output = layer(tokens)

    def replay(new_tokens: Tensor) -> Tensor:
        tokens.copy_(new_tokens)
        graph.replay()
        return output

    return replay


def print_times(name: str, layer: MixtureOfExperts, tokens: Tensor, backend: str) -> None:
    ways: dict[str, Layer] = {
        "eager": layer,
        "compiled": torch.compile(layer, fullgraph=True, backend=backend),
    }
    if can_capture(layer):
        ways["CUDA graph"] = captured(ways["compiled"], tokens)
    for way, run in ways.items():
        run(tokens)
        timer = Timer(
            "run(tokens)", globals={"run": run, "tokens": tokens}, num_threads=torch.get_num_threads()
        )
        ms = 1000 * timer.blocked_autorange(min_run_time=0.1).median
        print(f"{name:8}{type(layer).__name__:14}{way:12}{ms:8.3f} ms")


@torch.no_grad()
def main(device: str, count: int = 8192, backend: str = "inductor") -> None:
    tokens = torch.randn(count, 64, device=device)
    for name, ops in {"gpuops": torch_gpuops, "torch": InTorch}.items():
        torch.manual_seed(0)
        for layer in (WithCapacity(64, 64, ops, count // 32), Dropless(64, 64, ops)):
            print_times(name, layer.to(device), tokens, backend)


if __name__ == "__main__":
    main("cuda" if torch.cuda.is_available() else "cpu")
