"""Turns `accelerate` on when the program imports torch, if TORCH_GPUOPS_ACCELERATE asks for that.

Python runs this file as it starts: by its name if this folder is on PYTHONPATH, and through torch_gpuops.pth
if the variable is set. A child of multiprocessing runs it again, with `FROM_PARENT`. Running it twice does no
harm. It cannot import the package, since that would import torch before the program has set its environment.
"""

import os
import sys

VARIABLE = "TORCH_GPUOPS_ACCELERATE"
FOLDER = os.path.dirname(os.path.abspath(__file__))  # noqa: PTH100, PTH120
PACKAGE = os.path.dirname(os.path.dirname(FOLDER))  # noqa: PTH120


class PackageFinder:
    """Finds this very copy of the package, which may be a clone that only the parent had on its path."""

    @staticmethod
    def find_spec(name: str, path: object = None, target: object = None) -> object:
        from importlib.machinery import PathFinder

        return PathFinder.find_spec(name, [os.path.dirname(PACKAGE)]) if name == "torch_gpuops" else None  # noqa: PTH120


def is_wanted() -> bool:
    value = os.environ.get(VARIABLE, "")
    if value.startswith("["):
        import json

        # A parent wrote this. A Python of another environment may have a torch that we cannot serve.
        return os.path.realpath(json.loads(value)[0]) == os.path.realpath(sys.prefix)
    return value not in ("", "0")


def follow_environment() -> None:
    from torch_gpuops._accelerate import process

    process.follow_environment()


def wait_for_torch() -> None:
    if "".join(sys.orig_argv[1:2]).endswith("/torch_gpuops/_jit/child.py"):
        del os.environ[VARIABLE]  # This is our own builder, which would wait for itself.
        return
    import importlib.util

    spec = importlib.util.spec_from_file_location("torch_gpuops._lazy", f"{PACKAGE}/_lazy.py")
    assert spec and spec.loader
    lazy = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(lazy)
    if __name__ != "torch_gpuops.pth":  # An installed package is found in the usual way.
        sys.meta_path.insert(0, PackageFinder())  # type: ignore[arg-type]
    lazy.after_import("torch", lambda: follow_environment() if is_wanted() else None)


if "FROM_PARENT" in globals():
    if globals()["FROM_PARENT"] != os.environ.get(VARIABLE, "0"):
        os.environ[VARIABLE] = globals()["FROM_PARENT"]
        if "torch_gpuops._accelerate.process" in sys.modules:
            follow_environment()
        elif is_wanted():
            wait_for_torch()
elif is_wanted():
    wait_for_torch()

if __name__ == "sitecustomize":
    # The program gets the path that it would have had, and the module that this one hides. Python expects an
    # ImportError if there is none.
    sys.path[:] = [entry for entry in sys.path if entry != FOLDER]
    del sys.modules["sitecustomize"]
    import sitecustomize  # noqa: F401
