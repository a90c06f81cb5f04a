"""`accelerate`, and the handle that it returns."""

import weakref
from collections.abc import Iterable
from typing import TYPE_CHECKING

from .options import Options, chosen_functions, device_types

if TYPE_CHECKING:
    import torch

    from .process import Request


def accelerate(
    devices: "str | torch.device | Iterable[str | torch.device]" = ("cpu", "cuda"),
    only: str | Iterable[str] | None = None,
    skip: str | Iterable[str] = (),
    *,
    profile: bool = False,
    thresholds: bool = True,
    build_first: bool = False,
) -> "Acceleration":
    """Serves torch's own sort, topk, cumsum, unique, bincount, index_add, index_select and their like.

    It holds for the whole process, and for the processes that it starts, until the handle's `undo` or the end
    of its `with` block. Gradients, shapes, strides and errors stay torch's; docs/accelerate.md says what may
    differ. A call that torch serves as fast is left to torch.

    Each library of kernels is built when a call first needs it. If one is not in the cache and its compiler
    is missing, this raises `BuildError` at once, and nothing has changed.

    Args:
        devices: "cpu", "cuda" or both, as strings or as `torch.device`. An index, as in "cuda:0", stands for
            all GPUs. With no GPU, there is nothing to do for "cuda".
        only: The names of the functions to serve, such as "topk" or "x[mask]". By default, all.
        skip: The names of those to leave alone.
        profile: Whether to time a sample of the calls both ways. The printed handle shows the time saved.
        thresholds: If False, calls are served even where torch is as fast. That is for testing.
        build_first: Whether to build and load all libraries now, so that no call ever waits for one.
    """
    from .process import Request  # Not at the top, where it would slow the import of the package.

    functions = chosen_functions(only, skip)
    options = Options(device_types(devices), functions, bool(profile), bool(thresholds), bool(build_first))
    return Acceleration(Request(options))


class Acceleration:
    """What `accelerate` returns. Printed, it is a table of the calls, with the reasons for those left.

    It counts the calls of this process and of its children. Dropping it turns nothing off, but if a later
    handle has the same options, that one's `undo` is then enough.
    """

    def __init__(self, request: "Request") -> None:
        self._request = request
        # A notebook's cell that is run again drops the handle of its last run.
        weakref.finalize(self, request.give_way).atexit = False

    def undo(self) -> None:
        """Gives back to torch every function that no other handle asks for. The report stops counting."""
        self._request.end()

    @staticmethod
    def undo_all() -> None:
        """Gives every function back to torch, whichever handle, command or variable turned it on."""
        from .process import end_all

        end_all()

    def report(self) -> dict[str, tuple[int, int]]:
        """For each function, the calls that we served and the calls that we left to torch."""
        return self._request.report().counts()

    def times(self) -> dict[str, tuple[float, float]]:
        """For each profiled function, the seconds that its served calls took, and would have taken torch."""
        return self._request.report().times()

    def __enter__(self) -> "Acceleration":
        return self

    def __exit__(self, *_: object) -> None:
        self.undo()

    def __str__(self) -> str:
        return str(self._request.report())

    def __copy__(self) -> "Acceleration":
        return self

    def __deepcopy__(self, _: object) -> "Acceleration":
        return self
