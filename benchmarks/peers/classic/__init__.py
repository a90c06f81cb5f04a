"""The published designs for a histogram, local entropy, a filter and a sort, to show what each idea gains."""

import functools
from pathlib import Path

from ..build import Extension

# The names are in the order of the enums in classic.h.
HISTOGRAMS = ("global atomics", "global, a copy a block", "shared, a copy a block", "shared, runs merged")
ENTROPIES = ("local counters", "byte counters, log table", "shared tile", "registers by a switch")
FILTERS = ("an atomic an item", "shared queue", "an atomic a warp", "flags, scan, scatter")


@functools.cache
def classic(device: str = "cuda") -> Extension:
    return Extension(Path(__file__).parent, "gpuops_classic", device)
