"""What the operators are timed against on the GPU: the read ceiling, CUB, and two published kernels."""

import functools
from pathlib import Path
from typing import Any

import torch

from torch_gpuops import load_extension


@functools.cache
def native() -> Any:
    """The operators of `op.cpp`, built on first use."""
    load_extension(Path(__file__).parent, "cuda")
    return torch.ops.gpuops_peers
