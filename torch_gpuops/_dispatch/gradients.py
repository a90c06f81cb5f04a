"""No gradient flows through an operator. One lost unseen would ruin a training run, so each warns once."""

import sys
import warnings
from pathlib import Path
from typing import Any

from .._torch_private import is_below_autograd, run_while_tracing

_OUR_FILES = (f"{Path(__file__).parents[1]}/", "<call of gpuops.")
_warned: set[str] = set()


def needs_gradient(tensors: Any) -> bool:
    """Of a tensor or a list of them. Anything else is left for torch to refuse, or to trace."""
    if isinstance(tensors, list | tuple):
        return any(needs_gradient(tensor) for tensor in tensors)
    return getattr(tensors, "requires_grad", False) is True


@run_while_tracing
def warn_once(operator_name: str, argument: str) -> None:
    if operator_name in _warned or is_below_autograd():
        return
    _warned.add(operator_name)
    warnings.warn(
        f"gpuops.{operator_name}: {argument} requires a gradient, but none flows through this operator. Pass "
        f"{argument}.detach() if you mean that. To get one, take only indices from the operator and index "
        "with torch, or use torch's own function. See 'Gradients' in docs/pytorch.md.",
        stacklevel=level_of_caller(),
    )


def level_of_caller() -> int:
    """The `stacklevel` that points a warning at the user's own line."""
    frame, level = sys._getframe(1), 1
    while frame.f_back and frame.f_code.co_filename.startswith(_OUR_FILES):
        frame, level = frame.f_back, level + 1
    return level
