"""The functions of torch that the family `reduce` serves. See `tests/support/opinfo.py`."""

import copy
import functools

import torch

from tests.support.opinfo import Served, with_indices_on_the_device


def but_for_order(ours, torchs):
    """torch rounds after each term of a sum or a product, and we round once. The samples lie within 10."""
    (mine,), (theirs,) = ours, torchs
    error = 4 * torch.finfo(mine.dtype).eps if mine.is_floating_point() else 0
    torch.testing.assert_close(mine, theirs, rtol=error, atol=20 * error, equal_nan=True)


def by_whole_rows(sample, device):
    """torch draws an index for each element, and we serve whole rows. So the first column stands for all."""
    dim, index, *rest = sample.args
    # torch has no second derivative for a product of several zeros.
    if index.dim() == 2 and (not sample.input.requires_grad or sample.input.all()):
        by_rows = copy.copy(sample)
        by_rows.args = (dim, index[:, :1].expand_as(index), *rest)
        yield by_rows


rounding = functools.partial(Served, comparison=lambda sample: but_for_order)
reducing = functools.partial(rounding, has_variants=True)

SERVED = [
    Served("x[ids]", "__getitem__", more_samples=with_indices_on_the_device),
    Served("index_select"),
    Served("gather", more_samples=by_whole_rows),
    reducing("index_add"),
    reducing("index_reduce"),
    reducing("scatter_add", more_samples=by_whole_rows),
    reducing("scatter_reduce", more_samples=by_whole_rows),
    reducing("index_put"),
    reducing("segment_reduce", "_segment_reduce", gradient_step=5),
    rounding("embedding_backward", "nn.functional.embedding", is_backward=True),
    rounding("embedding_bag_backward", "nn.functional.embedding_bag", is_backward=True),
]
