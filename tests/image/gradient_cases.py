"""The differentiable functions of the family `image`, beside the same computation in plain torch."""

import torch

import torch_gpuops as g
from tests.support.gradients import Case, extended
from tests.support.rank_filters import NUMPY_MODES


def blur(image, sizes, sigmas, padding_mode="reflect"):
    sigmas = torch.as_tensor(sigmas, dtype=image.dtype, device=image.device)
    sigmas = sigmas.expand(*image.shape[:-3], len(sizes))
    for dim, size, sigma in zip((-1, -2, -3), sizes, sigmas.unbind(-1), strict=False):
        offsets = torch.arange(size, device=image.device) - size // 2
        taps = (-0.5 * (offsets / sigma[..., None, None, None, None]) ** 2).softmax(-1)
        image = (extended(image, dim, size // 2, size // 2, padding_mode).unfold(dim, size, 1) * taps).sum(-1)
    return image


def gray(image):
    return (
        0.299 * image[..., 0, :, :] + 0.587 * image[..., 1, :, :] + 0.114 * image[..., 2, :, :]
    ).unsqueeze(-3)


WITHOUT_GRADIENT = ["clahe", "equalize", "match_template", "remove_red_eye", "tone_map"]

# fmt: off
CASES = [
    Case("gaussian_blur", lambda x: g.gaussian_blur(x, (3, 5), (0.8, 1.5)),
         lambda x: blur(x, (3, 5), (0.8, 1.5)), [(2, 4, 5)]),
    Case("gaussian_blur-past-the-border", lambda x: g.gaussian_blur(x, 11, 3.0),
         lambda x: blur(x, (11, 11), 3.0), [(1, 2, 4)]),
    Case("gaussian_blur-replicate", lambda x: g.gaussian_blur(x, (9, 3), 2.0, "replicate"),
         lambda x: blur(x, (9, 3), 2.0, "replicate"), [(2, 5, 3)]),
    Case("gaussian_blur-one-row", lambda x: g.gaussian_blur(x, 3, 1.0, "replicate"),
         lambda x: blur(x, (3, 3), 1.0, "replicate"), [(1, 1, 2)]),
    Case("gaussian_blur-sigma", lambda x, s: g.gaussian_blur(x, (7, 3), s + 0.5),
         lambda x, s: blur(x, (7, 3), s + 0.5), [(2, 1, 4, 3), (2, 2)]),
    Case("gaussian_blur-one-sigma", lambda x, s: g.gaussian_blur(x, 3, s + 0.5, "replicate"),
         lambda x, s: blur(x, (3, 3), s + 0.5, "replicate"), [(2, 1, 3, 3), ()]),
    *(Case(f"gaussian_blur-volume-{mode}",
           lambda x, s, mode=mode: g.gaussian_blur(x, (3, 7, 5), s / 8 + 1, mode),
           lambda x, s, mode=mode: blur(x, (3, 7, 5), s / 8 + 1, mode), [(2, 3, 2, 4), (2, 3)])
      for mode in NUMPY_MODES),
    Case("rgb_to_grayscale", g.rgb_to_grayscale, gray, [(2, 3, 2, 2)]),
    Case("rgb_to_grayscale-alpha", lambda x: g.rgb_to_grayscale(x, 3), lambda x: gray(x).expand(3, -1, -1),
         [(4, 2, 2)]),
]
# fmt: on
