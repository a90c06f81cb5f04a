"""A small check for each method of the family `nms`. See `tests/support/methods.py`."""

import torch

from tests.support.boxes import check_nms, clustered, whole
from tests.support.methods import CUDA, forced


@forced(CUDA, "nms.counted", "nms.sorted")
def ordering_boxes(device):
    for boxes in (whole(1), whole(70).double(), clustered(1500)):
        scores = torch.randint(50, [len(boxes)]).float()
        for groups in (None, torch.randint(-2, 3, [len(boxes)])):
            check_nms(device, boxes, scores, 0.5, groups)
