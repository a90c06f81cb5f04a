"""`python -m tests.compile_cuda 75 90` compiles and links all CUDA in the repository, with no GPU.

It fails if a kernel in csrc/ spills registers on sm_90, beyond what accepted_spills.txt allows.
"""

import subprocess
import sys
from dataclasses import replace
from pathlib import Path

from benchmarks.peers import tracks
from tests import spills
from torch_gpuops._dispatch.registry import FAMILIES
from torch_gpuops._jit import cache, toolchain
from torch_gpuops._jit.recipe import CSRC, Kernels, Recipe

ROOT = Path(__file__).parent.parent


def compile_everything(architectures):
    build = [sys.executable, "-m", "torch_gpuops", "build", "--device", "cuda", "--arch", *architectures]
    subprocess.run(build, check=True)
    for parent in ("examples", "benchmarks/peers", "tests"):
        for binding in sorted((ROOT / parent).rglob("op.cpp")):
            print(*cache.ensure_built(Recipe(binding.parent, "cuda", architectures)))
    for library in tracks.LIBRARIES.values():
        print(*cache.ensure_built(replace(library, architectures=architectures)))


def check_spills(recipes):
    libraries = cache.ensure_built(*recipes)
    logs = [path.with_suffix(".log").read_text(encoding="utf-8") for path in libraries]
    if new := [line for log in logs for line in spills.new_spills(log, spills.ACCEPTED.read_text())]:
        advice = f"Remove these register spills, or time them and add the lines to {spills.ACCEPTED}:"
        sys.exit("\n".join([advice, *new]))
    print(f"no new register spill on {spills.TUNED_FOR}")


if __name__ == "__main__":
    architectures = toolchain.parse_architectures(sys.argv[1:])
    compile_everything(architectures)
    if spills.TUNED_FOR in architectures:
        check_spills([Kernels(CSRC / family, "cuda", architectures) for family in FAMILIES])
    else:
        print(f"register spills were not checked: that needs {spills.TUNED_FOR}")
