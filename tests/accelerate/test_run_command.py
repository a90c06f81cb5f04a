"""`python -m torch_gpuops run`, beside `python` itself."""

import os
import signal
import sys
import textwrap

import pytest

from tests.support.accelerate import SORT, rows_of
from tests.support.processes import ROOT, TIMEOUT_SECONDS, finish, start_python

RUN = ["-m", "torch_gpuops", "run", "--device", "cpu", "--only", "sort,cumsum"]

SHOW_SURROUNDINGS = """
    import atexit, pickle, signal, sys
    class Mine: pass
    print(sys.argv, sys.path, __name__, __package__, __spec__ and __spec__.name, sys.flags, sys.warnoptions)
    print(sorted(globals()), sys.orig_argv[1:], "torch" in sys.modules, "sitecustomize" in sys.modules)
    print([signal.getsignal(number) for number in range(1, 32)], signal.pthread_sigmask(signal.SIG_BLOCK, []))
    atexit.register(lambda: print(type(pickle.loads(pickle.dumps(Mine())))))
"""
ARGUMENTS = ["--report", "-m", "--", "two words", "-h"]


def outcome(folder, *arguments, path=ROOT):
    process = start_python(*arguments, cwd=folder, PYTHONPATH=path)
    return *process.communicate(timeout=TIMEOUT_SECONDS), process.returncode


@pytest.mark.parametrize(
    ("ending", "command"),
    [
        ("sys.exit(7)", ["app/__main__.py", *ARGUMENTS]),
        ("(lambda: 1 / 0)()", ["app/__main__.py"]),
        ("open('absent')", ["-m", "app", *ARGUMENTS]),
        ("raise KeyboardInterrupt", ["app"]),
        ("signal.raise_signal(signal.SIGKILL)", ["app"]),
        ("a syntax error", ["app/__main__.py"]),
        ("", ["absent.py"]),
        ("", ["-c", textwrap.dedent(SHOW_SURROUNDINGS), *ARGUMENTS]),
    ],
)
def test_a_program_cannot_tell(tmp_path, ending, command):
    (tmp_path / "app").mkdir()
    (tmp_path / "app/__main__.py").write_text(textwrap.dedent(SHOW_SURROUNDINGS) + ending + "\n")
    output, errors, status = outcome(tmp_path, *command)
    assert outcome(tmp_path, *RUN, *command) == (output, errors, status)
    report = "torch_gpuops:\nnone of the accelerated functions was called\n"
    assert outcome(tmp_path, *RUN, "--report", *command) == (output, errors + report, status)


@pytest.mark.parametrize(
    ("start", "flags"),
    [
        (["-O", "-W", "error", "-m", "torch_gpuops"], ["-O", "-W", "error"]),
        (["-Bum", "torch_gpuops"], ["-Bu"]),
        (["-B", "-mtorch_gpuops"], ["-B"]),
    ],
)
def test_the_interpreters_flags_reach_the_program(tmp_path, start, flags):
    program = ["-c", textwrap.dedent(SHOW_SURROUNDINGS)]
    assert outcome(tmp_path, *start, "run", *program) == outcome(tmp_path, *flags, *program)


def test_the_programs_own_sitecustomize_still_runs(tmp_path):
    (tmp_path / "sitecustomize.py").write_text("import sys; sys.mark = __file__")
    program, path = ["-c", "import sys, sitecustomize; print(sys.mark, sitecustomize)"], f"{tmp_path}:{ROOT}"
    assert outcome(tmp_path, *RUN, *program, path=path) == outcome(tmp_path, *program, path=path)


def test_a_script_sets_its_environment_before_torch_reads_it(tmp_path):
    """The package is found only in the working folder, which is not on a script's path."""
    (tmp_path / "train.py").write_text(
        "import importlib.util, multiprocessing, os\n"
        "os.environ['OMP_NUM_THREADS'] = os.environ['MKL_NUM_THREADS'] = '1'\n"
        "assert importlib.util.find_spec('torch').loader.is_package('torch')\n"
        "import torch_gpuops.nn\n"
        f"{SORT}\n"
        "multiprocessing.set_start_method('spawn')\n"
        "print(torch.get_num_threads(), torch_gpuops.__file__)"
    )
    process = start_python(*RUN, "--profile", tmp_path / "train.py", PYTHONPATH=None, OMP_NUM_THREADS=2)
    output, errors = finish(process)
    assert output == f"1 {ROOT / 'torch_gpuops/__init__.py'}\n"
    assert ["sort", "1", "0"] in rows_of(errors) and "that the run would have taken" in errors


def test_a_command_is_run_by_its_name(tmp_path):
    command = tmp_path / "train"
    command.write_text(f'#!/bin/sh\nexec "{sys.executable}" -c "$1"')
    command.chmod(0o755)
    _, errors = finish(start_python(*RUN, "--report", "train", SORT, PATH=f"{tmp_path}:{os.environ['PATH']}"))
    assert ["sort", "1", "0"] in rows_of(errors)


def test_the_report_is_printed_on_sigterm():
    process = start_python(
        *RUN, "--report", "-c", f"{SORT}; print(flush=True); __import__('time').sleep(900)"
    )
    process.stdout.readline()
    process.terminate()
    _, errors = finish(process, succeeds=False)
    assert process.returncode == -signal.SIGTERM and ["sort", "1", "0"] in rows_of(errors)


@pytest.mark.parametrize(("number", "status"), [(signal.SIGUSR1, 5), (signal.SIGKILL, -signal.SIGKILL)])
def test_a_signal_reaches_the_program(number, status):
    program = "import signal, time; signal.signal(signal.SIGUSR1, lambda *_: exit(5)); print(flush=True); "
    process = start_python(*RUN, "--report", "-c", program + "time.sleep(20); print('survived')")
    process.stdout.readline()
    process.send_signal(number)
    assert finish(process, succeeds=False)[0] == "" and process.returncode == status


def test_asking_for_a_gpu_that_is_not_there_gets_a_message():
    run = ["-m", "torch_gpuops", "run", "--device", "cuda:0", "-c", SORT]
    assert "torch sees no GPU" in finish(start_python(*run, CUDA_VISIBLE_DEVICES=""))[1]


def test_a_missing_compiler_stops_the_program_when_it_imports_torch(tmp_path):
    process = start_python(*RUN, "-c", "import torch; print(1)", TORCH_GPUOPS_CACHE=tmp_path, CXX="absent")
    output, errors = finish(process, succeeds=False)
    assert output == "" and "Install g++" in errors and "Traceback" not in errors


@pytest.mark.parametrize(
    ("arguments", "text"),
    [
        (RUN, "name a script"),
        ([*RUN, "--skip", "sum", "a.py"], "'sum' is none of"),
        ([*RUN, "--device", "tpu", "a.py"], "'tpu' is neither"),
        (["-S", *RUN, "a.py"], "does not work with python -S"),
    ],
)
def test_a_bad_command_line(arguments, text):
    _, errors = finish(start_python(*arguments), succeeds=False)
    assert text in errors and "Traceback" not in errors
