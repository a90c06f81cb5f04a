"""Loads a family's libraries, and tells native code where the entries of its `api.h` are. See `core/entry.h`."""

import ctypes
from pathlib import Path

import torch

from . import _methods
from ._jit import cache
from ._jit.recipe import CSRC
from ._torch_private import is_dynamo_imported


def load_family(family: str, backend: str) -> Path:
    library = cache.load(CSRC / family, backend)
    _methods.attach(library)
    return library


def _address_of(family: str, backend: str, name: str) -> int:
    return ctypes.addressof(
        ctypes.c_void_p.in_dll(ctypes.CDLL(str(load_family(family, backend))), f"gpuops_{name}")
    )


def _find_entry(family: str, backend: str, name: str) -> int:
    # Dynamo must not trace the build.
    find = torch.compiler.disable(_address_of) if is_dynamo_imported() else _address_of
    return find(family, backend, name)


_library = torch.library.Library("gpuops_private", "FRAGMENT")
_library.define("find_entry(str family, str backend, str name) -> int")
_library.impl("find_entry", _find_entry, "CompositeExplicitAutograd")
