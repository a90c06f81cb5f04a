"""The wheel of `make wheel`, which holds built libraries and needs no compiler."""

import json
import platform
import re
import shlex
import sys
import zipfile
from importlib import metadata

import pytest

from tests.support.building import answer_of, cached
from tests.support.installs import distribution, install, run
from torch_gpuops import load_extension
from torch_gpuops._jit import cache
from torch_gpuops._jit.recipe import OVERRIDES, Recipe, family_recipes

USE = """
import json, torch, torch_gpuops
from torch_gpuops._jit import cache, recipe
with torch_gpuops.accelerate("cpu", only="cumsum", thresholds=False) as handle:
    sums = torch.ones(3).cumsum(0).tolist()
torch.__version__ = "99.0.0"
for_another_torch = [bool(cache.find(library)) for library in recipe.family_recipes("scan", "cpu")]
print(json.dumps([sums, handle.report()["cumsum"], for_another_torch]))
"""


def libraries_in(wheel):
    with zipfile.ZipFile(wheel) as archive:
        return {name for name in archive.namelist() if name.endswith(".so")}


@pytest.mark.skipif(not list(metadata.distributions(name="pip")), reason="needs pip")
def test_the_wheel_runs_with_no_compiler_and_no_cache(project, python, tmp_path):
    pytest.importorskip("build")
    arguments = [f"PYTHON={shlex.quote(sys.executable)}", "ARCH=", "ARGS=--family scan accelerate"]
    run("make", "wheel", *arguments, cwd=project)
    (wheel,) = (project / "dist").iterdir()
    assert re.fullmatch(rf"torch_gpuops-.*-py3-none-manylinux_2_\d+_{platform.machine()}\.whl", wheel.name)
    built = [cache.find(recipe) for recipe in (*family_recipes("scan", "cpu"), OVERRIDES)]
    assert libraries_in(wheel) == {f"torch_gpuops/lib/{library.name}" for library in built}

    install(python, wheel, cwd=tmp_path)
    nowhere = tmp_path / "nowhere"
    printed = run(python, "-c", USE, cwd=tmp_path, PATH=nowhere, CXX=nowhere, TORCH_GPUOPS_CACHE=nowhere)
    assert json.loads(printed) == [[1, 2, 3], [1, 0], [True, False]]
    assert not nowhere.exists()

    wheel.unlink()
    (plain_wheel,) = distribution("wheel", project)
    assert plain_wheel.name.endswith("-py3-none-any.whl") and not libraries_in(plain_wheel)


@pytest.fixture
def shipped(tmp_path, monkeypatch):
    monkeypatch.setattr(cache, "SHIPPED", tmp_path / "lib")
    (tmp_path / "lib").mkdir()
    return tmp_path / "lib"


def write_library(folder, recipe, architectures):
    """Its name is right, and its content is no library."""
    library = folder / f"{recipe.name}-{recipe.key()}-{architectures}-4096.so"
    library.write_bytes(bytes(4096))
    return library


def test_the_wheel_serves_every_gpu_that_can_run_its_code(shipped, extension):
    write_library(shipped, Recipe(extension, "cuda"), "compute_120+sm_100+sm_86")
    gpus = ["sm_75", "sm_80", "sm_86", "sm_89", "sm_90", "sm_103", "sm_110", "sm_121", "sm_130", "compute_86"]
    served = [gpu for gpu in gpus if cache.find(Recipe(extension, "cuda", (gpu,)))]
    assert served == ["sm_86", "sm_89", "sm_103", "sm_121", "sm_130"]


def test_a_smaller_wheel_does_not_take_the_libraries_of_a_larger(extension, tmp_path, monkeypatch):
    monkeypatch.setenv("TORCH_GPUOPS_CACHE", str(tmp_path))
    recipe = Recipe(extension, "cuda", ("sm_90",))
    larger = write_library(tmp_path, recipe, "sm_80+sm_90")
    assert (cache.find(recipe), cache.find(recipe, exactly=True)) == (larger, None)
    smaller = write_library(tmp_path, recipe, "sm_90")
    assert cache.ensure_built(recipe, exactly=True) == [smaller]


def test_a_library_of_the_wheel_that_does_not_load_is_built_and_left_alone(
    shipped, cold_cache, extension, capsys
):
    library = write_library(shipped, Recipe(extension, "cpu"), "host")
    load_extension(extension, "cpu")
    assert "the wheel's tiny_cpu does not load here" in capsys.readouterr().err
    assert cached(extension).parent == cold_cache and answer_of(cached(extension)) == 42
    assert library.exists()
