"""An operator's arguments by name, and the tensors among them."""

from collections.abc import Iterator
from typing import Any

from torch import Tensor

Arguments = dict[str, Any]


def named_tensors(arguments: Arguments) -> Iterator[tuple[str, Tensor]]:
    for name, value in arguments.items():
        for item in value if isinstance(value, list | tuple) else [value]:
            if isinstance(item, Tensor):
                yield name, item


def first_tensor(arguments: Arguments) -> Tensor:
    return next(named_tensors(arguments))[1]
