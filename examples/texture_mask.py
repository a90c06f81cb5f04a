"""Finds the glands on a microscope slide by their texture: their local entropy is high."""

from pathlib import Path

import skimage.data
import torch
from matplotlib.figure import Figure
from skimage.morphology import disk
from torch import Tensor

import torch_gpuops


def texture_mask(image: Tensor, radius: int = 15) -> tuple[Tensor, Tensor]:
    """The entropy of a grey uint8 image, and where it is high. Few levels make it blind to sensor noise."""
    entropy = torch_gpuops.local_entropy(image, footprint=torch.from_numpy(disk(radius)), bins=32)
    return entropy, entropy > torch_gpuops.threshold_otsu(entropy)


def main(device: str, out: Path = Path("out/texture_mask.png")) -> None:
    slide = torch.from_numpy(skimage.data.immunohistochemistry())
    entropy, mask = (result.cpu() for result in texture_mask(slide[..., 2].to(device)))

    figure = Figure((12, 4.3), layout="constrained")
    pictures = {"slide": slide, "local entropy": entropy, "mask": slide * mask[..., None]}
    for axes, (title, picture) in zip(figure.subplots(1, 3), pictures.items(), strict=True):
        axes.imshow(picture.numpy(), cmap="magma")
        axes.set(title=title, xticks=[], yticks=[])
    out.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(out)
    print(f"saved {out}: {mask.float().mean():.1%} of the slide is textured")


if __name__ == "__main__":
    main("cuda" if torch.cuda.is_available() else "cpu")
