"""Modules for use inside models."""

import functools
import operator
from collections.abc import Sequence
from typing import Any, SupportsIndex, TypeGuard

import torch
from torch import Tensor
from torch.nn.parallel import DistributedDataParallel

from ._dispatch.checks import require_between, require_tensor, wrap_dim
from ._running_quantile import OCTAVES, PAGE_SIZE, Bins, Sketch, quantiles_of_bins, refined, sketch_of_bins
from .ops._accumulate import accumulate_histogram

__all__ = ["RunningHistogram"]

_NAME = "nn.RunningHistogram"
# The channels share this many pages, 2.5 MiB, unless that leaves each fewer than ordinary data of both signs
# fills.
_SHARED_PAGES, _LEAST_PAGES = 4096, 64


class RunningHistogram(torch.nn.Module):
    """Counts every finite value that passes through it, and returns its input unchanged.

    A bin's width is a power of two, and its edges are multiples of that. When a value falls outside the
    range, the bins move along, and while that is not enough their width doubles and neighbours merge. So no
    count is lost or interpolated, and the order of the batches does not matter. Nothing waits for the device.
    Threads and streams may share the module. Under `DistributedDataParallel` each rank keeps its own counts.

    Args:
        bins: From 2 to 2^23.
        channels: Keep this many histograms, one for each index of `dim`.
        dim: The input's dimension of channels; by default 1.
        octaves: In how many of a channel's fullest octaves, such as [2, 4), `quantile` is within 1%. Each
            takes 640 bytes. By default all 512 for up to 8 channels, falling to 64 for 64 channels or more.

    Attributes:
        counts: int64, `[bins]` or `[channels, bins]`.
    """

    # All are integer buffers, which `half()` leaves alone.
    counts: Tensor
    grid_bits: Tensor  # The float64 first edge, width, least value and greatest value.
    pages: Tensor
    octave_counts: Tensor
    page_numbers: Tensor
    inherited: Tensor  # How many of the values came from a saved state that had no sketch.

    def __init__(
        self,
        bins: int = 2048,
        channels: int | None = None,
        dim: int | None = None,
        *,
        octaves: int | None = None,
    ) -> None:
        super().__init__()
        self.bins = _integer("bins", bins, 2, 2**23)
        self.channels = None if channels is None else _integer("channels", channels, 0, 2**31)
        if channels is None and dim is not None:
            raise ValueError(f"gpuops.{_NAME}: channels must be an int if dim is given, got None")
        self.dim = 1 if dim is None else _integer("dim", dim, -64, 63)
        page_count = self._usual_pages() if octaves is None else _integer("octaves", octaves, 1, OCTAVES)
        rows = [] if self.channels is None else [self.channels]
        for name, shape, dtype in [
            ("counts", [self.bins], torch.int64),
            ("grid_bits", [4], torch.int64),
            ("pages", [page_count, PAGE_SIZE], torch.int64),
            ("octave_counts", [OCTAVES], torch.int64),
            ("page_numbers", [OCTAVES], torch.int16),
            ("inherited", [1], torch.int64),
        ]:
            self.register_buffer(name, torch.zeros(rows + shape, dtype=dtype))
        _watch_for_ddp()

    def forward(self, input: Tensor) -> Tensor:
        require_tensor(_NAME, "input", input)
        dims = self._counted_dims(input)
        accumulate_histogram(
            input, self.counts, self.grid_bits, self.pages, self.octave_counts, self.page_numbers, dims
        )
        return input

    @property
    def edges(self) -> Tensor:
        """float64, `[bins + 1]` or `[channels, bins + 1]`. They are all 0 until something is counted."""
        first, width, _, _ = self.grid_bits.view(torch.float64).split(1, -1)
        return first + width * torch.arange(self.bins + 1, device=first.device)

    def quantile(self, q: float | Sequence[float] | Tensor) -> Tensor:
        """The value that has the share `q` of the counts below it, to within 1% and to within a bin's width.

        It is exact for 0 and 1, and NaN if nothing is counted. A `q` outside them is an error, unless it is
        on a GPU, where it gives NaN. The result is float64, with the dimensions of `q` before the channels.
        """
        levels = _levels(q).to(self.counts.device, non_blocking=True)
        shares, bins = levels.reshape(-1), _bins_of(self.counts, self.grid_bits)
        sketch = Sketch(
            self.pages.view(-1, *self.pages.shape[-2:]),
            self.octave_counts.view(-1, OCTAVES),
            self.page_numbers.view(-1, OCTAVES),
        )
        by_bins, bin = quantiles_of_bins(bins, shares)
        # A sketch that was made from the bins knows no more than they do.
        knows_more = bins.counts.sum(-1, keepdim=True) > self.inherited.view(-1, 1)
        is_inner = (shares > 0) & (shares < 1)
        values = refined(by_bins, bin, bins, sketch, shares).where(knows_more & is_inner, by_bins)
        values = values.where((shares >= 0) & (shares <= 1), torch.nan)
        return values.T.reshape(levels.shape + self.counts.shape[:-1])

    def reset(self) -> None:
        """Forgets the counts and the range."""
        for buffer in self.buffers():
            buffer.zero_()

    def extra_repr(self) -> str:
        channels = "" if self.channels is None else f", channels={self.channels}, dim={self.dim}"
        octaves = "" if self.pages.shape[-2] == self._usual_pages() else f", octaves={self.pages.shape[-2]}"
        return f"bins={self.bins}{channels}{octaves}"

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        if not hasattr(self, "pages"):
            for name, tensor in _added_buffers(self.counts, self.grid_bits, self._usual_pages()).items():
                self.register_buffer(name, tensor)
        _watch_for_ddp()

    def _load_from_state_dict(self, state_dict: dict[str, Any], prefix: str, *others: Any) -> None:
        counts, grid_bits = (state_dict.get(prefix + name) for name in ("counts", "grid_bits"))
        # torch reports whatever is missing or does not fit.
        if (
            prefix + "pages" not in state_dict
            and _fits(counts, self.counts)
            and _fits(grid_bits, self.grid_bits)
        ):
            added = _added_buffers(counts, grid_bits, self.pages.shape[-2])
            state_dict.update({prefix + name: tensor for name, tensor in added.items()})
        super()._load_from_state_dict(state_dict, prefix, *others)

    def _replicate_for_data_parallel(self) -> torch.nn.Module:
        """`DataParallel` throws a replica's buffers away, so a replica counts into those of the original."""

        def forward(input: Tensor) -> Tensor:
            self.forward(input.detach().to(self.counts.device))
            return input

        replica = super()._replicate_for_data_parallel()
        replica.forward = forward
        return replica

    def _usual_pages(self) -> int:
        return min(max(_SHARED_PAGES // (self.channels or 1), _LEAST_PAGES), OCTAVES)

    def _counted_dims(self, input: Tensor) -> list[int] | None:
        if self.channels is None:
            return None
        kept = wrap_dim(_NAME, self.dim, input.dim())
        if input.dim() == 0 or input.shape[kept] != self.channels:
            accepted = f"size {self.channels} in dimension {self.dim}"
            raise ValueError(f"gpuops.{_NAME}: input must have {accepted}, got {list(input.shape)}")
        return [dim for dim in range(input.dim()) if dim != kept]


def _bins_of(counts: Tensor, grid_bits: Tensor) -> Bins:
    grid = grid_bits.contiguous().view(torch.float64).view(-1, 4)
    return Bins(counts.reshape(-1, counts.shape[-1]), *grid.split(1, -1))


def _added_buffers(counts: Tensor, grid_bits: Tensor, page_count: int) -> dict[str, Tensor]:
    """Migrates a state of format version 2, which had only these two buffers."""
    sketch = sketch_of_bins(_bins_of(counts, grid_bits), page_count)
    rows = counts.shape[:-1]
    added = {name: part.reshape(rows + part.shape[1:]) for name, part in vars(sketch).items()}
    return added | {"inherited": counts.sum(-1, keepdim=True)}


def _fits(saved: object, own: Tensor) -> TypeGuard[Tensor]:
    return isinstance(saved, Tensor) and (saved.shape, saved.dtype) == (own.shape, own.dtype)


@functools.cache
def _watch_for_ddp() -> None:
    """`DistributedDataParallel` overwrites all buffers with those of rank 0, except those that it ignores.

    It asks only the outermost module which those are. So a hook adds ours when it takes a model in.
    """

    def ignore_histograms(parent: torch.nn.Module, name: str, model: torch.nn.Module) -> None:
        if isinstance(parent, DistributedDataParallel) and name == "module":
            for path, module in model.named_modules():
                if isinstance(module, RunningHistogram):
                    parent.parameters_to_ignore.update(dict(module.named_buffers(path)))

    torch.nn.modules.module.register_module_module_registration_hook(ignore_histograms)


def _integer(argument: str, value: object, low: int, high: int) -> int:
    if isinstance(value, bool) or not isinstance(value, SupportsIndex):
        raise TypeError(f"gpuops.{_NAME}: {argument} must be an int, got {type(value).__name__}")
    require_between(_NAME, argument, operator.index(value), low, high)
    return operator.index(value)


def _levels(q: float | Sequence[float] | Tensor) -> Tensor:
    try:
        levels = torch.as_tensor(q, dtype=torch.float64)
    except (TypeError, ValueError) as error:
        raise TypeError(f"gpuops.{_NAME}: q must be a number, numbers or a tensor, got {q!r}") from error
    if levels.is_cpu and not torch.compiler.is_compiling():
        outside = levels[~((levels >= 0) & (levels <= 1))]
        if len(outside):
            raise ValueError(f"gpuops.{_NAME}: q must be from 0 to 1, got {outside[0]:g}")
    return levels
