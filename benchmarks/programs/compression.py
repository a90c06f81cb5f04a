"""Quantising and pruning a ResNet-50, with torch's own tools."""

import itertools

import torch
from torch import Tensor, nn

from .parts import calibrate_batch_norms, photos
from .program import Size, Step, program


@program("calibrate ResNet-50's histogram observers on 64 images", "torchvision", tolerance=0.01)
def ptq_calibration(size: Size) -> Step:
    from torch.ao import quantization
    from torchvision.models.quantization import resnet50

    batch, side = size((64, 224), (2, 64))
    model = resnet50()
    batches = [photos(batch, side, side) for _ in range(4)]
    calibrate_batch_norms(model, batches[0])
    model.fuse_model()
    model.qconfig = quantization.get_default_qconfig("x86")
    observed = quantization.prepare(model).to(torch.get_default_device())
    loader = itertools.cycle(batches)

    def rewind() -> None:
        nonlocal loader
        loader = itertools.cycle(batches)

    @torch.no_grad()
    def run() -> Tensor:
        return observed(next(loader))

    def histograms(_logits: Tensor) -> list[Tensor]:
        return [buffer.clone() for name, buffer in observed.named_buffers() if name.endswith("histogram")]

    return Step(run, [observed], rewind, histograms)


@program("prune the smallest 20% of ResNet-50's 25.5 million weights", "torchvision", tolerance=0.02)
def global_pruning(size: Size) -> Step:
    from torch.nn.utils import prune
    from torchvision.models import resnet50

    layers = [one for one in resnet50().modules() if isinstance(one, nn.Conv2d | nn.Linear)]
    layers = size(layers, layers[:8])
    originals = [layer.weight.detach().clone() for layer in layers]

    def run() -> list[Tensor]:
        prune.global_unstructured([(layer, "weight") for layer in layers], prune.L1Unstructured, amount=0.2)
        masks = [layer.get_buffer("weight_mask") for layer in layers]
        for layer, original in zip(layers, originals, strict=True):  # The next run has the same work to do.
            prune.remove(layer, "weight")
            layer.weight.detach().copy_(original)
        return masks

    return Step(run)
