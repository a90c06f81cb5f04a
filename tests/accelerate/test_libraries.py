"""Other people's code, unchanged, gives the same results under `accelerate`, and reaches our kernels."""

import torch
from torchvision.models.detection.roi_heads import RoIHeads
from torchvision.models.detection.rpn import RegionProposalNetwork

from tests.support.accelerate import check


def served(report):
    return {function for function, (served, _) in report.items() if served}


def random_boxes(*shape, device):
    corners = 200 * torch.rand(*shape, 2, device=device)
    return torch.cat([corners, corners + 1 + 50 * torch.rand_like(corners)], -1)


def test_sampling_in_transformers(device):
    from transformers import TopKLogitsWarper, TopPLogitsWarper, TypicalLogitsWarper

    # In float64, no running sum is within rounding of the threshold.
    logits = 3 * torch.randn(4, 20_000, dtype=torch.float64, device=device)
    for warper, functions in [
        (TopKLogitsWarper(50), {"topk"}),
        (TopPLogitsWarper(0.9), {"sort", "cumsum"}),
        (TypicalLogitsWarper(0.8), {"sort", "cumsum"}),
    ]:
        assert served(check(device, lambda warper=warper: warper(None, logits))) >= functions


def test_proposals_in_torchvision(device):
    counts = {"training": 200, "testing": 200}
    network = RegionProposalNetwork(None, None, 0.7, 0.3, 256, 0.5, counts, counts, 0.7)
    boxes, scores = random_boxes(2, 3000, device=device), torch.randn(6000, 1, device=device)
    report = check(device, lambda: network.filter_proposals(boxes, scores, [(256, 256)] * 2, [2000, 1000]))
    assert served(report) >= {"topk", "nonzero", "nms"}


def test_detections_in_torchvision(device):
    heads = RoIHeads(None, None, None, 0.5, 0.5, 512, 0.25, None, 0.05, 0.5, 100)
    proposals = list(random_boxes(2, 300, device=device))
    logits, offsets = torch.randn(600, 11, device=device), torch.randn(600, 44, device=device)
    report = check(device, lambda: heads.postprocess_detections(logits, offsets, proposals, [(256, 256)] * 2))
    assert served(report) >= {"nonzero", "nms"}


def test_sparse_tensors(device):
    indices, values = torch.randint(60, [2, 5000], device=device), torch.randint(9, [5000], device=device)

    def coalesce():
        sparse = torch.sparse_coo_tensor(indices, values, check_invariants=True).coalesce()
        return sparse.indices(), sparse.values(), sparse.to_dense().to_sparse().indices()

    # On CUDA, coalesce has a sort of its own.
    assert served(check(device, coalesce)) >= ({"nonzero", "sort"} if device == "cpu" else {"nonzero"})
