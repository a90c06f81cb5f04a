"""Counting, filtering, selecting, sorting and reducing by key, as `torch.ops.gpuops.*` and as functions.

Importing defines the operators and builds nothing. The first call of a family on a device builds it.
"""

import importlib as _importlib
import sys as _sys
import typing as _typing

if getattr(_sys, "argv", [])[:1] == ["-m"]:  # Python is still looking for the module to run.
    _importlib.import_module("._accelerate.command", __name__).intercept()

# Importing torch may turn `accelerate` on, and none of our modules must be halfway through its import then.
import torch as _torch  # noqa: F401

from . import nn, scatter
from ._accelerate import Acceleration, accelerate
from ._accelerate.notebook import load_ipython_extension, unload_ipython_extension  # noqa: F401
from ._lazy import import_after as _import_after
from .ops.blur import gaussian_blur, rgb_to_grayscale
from .ops.compact import compact, compact_if, compact_indices, expand_counts, nonzero
from .ops.cumulative import linear_recurrence, prefix_scan, ragged_prefix_scan
from .ops.entropy import local_entropy
from .ops.histogram import bincount, bincount2d, histogram, histogram_edges
from .ops.image import clahe, equalize, match_template, remove_red_eye, tone_map
from .ops.labelled import RegionStats, fill_holes, largest_region, region_stats, remove_small_regions
from .ops.morphology import closing, dilation, erosion, opening
from .ops.nms import nms
from .ops.rank import median_filter, rank_filter
from .ops.reduce import (
    arg_reduce_by_key,
    gather_rows,
    ragged_arg_reduce,
    ragged_reduce,
    ragged_softmax,
    reduce_by_key,
    softmax_by_key,
)
from .ops.regions import distance_transform, label
from .ops.running import update_histogram
from .ops.sampling import sample, top_k_top_p
from .ops.scan import prefix_sum, ragged_prefix_sum
from .ops.search import isin, searchsorted
from .ops.select import kthvalue, quantile, topk
from .ops.sort import group_by, lexsort, radix_sort, radix_sort_keys, radix_sort_pairs, ragged_sort
from .ops.threshold import threshold_otsu
from .ops.unique import Unique, unique, unique_consecutive

# DTensor takes a second to import, and most programs never do.
_import_after("torch.distributed.tensor", f"{__name__}._dispatch.sharding")

# `pytest -p torch_gpuops` reads this.
pytest_plugins = [f"{__name__}._accelerate.pytest_plugin"]

if _typing.TYPE_CHECKING:
    from ._jit.toolchain import BuildError
    from .extension import load_extension
else:
    # The build machinery would be a quarter of the import, so it waits for its first use.
    _LATE = ("BuildError", "extension", "load_extension")

    def __getattr__(name: str) -> object:
        if name not in _LATE:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        _finish_import()
        return globals()[name]

    def __dir__() -> list[str]:
        return sorted({*globals(), *_LATE})


def _finish_import() -> None:
    global BuildError, load_extension
    from ._jit.toolchain import BuildError
    from .extension import load_extension

    globals().pop("__getattr__", None)  # Python looks up every name more slowly in a module that has one.


__version__ = "0.1.0"

__all__ = [
    "Acceleration",
    "BuildError",
    "RegionStats",
    "Unique",
    "accelerate",
    "arg_reduce_by_key",
    "bincount",
    "bincount2d",
    "clahe",
    "closing",
    "compact",
    "compact_if",
    "compact_indices",
    "dilation",
    "distance_transform",
    "equalize",
    "erosion",
    "expand_counts",
    "fill_holes",
    "gather_rows",
    "gaussian_blur",
    "group_by",
    "histogram",
    "histogram_edges",
    "isin",
    "kthvalue",
    "label",
    "largest_region",
    "lexsort",
    "linear_recurrence",
    "load_extension",
    "local_entropy",
    "match_template",
    "median_filter",
    "nms",
    "nn",
    "nonzero",
    "opening",
    "prefix_scan",
    "prefix_sum",
    "quantile",
    "radix_sort",
    "radix_sort_keys",
    "radix_sort_pairs",
    "ragged_arg_reduce",
    "ragged_prefix_scan",
    "ragged_prefix_sum",
    "ragged_reduce",
    "ragged_softmax",
    "ragged_sort",
    "rank_filter",
    "reduce_by_key",
    "region_stats",
    "remove_red_eye",
    "remove_small_regions",
    "rgb_to_grayscale",
    "sample",
    "scatter",
    "searchsorted",
    "softmax_by_key",
    "threshold_otsu",
    "tone_map",
    "top_k_top_p",
    "topk",
    "unique",
    "unique_consecutive",
    "update_histogram",
]
