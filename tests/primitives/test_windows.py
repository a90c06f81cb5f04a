"""Sliding windows, and the arithmetic of the blur."""

import re
import subprocess

import numpy as np
import pytest
import torch
from numpy.lib.stride_tricks import sliding_window_view
from numpy.testing import assert_array_equal as assert_equal

from tests.support.processes import ROOT


@pytest.mark.parametrize("window", [(1, 1), (3, 4), (17, 19)])
def test_a_window_slides_with_another_statistic(run, device, window):
    levels, footprint = torch.randint(6, [37, 45]).byte(), (torch.rand(window) < 0.8).byte()
    padded = np.pad(
        levels.numpy().astype(int), [(size // 2, (size - 1) // 2) for size in window], constant_values=6
    )
    counts = (
        sliding_window_view(padded, window)[..., footprint.numpy() != 0][..., None] == np.arange(7)
    ).sum(-2)
    pairs = (counts * (counts - 1) // 2).sum(-1)
    for is_by_threads in [False, True] if device == "cuda" else [False]:
        # Warps renumber the levels, so they can be asked only for what lies outside.
        counted = 6 if device == "cuda" and not is_by_threads else 3
        (found,) = run(
            "slide", [levels, footprint], [levels.shape], *levels.shape, *window, is_by_threads, on_host=[1]
        )
        assert_equal(found, pairs << 16 | counts[..., counted])


def test_the_blur_compiles_to_keep_subnormals_under_fast_math(toolkit):
    """It reads integers as subnormal floats, which a user's --use_fast_math would flush to zero."""
    source = ROOT / "csrc" / "image" / "gaussian_blur" / "tiled_blur.cu"
    flags = ["-std=c++20", "--use_fast_math", "--expt-relaxed-constexpr", f"-I{ROOT / 'csrc'}"]
    command = [toolkit.nvcc, *flags, *toolkit.include_flags(), "-ptx", "-o", "/dev/stdout", source]
    ptx = subprocess.check_output(command, text=True)
    kernels = [kernel for kernel in ptx.split(".entry ") if re.match(r"\w*blur_kernelI[ht]", kernel)]
    assert len(kernels) == 6  # Three each for uint8 and uint16.
    assert all(
        "fma.rn.f32" in kernel and not re.search(r"(fma|mul)(\.rn)?\.ftz", kernel) for kernel in kernels
    )
