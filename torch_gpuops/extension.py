"""Builds kernels of your own the way that this package builds its own."""

import os
from pathlib import Path

import torch

from . import _libraries  # noqa: F401  # The kernels may call ours.
from ._jit import cache
from ._jit.recipe import Recipe

__all__ = ["load_extension"]


def load_extension(folder: str | os.PathLike[str], device: str | torch.device) -> None:
    """Compiles a folder of sources for a device, caches the library, and loads it, once.

    The library is `op.cpp`, with every `cpu*.cpp` for the CPU, or with every `.cu` and the macro
    `GPUOPS_CUDA` for CUDA. `op.cpp` registers the kernels with `TORCH_LIBRARY_IMPL`. Changing a source, or a
    file that one includes, makes the next process build it again.
    """
    path, backend = Path(folder).resolve(), torch.device(device).type
    if backend not in ("cpu", "cuda"):
        raise ValueError(f"load_extension: device must be cpu or cuda, got {device}")
    if not (path.name.isascii() and path.name.isidentifier() and (path / "op.cpp").is_file()):
        raise ValueError(
            f"load_extension: folder must hold op.cpp and be named like a C variable, got {path}"
        )
    cache.load(Recipe(path, backend))
