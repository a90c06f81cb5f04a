"""Each module here enters one family's draws in `TWINS` and `TORCH_CALLS` when it is imported."""

import importlib
import pkgutil

from ..torch_calls import TORCH_CALLS
from ..twins import TWINS

__all__ = ["TORCH_CALLS", "TWINS"]

for _module in pkgutil.iter_modules(__path__):
    importlib.import_module(f"{__name__}.{_module.name}")
