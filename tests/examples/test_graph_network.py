"""The graph network equals one in plain torch, learns, and repeats its bits."""

import re

import torch

from examples import graph_network
from tests.support.contracts import deterministic


def test_the_network_equals_one_on_a_dense_adjacency_matrix(device):
    graph, network = graph_network.random_graph(40, device), graph_network.Network().to(device)
    edges = torch.bincount(graph.targets * 40 + graph.sources, minlength=1600).view(40, 40).float()
    hidden = (edges @ network.embed(graph.features) / edges.sum(1, keepdim=True)).relu()
    sending, receiving = network.score(hidden).chunk(2, 1)
    attention = (
        torch.nn.functional.leaky_relu(sending + receiving[:, None], 0.2) + edges.log()[..., None]
    ).softmax(1)
    messages = torch.einsum("tsh,shc->thc", attention, hidden.view(40, graph_network.HEADS, -1))
    torch.testing.assert_close(network(graph), network.classify(messages.flatten(1)))


def test_two_runs_learn_the_same_bits(device, capsys, monkeypatch):
    monkeypatch.setenv("CUBLAS_WORKSPACE_CONFIG", ":4096:8")
    with deterministic():
        graph_network.main(device, nodes=2_000, steps=25)
    output = capsys.readouterr().out
    alone, first, second = map(float, re.findall(r"accuracy ([\d.]+)", output))
    assert alone + 0.3 < first == second
    one, other = re.findall(r"parameters (\w+)", output)
    assert one == other
