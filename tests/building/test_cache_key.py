"""Which edits make a library build again. Nothing is compiled here."""

import shlex
import shutil
import subprocess
from pathlib import Path

import pytest

from torch_gpuops._dispatch.registry import FAMILIES
from torch_gpuops._jit import recipe, toolchain
from torch_gpuops._jit.recipe import Recipe

# The text of op.cpp, the user's flags, and the file that they lead to.
WAYS_TO_INCLUDE = {
    "beside": ('#include "table.def"', "", "mine/table.def"),
    "above": ('#include "../above.h"', "", "above.h"),
    "in a sibling": ('#  include"../common/no_suffix"', "", "common/no_suffix"),
    "through another": ('#include "../common/outer.h"', "", "common/inner.h"),
    "a shared layer": ('#include "core/dtype.h"', "", "csrc/core/common.h"),
    "-I": ("#include <far.h>", "-I{root}/common", "common/far.h"),
    "-I, relative": ('#include "far.h"', "-I 'far away'", "far away/far.h"),
    "-isystem": ("#include <far.h>", "-isystem {root}/common", "common/far.h"),
    "-include": ("", "-include {root}/common/outer.h", "common/inner.h"),
    "an unknown flag": ("#include <deep.h>", "-Wp,-I{root}/mine/detail", "mine/detail/deep.h"),
    "a defined name": ('#define NAME "../above.def"\n#include NAME', "", "above.def"),
    "a computed name": ("#define S(x) #x\n#include S(detail/deep.h)", "", "mine/detail/deep.h"),
    "a computed layer": ("#define S(x) #x\n#include S(core/common.h)", "", "csrc/core/common.h"),
    "a .cuh": ('#include "both.cuh"', "", "mine/both.cuh"),
    "a CPU branch": ('#ifdef GPUOPS_CUDA\n#else\n#include "../above.h"\n#endif', "", "above.h"),
}


def append(path, text="// An edit.\n"):
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("a") as file:
        file.write(text)


@pytest.fixture
def root(tmp_path, monkeypatch):
    """Holds a copy of csrc/, and an empty extension."""
    root = tmp_path / "root"
    monkeypatch.setattr(recipe, "CSRC", shutil.copytree(recipe.CSRC, root / "csrc"))
    monkeypatch.chdir(root)
    append(root / "mine/op.cpp", "")
    append(root / "common/outer.h", '#pragma once\n#include "inner.h"\n#include "../common/outer.h"\n')
    return root


def rebuilds(library, path):
    before = library.key()
    append(path)
    return library.key() != before


@pytest.mark.parametrize("way", WAYS_TO_INCLUDE)
def test_an_edit_to_an_included_file_is_seen(way, root, monkeypatch):
    text, flags, name = WAYS_TO_INCLUDE[way]
    monkeypatch.setenv("TORCH_GPUOPS_CXXFLAGS", flags.format(root=root))
    append(root / "mine/op.cpp", text + "\n")
    append(root / name)
    library = Recipe(root / "mine", "cpu")

    command = [toolchain.find_cxx(), *library.cxx_flags(), f"-I{root}/csrc", "-M", root / "mine/op.cpp"]
    rule = subprocess.check_output(command, cwd="/", text=True).replace("\\\n", "")
    assert root / name in [Path(word).resolve() for word in shlex.split(rule)]
    assert rebuilds(library, root / name)


def test_an_edit_to_a_file_that_is_not_included_is_not(root):
    append(root / "mine/op.cpp", '#include "core/common.h"\n')
    for name in ("csrc/core/dtype.h", "csrc/device/launch.cuh", "mine/unused.h"):
        assert not any(rebuilds(Recipe(root / "mine", backend), root / name) for backend in ("cpu", "cuda"))


def test_cuda_sources_rebuild_only_the_cuda_library(root, monkeypatch):
    monkeypatch.setenv("TORCH_GPUOPS_NVCCFLAGS", "--include-path=common")
    append(root / "mine/op.cpp", '#ifdef GPUOPS_CUDA\n#include "launch.cuh"\n#endif\n')
    append(root / "mine/kernels.cu", '#include "device/launch.cuh"\n#include <outer.h>\n')
    for name in ("mine/launch.cuh", "mine/kernels.cu", "csrc/device/launch.cuh", "common/inner.h"):
        assert not rebuilds(Recipe(root / "mine", "cpu"), root / name)
        assert rebuilds(Recipe(root / "mine", "cuda"), root / name)


def test_no_family_builds_for_the_cpu_again_after_an_edit_to_cuda(root):
    libraries = [library for family in FAMILIES for library in recipe.family_recipes(family, "cpu")]
    before = [library.key() for library in libraries]
    for path in root.rglob("*.cu*"):
        append(path)
    assert [library.key() for library in libraries] == before


def test_no_path_is_in_the_key(root, monkeypatch):
    append(root / "mine/op.cpp", '#include <outer.h>\n#include "core/dtype.h"\n')
    keys = set()
    for place in (root, shutil.copytree(root, root.with_name("elsewhere"))):
        monkeypatch.setattr(recipe, "CSRC", place / "csrc")
        monkeypatch.setenv("TORCH_GPUOPS_CXXFLAGS", f"-I{place}/common")
        keys.add(Recipe(place / "mine", "cpu").key())
    assert len(keys) == 1
