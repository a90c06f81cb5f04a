"""An extension that is small enough to compile at once, and helpers for the tests of the builder."""

import ctypes
import re
import subprocess
import sys

from torch_gpuops.__main__ import _main
from torch_gpuops._jit import cache
from torch_gpuops._jit.recipe import Recipe

SOURCES = {
    "op.cpp": '#include "core/common.h"\nint half();\n'
    'extern "C" [[gnu::visibility("default")]] int answer() { return gpuops::max(2 * half(), 0); }\n',
    "cpu.cpp": '#include "detail/half.hpp"\nint half() { return kHalf; }\n',
    "detail/half.hpp": "constexpr int kHalf = 21;\n",
}
# A folder's name, with what ninja, a shell, nvcc and PATH would each read as syntax.
AWKWARD = 'Zoë\'s "a:b" $c ${ `d #e,f|g;h&(i) [j]* \\k=%s'
LOAD = "import sys, torch_gpuops; torch_gpuops.load_extension(sys.argv[1], 'cpu')"
KERNEL = '#include "detail/half.hpp"\n__global__ void idle() {}\nint half() { return kHalf; }\n'

# A family whose binding reads none of torch's headers, and so compiles at once too.
FAMILY_SOURCES = {
    "api.h": """
        #include "core/entry.h"
        inline gpuops::Entry<int(gpuops::Context&)> choose{"tiny", "choose"};
    """,
    "op.cpp": """
        #include "tiny/api.h"
        namespace at { int get_num_threads(); }
        extern "C" [[gnu::visibility("default")]] int answer() { return at::get_num_threads() ? 42 : 0; }
    """,
    "cpu/dispatch.cpp": """
        #include <string>
        #include "core/method.h"
        #include "tiny/api.h"
        int pick(gpuops::Context&) { return std::stoi(gpuops::prefers("tiny.way.first", false) ? "1" : "2"); }
        GPUOPS_EXPORT(choose, pick);
    """,
    "cuda/dispatch.cu": """
        #include "tiny/api.h"
        __global__ void idle() {}
        int pick(gpuops::Context&) { return idle<<<1, 1>>>(), 3; }
        GPUOPS_EXPORT(choose, pick);
    """,
}


def write_extension(parent, sources=SOURCES):
    for name, text in sources.items():
        path = parent / "tiny" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
    return parent / "tiny"


def write_program(path, script):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/bin/sh\n{script}\n")
    path.chmod(0o755)
    return path


def cached(extension):
    return cache.find(Recipe(extension, "cpu"))


def answer_of(library):
    return ctypes.CDLL(str(library)).answer()


def needed_by(library):
    """The names of the libraries that it links."""
    printed = subprocess.check_output(["readelf", "--dynamic", library], text=True)
    return set(re.findall(r"\(NEEDED\).*\[(.+)\]", printed))


def command(monkeypatch, capsys, *arguments):
    monkeypatch.setattr(sys, "argv", ["torch_gpuops", *arguments])
    _main()
    return capsys.readouterr().out
