"""Whole evaluations with torchmetrics, which by default validates every batch."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from .parts import smooth_noise
from .program import Size, Step, program

_TOLERANCE = 1e-3  # No matrix is multiplied, so only sums are rounded differently.


def _evaluation(metrics: list[Any], batches: Sequence[tuple[Tensor, ...]]) -> Step:
    from torchmetrics import MetricCollection

    collection = MetricCollection(metrics).to(torch.get_default_device())

    def run() -> dict[str, float]:
        collection.reset()
        for batch in batches:
            collection.update(*batch)
        return {name: float(value) for name, value in collection.compute().items()}

    return Step(run)


# torch adds millions of scores in float32, one at a time. That puts its calibration error 1% off float64's.
@program("AUROC, average precision and calibration of 4.6 million clicks", "torchmetrics", tolerance=0.03)
def metrics_clicks(size: Size) -> Step:
    from torchmetrics.classification import BinaryAUROC, BinaryAveragePrecision, BinaryCalibrationError

    chances = (torch.randn(size(4_584_062, 100_000)) * 1.3 - 1.4).sigmoid()
    clicks = chances.bernoulli().long()
    batches = list(zip(chances.split(65_536), clicks.split(65_536), strict=True))
    return _evaluation([BinaryAUROC(), BinaryAveragePrecision(), BinaryCalibrationError()], batches)


@program("mean IoU and accuracy of 16 Cityscapes frames, from their logits", "torchmetrics", _TOLERANCE)
def metrics_segmentation(size: Size) -> Step:
    from torchmetrics.classification import MulticlassAccuracy, MulticlassJaccardIndex

    (height, width), classes, void = size((1024, 2048), (64, 128)), 19, 255
    rarity = 0.6 * torch.arange(1, classes + 1).log().view(classes, 1, 1)

    def two_frames() -> tuple[Tensor, Tensor]:
        scene = smooth_noise(2, classes, height, width, height // 8) - rarity
        is_void = smooth_noise(2, 1, height, width, height // 8)[:, 0] > 0.8
        logits = scene + 0.2 * smooth_noise(2, classes, height, width, 16)
        return logits, scene.argmax(1).masked_fill(is_void, void)

    metrics = [metric(classes, ignore_index=void) for metric in (MulticlassJaccardIndex, MulticlassAccuracy)]
    return _evaluation(metrics, [two_frames() for _ in range(8)])


@program("nDCG at 10 of TREC's 97 queries, with 1,000 candidates each", "torchmetrics", _TOLERANCE)
def metrics_retrieval(size: Size) -> Step:
    from torchmetrics.retrieval import RetrievalNormalizedDCG

    query = torch.arange(size(97, 5)).repeat_interleave(1000)
    scores = torch.randn(len(query))
    relevance = (scores + torch.randn_like(scores) - 1).clamp(0, 3).long()
    return _evaluation([RetrievalNormalizedDCG(top_k=10)], [(scores, relevance, query)])
