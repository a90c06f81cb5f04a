"""Modules for use inside models."""

from collections.abc import Sequence

import torch
from torch import Tensor

from ._dispatch.checks import require_between, wrap_dim
from .ops.histogram import update_histogram

__all__ = ["RunningHistogram"]

_NAME = "nn.RunningHistogram"


class RunningHistogram(torch.nn.Module):
    """Counts every finite value that passes through it, and returns its input unchanged.

    A bin's width is a power of two, and its edges are multiples of that. When a value falls outside the
    range, the bins move along, and while that is not enough their width doubles and neighbours merge. So no
    count is lost or interpolated, and the order of the batches does not matter. Nothing waits for the device.

    Args:
        bins: From 2 to 2^23.
        channels: Keep this many histograms, one for each index of `dim`.
        dim: The input's dimension of channels; by default 1.

    Attributes:
        counts: int64, `[bins]` or `[channels, bins]`.
    """

    counts: Tensor
    grid_bits: Tensor

    def __init__(self, bins: int = 2048, channels: int | None = None, dim: int | None = None) -> None:
        super().__init__()
        require_between(_NAME, "bins", bins, 2, 2**23)
        if channels is None and dim is not None:
            raise ValueError(f"gpuops.{_NAME}: channels must be an int if dim is given, got None")
        self.bins, self.channels, self.dim = bins, channels, 1 if dim is None else dim
        rows = [] if channels is None else [channels]
        self.register_buffer("counts", torch.zeros([*rows, bins], dtype=torch.int64))
        # Of float64s, which `half()` would round.
        self.register_buffer("grid_bits", torch.zeros([*rows, 4], dtype=torch.int64))

    def forward(self, input: Tensor) -> Tensor:
        counts, grid = update_histogram(input, self.counts, self._grid, dim=self._counted_dims(input))
        self.counts.copy_(counts)
        self.grid_bits.copy_(grid.view(torch.int64))
        return input

    @property
    def edges(self) -> Tensor:
        """float64, `[bins + 1]` or `[channels, bins + 1]`. They are all 0 until something is counted."""
        first, width, _, _ = self._grid.split(1, -1)
        return first + width * torch.arange(self.bins + 1, device=first.device)

    def quantile(self, q: float | Sequence[float] | Tensor) -> Tensor:
        """The value that has the share `q` of the counts below it, to within a bin's width.

        It is exact for 0 and 1, and NaN if nothing is counted or `q` lies outside them. The result is
        float64, with the dimension of `q`, if it has one, before that of the channels.
        """
        levels = torch.as_tensor(q, dtype=torch.float64).to(self.counts.device, non_blocking=True)
        shares = levels.reshape(-1)
        first, width, least, greatest = self._grid.split(1, -1)
        up_to = self.counts.cumsum(-1).double()
        rank = up_to[..., -1:] * shares
        bin = torch.searchsorted(up_to, rank).clamp(max=self.bins - 1)
        share_above = (up_to.gather(-1, bin) - rank) / self.counts.gather(-1, bin)
        values = (first + width * (bin + 1 - share_above)).clamp(least, greatest)
        values = values.where((shares >= 0) & (shares <= 1), torch.nan)
        return values.movedim(-1, 0).reshape(levels.shape + self.counts.shape[:-1])

    def reset(self) -> None:
        """Forgets the counts and the range."""
        self.counts.zero_()
        self.grid_bits.zero_()

    def extra_repr(self) -> str:
        return f"bins={self.bins}" + (
            "" if self.channels is None else f", channels={self.channels}, dim={self.dim}"
        )

    @property
    def _grid(self) -> Tensor:
        return self.grid_bits.view(torch.float64)

    def _counted_dims(self, input: Tensor) -> list[int] | None:
        if self.channels is None:
            return None
        kept = wrap_dim(_NAME, self.dim, input.dim())
        if input.dim() == 0 or input.shape[kept] != self.channels:
            accepted = f"size {self.channels} in dimension {self.dim}"
            raise ValueError(f"gpuops.{_NAME}: input must have {accepted}, got {list(input.shape)}")
        return [dim for dim in range(input.dim()) if dim != kept]
