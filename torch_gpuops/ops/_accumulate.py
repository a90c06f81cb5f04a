"""The operator behind `nn.RunningHistogram`, which changes the module's state in place.

One native call does the whole update, and calls on one state take turns. So threads lose no counts, in a
compiled model too. It has a namespace of its own, since the operators in `torch.ops.gpuops` change no
argument, and have rules for vmap and DTensor.
"""

from collections.abc import Sequence

import torch
from torch import Tensor

from .._torch_private import forget_kernels

_library = torch.library.Library("gpuops_nn", "DEF")
_library.define(
    "accumulate_histogram(Tensor input, Tensor(a!) counts, Tensor(b!) grid_bits, Tensor(c!) pages, "
    "Tensor(d!) octave_counts, Tensor(e!) page_numbers, int[]? dim=None) -> ()",
    tags=(torch.Tag.pt2_compliant_tag,),
)
accumulate_histogram = torch.ops.gpuops_nn.accumulate_histogram.default


def _stub(input: Tensor, *others: Tensor | Sequence[int] | None) -> None:
    # Any operator of the family loads its library, or refuses a tensor that no kernel takes.
    torch.ops.gpuops.histogram_edges.default(input, 1, 0, 1)
    forget_kernels(accumulate_histogram)
    accumulate_histogram(input, *others)


def _fake(input: Tensor, counts: Tensor, *others: Tensor | Sequence[int] | None) -> None:
    # One meta tensor brings a real call here, which would count nothing.
    if input.device != counts.device:
        text = f"input must be on the same device as the module ({counts.device}), got {input.device}"
        raise ValueError(f"gpuops.nn.RunningHistogram: {text}")


_library.impl(accumulate_histogram, _stub, "CompositeExplicitAutograd")
_library.impl(accumulate_histogram, torch.library.fallthrough_kernel, "Autograd")
torch.library.register_fake(accumulate_histogram, _fake, lib=_library)
