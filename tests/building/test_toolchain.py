"""Which compilers are chosen, and how the build copes with unusual ones and with other platforms."""

import ctypes
import re
import shutil
import subprocess
from types import SimpleNamespace

import pytest
import torch

from tests.support.building import KERNEL, answer_of, cached, command, write_program
from tests.support.processes import run_script
from torch_gpuops import BuildError, load_extension
from torch_gpuops._jit import cache, toolchain
from torch_gpuops._jit.recipe import Recipe

PLACES = ["CUDA_HOME", "PATH", "later on PATH", "pip", "default"]


def write_nvcc(home, version, architectures=()):
    script = f"echo 'release {version}, V{version}.1'; echo {' '.join(f'compute_{n}' for n in architectures)}"
    return write_program(home / "bin" / "nvcc", script)


@pytest.fixture
def homes(tmp_path, monkeypatch):
    """An empty folder for each place that is searched, and a torch for CUDA 99."""
    homes = {place: tmp_path / place for place in PLACES} | {"pip": tmp_path / "packages/nvidia/cu99"}
    monkeypatch.setattr(torch.version, "cuda", "99.0")
    monkeypatch.setenv("CUDA_HOME", str(homes["CUDA_HOME"]))
    monkeypatch.delenv("CUDA_PATH", raising=False)
    monkeypatch.setenv("PATH", f"{homes['PATH']}/bin:{homes['later on PATH']}/bin")
    monkeypatch.syspath_prepend(tmp_path / "packages")
    monkeypatch.setattr(toolchain, "_DEFAULT_TOOLKIT", str(homes["default"]))
    return homes


@pytest.mark.parametrize("first_match", range(len(PLACES)))
def test_the_first_nvcc_of_torchs_major_version_wins_and_info_says_why(
    first_match, homes, monkeypatch, capsys
):
    programs = [
        write_nvcc(homes[place], "98.2" if index < first_match else "99.1")
        for index, place in enumerate(PLACES)
    ]
    assert toolchain.find_cuda().nvcc == programs[first_match]
    report = command(monkeypatch, capsys, "info")
    assert re.search(rf"^nvcc +{re.escape(str(programs[first_match]))} \(CUDA 99\.1", report, re.MULTILINE)
    assert all(
        f"{nvcc} is version 98.2, and torch has CUDA 99.0" in report for nvcc in programs[:first_match]
    )
    assert all(f"{nvcc} comes later" in report for nvcc in programs[first_match + 1 :])


def test_with_no_usable_nvcc_the_message_has_each_cause_and_the_cure(homes):
    write_nvcc(homes["CUDA_HOME"], "9.2")
    write_nvcc(homes["PATH"], "99.0").write_bytes(b"for another processor")
    write_nvcc(homes["pip"], "99.0")
    (homes["pip"].parent.parent / "nvidia_nvvm-99.5.7.dist-info").mkdir()
    with pytest.raises(BuildError) as failure:
        toolchain.find_cuda()
    cure, *causes = str(failure.value).splitlines()
    assert re.search(r"needs nvcc 99\.x.*pip install 'cuda-toolkit\[nvcc,nvvm,crt,cccl\]==99\.0\.\*'", cure)
    expected = ["is version 9.2", "does not run", "its nvidia-nvvm is 99.5.7", "has no nvcc"]
    assert all(text in cause for text, cause in zip(expected, causes, strict=True))


def test_for_cuda_12_the_cure_is_not_pip(homes, monkeypatch):
    monkeypatch.setattr(torch.version, "cuda", "12.8")
    with pytest.raises(BuildError, match=r"Run `conda install -c conda-forge cuda-nvcc=12\.8`"):
        toolchain.find_cuda()


@pytest.mark.parametrize("has_gpu", [False, True])
def test_make_wants_pips_nvcc_only_with_a_gpu_and_no_toolkit(has_gpu, homes, monkeypatch):
    monkeypatch.delenv("TORCH_GPUOPS_ARCH", raising=False)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: has_gpu)
    assert toolchain.wants_pip_nvcc() == has_gpu
    write_nvcc(homes["default"], "99.0")
    assert not toolchain.wants_pip_nvcc()


@pytest.mark.parametrize(
    ("gpu", "target"),
    [
        ("sm_86", "compute_86,code=sm_86"),
        ("sm_103", "compute_100,code=sm_100"),
        ("compute_103", "compute_100,code=compute_100"),
        ("sm_110", "compute_100,code=compute_100"),
        ("sm_130", "compute_120,code=compute_120"),
    ],
)
def test_a_gpu_that_nvcc_does_not_know_gets_code_that_it_can_run(gpu, target, homes):
    write_nvcc(homes["PATH"], "99.0", [75, 80, 86, 90, 100, 101, 120])
    assert toolchain.gencode_flags(toolchain.find_cuda(), (gpu,)) == [f"-gencode=arch={target}"]


NVML = """
int nvmlInit_v2() { return 0; }
int nvmlDeviceGetCount_v2(unsigned* count) { return *count = 2, 0; }
int nvmlDeviceGetHandleByIndex_v2(unsigned index, long* gpu) { return *gpu = (1L << 40) + index, 0; }
int nvmlDeviceGetCudaComputeCapability(long gpu, int* major, int* minor) {
  return *major = gpu == 1L << 40 ? 9 : SECOND, *minor = 0, !*major;
}
"""


@pytest.mark.parametrize(("second", "expected"), [(9, "sm_90"), (8, "sm_120"), (0, "sm_120")])
def test_nvml_names_the_gpus_only_if_they_are_all_alike(second, expected, tmp_path, monkeypatch):
    """Otherwise a child asks the driver which are visible. A capability of 0 stands for an error."""
    library = tmp_path / "nvml.so"
    build = ["cc", "-shared", f"-DSECOND={second}", "-xc", "-", "-o", library]
    subprocess.run(build, input=NVML, text=True, check=True)
    nvml = ctypes.CDLL(str(library))
    monkeypatch.setattr(ctypes, "CDLL", {"libnvidia-ml.so.1": nvml}.get)
    monkeypatch.setattr(toolchain, "_output", lambda *_: "12 0\n")
    monkeypatch.setattr(torch.cuda, "is_initialized", lambda: False)
    monkeypatch.delenv("TORCH_GPUOPS_ARCH", raising=False)
    assert toolchain.architectures_without_starting_cuda() == (expected,)


def test_architectures_are_read_in_every_spelling():
    spellings = ["9.0;8.6", "90 sm_120,compute_75"]
    assert toolchain.parse_architectures(spellings) == ("compute_75", "sm_120", "sm_86", "sm_90")
    for bad in ("70", "hopper", "9"):
        with pytest.raises(BuildError, match="Name sm_75 or later"):
            toolchain.parse_architectures([bad])


@pytest.mark.usefixtures("toolkit")
def test_cuda_builds_with_no_gpu_once_it_is_told_for_which(cold_cache, extension):
    (extension / "kernels.cu").write_text(KERNEL)
    with pytest.raises(BuildError, match=r"no GPU to build for.*TORCH_GPUOPS_ARCH=90"):
        cache.ensure_built(Recipe(extension, "cuda"))
    (library,) = cache.ensure_built(Recipe(extension, "cuda", ("sm_75", "sm_90")))
    assert cache.find(Recipe(extension, "cuda", ("sm_90",))) == library
    assert cache.find(Recipe(extension, "cuda", ("sm_80",))) is None


@pytest.mark.usefixtures("toolkit")
def test_an_extension_builds_with_pips_nvcc_apart_from_torchs_wheels(cold_cache, extension, monkeypatch):
    """As in an environment that sees a system-wide torch. Its path has a space, too."""
    pips = [found.toolkit for found in toolchain.nvcc_candidates() if found.place == "pip" and found.toolkit]
    if not pips:
        pytest.skip("needs the cuda extra")
    home = extension.parent / "my packages" / "nvidia" / pips[0].home.name
    shutil.copytree(pips[0].home / "bin", home / "bin")
    (home / "nvvm").symlink_to(pips[0].home / "nvvm")
    monkeypatch.syspath_prepend(home.parent.parent)
    monkeypatch.setenv("CUDA_HOME", str(home))
    monkeypatch.setenv("TORCH_GPUOPS_ARCH", "90")
    (extension / "kernels.cu").write_text(KERNEL)
    load_extension(extension, "cuda")
    (library,) = cold_cache.glob("*.so")
    assert answer_of(library) == 42
    assert str(home / "bin" / "nvcc") in library.with_suffix(".log").read_text()


def test_nvcc_copes_with_a_glibc_that_declares_cudas_functions(toolkit, tmp_path):
    (tmp_path / "bits").mkdir()
    (tmp_path / "bits/mathcalls.h").write_text(
        "#include_next <bits/mathcalls.h>\n"
        + "".join(f"__MATHCALL({name},, (_Mdouble_ x));\n" for name in ("rsqrt", "sinpi", "cospi"))
    )
    source = tmp_path / "kernel.cu"
    source.write_text("__global__ void run(float* x) { *x = rsqrtf(*x) + sinpif(*x) + cospif(*x); }")
    rest = ["-isystem", tmp_path, "-c", source, "-o", tmp_path / "kernel.o"]
    subprocess.run([toolkit.nvcc, *toolkit.include_flags(), *rest], check=True)


def test_a_compiler_with_a_newer_cxx_runtime_gives_a_library_that_loads(cold_cache, extension, monkeypatch):
    """Like conda's, its libstdc++ has a function that the one in this process lacks."""
    folder = extension.with_name("newer")
    folder.mkdir()
    (folder / "new.cpp").write_text('extern "C" int from_the_future() { return 21; }')
    script = """c++ -fPIC -c new.cpp && ar rc libstdc++.a new.o && ln -s libstdc++.so.6.0.999 libstdc++.so &&
        c++ -shared new.o -Wl,-soname,libstdc++.so.6 -o libstdc++.so.6.0.999"""
    subprocess.run(script, shell=True, cwd=folder, check=True)
    monkeypatch.setenv("CXX", str(write_program(folder / "g++", f'exec c++ -B"{folder}" -L"{folder}" "$@"')))
    (extension / "cpu.cpp").write_text(
        'extern "C" int from_the_future(); int half() { return from_the_future(); }'
    )
    load_extension(extension, "cpu")
    assert answer_of(cached(extension)) == 42


def test_clangs_openmp_is_named_as_the_cause_and_nothing_is_cached(cold_cache, extension):
    source = 'extern "C" int __kmpc_fork_call_; int half() { return __kmpc_fork_call_; }'
    (extension / "cpu.cpp").write_text(source)
    with pytest.raises(BuildError, match=r"a library that loads\. clang's OpenMP.*set CXX=g\+\+") as failure:
        load_extension(extension, "cpu")
    assert "No CUDA runtime" not in str(failure.value)
    assert [path.suffix for path in cold_cache.iterdir()] == [".lock"]


def test_a_cpu_only_torch_is_named_as_the_cause(cold_cache, extension, monkeypatch):
    monkeypatch.setattr(torch.version, "cuda", None)
    with pytest.raises(BuildError, match=r"has no CUDA support\. Install a CUDA build of torch"):
        load_extension(extension, "cuda")


def test_rocm_is_named_as_the_cause(cold_cache, extension, monkeypatch, capsys):
    monkeypatch.delenv("TORCH_GPUOPS_ARCH", raising=False)
    monkeypatch.setattr(torch.version, "cuda", None)
    monkeypatch.setattr(torch.version, "hip", "7.2")
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    monkeypatch.setattr(torch.cuda, "get_device_properties", lambda _: SimpleNamespace(name="MI300X"))
    with pytest.raises(BuildError, match=r"built for ROCm.*no kernels for AMD GPUs.*CPU tensors"):
        load_extension(extension, "cuda")
    report = command(monkeypatch, capsys, "info")
    assert "MI300X" in report and "scan_cuda" not in report


def test_windows_imports_the_package_and_is_named_as_the_cause(cold_cache):
    script = """
        import multiprocessing.pool, os, platform, sys, torch
        sys.platform, platform.system, sys.modules["fcntl"] = "win32", lambda: "Windows", None
        del os.fork, os.register_at_fork, os.sched_getaffinity, os.posix_spawn
        import torch_gpuops.__main__
        for arguments in (["info"], ["build"]):
            sys.argv[1:] = arguments
            try:
                torch_gpuops.__main__._main()
            except SystemExit as error:
                print(error)
        try:
            torch_gpuops.prefix_sum(torch.ones(2))
        except torch_gpuops.BuildError as error:
            print(error)
    """
    assert run_script(script).count("cannot build its kernels on Windows. Run it on Linux.") == 3


def test_the_demo_does_not_import_the_part_of_torch_that_warns_about_a_missing_gpu():
    script = "import sys, examples.quickstart; print('torch.utils.cpp_extension' in sys.modules)"
    assert run_script(script) == "False\n"
