"""The builder and its cache, tried on an extension that is small enough to compile at once."""

import os
import pwd
import re
import shutil
import signal
import stat
import time
from pathlib import Path

import pytest
import torch

import torch_gpuops
from tests.support.building import (
    AWKWARD,
    LOAD,
    SOURCES,
    answer_of,
    cached,
    command,
    write_extension,
    write_program,
)
from tests.support.processes import ROOT, finish, start_python
from torch_gpuops import BuildError, load_extension
from torch_gpuops._jit import cache
from torch_gpuops._jit.recipe import CSRC, family_recipes


@pytest.fixture(scope="module")
def first_build(tmp_path_factory):
    """A first build into the default cache, where the home, torch and this package have awkward paths."""
    home = tmp_path_factory.mktemp("build") / AWKWARD
    packages = home / "site packages"
    shutil.copytree(ROOT / "torch_gpuops", packages / "torch_gpuops")
    shutil.copytree(CSRC, packages / "torch_gpuops" / "csrc")
    (packages / "torch").symlink_to(Path(torch.__file__).parent)
    variables = {"HOME": home, "XDG_CACHE_HOME": None, "TORCH_GPUOPS_CACHE": None}
    # PYTHONPATH cannot hold a colon.
    script = f"import sys; sys.path.insert(0, sys.argv[2]); {LOAD}"
    _, errors = finish(start_python("-c", script, write_extension(home), packages, cwd=home, **variables))
    return home / ".cache" / "torch_gpuops", errors


@pytest.fixture
def warm_cache(first_build, cold_cache):
    """The first build's cache, moved. The sources that it serves are at another path too."""
    return shutil.copytree(first_build[0], cold_cache)


def test_the_first_build_says_so_in_one_line_and_is_private(first_build):
    folder, errors = first_build
    (line,) = (line for line in errors.splitlines() if "tiny" in line or "CUDA" in line)
    expected = f"torch_gpuops: building tiny_cpu (host) once, in about N s; it is cached in {folder}"
    assert re.sub(r"about \d+ s", "about N s", line) == expected
    assert stat.S_IMODE(folder.stat().st_mode) == 0o700
    assert sorted(path.suffix for path in folder.iterdir()) == [".lock", ".so"]


def test_a_warm_cache_needs_no_compiler_and_is_not_written(warm_cache, extension, no_compiler, capsys):
    next(warm_cache.glob("*.lock")).unlink()
    load_extension(extension, "cpu")
    (library,) = warm_cache.iterdir()
    assert str(library) in Path("/proc/self/maps").read_text()
    assert answer_of(library) == 42
    assert capsys.readouterr().err == ""


def test_a_cold_cache_and_no_compiler_name_the_cure(cold_cache, extension, no_compiler):
    with pytest.raises(BuildError, match=r"`c\+\+` was not found. Install g\+\+.*set CXX"):
        load_extension(extension, "cpu")


def test_an_operator_that_cannot_be_built_raises_and_can_be_called_again(extension):
    script = """
import os, sys, torch, torch_gpuops
working = dict(os.environ)
os.environ.update(TORCH_GPUOPS_CACHE=sys.argv[1])
try:
    torch_gpuops.prefix_sum(torch.ones(2))
except torch_gpuops.BuildError as error:
    print(error)
os.environ.clear()
os.environ.update(working)
print(torch_gpuops.prefix_sum(torch.ones(2)).tolist())
"""
    message, result = finish(start_python("-c", script, extension / "op.cpp"))[0].splitlines()
    assert "Set TORCH_GPUOPS_CACHE" in message
    assert result == "[1.0, 2.0]"


def test_after_a_killed_build_eight_processes_at_once_build_once(cold_cache, extension, tmp_path):
    compiler = write_program(
        tmp_path / "g++", 'case " $* " in *" -c "*) kill -KILL $VICTIM; exit 1;; esac; exec c++ "$@"'
    )
    script = f"import os; os.environ['VICTIM'] = str(-os.getpid()); {LOAD}"
    victim = start_python("-c", script, extension, CXX=compiler)
    finish(victim, succeeds=False)
    assert victim.returncode == -signal.SIGKILL
    assert len(list(cold_cache.glob("*.building*"))) == 1

    script = """
import multiprocessing, sys, torch_gpuops
fork = multiprocessing.get_context("fork")
workers = [fork.Process(target=torch_gpuops.load_extension, args=(sys.argv[1], "cpu")) for _ in range(8)]
for worker in workers: worker.start()
for worker in workers: worker.join()
print([worker.exitcode for worker in workers])
"""
    output, errors = finish(start_python("-c", script, extension))
    assert (output.strip(), errors.count("building tiny_cpu")) == (str([0] * 8), 1)
    assert sorted(path.suffix for path in cold_cache.iterdir()) == [".lock", ".so"]
    assert answer_of(cached(extension)) == 42


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] != "Z"
    except OSError:
        return False


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


@pytest.mark.parametrize("ending", ["kill the caller", "kill the builder", "Ctrl-C", "Ctrl-C in build"])
def test_a_killed_build_leaves_no_compiler_running(ending, cold_cache, extension, tmp_path):
    started = tmp_path / "started"
    started.touch()
    stall = f'sleep 1000 & echo $$ $! >>"{started}"; wait'
    compiler = write_program(tmp_path / "g++", f'case " $* " in *" -c "*) {stall};; esac; exec c++ "$@"')
    # A test run in the background inherits a SIGINT that is ignored.
    script = "import signal; signal.signal(signal.SIGINT, signal.default_int_handler); "
    if ending == "Ctrl-C in build":
        script += "from torch_gpuops.__main__ import _main; _main()"
        arguments = ["build", "--family", "scan", "--device", "cpu"]
    else:
        script, arguments = script + LOAD, [extension]
    caller = start_python("-c", script, *arguments, CXX=compiler, TORCH_NO_COMPILER_WRAPPER=1)
    wait_until(started.read_text)
    if ending == "kill the builder":
        os.kill(os.getsid(int(started.read_text().split()[0])), signal.SIGKILL)
    elif ending == "kill the caller":
        caller.kill()
    else:
        os.killpg(caller.pid, signal.SIGINT)
    wait_until(lambda: not any(map(is_running, started.read_text().split())))
    finish(caller, succeeds=False)


def test_a_cut_off_library_is_built_again(warm_cache, extension):
    os.truncate(cached(extension), 5000)
    load_extension(extension, "cpu")
    assert answer_of(cached(extension)) == 42


def test_a_library_that_does_not_load_leaves_the_cache(warm_cache, extension):
    library = cached(extension)
    library.write_bytes(bytes(library.stat().st_size))
    with pytest.raises(BuildError, match=r"(?s)could not load.*next call builds it again.*invalid ELF"):
        load_extension(extension, "cpu")
    assert not library.exists()
    load_extension(extension, "cpu")
    assert answer_of(cached(extension)) == 42


@pytest.mark.parametrize("place", ["under a file", "read-only"])
def test_a_cache_that_cannot_be_written_names_the_cure(place, extension, monkeypatch):
    folder = extension / "op.cpp" / "cache"
    if place == "read-only":
        folder = extension.with_name("cache")
        folder.mkdir(mode=0o500)
        if os.access(folder, os.W_OK):
            pytest.skip("root writes to any folder")
    monkeypatch.setenv("TORCH_GPUOPS_CACHE", str(folder))
    with pytest.raises(BuildError, match=r"cannot write to its cache.*Set TORCH_GPUOPS_CACHE"):
        load_extension(extension, "cpu")


def test_a_full_disk_names_the_cure_and_leaves_nothing(cold_cache, extension, tmp_path, monkeypatch):
    script = 'case " $* " in *" -c "*) LC_ALL=C exec cat "$0" >/dev/full;; esac; exec c++ "$@"'
    monkeypatch.setenv("CXX", str(write_program(tmp_path / "g++", script)))
    with pytest.raises(BuildError, match=r"No space left on device. Set TORCH_GPUOPS_CACHE"):
        load_extension(extension, "cpu")
    assert [path.suffix for path in cold_cache.iterdir()] == [".lock"]


def test_a_user_with_no_home_is_told_the_cure(extension, monkeypatch):
    for variable in ("HOME", "XDG_CACHE_HOME", "TORCH_GPUOPS_CACHE"):
        monkeypatch.delenv(variable, raising=False)
    monkeypatch.setattr(pwd, "getpwuid", {}.__getitem__)
    with pytest.raises(BuildError, match=r"no home folder.*Set TORCH_GPUOPS_CACHE"):
        load_extension(extension, "cpu")


def test_a_compile_error_shows_the_compilers_words(cold_cache, extension):
    (extension / "cpu.cpp").write_text("int half() { return undeclared_name; }")
    with pytest.raises(BuildError, match=r"(?s)could not compile tiny_cpu.*undeclared_name"):
        load_extension(extension, "cpu")


def test_a_missing_definition_is_named(cold_cache, extension):
    (extension / "cpu.cpp").write_text('extern "C" int never_defined; int half() { return never_defined; }')
    with pytest.raises(BuildError, match=r"(?s)could not compile tiny_cpu.*never_defined"):
        load_extension(extension, "cpu")


@pytest.mark.parametrize("name", SOURCES)
def test_an_edit_with_the_old_time_and_size_is_seen(name, warm_cache, extension):
    assert cached(extension)
    before = (extension / name).stat()
    (extension / name).write_text(SOURCES[name][:-1] + " ")
    os.utime(extension / name, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert cached(extension) is None


def test_another_torch_or_other_flags_do_not_get_the_old_library(warm_cache, extension):
    changes = [
        lambda patch: patch.setattr(torch, "__version__", "99.0.0"),
        lambda patch: patch.setattr(torch.version, "git_version", "another nightly"),
        lambda patch: patch.setenv("TORCH_GPUOPS_CXXFLAGS", "-DOTHER"),
    ]
    for change in changes:
        with pytest.MonkeyPatch.context() as patch:
            change(patch)
            assert cached(extension) is None
        assert cached(extension)


def test_a_cpu_library_needs_neither_cuda_nor_this_python(warm_cache, extension):
    assert not any(name in cached(extension).read_bytes() for name in (b"libcuda", b"_cuda.so", b"python.so"))


def test_load_extension_checks_its_arguments(extension):
    with pytest.raises(ValueError, match="device must be cpu or cuda, got meta"):
        load_extension(extension, "meta")
    for folder in (extension / "missing", extension.rename(extension.with_name("not-a-name"))):
        with pytest.raises(ValueError, match=r"folder must hold op\.cpp"):
            load_extension(folder, "cpu")


def test_build_fills_the_cache_and_info_shows_it(monkeypatch, capsys):
    printed = command(monkeypatch, capsys, "build", "--family", "scan", "--device", "cpu")
    libraries = [Path(line.rpartition(" (")[0]) for line in printed.splitlines()]
    assert libraries == list(map(cache.find, family_recipes("scan", "cpu")))
    report = command(monkeypatch, capsys, "info")
    assert all(text in report for text in (torch_gpuops.__version__, torch.__version__))
    assert all(library.name in report for library in libraries)


def test_the_commands_name_the_cure_with_no_compiler(cold_cache, no_compiler, monkeypatch, capsys):
    report = command(monkeypatch, capsys, "info")
    assert all(text in report for text in ("Install g++", str(cold_cache), "builds on first use"))
    # The build of a second family would outlive the error, and write into the next test's cache.
    with pytest.raises(SystemExit, match=r"Install g\+\+"):
        command(monkeypatch, capsys, "build", "--family", "scan", "--device", "cpu")


def test_clear_spares_other_files(warm_cache, monkeypatch, capsys):
    (warm_cache / "mine.so").touch()
    assert str(warm_cache) in command(monkeypatch, capsys, "clear")
    assert [path.name for path in warm_cache.iterdir()] == ["mine.so"]
