"""Trains a small graph network twice in deterministic mode, and gets the same bits.

A node's features say little about its community, but most of its neighbours share that. The first layer
averages over the neighbours, and the second attends to them. Neither stores a row of features for each edge.
"""

import hashlib
import os
from typing import NamedTuple

import torch
from torch import Tensor, nn

import torch_gpuops

COMMUNITIES, FEATURES, HEADS, CHANNELS = 4, 16, 4, 8


class Graph(NamedTuple):
    features: Tensor
    sources: Tensor
    targets: Tensor
    labels: Tensor


def random_graph(nodes: int, device: str) -> Graph:
    """Node i is in community i % COMMUNITIES. The first nodes are hubs, which many edges start from."""
    labels, targets = torch.arange(nodes) % COMMUNITIES, torch.arange(nodes).repeat(12)
    communities = labels[targets].where(
        torch.rand(len(targets)) < 0.7, torch.randint(COMMUNITIES, targets.shape)
    )
    sources = (torch.rand(len(targets)) ** 2 * (nodes // COMMUNITIES)).long() * COMMUNITIES + communities
    features = torch.randn(nodes, FEATURES) + 0.7 * torch.eye(FEATURES)[labels]
    return Graph(*(tensor.to(device) for tensor in (features, sources, targets, labels)))


class Network(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.embed = nn.Linear(FEATURES, HEADS * CHANNELS)
        self.score = nn.Linear(HEADS * CHANNELS, 2 * HEADS)
        self.classify = nn.Linear(HEADS * CHANNELS, COMMUNITIES)

    def forward(self, graph: Graph) -> Tensor:
        features, sources, targets, _ = graph
        nodes = len(features)
        hidden = torch_gpuops.reduce_by_key(
            self.embed(features), targets, nodes, "mean", gather=sources
        ).relu()

        sending, receiving = self.score(hidden).chunk(2, 1)
        scores = torch_gpuops.gather_rows(sending, sources) + torch_gpuops.gather_rows(receiving, targets)
        attention = torch_gpuops.softmax_by_key(nn.functional.leaky_relu(scores, 0.2), targets, nodes)
        heads = hidden.view(nodes, HEADS, CHANNELS)
        messages = torch_gpuops.reduce_by_key(heads, targets, nodes, gather=sources, weight=attention)
        return self.classify(messages.flatten(1))


def train(graph: Graph, steps: int) -> tuple[float, str]:
    """Learns from half of the nodes. Returns the accuracy on the others, and a hash of the parameters."""
    torch.manual_seed(0)
    network, half = Network().to(graph.features.device), len(graph.labels) // 2
    optimizer = torch.optim.Adam(network.parameters(), 0.02)
    expected = nn.functional.one_hot(graph.labels[:half]).float()
    for _ in range(steps):
        optimizer.zero_grad()
        nn.functional.cross_entropy(network(graph)[:half], expected).backward()
        optimizer.step()
    accuracy = (network(graph).argmax(1) == graph.labels)[half:].float().mean().item()
    parameters = nn.utils.parameters_to_vector(network.parameters()).detach().cpu()
    return accuracy, hashlib.sha256(parameters.numpy().tobytes()).hexdigest()[:16]


def main(device: str, nodes: int = 20_000, steps: int = 40) -> None:
    torch.manual_seed(0)
    graph = random_graph(nodes, device)
    alone = (graph.features[:, :COMMUNITIES].argmax(1) == graph.labels).float().mean()
    print(f"{nodes:,} nodes and {len(graph.sources):,} edges on {device}")
    print(f"by a node's own features: accuracy {alone:.3f}")
    for run in (1, 2):
        accuracy, parameters = train(graph, steps)
        print(f"run {run}: accuracy {accuracy:.3f}, parameters {parameters}")


if __name__ == "__main__":
    os.environ.setdefault("CUBLAS_WORKSPACE_CONFIG", ":4096:8")  # Deterministic mode may ask for it.
    torch.use_deterministic_algorithms(True)
    main("cuda" if torch.cuda.is_available() else "cpu")
