"""The image operators as torchvision v2 transforms. Needs torchvision: `pip install 'torch_gpuops[vision]'`.

Each takes tensors, `tv_tensors` images and videos, and PIL images, and returns the type that it was given.
Boxes and labels pass through, and so do masks, except in the transforms of morphology. Gradients flow
wherever the function behind a transform has them.
"""

import contextlib
import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor

try:
    import PIL.Image
    from torchvision import tv_tensors
    from torchvision.transforms import v2
except ModuleNotFoundError as error:
    raise ModuleNotFoundError(
        f"torch_gpuops.transforms needs torchvision ({error}). Run `pip install torchvision`.",
        name=error.name,
    ) from error

from ._image_dtypes import in_any_dtype, on_visible_pixels, rescaled
from ._pil_images import as_bytes, from_pil, to_pil
from .ops import blur, entropy, morphology, rank
from .ops import image as image_ops

__all__ = [
    "CLAHE",
    "Closing",
    "Dilation",
    "Equalize",
    "Erosion",
    "GaussianBlur",
    "Grayscale",
    "LocalEntropy",
    "MedianBlur",
    "Opening",
    "RandomEqualize",
    "RemoveRedEye",
    "ToneMap",
]


def _is_image(value: Any) -> bool:
    if isinstance(value, tv_tensors.TVTensor):
        return isinstance(value, (tv_tensors.Image, tv_tensors.Video))
    return isinstance(value, (Tensor, PIL.Image.Image))


def _with_values() -> contextlib.AbstractContextManager[Any]:
    """Settings are in no `state_dict`, so they need their values even in a model built on the meta device."""
    return torch.device("cpu") if torch.get_default_device().type == "meta" else contextlib.nullcontext()


class _ImageTransform(v2.Transform):
    """Unwraps each image of a sample for `_on_tensor`, and wraps the result again."""

    _transformed_types = (_is_image,)
    _v1_transform_cls = None  # Or torch.jit.script would swap in torchvision's own transform, silently.

    def transform(self, inpt: Any, params: dict[str, Any]) -> Any:
        if isinstance(inpt, PIL.Image.Image):
            return to_pil(*self._on_pil(*from_pil(inpt), **params), like=inpt)
        if isinstance(inpt, tv_tensors.TVTensor):
            return tv_tensors.wrap(self._on_tensor(inpt.as_subclass(Tensor), **params), like=inpt)
        if inpt.dim() == 2:
            return self._on_tensor(inpt[None], **params).squeeze(0)
        return self._on_tensor(inpt, **params)

    def _apply(self, fn: Callable[[Tensor], Tensor], recurse: bool = True) -> Any:
        """Settings follow `to`, but keep their values through `to_empty` and the meta device."""

        def keeping_values(tensor: Tensor) -> Tensor:
            moved = fn(tensor)
            if not any(tensor is getattr(self, name, None) for name in ("footprint", "template")):
                return moved
            return tensor if moved.is_meta else tensor.to(moved.device, moved.dtype)

        return super()._apply(keeping_values, recurse)

    def _set_window(self, kernel_size: int | Sequence[int], footprint: Tensor | np.ndarray | None) -> None:
        if isinstance(footprint, np.ndarray):
            footprint = footprint.copy()  # A tensor cannot be reversed or read-only, as an array can.
        with _with_values():
            inside = None if footprint is None else torch.as_tensor(footprint) != 0
        self.kernel_size = _planar_window(
            type(self).__name__, kernel_size if inside is None else inside.shape
        )
        self.register_buffer("footprint", inside, persistent=False)

    def _on_tensor(self, image: Tensor, **params: Any) -> Tensor:
        raise NotImplementedError

    def _on_pil(self, colors: Tensor, alpha: Tensor | None, **params: Any) -> tuple[Tensor, Tensor | None]:
        """Only a PIL image says which of its channels is alpha."""
        return self._on_tensor(colors, **params), alpha


class Grayscale(_ImageTransform, v2.Grayscale):
    """`v2.Grayscale(num_output_channels=1)`, by `rgb_to_grayscale`. Alpha is dropped."""

    def __init__(self, num_output_channels: int = 1) -> None:
        if num_output_channels not in (1, 3):
            raise ValueError(f"Grayscale: num_output_channels must be 1 or 3, got {num_output_channels}")
        super().__init__(num_output_channels)

    def _on_tensor(self, image: Tensor, **params: Any) -> Tensor:
        return in_any_dtype(blur.rgb_to_grayscale, image, self.num_output_channels)

    def _on_pil(self, colors: Tensor, alpha: Tensor | None, **params: Any) -> tuple[Tensor, Tensor | None]:
        is_deep = colors.dtype != torch.uint8
        return self._on_tensor(
            as_bytes(colors) if is_deep and self.num_output_channels == 3 else colors
        ), None


class GaussianBlur(_ImageTransform, v2.GaussianBlur):
    """`v2.GaussianBlur(kernel_size, sigma=(0.1, 2.0))`, by `gaussian_blur`. A seed draws the same sigmas."""

    def make_params(self, flat_inputs: list[Any]) -> dict[str, Any]:
        if not torch.compiler.is_compiling():
            return super().make_params(flat_inputs)
        # As a number, each sigma would get a graph of its own.
        return {"sigma": torch.empty(1, device="cpu").uniform_(*self.sigma)}

    def _on_tensor(self, image: Tensor, **params: Any) -> Tensor:
        return in_any_dtype(blur.gaussian_blur, image, self.kernel_size, params["sigma"])

    def _on_pil(self, colors: Tensor, alpha: Tensor | None, **params: Any) -> tuple[Tensor, Tensor | None]:
        return self._on_tensor(colors, **params), None if alpha is None else self._on_tensor(alpha, **params)


class MedianBlur(_ImageTransform):
    """The median around each pixel of each channel, by `median_filter`. Borders are reflected.

    Args:
        kernel_size: One size, or `(height, width)`.
    """

    def __init__(self, kernel_size: int | Sequence[int]) -> None:
        super().__init__()
        self.kernel_size = _planar_window("MedianBlur", kernel_size)

    def _on_tensor(self, image: Tensor, **params: Any) -> Tensor:
        return _in_layout_of(image, rank.median_filter(image, self.kernel_size))


class _Morphology(_ImageTransform):
    footprint: Tensor | None
    _function: Callable[..., Tensor]

    def __init__(
        self,
        kernel_size: int | Sequence[int] = 3,
        *,
        footprint: Tensor | np.ndarray | None = None,
        apply_to: str = "both",
    ) -> None:
        super().__init__()
        if apply_to not in ("images", "masks", "both"):
            raise ValueError(
                f"{type(self).__name__}: apply_to must be 'images', 'masks' or 'both', got {apply_to!r}"
            )
        self._set_window(kernel_size, footprint)
        self.apply_to = apply_to

    def _needs_transform_list(self, flat_inputs: list[Any]) -> list[bool]:
        are_images = super()._needs_transform_list(flat_inputs)
        return [
            self.apply_to != "images"
            if isinstance(value, tv_tensors.Mask)
            else is_image and self.apply_to != "masks"
            for value, is_image in zip(flat_inputs, are_images, strict=True)
        ]

    def _on_tensor(self, image: Tensor, **params: Any) -> Tensor:
        return _in_layout_of(image, self._function(image, self.kernel_size, footprint=self.footprint))


class Erosion(_Morphology):
    """The least sample around each pixel of each channel, by `erosion`. Bright shapes get thinner.

    Args:
        kernel_size: One size, or `(height, width)`.
        footprint: A 2-D window in place of the box; nonzero is inside.
        apply_to: `"images"`, `"masks"` or `"both"`. A mask is a `tv_tensors.Mask`.
    """

    _function = staticmethod(morphology.erosion)


class Dilation(_Morphology):
    """The greatest sample around each pixel, by `dilation`. The arguments are `Erosion`'s."""

    _function = staticmethod(morphology.dilation)


class Opening(_Morphology):
    """Removes small bright details, by `opening`. The arguments are `Erosion`'s."""

    _function = staticmethod(morphology.opening)


class Closing(_Morphology):
    """Fills small dark details, by `closing`. The arguments are `Erosion`'s."""

    _function = staticmethod(morphology.closing)


class Equalize(_ImageTransform):
    """Flattens the histogram of each channel, by `equalize`. `min` and `max` are black and white."""

    min: float | None = None  # Pickles from before these arguments lack them.
    max: float | None = None

    def __init__(self, *, min: float | None = None, max: float | None = None) -> None:
        super().__init__()
        self.min, self.max = min, max

    def _on_tensor(self, image: Tensor, **params: Any) -> Tensor:
        return image_ops.equalize(image, min=self.min, max=self.max)

    def _on_pil(self, colors: Tensor, alpha: Tensor | None, **params: Any) -> tuple[Tensor, Tensor | None]:
        if alpha is None:
            return self._on_tensor(colors), None
        return image_ops.equalize(colors, mask=alpha > 0, min=self.min, max=self.max), alpha


class RandomEqualize(Equalize, v2.RandomEqualize):
    """`v2.RandomEqualize(p=0.5)`: `Equalize`, with probability `p`.

    As in torchvision, 0 is the black of an int16 image that has no negative sample.
    """

    def __init__(self, p: float = 0.5, *, min: float | None = None, max: float | None = None) -> None:
        v2.RandomEqualize.__init__(self, p)
        self.min, self.max = min, max

    def _on_tensor(self, image: Tensor, **params: Any) -> Tensor:
        equalized = super()._on_tensor(image)
        if image.dtype != torch.int16 or self.min is not None or (self.max is not None and self.max <= 0):
            return equalized
        # Choosing on the device lets each image of a batch have its own black, with no wait for the host.
        is_signed = (image < 0).any((-3, -2, -1), keepdim=True)
        return equalized.where(is_signed, image_ops.equalize(image, min=0, max=self.max))


class CLAHE(_ImageTransform):
    """Contrast-limited adaptive histogram equalization of each channel, by `clahe`."""

    min: float | None = None  # Pickles from before these arguments lack them.
    max: float | None = None
    bins: int | None = None

    def __init__(
        self,
        clip_limit: float = 2.0,
        grid: int | Sequence[int] = 8,
        *,
        min: float | None = None,
        max: float | None = None,
        bins: int | None = None,
    ) -> None:
        super().__init__()
        self.clip_limit = clip_limit
        self.grid = grid
        self.min, self.max, self.bins = min, max, bins

    def _on_tensor(self, image: Tensor, **params: Any) -> Tensor:
        return image_ops.clahe(image, self.clip_limit, self.grid, min=self.min, max=self.max, bins=self.bins)

    def _on_pil(self, colors: Tensor, alpha: Tensor | None, **params: Any) -> tuple[Tensor, Tensor | None]:
        if alpha is None or alpha.all():
            return self._on_tensor(colors), alpha
        black, white = (self.min or 0) / 255, (255 if self.max is None else self.max) / 255
        clahe = partial(
            image_ops.clahe, clip_limit=self.clip_limit, grid=self.grid, min=black, max=white, bins=self.bins
        )
        return on_visible_pixels(clahe, colors, alpha), alpha


class LocalEntropy(_ImageTransform):
    """The entropy around each pixel of each channel, as float32 bits.

    Args:
        kernel_size: This, `footprint`, `bins`, `min` and `max` are those of `local_entropy`. Windows are 2-D.
        normalize: Divide by the most entropy that the window and the bins allow, for a result in [0, 1]. A
            PIL result is always scaled so, and has its input's depth.
    """

    footprint: Tensor | None

    def __init__(
        self,
        kernel_size: int | Sequence[int] = 5,
        *,
        footprint: Tensor | np.ndarray | None = None,
        bins: int | None = None,
        min: float | None = None,
        max: float | None = None,
        normalize: bool = False,
    ) -> None:
        super().__init__()
        self._set_window(kernel_size, footprint)
        self.bins, self.min, self.max = bins, min, max
        self.normalize = normalize
        self._area = math.prod(self.kernel_size) if self.footprint is None else int(self.footprint.sum())

    def _on_tensor(self, image: Tensor, **params: Any) -> Tensor:
        return self._fraction(image) if self.normalize else self._bits(image)

    def _on_pil(self, colors: Tensor, alpha: Tensor | None, **params: Any) -> tuple[Tensor, Tensor | None]:
        return rescaled(self._fraction(colors), colors.dtype), alpha

    def _bits(self, image: Tensor) -> Tensor:
        return entropy.local_entropy(
            image, self.kernel_size, footprint=self.footprint, bins=self.bins, min=self.min, max=self.max
        )

    def _fraction(self, image: Tensor) -> Tensor:
        has_default_bins = self.bins is None and self.min is None and self.max is None
        is_16_bit = image.dtype in (torch.uint16, torch.int16)
        levels = 65536 if has_default_bins and is_16_bit else self.bins or 256
        return (self._bits(image) / math.log2(max(min(self._area, levels), 2))).clamp_(max=1)


class ToneMap(_ImageTransform):
    """HDR floats to float32 in [0, 1], by `tone_map`. Integers count as linear, and keep their dtype."""

    def __init__(self, bins: int = 1024) -> None:
        super().__init__()
        self.bins = bins

    def _on_tensor(self, image: Tensor, **params: Any) -> Tensor:
        if image.is_floating_point() or image.is_complex() or image.dtype == torch.bool:
            return image_ops.tone_map(image, self.bins)
        return rescaled(image_ops.tone_map(rescaled(image, torch.float32), self.bins), image.dtype)

    def _on_pil(self, colors: Tensor, alpha: Tensor | None, **params: Any) -> tuple[Tensor, Tensor | None]:
        if alpha is None:
            return self._on_tensor(colors), None
        return on_visible_pixels(self._on_tensor, colors, alpha), alpha


class RemoveRedEye(_ImageTransform):
    """Repaints what looks like a red eye, by `remove_red_eye`. A grey image is copied.

    Args:
        template: A red eye cut from a photo, `[3, h, w]`. With none, an eye is drawn.
        candidates: How many of each image's best pixels may become centres.
        radius: The rows and columns repainted on each side of a centre: 9, or for a drawn eye its pupil's.
        min_score: The least score of a centre: 0.1, or for a drawn eye, which more things resemble, 0.2.
        pupil_radius: Of the drawn eye, in pixels.
    """

    template: Tensor

    def __init__(
        self,
        template: Tensor | PIL.Image.Image | None = None,
        candidates: int = 40,
        radius: int | None = None,
        min_score: float | None = None,
        *,
        pupil_radius: int = 3,
    ) -> None:
        super().__init__()
        usual_radius, usual_score = 9, 0.1
        with _with_values():
            if template is None:
                template, usual_radius, usual_score = _drawn_red_eye(pupil_radius), pupil_radius, 0.2
            elif isinstance(template, PIL.Image.Image):
                template = from_pil(template)[0]
            eye = torch.as_tensor(template)
        if eye.dim() != 3 or len(eye) != 3:
            raise ValueError(f"RemoveRedEye: template must have the shape [3, h, w], got {list(eye.shape)}")
        self.register_buffer("template", eye.detach().as_subclass(Tensor).clone(), persistent=False)
        self.candidates = candidates
        self.radius = usual_radius if radius is None else radius
        self.min_score = usual_score if min_score is None else min_score

    def _on_tensor(self, image: Tensor, **params: Any) -> Tensor:
        if image.dim() >= 3 and image.shape[-3] == 1:
            return image.clone()
        template = self.template.to(image.device)
        return image_ops.remove_red_eye(image, template, self.candidates, self.radius, self.min_score)


def _planar_window(transform: str, sizes: int | Sequence[int]) -> list[int]:
    given: Any = sizes.tolist() if isinstance(sizes, (np.ndarray, np.generic, Tensor)) else sizes
    window = list(given) if isinstance(given, Sequence) else [given] * 2
    if any(isinstance(size, list) for size in window):
        raise ValueError(f"{transform}: kernel_size must be one or two sizes, got a footprint")
    if len(window) != 2:  # A third size would slide across the channels.
        raise ValueError(f"{transform}: the window must be 2-D, got sizes {window}")
    if not all(isinstance(size, (int, np.integer, Tensor)) and size > 0 for size in window):
        raise ValueError(f"{transform}: the window's sizes must be positive integers, got {window}")
    return window


def _in_layout_of(image: Tensor, result: Tensor) -> Tensor:
    return result if image.is_contiguous() else torch.empty_like(image).copy_(result)


def _drawn_red_eye(pupil_radius: int) -> Tensor:
    """A red pupil in a dark iris, with light corners."""
    if not 1 <= pupil_radius <= 256:
        raise ValueError(f"RemoveRedEye: pupil_radius must be from 1 to 256, got {pupil_radius}")
    iris_radius = 1.5 * pupil_radius
    offsets = torch.arange(-math.ceil(iris_radius), math.ceil(iris_radius) + 1.0)
    distance = torch.hypot(offsets[:, None], offsets)
    eye, iris, pupil = torch.tensor([[0.8, 0.7, 0.6], [0.3, 0.3, 0.3], [0.9, 0.1, 0.1]])[..., None, None]
    for color, radius in ((iris, iris_radius), (pupil, pupil_radius)):
        eye = eye.lerp(color, (radius + 0.5 - distance).clamp(0, 1))
    return eye
