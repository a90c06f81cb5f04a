"""Published designs for the four jobs, as baselines that show what each idea is worth today.

`pixel_window.cuh` is a link and no include path, so that changing it builds this folder again.
"""

import functools
from pathlib import Path

from ..extension import Extension

# In the order of the enums in classic.h.
HISTOGRAMS = ("global atomics", "global, a copy a block", "shared, a copy a block", "shared, runs merged")
ENTROPIES = ("local counters", "byte counters, log table", "shared tile", "registers by a switch")
FILTERS = ("an atomic an item", "shared queue", "an atomic a warp", "flags, scan, scatter")


@functools.cache
def classic(device: str = "cuda") -> Extension:
    return Extension(Path(__file__).parent, "gpuops_classic", device)
