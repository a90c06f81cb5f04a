"""A family's two libraries, its kernels and its binding, tried on a family that compiles at once."""

import ctypes
import re
import shutil

import pytest
import torch

from tests.support.building import FAMILY_SOURCES, answer_of, needed_by, write_extension
from torch_gpuops import BuildError, _libraries
from torch_gpuops._jit import cache, compiler, recipe
from torch_gpuops._jit.recipe import family_recipes
from torch_gpuops._methods import forcing


@pytest.fixture
def family(tmp_path, monkeypatch, cold_cache):
    csrc = shutil.copytree(recipe.CSRC / "core", tmp_path / "csrc/core").parent
    for module in (recipe, compiler, _libraries):
        monkeypatch.setattr(module, "CSRC", csrc)
    monkeypatch.setenv("TORCH_GPUOPS_ARCH", "90")
    return write_extension(csrc, FAMILY_SOURCES)


def announced(capsys):
    """The libraries that each message has named."""
    return [re.findall(r"tiny_\w+(?= \()", line) for line in capsys.readouterr().err.splitlines()]


def links_torch(library):
    return any(name.startswith(("libtorch", "libc10")) for name in needed_by(library))


@pytest.mark.parametrize("backend", ["cpu", "cuda"])
def test_both_build_at_one_go_and_another_torch_builds_only_the_binding(
    backend, family, request, monkeypatch, capsys
):
    if backend == "cuda":
        request.getfixturevalue("toolkit")
    _libraries.load_family("tiny", backend)
    assert announced(capsys) == [[f"tiny_{backend}_kernels", f"tiny_{backend}_binding"]]
    kernels, binding = cache.load(*family_recipes("tiny", backend))
    assert answer_of(binding) == 42
    assert links_torch(binding) and not links_torch(kernels)
    if backend == "cuda":
        assert f"libcudart.so.{torch.version.cuda.partition('.')[0]}" in needed_by(kernels)

    monkeypatch.setattr(torch, "__version__", "99.0.0")
    same_kernels, new_binding = cache.ensure_built(*family_recipes("tiny", backend, ("sm_90",)))
    assert announced(capsys) == [[f"tiny_{backend}_binding"]]
    assert same_kernels == kernels and new_binding != binding


def test_an_entry_builds_no_binding_and_the_hook_reaches_it(family, cold_cache, capsys):
    address = torch.ops.gpuops_private.find_entry("tiny", "cpu", "choose")
    assert announced(capsys) == [["tiny_cpu_kernels"]]
    choose = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p).from_address(address)
    unused_context = ctypes.create_string_buffer(64)
    assert choose(unused_context) == 2
    with forcing("tiny.way.first"):
        assert choose(unused_context) == 1
    cache.clear()
    assert not list(cold_cache.iterdir())


def test_kernels_that_call_their_binding_are_refused_and_nothing_stays(family, cold_cache):
    (family / "cpu/stray.cpp").write_text('extern "C" int answer(); int stray = answer();')
    with pytest.raises(BuildError, match=r"(?s)could not compile tiny_cpu_kernels.*answer"):
        _libraries.load_family("tiny", "cpu")
    assert {path.suffix for path in cold_cache.iterdir()} == {".lock"}


def test_what_each_key_follows(family, monkeypatch):
    monkeypatch.setattr(torch.version, "cuda", "13.0")
    libraries = [*family_recipes("tiny", "cpu"), *family_recipes("tiny", "cuda")]

    def rebuilt_after(change, *arguments):
        before = [library.key() for library in libraries]
        change(*arguments)
        changed = (library for library, key in zip(libraries, before, strict=True) if library.key() != key)
        return " ".join(library.name.removeprefix("tiny_") for library in changed)

    def edit(name):
        (family / name).write_text(FAMILY_SOURCES[name] + "\n")

    assert rebuilt_after(edit, "op.cpp") == "cpu_binding cuda_binding"
    assert rebuilt_after(edit, "cpu/dispatch.cpp") == "cpu_kernels"
    assert rebuilt_after(edit, "cuda/dispatch.cu") == "cuda_kernels"
    assert rebuilt_after(edit, "api.h") == "cpu_kernels cpu_binding cuda_kernels cuda_binding"
    assert rebuilt_after(monkeypatch.setenv, "TORCH_GPUOPS_NVCCFLAGS", "-G") == "cuda_kernels"
    assert rebuilt_after(monkeypatch.setattr, torch.version, "git_version", "") == "cpu_binding cuda_binding"
    assert rebuilt_after(monkeypatch.setattr, torch.version, "cuda", "13.2") == ""
    assert rebuilt_after(monkeypatch.setattr, torch.version, "cuda", "14.0") == "cuda_kernels"
