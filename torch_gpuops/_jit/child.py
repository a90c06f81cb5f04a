"""What `compiler.py` runs: `python child.py <parent's pid> <prefix> <arguments of load, as JSON>`.

`prefix` is a plain path to the installation of Python.

It leads a process group of its own, and takes the compilers with it however it or its parent ends.
"""

import gc
import json
import logging
import os
import sys
import sysconfig
import threading
import time

CANNOT_LOAD = 3


def _exit_with(parent: int) -> None:
    while os.getppid() == parent:
        time.sleep(0.1)
    os._exit(1)


def _build(python_prefix: str, arguments: str) -> None:
    logging.disable(logging.WARNING)  # torch would warn that there is no GPU, and a build needs none.
    gc.disable()  # The collector would slow the import of torch, which the compilers wait for.
    import torch

    torch.cuda.is_available = lambda: False  # cpp_extension asks, and the true answer would start the driver.
    from torch.utils import cpp_extension

    cpp_extension.TORCH_LIB_PATH = "torch_lib"
    sysconfig.get_config_vars()["installed_base"] = python_prefix  # It leads to Python's headers.
    try:
        cpp_extension.load(**json.loads(arguments), is_python_module=False, verbose=True)
    except OSError as error:
        print(error.__cause__ or error)
        sys.exit(CANNOT_LOAD if error.__cause__ else 1)
    except RuntimeError as error:
        sys.exit(str(error))


if __name__ == "__main__":
    # The pipe closes when we end, even by SIGKILL. ninja gives each compiler a process group of its own, so
    # it must get a signal that it can pass on.
    reader, _writer = os.pipe()
    os.posix_spawn(
        "/bin/sh", ["sh", "-c", "read _; kill -TERM 0"], {}, file_actions=[(os.POSIX_SPAWN_DUP2, reader, 0)]
    )
    threading.Thread(target=_exit_with, args=[int(sys.argv[1])], daemon=True).start()
    _build(*sys.argv[2:])
    sys.stdout.flush()
    os._exit(0)  # The caller need not wait while Python takes torch apart.
