"""The `kernel_size` and `footprint` arguments of the operators that slide a window."""

from .._dispatch.arguments import Arguments


def window_dimensions(arguments: Arguments) -> int:
    kernel_size, footprint = arguments["kernel_size"], arguments["footprint"]
    if footprint is not None:
        return footprint.dim()
    return 2 if isinstance(kernel_size, int) else max(len(kernel_size), 2)
