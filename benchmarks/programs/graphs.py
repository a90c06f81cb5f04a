"""Networks on graphs, point clouds and atoms, with PyTorch Geometric."""

import itertools

import torch
from torch import Tensor, nn
from torch.nn import functional

from .parts import zipf
from .program import Size, Step, program, training


def _power_law_edges(nodes: int, edges: int, source_exponent: float, target_exponent: float) -> Tensor:
    return torch.stack([zipf(nodes, edges, exponent=one) for one in (source_exponent, target_exponent)])


def _training_on_arxiv(model: nn.Module, size: Size) -> Step:
    """The whole graph is one batch. As in ogbn-arxiv, its most cited paper has about 13,000 citations."""
    from torch_geometric.utils import to_undirected

    nodes, citations = size((169_343, 1_166_243), (500, 3_000))
    edges = to_undirected(_power_law_edges(nodes, citations, 0.4, 0.73), num_nodes=nodes)
    features, labels = torch.randn(nodes, 128), zipf(40, nodes)
    labelled = (torch.rand(nodes) < 0.54).nonzero().squeeze(1)
    return training(
        [model], lambda: functional.cross_entropy(model(features, edges)[labelled], labels[labelled])
    )


@program("train OGB's GCN on ogbn-arxiv: 169,343 nodes, 1.2 million edges", "torch_geometric")
def gcn(size: Size) -> Step:
    from torch_geometric.nn import GCN

    return _training_on_arxiv(GCN(128, 256, 3, 40, dropout=0.5, norm="batch_norm", cached=True), size)


@program("train a GAT with 4 heads on ogbn-arxiv", "torch_geometric")
def gat(size: Size) -> Step:
    from torch_geometric.nn import GAT

    return _training_on_arxiv(GAT(128, 256, 3, 40, heads=4, dropout=0.5, norm="batch_norm"), size)


def _molecules(count: int) -> tuple[Tensor, Tensor]:
    """Returns the bonds, and each atom's molecule. A bond joins atoms that are up to 8 apart in number."""
    from torch_geometric.utils import to_undirected

    molecule = torch.arange(count).repeat_interleave(torch.randint(13, 40, (count,)))
    first = torch.randint(len(molecule) - 8, (int(len(molecule) * 1.4),))
    second = first + torch.randint_like(first, 1, 9)
    return to_undirected(torch.stack([first, second])[:, molecule[first] == molecule[second]]), molecule


@program("train OGB's GIN on 256 molecules of about 26 atoms", "torch_geometric", tolerance=0.1)
def gin_molecules(size: Size) -> Step:
    from torch_geometric.nn import GIN, global_mean_pool

    count = size(256, 8)
    bonds, molecule = _molecules(count)
    tables = [nn.Embedding(values, 300) for values in (119, 5, 12, 12, 10, 6, 6, 2, 2)]
    properties = [zipf(table.num_embeddings, len(molecule), exponent=2.0) for table in tables]
    network, head = GIN(300, 300, 5, norm="batch_norm"), nn.Linear(300, 1)
    targets = torch.randn(count, 1)

    def loss() -> Tensor:
        atoms = sum(table(ids) for table, ids in zip(tables, properties, strict=True))
        return functional.l1_loss(head(global_mean_pool(network(atoms, bonds), molecule)), targets)

    return training([*tables, network, head], loss)


# With TF32, a point's neighbours change with the rounding of the layer before. In torch alone, reversing the
# order of the same neighbours moves the gradients by a quarter.
@program("train DGCNN on 32 clouds of 1,024 points, with 20 neighbours", "torch_geometric", tolerance=0.5)
def dgcnn(size: Size) -> Step:
    from torch_geometric.nn import MLP, EdgeConv, global_max_pool

    (clouds, points), k = size((32, 1024), (2, 64)), 20
    convolutions = [
        EdgeConv(MLP([2 * inputs, outputs], plain_last=False), aggr="max")
        for inputs, outputs in itertools.pairwise((3, 64, 64, 128, 256))
    ]
    mixer, head = MLP([512, 1024], plain_last=False), MLP([1024, 512, 256, 40], dropout=0.5)
    positions = functional.normalize(torch.randn(clouds * points, 3)) * torch.tensor([1.0, 0.6, 0.3])
    cloud, labels = torch.arange(clouds).repeat_interleave(points), torch.randint(40, (clouds,))
    centres = torch.arange(clouds * points).repeat_interleave(k)
    first_points = torch.arange(clouds).view(-1, 1, 1) * points

    def loss() -> Tensor:
        layers = [positions]
        for convolution in convolutions:
            by_cloud = layers[-1].detach().view(clouds, points, -1)
            nearest = torch.cdist(by_cloud, by_cloud).topk(k, largest=False).indices + first_points
            layers.append(convolution(layers[-1], torch.stack([nearest.flatten(), centres])))
        pooled = global_max_pool(mixer(torch.cat(layers[1:], 1)), cloud)
        return functional.cross_entropy(head(pooled), labels)

    return training([*convolutions, mixer, head], loss)


@program("clean ogbn-products' 62 million edges, and cut out 8% of its nodes", "torch_geometric", tolerance=0)
def graph_preprocessing(size: Size) -> Step:
    from torch_geometric import utils

    nodes, count = size((2_449_029, 61_859_140), (5_000, 100_000))
    raw_edges, is_kept = _power_law_edges(nodes, count, 0.5, 0.5), torch.rand(nodes) < 0.08

    def run() -> tuple[Tensor, Tensor]:
        edges = utils.to_undirected(utils.remove_self_loops(raw_edges)[0], num_nodes=nodes)
        kept_edges, _ = utils.subgraph(is_kept, edges, relabel_nodes=True, num_nodes=nodes)
        return utils.degree(edges[1], nodes), kept_edges

    return Step(run)


@program("train SchNet on the energies and forces of 64 systems of 78 atoms", "torch_geometric")
def schnet_forces(size: Size) -> Step:
    """As in OC20, an atom has about 35 neighbours, which the data loader has already found."""
    from torch_geometric.nn import SchNet

    (systems, atoms), cutoff = size((64, 78), (2, 12)), 6.0
    coordinates = torch.rand(systems, atoms, 3) * 9.6
    is_near = (torch.cdist(coordinates, coordinates) < cutoff) & ~torch.eye(atoms, dtype=torch.bool)
    system_of_pair, target, source = is_near.nonzero().T
    pairs = torch.stack([source, target]) + system_of_pair * atoms

    def pairs_and_distances(positions: Tensor, _system: Tensor) -> tuple[Tensor, Tensor]:
        return pairs, (positions[pairs[0]] - positions[pairs[1]]).norm(dim=-1)

    model = SchNet(256, 128, 6, cutoff=cutoff, interaction_graph=pairs_and_distances)
    elements, system = zipf(56, systems * atoms) + 1, torch.arange(systems).repeat_interleave(atoms)
    energies, forces = torch.randn(systems, 1), torch.randn(systems * atoms, 3)

    def loss() -> Tensor:
        positions = coordinates.flatten(0, 1).requires_grad_()
        predicted = model(elements, positions, system)
        (slopes,) = torch.autograd.grad(predicted.sum(), positions, create_graph=True)
        return functional.l1_loss(predicted, energies) + 100 * functional.l1_loss(-slopes, forces)

    return training([model], loss)
