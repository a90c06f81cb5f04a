"""Chooses a 4-bit range for each channel of a bfloat16 ResNet, by exact quantiles and by histograms.

A quantile needs all the activations at once; a running histogram takes them batch by batch, in one pass. Both
stay on the device, so calibration never waits for it. The weights are random, to need no download; pass
`weights="DEFAULT"` to `resnet18` for real ones.
"""

import time
from collections.abc import Callable

import skimage.data
import torch
import torchvision
from torch import Tensor, nn
from torch.ao.quantization.observer import HistogramObserver

import torch_gpuops
from torch_gpuops.nn import RunningHistogram

# Each stage's channels. It ends in a ReLU, so its range starts at 0.
STAGES = {"layer1": 64, "layer2": 128, "layer3": 256, "layer4": 512}
BINS, STEPS, CANDIDATES = 512, 15, 64
QUANTILE = 0.999


@torch.inference_mode()
def observe(
    model: nn.Module, batches: list[Tensor], measure: Callable[[str, Tensor], Tensor]
) -> dict[str, Tensor]:
    """For each stage, `measure` of its output on every batch, stacked."""
    names = {model.get_submodule(name): name for name in STAGES}
    seen: dict[str, list[Tensor]] = {name: [] for name in STAGES}

    def hook(stage: nn.Module, inputs: object, output: Tensor) -> None:
        seen[names[stage]].append(measure(names[stage], output))

    handles = [stage.register_forward_hook(hook) for stage in names]
    for batch in batches:
        model(batch)
    for handle in handles:
        handle.remove()
    return {name: torch.stack(values) for name, values in seen.items()}


def squared_error(values: Tensor, limit: Tensor) -> Tensor:
    step = limit / STEPS
    return ((values / step).round().clamp(max=STEPS) * step - values) ** 2


def calibrate(model: nn.Module, batches: list[Tensor]) -> tuple[dict[str, Tensor], dict[str, Tensor]]:
    """Each channel's greatest value, and the limit that quantises its histogram with the least error."""
    histograms = {
        name: RunningHistogram(BINS, channels).to(batches[0].device) for name, channels in STAGES.items()
    }
    observe(model, batches, lambda name, output: histograms[name](output).new_empty(0))
    peaks = {name: histogram.quantile(1).float().clamp(min=1e-6) for name, histogram in histograms.items()}
    return peaks, {name: best_limit(histograms[name], peaks[name]) for name in STAGES}


def best_limit(histogram: RunningHistogram, peaks: Tensor) -> Tensor:
    edges = histogram.edges.float()
    # Zeros are the most common value, and have no error, so the first bin stands for its lower edge.
    centers = ((edges[:, :-1] + edges[:, 1:]) / 2).where(edges[:, :-1] > 0, 0)
    limits = peaks[:, None] * torch.linspace(0.5, 1, CANDIDATES, device=peaks.device)
    errors = squared_error(centers[:, None], limits[..., None]) @ histogram.counts.float()[..., None]
    return limits.gather(1, errors.argmin(1)).squeeze(1)


def calibrate_by_quantile(model: nn.Module, batches: list[Tensor]) -> dict[str, Tensor]:
    """The limit that clips a thousandth of each channel's values."""
    outputs = observe(model, batches, lambda name, output: output)  # [batches, images, channels, H, W]
    return {
        name: torch_gpuops.quantile(values, QUANTILE, dim=(0, 1, 3, 4)).float().clamp(min=1e-6)
        for name, values in outputs.items()
    }


def quantisation_error(
    model: nn.Module, batches: list[Tensor], limits: dict[str, Tensor]
) -> dict[str, float]:
    errors = observe(
        model, batches, lambda name, output: squared_error(output.float(), limits[name][:, None, None]).mean()
    )
    return {name: values.mean().sqrt().item() for name, values in errors.items()}


def observing_ms(observer: nn.Module, outputs: Tensor) -> float:
    """The time that it takes for each batch, once it has seen them all."""
    for _ in range(2):
        start = time.perf_counter()
        for output in outputs:
            observer(output)
        if outputs.is_cuda:
            torch.cuda.synchronize()
    return 1000 * (time.perf_counter() - start) / len(outputs)


def main(device: str, side: int = 128) -> None:
    torch.manual_seed(0)
    model = torchvision.models.resnet18().eval().to(device, torch.bfloat16)
    crop = torchvision.transforms.RandomCrop(side)
    photos = [
        torch.from_numpy(load()).permute(2, 0, 1) for load in (skimage.data.astronaut, skimage.data.coffee)
    ]
    batches = [
        torch.stack([crop(photo) for _ in range(4)]).to(device, torch.bfloat16) / 64 - 2 for photo in photos
    ]

    ranges = *calibrate(model, batches), calibrate_by_quantile(model, batches)
    by_peak, by_histogram, by_quantile = (quantisation_error(model, batches, limits) for limits in ranges)
    print("RMS error at 4 bits, with each channel's range from")
    print(f"{'':8}{'its maximum':>14}{'its histogram':>16}{f'its {QUANTILE} quantile':>21}")
    for name in STAGES:
        print(f"{name:8}{by_peak[name]:14.5f}{by_histogram[name]:16.5f}{by_quantile[name]:21.5f}")

    outputs = observe(model, batches, lambda name, output: output.float())["layer1"]
    print("Milliseconds to observe a batch of the first stage, in one histogram of 2,048 bins")
    for observer in (RunningHistogram(), HistogramObserver()):
        print(f"{type(observer).__name__:18}{observing_ms(observer.to(device), outputs):8.3f}")


if __name__ == "__main__":
    main("cuda" if torch.cuda.is_available() else "cpu")
