"""`python -m tests.compile_cuda 75 90` compiles and links all CUDA in the repository, with no GPU."""

import subprocess
import sys
from pathlib import Path

from benchmarks import track_variants
from benchmarks.track_variants.build import library
from torch_gpuops._jit import cache, toolchain
from torch_gpuops._jit.recipe import Recipe

ROOT = Path(__file__).parent.parent

if __name__ == "__main__":
    architectures = toolchain.parse_architectures(sys.argv[1:])
    build = [sys.executable, "-m", "torch_gpuops", "build", "--device", "cuda", "--arch", *architectures]
    subprocess.run(build, check=True)
    for binding in sorted([*ROOT.glob("examples/**/op.cpp"), *ROOT.glob("benchmarks/**/op.cpp")]):
        print(cache.ensure_built(Recipe(binding.parent, "cuda", architectures)))
    for source in sorted(Path(track_variants.__file__).parent.glob("*.cu")):
        library(source.stem, architectures)
        print(source)
