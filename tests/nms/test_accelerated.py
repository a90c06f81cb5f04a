"""torchvision's `nms` and `batched_nms` under `accelerate`."""

from math import nan

import pytest
import torch
from torchvision.ops import batched_nms, nms

from tests.support.accelerate import check
from tests.support.boxes import KINDS, scattered, whole
from tests.support.processes import run_script


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("dtype", [torch.float32, torch.float64], ids=str)
def test_the_same_boxes_are_kept(kind, dtype, device):
    boxes, scores = KINDS[kind](500).to(device, dtype), torch.randint(99, [500]).to(device, dtype)
    scores[::50] = nan
    assert check(device, lambda: [nms(boxes, scores, t) for t in (-1, 0.3, 0.5, 0.7)]) == {"nms": (4, 0)}


def test_batched_nms_is_served(device):
    boxes, scores, classes = scattered(600), torch.rand(600), torch.randint(5, [600])
    arguments = [x.to(device) for x in (boxes, scores, classes)]
    assert check(device, lambda: batched_nms(*arguments, 0.5))["nms"] == (1, 0)


def test_columns_of_a_prediction_that_needs_a_gradient(device):
    rows = torch.cat([scattered(99), torch.rand(99, 2)], 1).to(device).requires_grad_()
    assert check(device, lambda: nms(rows[:, :4], rows[:, 4], 0.4)) == {"nms": (1, 0)}


def test_autocast_widens_half_floats_first(device):
    boxes, scores = scattered(99).to(device).half(), torch.rand(99, device=device).half()
    with torch.autocast(device, torch.float16):
        assert check(device, lambda: nms(boxes, scores, 0.4)) == {"nms": (1, 0)}


def test_what_torchvision_refuses_or_rounds_otherwise_is_left_to_it(device):
    boxes, scores = whole(40).to(device), torch.rand(40, device=device)
    for arguments in [
        (boxes.half(), scores.half(), 0.5),
        (boxes.long(), scores, 0.5),
        (boxes[:, :3], scores, 0.5),
        (boxes[0], scores, 0.5),
        (boxes, scores[1:], 0.5),
        (boxes, scores[:, None], 0.5),
        (boxes[:0], scores[:0], 0.5),
        (boxes, scores, nan),
    ]:
        assert check(device, lambda arguments=arguments: nms(*arguments))["nms"] == (0, 1)
    served_and_left = check(device, lambda: nms(boxes, scores.double(), 0.5))["nms"]
    assert served_and_left == ((1, 0) if device == "cuda" else (0, 1))


def test_torchvision_is_not_imported_and_may_come_later():
    script = """
        import sys, torch, torch_gpuops
        handle = torch_gpuops.accelerate("cpu")
        assert "torchvision" not in sys.modules and not hasattr(torch.ops.torchvision, "nms")
        from torchvision.ops import nms
        print(nms(torch.tensor([[0.0, 0, 4, 4]] * 2), torch.tensor([1.0, 2]), 0.5).tolist())
        print(*handle.report()["nms"])
    """
    assert run_script(script).split() == ["[1]", "1", "0"]
