"""What `tests/<family>/opinfo_cases.py` says about a function, so that torch's own samples run through it."""

import copy
from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch.utils._pytree import tree_map_only

from tests.support.accelerate import assert_equal


@dataclass(frozen=True)
class Served:
    """One of the functions that `accelerate` serves.

    Args:
        function: Its name in `accelerate`.
        opinfo: Its name in torch's `op_db`, if that is another. `NO_OPINFO` says that torch has no samples.
        comparison: Takes a sample, and returns the function that compares our tensors with torch's.
        more_samples: Takes a sample and the device, and yields variations of it in forms that we serve.
        has_variants: Every variant of the OpInfo runs, and not only the plain one.
        has_gradient: The samples go through `gradcheck`, or every `gradient_step`-th of them does.
        usual_dtype: Samples of a dtype that torch lacks are converted from this one.
        is_backward: Only the backward pass of the OpInfo's function reaches it.
    """

    function: str
    opinfo: str | None = None
    comparison: Callable = lambda sample: assert_equal
    more_samples: Callable = lambda sample, device: ()
    has_variants: bool = False
    has_gradient: bool = True
    gradient_step: int = 1
    usual_dtype: torch.dtype = torch.float32
    is_backward: bool = False

    def __str__(self):
        return self.function


NO_OPINFO = "none"


def argument(sample, position, name, default):
    return sample.args[position] if position < len(sample.args) else sample.kwargs.get(name, default)


def with_indices_on_the_device(sample, device):
    """torch draws the masks and ids of `x[...]` on the CPU."""
    if device != "cpu":
        moved = copy.copy(sample)
        moved.args = tree_map_only(torch.Tensor, lambda index: index.to(device), sample.args)
        yield moved
