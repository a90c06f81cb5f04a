"""Builds the selection peers and prints their paths, so that they can go into the cache of another machine.

TORCH_GPUOPS_ARCH names that machine's GPU. It then needs neither a network nor the peers' headers.
"""

import sys

from torch_gpuops._jit import cache

from .sources import SOURCES, libraries

built = libraries()
for source in SOURCES:
    if built.get(source.stem):
        print(cache.find(source.recipe()))
sys.exit(not built or None in built.values())
