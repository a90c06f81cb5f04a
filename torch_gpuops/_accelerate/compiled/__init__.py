"""`accelerate` for compiled code, where Inductor's own kernels would pass the stand-ins by.

A pass finds each scatter of rows in a graph (`scatters.py`), picks those that we do faster (`costs.py`), and
puts a segmented reduction in their place (`rewrite.py`). None of it is imported before Inductor is.
"""

import functools
import warnings
from collections.abc import Sequence

from ..._lazy import after_import
from ..._torch_private import INDUCTOR, InductorHooks

_wanted: tuple[Sequence[str], bool] = ([], True)
_is_waiting = False


def switch(devices: Sequence[str], thresholds: bool) -> None:
    """From now on, Inductor compiles with the pass for these devices, of which there may be none."""
    global _wanted, _is_waiting
    was_on, _wanted = bool(_wanted[0]), (devices, thresholds)
    if (devices or was_on) and not _is_waiting:
        _is_waiting = True
        after_import(INDUCTOR, _update)


def _update() -> None:
    global _is_waiting
    _is_waiting = False
    devices, thresholds = _wanted
    if hooks := _hooks():
        hooks.remove_pass()
        if devices:
            from .rewrite import Pass

            rewrite = Pass(devices, thresholds)
            hooks.add_pass(rewrite, rewrite.cache_key())


@functools.cache
def _hooks() -> InductorHooks | None:
    try:
        return InductorHooks()
    except ImportError as error:
        warnings.warn(f"accelerate leaves compiled code to this release of torch: {error}", stacklevel=1)
        return None
