"""Published designs for the four jobs, as baselines that show what each idea is worth today.

`pixel_window.cuh` is a link and no include path, so that changing it builds this folder again.
"""

import functools
from pathlib import Path
from typing import Any

import torch

from torch_gpuops import load_extension

# In the order of the enums in classic.h.
HISTOGRAMS = ("global atomics", "global, a copy a block", "shared, a copy a block", "shared, runs merged")
ENTROPIES = ("local counters", "byte counters, log table", "shared tile", "registers by a switch")
FILTERS = ("an atomic an item", "shared queue", "an atomic a warp", "flags, scan, scatter")


@functools.cache
def classic(device: str = "cuda") -> Any:
    """The operators of `op.cpp`, built on first use."""
    load_extension(Path(__file__).parent, device)
    return torch.ops.gpuops_classic
