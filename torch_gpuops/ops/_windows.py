"""The `kernel_size` and `footprint` arguments of the operators that slide a window."""

from collections.abc import Sequence

from .._dispatch.arguments import Arguments


def sizes_of(kernel_size: int | Sequence[int]) -> list[int]:
    """One size stands for a square."""
    sizes = list(kernel_size) if isinstance(kernel_size, Sequence) else [kernel_size]
    return sizes * 2 if len(sizes) == 1 else sizes


def window_dimensions(arguments: Arguments) -> int:
    kernel_size, footprint = arguments["kernel_size"], arguments["footprint"]
    if footprint is not None:
        return footprint.dim()
    return max(len(sizes_of(kernel_size)), 2)
