"""Paths and flags stay text. `first_build` in test_building.py tries the paths of torch and the package."""

import shlex
import shutil
import sys
import tempfile

import pytest

from tests.support.building import AWKWARD, KERNEL, answer_of, cached, write_extension, write_program
from torch_gpuops import BuildError, load_extension
from torch_gpuops._jit import cache
from torch_gpuops._jit.recipe import Recipe


@pytest.fixture
def awkward(tmp_path, monkeypatch):
    """An awkward folder, which holds the cache, the temporary files and, by a link, Python."""
    folder = tmp_path / AWKWARD
    folder.mkdir()
    (folder / "python").symlink_to(sys.base_prefix)
    monkeypatch.setattr(sys, "base_prefix", str(folder / "python"))
    monkeypatch.setenv("TORCH_GPUOPS_CACHE", str(folder / "cache"))
    monkeypatch.setenv("TMPDIR", str(folder))
    monkeypatch.setattr(tempfile, "tempdir", str(folder))
    return folder


def test_an_extension_its_compiler_and_its_flags(awkward, monkeypatch):
    extension = write_extension(awkward)
    (extension / "cpu.cpp").unlink()
    (extension / "cpu $1: it's.cpp").write_text(
        "#include <far.h>\n"
        'static_assert(__builtin_strcmp(TEXT, "$a  `b\'") == 0);\nint half() { return kFar; }'
    )
    (awkward / "far.h").write_text("constexpr int kFar = 21;")
    monkeypatch.setenv("TORCH_GPUOPS_CXXFLAGS", shlex.join([f"-I{awkward}", '-DTEXT="$a  `b\'"']))
    monkeypatch.setenv("CXX", str(write_program(awkward / "g++", 'exec c++ "$@"')))
    load_extension(extension, "cpu")
    assert answer_of(cached(extension)) == 42


def test_a_compiler_may_have_arguments(cold_cache, extension, monkeypatch):
    (extension / "cpu.cpp").write_text("int half() { return HALF; }")
    monkeypatch.setenv("CXX", "c++ -DHALF=4")
    load_extension(extension, "cpu")
    assert answer_of(cached(extension)) == 8


def test_an_error_names_the_real_file(awkward):
    extension = write_extension(awkward)
    (extension / "cpu.cpp").write_text("int half() { return undeclared_name; }")
    with pytest.raises(BuildError) as failure:
        load_extension(extension, "cpu")
    assert f"{extension}/cpu.cpp:1:" in str(failure.value)


def test_a_source_that_no_include_can_name_is_refused(cold_cache, extension):
    (extension / 'cpu "2".cpp').touch()
    with pytest.raises(BuildError, match=r'cpu "2"\.cpp.*Rename it'):
        load_extension(extension, "cpu")


def test_a_cuda_extension_its_toolkit_and_its_host_compiler(toolkit, awkward, monkeypatch):
    """nvcc finds its toolkit from where it lies, so it is a copy among links."""
    home = awkward / "cuda"
    (home / "bin").mkdir(parents=True)
    for part in [*toolkit.home.iterdir(), *(toolkit.home / "bin").iterdir()]:
        if part.name not in ("bin", "nvcc"):
            (home / part.relative_to(toolkit.home)).symlink_to(part)
    shutil.copy(toolkit.home / "bin" / "nvcc", home / "bin")
    monkeypatch.setenv("CUDA_HOME", str(home))
    monkeypatch.setenv("CC", str(write_program(awkward / "gcc", 'exec gcc "$@"')))
    monkeypatch.setenv("TORCH_GPUOPS_NVCCFLAGS", shlex.join([f"-I{awkward}"]))
    (awkward / "far.cuh").write_text("__global__ void from_afar() {}")
    extension = write_extension(awkward)
    (extension / "kernels.cu").write_text(f"#include <far.cuh>\n{KERNEL}")
    (library,) = cache.ensure_built(Recipe(extension, "cuda", ("sm_90",)))
    log = library.with_suffix(".log").read_text(encoding="utf-8")
    assert str(home / "bin" / "nvcc") in log and "from_afar" in log
    assert answer_of(library) == 42
