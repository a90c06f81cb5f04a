"""The operator behind `nn.RunningHistogram`, which changes the module's state in place.

One native call does the whole update, and calls on one state take turns. So threads lose no counts, in a
compiled model too. It has a namespace of its own, since the operators in `torch.ops.gpuops` change no
argument, and have rules for vmap and DTensor.
"""

from collections.abc import Sequence

import torch
from torch import Tensor

from .._torch_private import forget_kernels, hidden_from_dynamo

_NAME = "gpuops.nn.RunningHistogram"
_library = torch.library.Library("gpuops_nn", "DEF")
_library.define(
    "accumulate_histogram(Tensor input, Tensor(a!) counts, Tensor(b!) grid_bits, Tensor(c!) pages, "
    "Tensor(d!) octave_counts, Tensor(e!) page_numbers, int[]? dim=None) -> ()",
    tags=(torch.Tag.pt2_compliant_tag,),
)
accumulate_histogram = torch.ops.gpuops_nn.accumulate_histogram.default


def _stub(input: Tensor, counts: Tensor, *others: Tensor | Sequence[int] | None) -> None:
    """Runs until the library is loaded, and after that only for tensors that no kernel takes."""
    _require_one_device(input, counts)
    if input.is_nested or input.is_quantized or input.layout != torch.strided:
        kind = "a nested one" if input.is_nested else input.dtype if input.is_quantized else input.layout
        raise TypeError(f"{_NAME}: input must be a dense, unquantized tensor, got {kind}")
    if input.device.type not in ("cpu", "cuda"):
        raise ValueError(f"{_NAME}: input must be on cpu or cuda, got {input.device}")
    # This is not imported at the top, where it would slow the import of the package.
    from .._libraries import load_family

    hidden_from_dynamo(load_family)("histogram", input.device.type)
    forget_kernels(accumulate_histogram)
    accumulate_histogram(input, counts, *others)


def _require_one_device(input: Tensor, counts: Tensor, *others: Tensor | Sequence[int] | None) -> None:
    if input.device != counts.device:
        text = f"input must be on the same device as the module ({counts.device}), got {input.device}"
        raise ValueError(f"{_NAME}: {text}")


_library.impl(accumulate_histogram, _stub, "CompositeExplicitAutograd")
_library.impl(accumulate_histogram, torch.library.fallthrough_kernel, "Autograd")
# One meta tensor brings a real call to the fake, which would count nothing.
torch.library.register_fake(accumulate_histogram, _require_one_device, lib=_library)
