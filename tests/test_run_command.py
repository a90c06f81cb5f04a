"""`python -m torch_gpuops run`, beside `python` itself."""

import textwrap

import pytest

from tests.processes import ROOT, TIMEOUT_SECONDS, finish, start_python

RUN = ["-m", "torch_gpuops", "run", "--device", "cpu", "--only", "sort,cumsum"]

SHOW_SURROUNDINGS = """
    import atexit, pickle, sys
    class Mine: pass
    print(sys.argv, sys.path[0], __name__, __file__, __package__, __spec__ and __spec__.name)
    print(sorted(globals()))
    atexit.register(lambda: print(type(pickle.loads(pickle.dumps(Mine())))))
"""
ARGUMENTS = ["--report", "-m", "--", "two words", "-h"]


def outcome(folder, *arguments):
    process = start_python(*arguments, cwd=folder, PYTHONPATH=ROOT)
    return *process.communicate(timeout=TIMEOUT_SECONDS), process.returncode


@pytest.mark.parametrize(
    ("ending", "command"),
    [
        ("sys.exit(7)", ["app/__main__.py", *ARGUMENTS]),
        ("(lambda: 1 / 0)()", ["app/__main__.py"]),
        ("open('absent')", ["-m", "app", *ARGUMENTS]),
        ("raise KeyboardInterrupt", ["app"]),
        ("a syntax error", ["app/__main__.py"]),
        ("", ["absent.py"]),
    ],
)
def test_a_program_cannot_tell(tmp_path, ending, command):
    (tmp_path / "app").mkdir()
    (tmp_path / "app/__main__.py").write_text(textwrap.dedent(SHOW_SURROUNDINGS) + ending + "\n")
    assert outcome(tmp_path, *RUN, *command) == outcome(tmp_path, *command)


def test_each_rank_reports_under_torchrun(tmp_path):
    (tmp_path / "train.py").write_text("import sys, torch; torch.randn(int(sys.argv[1])).sort()")
    torchrun = [
        "-m",
        "torch.distributed.run",
        "--standalone",
        "--local-addr",
        "127.0.0.1",
        "--nproc-per-node",
        2,
    ]
    _, errors = finish(start_python(*torchrun, *RUN, "--report", tmp_path / "train.py", 100_000))
    assert "torch_gpuops, rank 0:" in errors and "torch_gpuops, rank 1:" in errors
    assert [line.split() for line in errors.splitlines()].count(["sort", "1", "0"]) == 2


@pytest.mark.parametrize(
    ("arguments", "text"), [([], "name a script"), (["--skip", "sum", "a.py"], "'sum' is none of")]
)
def test_a_bad_command_line(arguments, text):
    _, errors = finish(start_python(*RUN, *arguments), succeeds=False)
    assert text in errors and "Traceback" not in errors
