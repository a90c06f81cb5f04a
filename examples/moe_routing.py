"""Routes tokens to experts with `group_by`, in a module that compiles whole and replays as a CUDA graph."""

from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.utils.benchmark import Timer

import torch_gpuops

GroupBy = Callable[[Tensor, int], tuple[Tensor, Tensor, Tensor]]
Layer = Callable[[Tensor], Tensor]


def group_by_in_torch(ids: Tensor, size: int) -> tuple[Tensor, Tensor, Tensor]:
    """It counts by scattering, because `torch.bincount` waits for the device and so cannot be captured."""
    ids = ids.flatten()
    counts = ids.new_zeros(size).scatter_add_(0, ids, torch.ones_like(ids))
    return ids.argsort(stable=True), counts, nn.functional.pad(counts.cumsum(0), (1, 0))


class MixtureOfExperts(nn.Module):
    """Each token picks two experts. An expert serves its first `capacity` tokens, so shapes are static."""

    def __init__(self, width: int, experts: int, capacity: int, group_by: GroupBy) -> None:
        super().__init__()
        self.router = nn.Linear(width, experts)
        self.experts = nn.Parameter(torch.randn(experts, width, width) / width**0.5)
        self.capacity, self.group_by = capacity, group_by

    def forward(self, tokens: Tensor) -> Tensor:
        gates, choices = self.router(tokens).softmax(-1).topk(2)
        order, counts, offsets = self.group_by(choices, len(self.experts))

        seats = torch.arange(self.capacity, device=tokens.device)
        is_taken = seats < counts[:, None]
        picks = order[(offsets[:-1, None] + seats) * is_taken]  # [experts, capacity]
        owners, weights = picks // 2, gates.flatten()[picks] * is_taken
        outputs = torch.bmm(tokens[owners], self.experts).relu() * weights[..., None]
        return tokens.index_add(0, owners.flatten(), outputs.flatten(0, 1))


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


@torch.no_grad()
def main(device: str, count: int = 8192, backend: str = "inductor") -> None:
    tokens = torch.randn(count, 64, device=device)
    for name, group_by in {"gpuops": torch_gpuops.group_by, "torch": group_by_in_torch}.items():
        torch.manual_seed(0)
        layer = MixtureOfExperts(64, 64, count // 16, group_by).to(device)
        ways: dict[str, Layer] = {
            "eager": layer,
            "compiled": torch.compile(layer, fullgraph=True, backend=backend),
        }
        if device == "cuda":
            ways["CUDA graph"] = captured(ways["compiled"], tokens)
        for way, run in ways.items():
            run(tokens)
            timer = Timer(
                "run(tokens)", globals={"run": run, "tokens": tokens}, num_threads=torch.get_num_threads()
            )
            print(f"{name:8}{way:12}{1000 * timer.blocked_autorange(min_run_time=0.1).median:8.3f} ms")


if __name__ == "__main__":
    main("cuda" if torch.cuda.is_available() else "cpu")
