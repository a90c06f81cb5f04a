"""Loads a family's libraries, and tells native code where its entries are. See `core/entry.h`."""

import ctypes
from pathlib import Path

import torch

from . import _methods
from ._jit import cache
from ._jit.recipe import CSRC, Kernels, Recipe, family_recipes
from ._torch_private import hidden_from_dynamo


def load(*recipes: Recipe) -> list[Path]:
    """Builds and loads libraries of our own, and lets the methods' hook reach them."""
    libraries = cache.load(*recipes)
    for library in libraries:
        _methods.attach(library)
    return libraries


def load_family(family: str, backend: str) -> None:
    load(*family_recipes(family, backend))


def _address_of(family: str, backend: str, name: str) -> int:
    """An entry lies among the kernels, so this builds no binding."""
    (kernels,) = load(Kernels(CSRC / family, backend))
    return ctypes.addressof(ctypes.c_void_p.in_dll(ctypes.CDLL(str(kernels)), f"gpuops_{name}"))


def _find_entry(family: str, backend: str, name: str) -> int:
    return hidden_from_dynamo(_address_of)(family, backend, name)


_library = torch.library.Library("gpuops_private", "FRAGMENT")
_library.define("find_entry(str family, str backend, str name) -> int")
_library.impl("find_entry", _find_entry, "CompositeExplicitAutograd")
