"""`python -m tests.pip_toolkit [arguments of build]` builds and loads CUDA with pip's nvcc, and no other.

The system's toolkit is taken out of the environment. Where we may make a mount namespace, an empty folder
covers it too, for our children alone. The default is the quickest family, in a cache that is thrown away.
"""

import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from torch_gpuops._jit import toolchain

TOOLKIT_PROGRAMS = {"nvcc", "ptxas", "cicc", "cudafe++", "fatbinary", "nvlink"}
TOOLKIT_VARIABLES = re.compile(r"CUDA_(HOME|PATH|INC_PATH)|PYTORCH_NVCC|(LIBRARY_|C|CPLUS_INCLUDE_)PATH")
COVER = 'while [ "$1" != -- ]; do mount -t tmpfs none "$1" || exit; shift; done; shift; exec "$@"'
LOAD = """
import sys, torch
for library in sys.argv[1:]:
    torch.ops.load_library(library)
    print("loaded", library)
"""


def without_toolkit(folder, scratch):
    """nvcc may lie beside g++, so a folder on PATH that has it gives way to links to the other programs."""
    if not (folder / "nvcc").exists():
        return str(folder)
    links = tempfile.mkdtemp(dir=scratch)
    for program in folder.absolute().iterdir():
        if program.name not in TOOLKIT_PROGRAMS:
            Path(links, program.name).symlink_to(program)
    return links


def environment_without_toolkit(scratch):
    kept = {name: value for name, value in os.environ.items() if not TOOLKIT_VARIABLES.fullmatch(name)}
    path = [without_toolkit(Path(folder), scratch) for folder in os.get_exec_path()]
    return kept | {"PATH": os.pathsep.join(path)}


def covering(homes):
    """What to put before a command, so that it finds those folders empty. Nothing, if we may not."""
    prefix = ["unshare", "--map-root-user", "--mount", "sh", "-c", COVER, "sh", *map(str, homes), "--"]
    may = shutil.which("unshare") and subprocess.run([*prefix, "true"], capture_output=True).returncode == 0
    return prefix if may else []


def main(scratch, arguments):
    candidates = [candidate for candidate in toolchain.nvcc_candidates() if candidate.toolkit]
    pips = [candidate.toolkit for candidate in candidates if candidate.place == "pip"]
    if not pips:
        sys.exit("pip's nvcc is not installed: run pip install '.[cuda]'")
    # A distribution's toolkit has no folder to itself.
    homes = sorted({candidate.toolkit.home for candidate in candidates} - {pips[0].home, Path("/usr")})
    prefix = covering(homes)
    print(f"hiding {[str(home) for home in homes]} by {'a namespace' if prefix else 'variables alone'}")
    environment = environment_without_toolkit(scratch)
    if not arguments:
        arguments, environment["TORCH_GPUOPS_CACHE"] = ["--family", "scan", "--arch", "90"], str(scratch)

    def python(*words):
        return subprocess.check_output([*prefix, sys.executable, *words], env=environment, text=True)

    built = python("-m", "torch_gpuops", "build", "--device", "cuda", *arguments)
    libraries = [Path(line.rpartition(" (")[0]) for line in built.splitlines()]
    for library in libraries:
        commands = library.with_suffix(".log").read_text(encoding="utf-8")
        # A binding takes only headers and the runtime from the toolkit.
        if str(pips[0].home) not in commands or any(f"{home}/" in commands for home in homes):
            sys.exit(f"{library} was not built with pip's toolkit alone:\n{commands}")
    print(built + python("-c", LOAD, *libraries), end="")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch), sys.argv[1:])
