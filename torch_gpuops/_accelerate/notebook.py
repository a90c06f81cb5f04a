"""`%load_ext torch_gpuops` turns `accelerate` on, `%gpuops` prints its table, and `%unload_ext` ends it."""

from typing import Any

from .handle import Acceleration, accelerate

_handles: list[Acceleration] = []


def load_ipython_extension(shell: Any) -> None:
    handle = accelerate()
    _handles.append(handle)
    shell.register_magic_function(lambda _: print(handle), magic_name="gpuops")


def unload_ipython_extension(_: Any) -> None:
    while _handles:
        _handles.pop().undo()
