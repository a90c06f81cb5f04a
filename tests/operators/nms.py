"""The table's entry for `torch_gpuops.ops.nms`."""

from math import nan

import torch

from tests.operators.entry import Entry, quarters, zeros


def detections(side):
    """Whole coordinates and a threshold of 1/2 leave no rounding in which the two devices could differ."""
    count = 30 * side
    corners = torch.randint(side, (count, 2))
    boxes = torch.cat([corners, corners + torch.randint(1, 9, (count, 2))], 1)
    return {"boxes": boxes.float(), "scores": quarters(count), "iou_threshold": 0.5}


ENTRIES = [
    Entry(
        "nms",
        samples={
            "exact": lambda n: {**detections(n), "size": None},
            "groups": lambda n: {**detections(n), "groups": torch.randint(-1, 3, [30 * n]), "size": 30 * n},
        },
        bad_arguments=[
            ("boxes", [zeros(300), zeros(300, 5), zeros(1, 300, 4)], r"\[n, 4\]"),
            ("boxes", [zeros(2**31, 4)], "at most 2147483647 rows"),
            ("scores", [zeros(299), zeros(300, 1)], r"\[300\]"),
            ("groups", [zeros(301, dtype=torch.int64)], r"\[300\]"),
            ("groups", [zeros(300)], "an integer type"),
            ("iou_threshold", [nan], "a number"),
            ("size", [-1], "at least 0"),
        ],
        without_gradient=("boxes", "scores"),
    )
]
