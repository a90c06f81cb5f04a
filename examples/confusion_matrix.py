"""Scores a segmentation with one call a batch. Unlabelled pixels need no mask: ids out of range are dropped.

The task is a toy one: to tell a photo's brightness classes from a noisy copy of it.
"""

import skimage.data
import torch
from torch import Tensor

import torch_gpuops

CLASSES = ("black", "dark", "light", "white")
IGNORE = 255


def labels_of(image: Tensor) -> Tensor:
    """As in Pascal VOC, the pixels on the border between two classes are left unlabelled."""
    classes = (image // 64).float()[None]
    highest, lowest = (sign * torch.max_pool2d(sign * classes, 3, 1, 1) for sign in (1, -1))
    return classes.masked_fill(highest != lowest, IGNORE)[0].byte()


def predict(image: Tensor, count: int) -> Tensor:
    noisy = image + 16 * torch.randn(count, *image.shape, device=image.device)
    return (noisy.clamp(0, 255) // 64).byte()


def confusion_matrix(labels: Tensor, predictions: Tensor) -> Tensor:
    """True classes down, and predicted ones across."""
    return torch_gpuops.bincount2d(labels.expand_as(predictions), predictions, len(CLASSES))


def intersection_over_union(matrix: Tensor) -> Tensor:
    return matrix.diagonal() / (matrix.sum(0) + matrix.sum(1) - matrix.diagonal())


def main(device: str) -> None:
    torch.manual_seed(0)
    image = torch.from_numpy(skimage.data.camera()).to(device)
    labels = labels_of(image)
    matrix = torch.zeros(len(CLASSES), len(CLASSES), dtype=torch.int64, device=device)
    for _ in range(4):
        matrix += confusion_matrix(labels, predict(image, 8))

    print(f"{'':6}" + "".join(f"{name:>12}" for name in (*CLASSES, "IoU")))
    for name, counts, score in zip(CLASSES, matrix.tolist(), intersection_over_union(matrix), strict=True):
        print(f"{name:6}" + "".join(f"{count:12,}" for count in counts) + f"{score:12.3f}")
    print(f"{(labels == IGNORE).float().mean():.1%} of the pixels were ignored")


if __name__ == "__main__":
    main("cuda" if torch.cuda.is_available() else "cpu")
