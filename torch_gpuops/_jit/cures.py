"""Reads the cause of a failure from what a compiler or the loader printed, and names the cure."""

import re

_CURES = {
    r"__kmpc_|'omp\.h' file not found": (
        "clang's OpenMP does not work with torch's threads. Install g++ 11 or later, and set CXX=g++."
    ),
    r"unsupported (GNU|clang) version": (
        "This nvcc does not support the host compiler's version. Install an older g++, and name it, as in "
        "CXX=g++-12 CC=gcc-12."
    ),
    r"version .(GLIBC|GLIBCXX|CXXABI|GOMP)_[\d.]+' not found": (
        "Its compiler was made for a newer runtime than this Python has. Build it on this machine, with the "
        "system's own compiler: set CXX=g++."
    ),
    r"failed to map segment": "Set TORCH_GPUOPS_CACHE to a folder that allows execution.",
}
_OTHERWISE = "It needs g++ 11 or later; `python -m torch_gpuops info` shows the compilers in use."


def explain(failure: str, output: str) -> str:
    """The message of a BuildError: what failed, the cure if one is known, and then the tool's own words."""
    cures = (cure for symptom, cure in _CURES.items() if re.search(symptom, output))
    return f"torch_gpuops {failure} {next(cures, _OTHERWISE)}\n\n{output.strip()}"
