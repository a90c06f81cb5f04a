"""The quantiles of a running histogram, from its even bins and from its sketch of log-spaced buckets.

A quantile lies in one bin and in one bucket. The bin is the narrower far from 0, and the bucket near 0, where
an outlier leaves all the other values. csrc/histogram/sketch.h defines the buckets, the octaves and the
pages. Every tensor here has the histograms in its first dimension.
"""

from dataclasses import dataclass

import torch
from torch import Tensor

OCTAVES, PAGE_SIZE = 512, 80
_ZERO_OCTAVE = 255


@dataclass
class Bins:
    """The even bins. All but `counts` are `[rows, 1]`."""

    counts: Tensor
    first_edge: Tensor
    width: Tensor
    least: Tensor
    greatest: Tensor

    def edge(self, index: Tensor) -> Tensor:
        """No edge lies beyond the data."""
        return (self.first_edge + self.width * index).clamp(self.least, self.greatest)


@dataclass
class Sketch:
    """With a page for every octave, the pages are in the octaves' order and the other two are unused."""

    pages: Tensor
    octave_counts: Tensor
    page_numbers: Tensor


def quantiles_of_bins(bins: Bins, shares: Tensor) -> tuple[Tensor, Tensor]:
    """`[rows, shares]`: each quantile as if the values were spread evenly over its bin, and that bin."""
    bin, rank, count = _locate(bins.counts, bins.counts.sum(-1, keepdim=True) * shares)
    return bins.edge(bin + rank / count), bin


def refined(by_bins: Tensor, bin: Tensor, bins: Bins, sketch: Sketch, shares: Tensor) -> Tensor:
    """The results of `quantiles_of_bins`, corrected by the sketch."""
    has_all_pages = sketch.pages.shape[1] == OCTAVES
    octave_counts = sketch.pages.sum(-1) if has_all_pages else sketch.octave_counts
    octave, rank, count = _locate(octave_counts, octave_counts.sum(-1, keepdim=True) * shares)
    index = octave if has_all_pages else sketch.page_numbers.gather(1, octave).long() - 1
    page = sketch.pages.take_along_dim(index.clamp(min=0)[..., None], 1) * (index >= 0)[..., None]
    # A page that an octave got late holds only a sample of its values. With no page, they count as even.
    is_whole = page.sum(-1) == count
    page = page.where(page.any(-1, keepdim=True), 1)
    rank = rank * (page.sum(-1).double() / count)
    place, rank, count = (part.squeeze(-1) for part in _locate(page, rank[..., None]))

    def edge(bucket: Tensor) -> Tensor:
        return _bucket_edge(bucket).clamp(bins.least, bins.greatest)

    first = octave * PAGE_SIZE
    low, high = edge(first + place), edge(first + place + 1)
    by_sketch = low + (high - low) * (rank / count)
    low, high = low.where(is_whole, edge(first)), high.where(is_whole, edge(first + PAGE_SIZE))
    bin_low, bin_high = bins.edge(bin), bins.edge(bin + 1)
    narrower = by_bins.where(bin_high - bin_low <= high - low, by_sketch)
    return narrower.clamp(low, high).clamp(bin_low, bin_high)


def sketch_of_bins(bins: Bins, page_count: int) -> Sketch:
    """The sketch that the values would have if they were spread evenly over their bins."""
    rows, device = len(bins.counts), bins.counts.device
    up_to = bins.counts.cumsum(-1)

    def counts_between(buckets: Tensor) -> Tensor:
        edges = _bucket_edge(buckets).flatten(1)
        bin = ((edges - bins.first_edge) / bins.width).nan_to_num().clamp(0, up_to.shape[1] - 1).long()
        low, high = bins.edge(bin), bins.edge(bin + 1)
        share_above = ((high - edges) / (high - low)).nan_to_num(1).clamp(0, 1)
        below = up_to.gather(1, bin) - (bins.counts.gather(1, bin) * share_above).round().long()
        return below.view(buckets.shape).diff()

    octaves = torch.arange(OCTAVES, device=device).expand(rows, -1)
    octave_counts = torch.nn.functional.pad(counts_between(octaves * PAGE_SIZE), (0, 1))
    page_numbers = torch.zeros_like(octave_counts, dtype=torch.int16)
    if page_count < OCTAVES:
        fullest, octaves = octave_counts.topk(page_count)
        numbers = torch.arange(1, page_count + 1, dtype=torch.int16, device=device)
        page_numbers.scatter_(1, octaves, numbers * (fullest > 0))
    else:
        octave_counts.zero_()
    pages = counts_between(octaves[..., None] * PAGE_SIZE + torch.arange(PAGE_SIZE + 1, device=device))
    return Sketch(pages, octave_counts, page_numbers)


def _locate(counts: Tensor, rank: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """The first counter that reaches `rank` and is not empty, the rank within it, and its count."""
    up_to = counts.cumsum(-1).double()
    index = torch.searchsorted(up_to, rank.clamp(min=0.5).minimum(up_to[..., -1:]))
    index = index.clamp(max=counts.shape[-1] - 1)
    count = counts.gather(-1, index)
    return index, rank - (up_to.gather(-1, index) - count), count


def _bucket_edge(bucket: Tensor) -> Tensor:
    """The lower edge of each bucket, in float64. This inverts sketch.h's `bucket_of`."""
    above, below = bucket - (_ZERO_OCTAVE + 1) * PAGE_SIZE, _ZERO_OCTAVE * PAGE_SIZE - bucket
    magnitude = above.maximum(below).clamp(0, _ZERO_OCTAVE * PAGE_SIZE)
    exponent, place = magnitude // PAGE_SIZE, magnitude % PAGE_SIZE
    fraction = (0x1000 * (106 - (106**2 - 4 * 26 * place).double().sqrt()) / (2 * 26)).ceil().long()
    edge = (exponent << 23 | fraction << 11).int().view(torch.float32).double()
    return edge.where(below <= 0, -edge)
