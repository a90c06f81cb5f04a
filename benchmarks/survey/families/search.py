"""Draws calls of the family `search`, and of the functions of torch that it serves."""

from functools import partial
from typing import Any

import torch
from torch import Tensor

from ..draw import Draw
from ..torch_calls import TorchCall, calls, perhaps_with_out
from ..twins import Operator, Twins, twins


def _sorted_and_values(draw: Draw, may_have_rows: bool = True) -> tuple[Tensor, Tensor]:
    """The rows are drawn from the values, so that the two have one distribution."""
    values = draw.values(draw.shape())
    has_rows = may_have_rows and draw.flag("a row for each row")
    pool = values if has_rows else values.flatten()
    length = draw.scale("row length", 1, 2 * pool.shape[-1])
    picks = torch.randint(pool.shape[-1], [length], device=draw.device)
    return draw.laid_out(pool[..., picks].sort().values), values


def _elements_and_test(draw: Draw) -> tuple[Tensor, Tensor]:
    elements = draw.values(draw.shape(greatest_exponent=24))
    picks = torch.randint(elements.numel(), [draw.scale("test", 1, elements.numel())], device=draw.device)
    return elements, draw.laid_out(elements.flatten()[picks])


@twins
def _searchsorted(operator: Operator, draw: Draw) -> Twins:
    tensors, right = _sorted_and_values(draw), draw.flag("right")
    return Twins(partial(operator, *tensors, right=right), partial(torch.searchsorted, *tensors, right=right))


@twins
def _isin(operator: Operator, draw: Draw) -> Twins:
    tensors, invert = _elements_and_test(draw), draw.flag("invert")
    return Twins(partial(operator, *tensors, invert=invert), partial(torch.isin, *tensors, invert=invert))


@calls("searchsorted")
def _searchsorted_call(function: Any, draw: Draw) -> TorchCall:
    call = partial(
        function, *_sorted_and_values(draw), right=draw.flag("right"), out_int32=draw.flag("int32")
    )
    return TorchCall(perhaps_with_out(draw, call))


@calls("bucketize")
def _bucketize_call(function: Any, draw: Draw) -> TorchCall:
    boundaries, values = _sorted_and_values(draw, may_have_rows=False)
    return TorchCall(perhaps_with_out(draw, partial(function, values, boundaries, right=draw.flag("right"))))


@calls("isin")
def _isin_call(function: Any, draw: Draw) -> TorchCall:
    call = partial(function, *_elements_and_test(draw), invert=draw.flag("invert"))
    return TorchCall(perhaps_with_out(draw, call))
