"""Histograms, selection and a stable sort of data that is spread over the ranks of a process group.

These are collectives: every rank of the group calls them, with its own part of the data as a plain tensor.
DTensors need none of this: the operators themselves take them.
"""

from ._counting import bincount, histogram, histogram_edges
from ._quantile import quantile
from ._sorting import sort, sort_pairs
from ._topk import topk

__all__ = ["bincount", "histogram", "histogram_edges", "quantile", "sort", "sort_pairs", "topk"]

# A pickle names a function by its module, and only this one is sure to stay.
for _name in __all__:
    globals()[_name].__module__ = __name__
