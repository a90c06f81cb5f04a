"""Recommenders, whose work is mostly in their embedding tables."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from .parts import mlp, zipf
from .program import Size, Step, program, training

# The number of values of each categorical feature in Criteo's Kaggle data.
_CRITEO_CARDINALITIES = (
    *(1460, 583, 10_131_227, 2_202_608, 305, 24, 12_517, 633, 3, 93_145, 5683, 8_351_593, 3194),
    *(27, 14_992, 5_461_306, 10, 5652, 2173, 4, 7_046_547, 18, 15, 286_181, 105, 142_572),
)


@program("train DLRM on Criteo's 26 tables with sparse SGD, in batches of 8,192")
def dlrm(size: Size) -> Step:
    batch = size(8192, 64)
    tables = [
        nn.EmbeddingBag(size(values, min(values, 1000)), 64, mode="sum", sparse=True)
        for values in _CRITEO_CARDINALITIES
    ]
    categories = [zipf(table.num_embeddings, batch, exponent=1.05) for table in tables]
    offsets = torch.arange(batch)
    first, second = torch.tril_indices(27, 27, -1)
    bottom, top = mlp(13, 512, 256, 64), mlp(64 + len(first), 512, 512, 256, 1)
    numbers, clicks = torch.randn(batch, 13), (torch.rand(batch, 1) < 0.26).float()

    def loss() -> Tensor:
        dense = bottom(numbers)
        embedded = [table(ids, offsets) for table, ids in zip(tables, categories, strict=True)]
        features = torch.stack([dense, *embedded], 1)
        interactions = (features @ features.mT)[:, first, second]
        return functional.binary_cross_entropy_with_logits(top(torch.cat([dense, interactions], 1)), clicks)

    return training([*tables, bottom, top], loss, torch.optim.SGD)


@program("train a two-tower retriever on MovieLens-25M: 8,192 histories of 50 films")
def two_tower(size: Size) -> Step:
    users, films, batch = size((162_541, 62_423, 8192), (1000, 500, 64))
    user_table, film_table = nn.Embedding(users, 128), nn.Embedding(films, 128)
    user_tower, film_tower = mlp(256, 512, 128), mlp(128, 512, 128)
    user = zipf(users, batch, exponent=0.5)
    watched = zipf(films, batch, 51, exponent=0.7)
    own_film = torch.arange(batch)  # The other films of the batch are the negatives.

    def loss() -> Tensor:
        queries = user_tower(torch.cat([user_table(user), film_table(watched[:, :-1]).mean(1)], 1))
        candidates = film_tower(film_table(watched[:, -1]))
        cosines = functional.normalize(queries) @ functional.normalize(candidates).T
        return functional.cross_entropy(cosines * 20, own_film)

    return training([user_table, film_table, user_tower, film_tower], loss)


class _AmazonBook:
    """The graph of who bought what. Books are numbered after users."""

    def __init__(self, size: Size) -> None:
        self.users, self.books, count = size((52_643, 91_599, 2_380_730), (200, 600, 3000))
        buyers, bought = zipf(self.users, count, exponent=0.6), zipf(self.books, count, exponent=0.45)
        self.purchases = torch.stack([buyers, bought + self.users])
        self.edges = torch.cat([self.purchases, self.purchases.flip(0)], 1)


@program("train LightGCN on Amazon-Book's 2.4 million purchases", "torch_geometric")
def lightgcn(size: Size) -> Step:
    from torch_geometric.nn import LightGCN

    shop, batch = _AmazonBook(size), size(8192, 64)
    purchases, nodes = shop.purchases, shop.users + shop.books
    model = LightGCN(nodes, 64, num_layers=2)

    def loss() -> Tensor:
        real = purchases[:, torch.randint(purchases.size(1), (batch,), device=purchases.device)]
        invented = torch.stack([real[0], torch.randint_like(real[1], shop.users, nodes)])
        pairs = torch.cat([real, invented], 1)
        return model.recommendation_loss(*model(shop.edges, pairs).chunk(2), node_id=pairs.unique())

    return training([model], loss)


@program("evaluate LightGCN: the top 20 of 91,599 books for 52,643 users", "torch_geometric")
def lightgcn_ranking(size: Size) -> Step:
    from torch_geometric.nn import LightGCN

    shop, batch = _AmazonBook(size), size(8192, 64)
    users, seen, count = shop.users, shop.purchases, shop.purchases.size(1) // 4
    unseen = torch.stack([zipf(users, count, exponent=0.6), zipf(shop.books, count)])
    model = LightGCN(users + shop.books, 64, num_layers=2)

    @torch.no_grad()
    def precision() -> float:
        embeddings, hits = model.get_embedding(shop.edges), 0.0
        for start in range(0, users, batch):
            end = min(start + batch, users)
            scores = embeddings[start:end] @ embeddings[users:].T
            in_batch = (seen[0] >= start) & (seen[0] < end)
            scores[seen[0, in_batch] - start, seen[1, in_batch] - users] = -torch.inf
            is_relevant = torch.zeros_like(scores, dtype=torch.bool)
            in_batch = (unseen[0] >= start) & (unseen[0] < end)
            is_relevant[unseen[0, in_batch] - start, unseen[1, in_batch]] = True
            hits += float(is_relevant.gather(1, scores.topk(20).indices).sum())
        return hits / (20 * users)

    return Step(precision)
