"""`accelerate` reaches every process of a job, however it is turned on, and one report covers them all."""

import textwrap
from types import SimpleNamespace

import pytest
import torch

import torch_gpuops
from tests.support.accelerate import SORT, rows_of
from tests.support.installs import REQUIREMENTS, install, run
from tests.support.processes import ROOT, finish, run_script, start_python
from torch_gpuops._accelerate.children import STARTUP, VARIABLE, Inheritance
from torch_gpuops._accelerate.options import Options
from torch_gpuops._accelerate.tally import Tally

RUN = ["-m", "torch_gpuops", "run", "--report", "--only", "sort,histc", "--skip", "histc", "--no-thresholds"]
# With the parent's options, a child's sort is served although it is small, and its cumsum is not.
WORK = """
    import multiprocessing, sys

    def work(*_):
        assert "torch" not in sys.modules or sys.argv[1] == "fork"
        import torch
        from torch_gpuops._methods import forcing
        served = 0
        for function in (torch.sort, torch.cumsum):
            with forcing() as taken:
                function(torch.randn(9), 0)
            served += "accelerate.ours" in taken
        sys.stdout.write(f"{served}\\n")
        sys.stdout.flush()

    def start(method):
        child = multiprocessing.get_context(method).Process(target=work)
        child.start()
        child.join()
        assert child.exitcode == 0
"""


def job(tmp_path, main):
    script = tmp_path / "job.py"
    main = textwrap.indent(textwrap.dedent(main), "    ")
    script.write_text(f"{textwrap.dedent(WORK)}\nif __name__ == '__main__':\n{main}")
    return script


@pytest.mark.parametrize("method", ["fork", "spawn", "forkserver"])
def test_run_reaches_the_children_of_a_parent_that_never_imports_torch(tmp_path, method):
    script = job(tmp_path, "start(sys.argv[1])")
    output, errors = finish(start_python(*RUN, script, method, PYTHONPATH=None))
    assert output == "1\n" and rows_of(errors)[-1] == ["sort", "1", "0"]


@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_a_handle_reaches_children_until_it_is_undone(tmp_path, method):
    main = """
        import torch_gpuops
        with torch_gpuops.accelerate(only="sort", thresholds=False, profile=True) as handle:
            start(sys.argv[1])
        start(sys.argv[1])
        print(handle.report(), list(handle.times()))
    """
    output, _ = finish(start_python(job(tmp_path, main), method, PYTHONPATH=ROOT))
    assert output == "1\n0\n{'sort': (1, 0)} ['sort']\n"


@pytest.mark.parametrize("server_starts_first", [True, False])
def test_a_fork_server_follows_the_handles_of_the_moment(tmp_path, server_starts_first):
    main = f"""
        import multiprocessing.forkserver, torch_gpuops
        if {server_starts_first}:
            multiprocessing.forkserver.ensure_running()
        with torch_gpuops.accelerate(only="sort", thresholds=False) as handle:
            start("forkserver")
        start("forkserver")
        print(handle.report())
    """
    output, _ = finish(start_python(job(tmp_path, main), "forkserver", PYTHONPATH=ROOT))
    assert output == "1\n0\n{'sort': (1, 0)}\n"


def test_a_fork_server_that_has_imported_torch_follows_them_too(tmp_path):
    main = """
        import torch_gpuops
        multiprocessing.set_forkserver_preload(["torch"])
        for only in (["sort", "cumsum"], ["sort"], None):
            if only:
                handle = torch_gpuops.accelerate(only=only, thresholds=False)
            start("forkserver")
            handle.undo()
    """
    assert finish(start_python(job(tmp_path, main), "fork", PYTHONPATH=ROOT))[0] == "2\n1\n0\n"


def test_one_report_covers_torchrun_and_mp_spawn(tmp_path):
    script = job(tmp_path, "import torch; work(); torch.multiprocessing.spawn(work)")
    torchrun = ["-m", "torch.distributed.run", "--standalone", "--local-addr=127.0.0.1", "--nproc-per-node=2"]
    output, errors = finish(start_python(*RUN, *torchrun, script, "fork"))
    assert output == "1\n" * 4 and errors.count("torch_gpuops:\n") == 1
    assert rows_of(errors)[-1] == ["sort", "4", "0"]


def test_a_rank_that_is_run_by_itself_says_which_it_is():
    assert "torch_gpuops, rank 3:" in finish(start_python(*RUN, "-c", "", RANK=3))[1]


def test_a_forked_workers_own_handle_counts_only_its_own_calls():
    def collate(rows):
        with torch_gpuops.accelerate("cpu", only="sort") as own:
            return rows[0].sort().values, own.report()["sort"][0]

    x = torch.randn(4, 200_000)
    with torch_gpuops.accelerate("cpu", only="sort") as handle:
        expected = x.sort().values  # This starts OpenMP's threads, which a fork does not copy.
        options = {"num_workers": 2, "multiprocessing_context": "fork", "timeout": 100}
        rows, served = zip(*torch.utils.data.DataLoader(x, collate_fn=collate, **options), strict=True)
    assert torch.stack(rows).equal(expected) and served == (1, 1, 1, 1)
    assert handle.report() == {"sort": (5, 0)}


IS_SERVED = """
import torch
from torch_gpuops._methods import forcing
with forcing() as taken:
    torch.randn(100_000).sort()
print("accelerate.ours" in taken)
"""


def test_a_child_outlives_its_parents_tally_and_leaves_other_files_alone(tmp_path):
    (tmp_path / "other").write_bytes(bytes(1 << 20))
    gone = Tally().address._replace(path=str(tmp_path / "other"))
    variables = Inheritance([Options(["cpu"], ["sort"], False, True, False)], [gone], True).variables()
    assert run_script(IS_SERVED, **variables) == "True\n"
    assert not any((tmp_path / "other").read_bytes())


def test_a_child_is_left_alone_if_it_is_turned_off_or_in_another_environment(monkeypatch):
    script = "import sys; print(len(sys.meta_path))"
    untouched = run_script(script)
    with torch_gpuops.accelerate("cpu"):
        assert run_script(script) != untouched == run_script(script, **{VARIABLE: 0})
    monkeypatch.setattr("sys.prefix", "/another")
    with torch_gpuops.accelerate("cpu"):
        assert run_script(script) == untouched


@pytest.mark.parametrize("way", ["wheel", "editable"])
def test_the_variable_is_enough_once_installed(way, project, python, tmp_path, monkeypatch):
    install(python, *REQUIREMENTS[way](project), cwd=tmp_path)
    modules = "import sys; print(sorted(sys.modules))"
    assert "gpuops" not in run(python, "-c", modules, cwd=tmp_path)
    monkeypatch.setenv(VARIABLE, "1")
    assert "'torch'" not in run(python, "-c", modules, cwd=tmp_path)
    assert run(python, "-I", "-c", IS_SERVED, cwd=tmp_path) == "True\n"
    monkeypatch.setenv(VARIABLE, "--skip sort")
    assert run(python, "-c", IS_SERVED, cwd=tmp_path) == "False\n"

    # Our builder imports torch. If that turned `accelerate` on, it would wait for the build that it is to do.
    monkeypatch.setenv("TORCH_GPUOPS_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("TORCH_GPUOPS_CXXFLAGS", "--no-such-flag")
    with pytest.raises(AssertionError, match="could not compile accelerate_cpu"):
        run(python, "-c", "import torch", cwd=tmp_path)


def test_a_bad_variable_is_named():
    process = start_python("-c", "import torch", PYTHONPATH=STARTUP, **{VARIABLE: "yes"})
    assert f"{VARIABLE}: error: unrecognized arguments: yes" in finish(process, succeeds=False)[1]


def test_the_pytest_plugin(tmp_path):
    (tmp_path / "test_it.py").write_text(f"def test_it():\n    {SORT.replace('100_000', '9')}")
    pytest_command = ["-m", "pytest", "-p", "torch_gpuops", "--gpuops=--no-thresholds --profile"]
    output, _ = finish(start_python(*pytest_command, cwd=tmp_path, PYTHONPATH=ROOT))
    assert ["sort", "1", "0"] in rows_of(output) and "1 passed" in output


def test_the_notebook_extension(capsys):
    magics = {}
    shell = SimpleNamespace(register_magic_function=lambda f, magic_name: magics.update({magic_name: f}))
    x = torch.randn(100_000)
    torch_gpuops.load_ipython_extension(shell)
    x.sort()
    torch_gpuops.unload_ipython_extension(shell)
    x.sort()
    magics["gpuops"]("")
    assert rows_of(capsys.readouterr().out)[1:] == [["sort", "1", "0"]]
