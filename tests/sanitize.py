"""`python -m tests.sanitize cpu|cuda [pytest arguments]` runs the kernels' tests under sanitizers."""

import argparse
import os
import shutil
import subprocess
import sys
from pathlib import Path

from torch_gpuops._dispatch.registry import FAMILIES
from torch_gpuops._jit import toolchain

ROOT = Path(__file__).parent.parent
CUDA_TOOLS = ["memcheck", "synccheck", "initcheck", "racecheck"]
SUITES = [family for family in sorted(FAMILIES) if (ROOT / "tests" / family).is_dir()] + ["primitives"]
SUITES += [f"contracts/test_{name}.py" for name in ("bad_input", "gradients", "methods")]
SUITES += ["examples/test_track_finder.py"]
# These start processes or compilers, measure memory, or are too many for racecheck.
IGNORED = [
    "image/test_transforms.py",
    "nms/test_accelerated.py",
    "reduce/test_memory.py",
    "select/test_awkward.py",
    "select/test_tracing.py",
    "sort/test_kinds.py",
]
LEFT_OUT = [
    *("absurd", "past_int64"),  # These ask for petabytes on purpose, which the sanitizers report.
    *("graph_replays", "one_cuda_graph", "in_a_cuda_graph"),  # Capture needs the caching allocator.
    "asserts_on_cuda",  # These start a process that ends in a device assert.
    # These only run nvcc, which crashes under ASan.
    *("rounds_differently", "compile_and_link", "under_fast_math"),
]
# The other tools run these. The forced methods reach the same kernels with fewer calls.
TOO_LONG_FOR_RACECHECK = ["around_nodes_tables_and_levels", "test_nms.py", "test_sample.py", "test_top_p.py"]


def pytest_command(marks, arguments, left_out=()):
    files = [] if any(".py" in argument for argument in arguments) else SUITES
    paths = [f"tests/{name}" for name in files] + [f"--ignore=tests/{name}" for name in IGNORED]
    kept = " and ".join(f"not {name}" for name in (*LEFT_OUT, *left_out))
    # A sanitizer that ends the process would take captured output with it.
    options = ["-q", "--capture=sys", "-p", "no:cacheprovider", "-m", marks, "-k", kept]
    return [sys.executable, "-m", "pytest", *options, *paths, *arguments]


def sanitize_cpu(arguments):
    def runtime(name):
        return subprocess.check_output([toolchain.find_cxx(), f"-print-file-name={name}"], text=True).strip()

    environment = os.environ | {
        # At -O1, g++ refuses an always_inline function that is passed by address unless it may inline it.
        "TORCH_GPUOPS_CXXFLAGS": (
            "-O1 -findirect-inlining -fsanitize=address,undefined -fno-sanitize-recover=all"
        ),
        # Python is not instrumented, so ASan must be loaded first, and must then find C++'s exceptions.
        "LD_PRELOAD": " ".join(map(runtime, ["libasan.so", "libubsan.so", "libstdc++.so"])),
        "ASAN_OPTIONS": "detect_leaks=0:allocator_may_return_null=1",
    }
    return subprocess.run(pytest_command("not cuda", arguments), cwd=ROOT, env=environment).returncode == 0


def sanitize_cuda(tool, arguments):
    program = shutil.which("compute-sanitizer") or toolchain.find_cuda().home / "bin" / "compute-sanitizer"
    # initcheck must see torch's kernels too, or it would miss their writes.
    only_ours = [] if tool == "initcheck" else ["--kernel-name", "kns=gpuops", "--kernel-name", "kns=tracks"]
    command = [program, "--tool", tool, "--error-exitcode", "1", "--print-limit", "20", *only_ours]
    # Inside one of the caching allocator's blocks, an access out of bounds would go unseen.
    environment = os.environ | {"PYTORCH_NO_CUDA_MEMORY_CACHING": "1"}
    print(f"--- {tool}", flush=True)
    command += pytest_command("cuda and not huge", arguments, TOO_LONG_FOR_RACECHECK * (tool == "racecheck"))
    return subprocess.run(command, cwd=ROOT, env=environment).returncode == 0


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.sanitize", description=__doc__, allow_abbrev=False)
    parser.add_argument("device", choices=["cpu", "cuda"])
    parser.add_argument("--tool", choices=CUDA_TOOLS, action="append", help="by default all four")
    options, arguments = parser.parse_known_args()
    if options.device == "cpu":
        sys.exit(not sanitize_cpu(arguments))
    if not toolchain.default_architectures():
        parser.error("there is no GPU here")
    # One at a time: racecheck's kernels hold the GPU, and a launch beside them takes 30 times as long.
    failed = [tool for tool in options.tool or CUDA_TOOLS if not sanitize_cuda(tool, arguments)]
    sys.exit(f"failed: {', '.join(failed)}" if failed else 0)


if __name__ == "__main__":
    main()
