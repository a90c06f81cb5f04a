"""The harness refuses wrong results and loses no stored ones, and the report hides nothing."""

import re
from functools import cache, partial

import numpy as np
import PIL.Image
import pytest
import torch
from skimage.filters import rank
from skimage.morphology import disk

from benchmarks import __main__ as command
from benchmarks import catalog, compare, join, logits, oracles, runner
from benchmarks.case import Case, Peer, Row
from benchmarks.inputs import awkward_rows
from benchmarks.peers import baselines, build, selection
from benchmarks.peers.selection import sources
from benchmarks.report.__main__ import main as report
from benchmarks.runs import PUBLISHED, Run
from torch_gpuops import BuildError


def test_wrong_and_raising_cases_are_not_timed_and_stop_nothing(device):
    values = torch.arange(5, device=device)

    def cases():
        yield Case("wrong", values.neg, oracles.equal_to(values.clone))
        yield Case("raises", lambda: values[9], oracles.equal_to(values.clone))
        yield Case("right", values.clone, oracles.equal_to(values.clone), {"peer": values.neg})
        raise MemoryError("no room")

    wrong, raises, right, unmade = runner.measure(Row("family/work", device, cases))
    assert wrong == {"row": "family/work", "work": "wrong", "error": "the result is wrong"}
    assert raises["error"].startswith("IndexError") and "ours_ms" not in raises
    assert right["ours_ms"] > 0 and list(right["peers_ms"]) == ["peer"]
    assert unmade["error"] == "MemoryError: no room"


def test_the_floor_is_the_time_of_reading_or_of_copying_the_fewest_bytes(monkeypatch):
    monkeypatch.setattr(runner, "median_ms", lambda call, *options: call())
    monkeypatch.setattr(runner, "peak_mib", lambda call: 10 * call())
    monkeypatch.setattr(runner, "ceilings", lambda: {"read": 1000, "copy": 500})

    def measure(**fields):
        case = Case("work", lambda: 2.0, bool, {"CUB": lambda: 3.0}, **fields)
        return next(runner.measure(Row("family/work", "cuda", lambda: iter([case]))))

    assert measure()["peers_ms"] == {"CUB": 3} and measure()["peak_mib"] == {"ours": 20, "CUB": 30}
    assert measure(read=10**9)["peers_ms"]["floor"] == 1
    assert measure(read=4 * 10**8, written=4 * 10**8)["peers_ms"]["floor"] == 1.6


def test_a_library_is_its_quickest_variant_that_works(monkeypatch):
    monkeypatch.setattr(runner, "median_ms", lambda call, *options: call())
    others = {
        "CUB: slow": lambda: 5.0,
        "CUB: quick": Peer(lambda: 3.0, bool),
        "CUB: wrong": Peer(lambda: 1.0, lambda result: False),
        "torch": lambda: 1 / 0,
    }
    case = Case("work", lambda: 2.0, bool, others)
    (result,) = runner.measure(Row("family/work", "cpu", lambda: iter([case])))
    assert result["peers_ms"] == {"CUB": 3}
    assert result["variants_ms"] == {"CUB: slow": 5, "CUB: quick": 3}
    assert result["left_out"] == {
        "CUB: wrong": "the result is wrong",
        "torch": "ZeroDivisionError: division by zero",
    }


def test_in_rounds_all_take_turns_and_each_keeps_its_best_time(monkeypatch):
    times = iter([4.0, 9.0, 2.0, 8.0, 3.0, 7.0])
    monkeypatch.setattr(runner, "median_ms", lambda *arguments: next(times))
    case = Case("work", lambda: True, bool, {"torch": list}, rounds=3)
    (result,) = runner.measure(Row("family/work", "cpu", lambda: iter([case])))
    assert (result["ours_ms"], result["peers_ms"]) == (2, {"torch": 7})


def test_a_peer_may_be_found_late_or_have_its_own_clock(monkeypatch):
    monkeypatch.setattr(
        runner, "median_ms", lambda call, device, clock: call() * (10 if clock == "brief" else 1)
    )
    torch_alone = {"torch": Peer(lambda: 0.1, clock="brief")}
    case = Case("work", lambda: 2.0, bool, torch_alone, find_peers=lambda: {"CUB": lambda: 6.0})
    (result,) = runner.measure(Row("family/work", "cpu", lambda: iter([case])))
    assert result["peers_ms"] == {"torch": 1, "CUB": 6}


def test_selection_goes_on_without_its_downloads(tmp_path, monkeypatch):
    for variable in ("TORCH_GPUOPS_CACHE", *(w.variable for one in sources.SOURCES for w in one.wheels)):
        monkeypatch.setenv(variable, str(tmp_path))
    monkeypatch.setattr(selection, "libraries", cache(sources.libraries.__wrapped__))
    with pytest.warns(UserWarning, match=r"selection is timed without .*: their headers are not in"):
        assert selection.top_k(torch.ones(2, 8), 3, bool) == {}
    monkeypatch.setenv("GPUOPS_BENCHMARK_LOGITS", str(tmp_path / "logits.pt"))
    with pytest.warns(UserWarning, match="real logits are not timed"):
        assert logits.real_logits() is None
    torch.save(torch.eye(3), tmp_path / "logits.pt")
    assert torch.equal(logits.real_logits(), torch.eye(3))


def test_every_variant_of_cubs_sort_gets_the_same_order(monkeypatch):
    monkeypatch.setattr(
        baselines, "cub_sort", lambda keys, wide=False: torch.from_numpy(np.sort(keys.numpy()))
    )
    keys = torch.randint(2**32, [100]).to(torch.uint32)
    variants = baselines.cub_sorts(keys).values()
    assert [peer().dtype for peer in variants] == [torch.uint32] * 2 + [torch.int32] * 2
    assert all(peer.is_right(peer()) and not peer.is_right(keys) for peer in variants)


def test_peers_are_built_when_called_and_a_failed_build_is_not_repeated(tmp_path, monkeypatch):
    builds = []

    def fail(*arguments):
        builds.append(arguments)
        raise BuildError("no compiler")

    monkeypatch.setattr(build, "load_extension", fail)
    library = build.Extension(tmp_path, "nothing")
    operators = [library.first, library.second]
    assert not builds
    for operator in operators:
        with pytest.raises(BuildError, match="no compiler"):
            operator()
    assert builds == [(tmp_path, "cuda")]


def test_only_ours_runs_no_peer_and_no_check():
    case = Case("work", torch.ones(3).neg, pytest.fail, {"peer": pytest.fail}, find_peers=pytest.fail)
    (result,) = runner.measure(Row("family/work", "cpu", lambda: iter([case])), runner.time_ours)
    assert result["ours_ms"] > 0 and result["peers_ms"] == {}


@pytest.mark.parametrize("kind", ["cuda", "cpu"], ids=["gpu", "host"])
def test_rows_are_named_once_by_family_and_work_and_the_published_ones_exist(kind):
    names = [row.name for row in catalog.rows_of(kind)]
    assert len(set(names)) == len(names)
    assert [name for name in names if not re.fullmatch(r"[a-z]+(/[a-z0-9-]+)+", name)] == []
    assert {result["row"] for result in Run.read(PUBLISHED / f"{kind}.jsonl").results} <= set(names)


@pytest.fixture
def run_command(tmp_path, monkeypatch):
    """Runs the command on three rows whose time is `ms`. Returns the exit status and the stored times."""

    def run(ms, *arguments):
        names = ["sort/rows", "sort/rows-of-pairs", "sorted/keys"]
        rows = [Row(name, "cpu", lambda: iter([Case("work", lambda: ms, bool)])) for name in names]
        monkeypatch.setattr(catalog, "all_rows", lambda: rows)
        monkeypatch.setattr(command, "CPU_THREADS", torch.get_num_threads())
        monkeypatch.setattr(runner, "median_ms", lambda call, *options: call())
        with pytest.raises(SystemExit) as stop:
            command.main([*arguments, "--device", "cpu", "--json", str(tmp_path / "run.jsonl")])
        results = Run.read(tmp_path / "run.jsonl").results
        return stop.value.code, [(result["row"], result["ours_ms"]) for result in results]

    return run


def test_an_argument_chooses_a_family_or_a_row_and_a_typo_stops_the_run(run_command):
    assert run_command(1, "sort") == (None, [("sort/rows", 1), ("sort/rows-of-pairs", 1)])
    assert run_command(2, "sort/rows", ".*/keys") == (None, [("sort/rows", 2), ("sorted/keys", 2)])
    for typo in ("srot", "("):
        assert run_command(3, "sort", typo) == (2, [("sort/rows", 2), ("sorted/keys", 2)])


def test_an_update_replaces_only_its_rows_and_only_on_the_same_machine(run_command, monkeypatch):
    run_command(1, "sort/rows", "sorted")
    updated = [("sort/rows", 2), ("sort/rows-of-pairs", 2), ("sorted/keys", 1)]
    assert run_command(2, "sort", "--update") == (None, updated)
    assert run_command(3, "--update", "--only-ours") == (2, updated)
    monkeypatch.setattr(command, "machine", lambda device: {"hardware": "an abacus", "software": "none"})
    assert run_command(3, "--update") == (2, updated)


def test_a_resumed_run_skips_the_stored_rows_and_the_one_that_ended_the_process(tmp_path, monkeypatch):
    started, path = [], tmp_path / "run.jsonl"

    def cases(name):
        started.append(name)
        if name == "a/fatal":
            raise KeyboardInterrupt
        yield Case("work", lambda: 1.0, bool)

    rows = [Row(name, "cpu", partial(cases, name)) for name in ("a/first", "a/fatal", "a/faulty", "a/last")]
    monkeypatch.setattr(catalog, "all_rows", lambda: rows)
    monkeypatch.setattr(command, "CPU_THREADS", torch.get_num_threads())
    monkeypatch.setattr(command, "is_gpu_broken", lambda: started[-1] == "a/faulty")
    monkeypatch.setattr(runner, "median_ms", lambda call, *options: call())
    for ending, message in (KeyboardInterrupt, None), (SystemExit, "--resume"), (SystemExit, "^$"):
        with pytest.raises(ending, match=message):
            command.main(["--resume", "--device", "cpu", "--json", str(path)])
    assert started == [row.name for row in rows]
    assert ["error" in result for result in Run.read(path).results] == [False, True, False, False]


def test_joining_keeps_the_latest_times_of_the_rows_that_exist(tmp_path):
    machine = {"hardware": "a test", "software": "none"}
    failure = {"row": "a/one", "work": "", "error": "no room"}
    parts = {
        "early": Run(machine, [made_up(f"a/{name}", "", 1, {}) for name in ("two", "gone", "one")]),
        "late": Run(machine | {"ceilings": {"read": 3}}, [failure, made_up("a/two", "", 2, {})]),
        "elsewhere": Run(machine | {"hardware": "an abacus"}),
    }
    for name, run in parts.items():
        run.write(tmp_path / name)
    whole = join.joined([tmp_path / "early", tmp_path / "late"], ["a/one", "a/two"])
    assert [(result["row"], result["ours_ms"]) for result in whole.results] == [("a/one", 1), ("a/two", 2)]
    assert whole.machine["ceilings"] == {"read": 3}
    with pytest.raises(ValueError, match="an abacus"):
        join.joined([tmp_path / "early", tmp_path / "elsewhere"], ["a/one"])


@pytest.mark.parametrize("text", ["", '{\n "results": []\n}', '{"row": "sort/rows"}', "7"])
def test_a_file_that_is_no_run_is_refused_by_name(text, tmp_path):
    (tmp_path / "other.json").write_text(text)
    with pytest.raises(ValueError, match=r"other\.json"):
        Run.read(tmp_path / "other.json")


def test_the_oracles_agree_with_numpy_and_scikit_image(device):
    values = torch.cat([torch.randn(3, 500), torch.linspace(-1, 2, 8).expand(3, -1)], 1)
    expected = [np.histogram(row, 7, (-1, 2))[0] for row in values.numpy()]
    np.testing.assert_array_equal(oracles.histogram(values.to(device), 7, -1, 2).cpu(), expected)
    image = torch.randint(16, (20, 23), dtype=torch.uint8)
    entropy = oracles.local_entropy(image.to(device), torch.from_numpy(disk(3)), 16)
    np.testing.assert_allclose(entropy.cpu(), rank.entropy(image.numpy(), disk(3)), atol=1e-9)


def test_the_checks_can_fail():
    values, ids = torch.rand(100), torch.tensor([1, 0, 1])
    assert oracles.is_prefix_sum(values, 0, values.cumsum(0))
    assert not oracles.is_prefix_sum(values, 0, values.cumsum(0) * 1.0001)
    assert not oracles.is_close(values * torch.nan, values, 1)
    assert not oracles.same_bits([torch.zeros(2)], [-torch.zeros(2)])
    counts, offsets = torch.tensor([1, 2]), torch.tensor([0, 1, 3])
    assert oracles.is_grouping(ids, (torch.tensor([1, 0, 2]), counts, offsets))
    assert not oracles.is_grouping(ids, (torch.tensor([1, 2, 0]), counts, offsets))


def test_the_checks_of_top_k_pass_and_fail():
    values = torch.tensor([[3.0, 1, 3, 5, 3]])
    greatest, indices = oracles.top_k(values, 3)
    assert greatest.tolist() == [[5, 3, 3]] and indices.tolist() == [[3, 0, 2]]

    def is_accepted(found, at):
        return oracles.is_any_top_k(values, greatest, (torch.tensor([found]).float(), torch.tensor([at])))

    assert is_accepted([3, 5, 3], [4, 3, 0])
    assert not is_accepted([3, 5, 1], [4, 3, 1])
    assert not any(is_accepted([3, 5, 3], at) for at in ([4, 3, 4], [4, 3, 1], [4, 3, 5], [-1, 3, 0]))


def test_the_check_of_quantiles_agrees_with_numpy_on_awkward_rows(device):
    q = torch.tensor([0, 0.3, 0.99], dtype=torch.float64, device=device)
    for kind, values in awkward_rows(torch.randn(2, 2000, device=device)):
        with np.errstate(invalid="ignore"):  # Beside -inf numpy gives NaN.
            exact = np.quantile(values.double().cpu().numpy(), q.cpu().numpy(), axis=-1)
        expected = torch.from_numpy(exact).nan_to_num(-np.inf, neginf=-np.inf).float().to(device)
        assert oracles.is_quantile(values, q, expected), kind
        assert not oracles.is_quantile(values, q, expected * (1 + 1e-6)), kind


def test_the_checks_of_top_p_pass_and_fail():
    mass = torch.tensor([[0.2, 0.5, 0.1, 0.2]])

    def accepted(k, p):
        choices = {
            name: torch.tensor([bit == "1" for bit in name]) for name in map("{:04b}".format, range(16))
        }
        results = {name: (mass * kept).log() for name, kept in choices.items()}
        exact = [name for name, result in results.items() if oracles.is_top_k_top_p(mass.log(), k, p, result)]
        return exact, [name for name, kept in choices.items() if oracles.is_about_top_p(mass, p, mass * kept)]

    assert accepted(None, 0.6) == (["1100"], ["1101"])
    assert accepted(None, 0.5) == (["0100", "1100"], ["0100", "1101"])
    assert accepted(2, 0.6)[0] == ["0100"]
    assert accepted(2, 0.99)[0] == ["1100"]


def made_up(row, work, ours, peers, **fields):
    return {"row": row, "work": work, "ours_ms": ours, "peers_ms": peers} | fields


def test_the_report_shows_every_case_and_every_loss(tmp_path):
    sweep = {"series": "histogram, uint8"}
    on_gpu = [
        made_up("histogram/uint8", "bytes", 2, {"CUB": 1, "torch": 8, "floor": 1.5}, peak_mib={"ours": 1234}),
        made_up("new/row", "something new", 1, {}, left_out={"CUB": "the result is wrong"}),
        {"row": "sort/uint32-keys", "work": "keys", "error": "the result is wrong"},
        made_up("histogram/every-size", "small", 4, {"torch": 3}, x=1024, **sweep),
        made_up("histogram/every-size", "large", 4, {"torch": 12}, x=4095, **sweep),
        made_up("select/top-5", "top 5", 1, {}),
        made_up("select/top-p", "top-p", 1, {}),
        made_up("select/top-50", "top 50", 2, {"torch": 8, "FlashInfer": 3, "SGLang": 1}),
        made_up("gradients/small", "backward", 5, {"torch": 1}),
        made_up("select/awkward/top-5", "top 5; rising", 3, {"torch": 6}),
        made_up("select/awkward/top-5", "top 5; constant", 5, {"torch": 4}),
        made_up("classic/entropy", "noise", 1, {"local counters": 50}),
        made_up("classic/filter", "5% kept", 1, {"shared queue": 7}, x=5, series="filter"),
    ]
    machine = {"hardware": "a test", "software": "none", "ceilings": {"read": 3000, "copy": 2000}}
    on_cpu = [made_up("sort/floats", "floats", 5, {"numpy": 10})]
    for device, results in {"cuda": on_gpu, "cpu": on_cpu}.items():
        Run(machine, results).write(tmp_path / f"{device}.jsonl")
    surveyed = [
        {"row": f"operators/{name}", "work": name, "seed": 0, "draws": 25, "failed": failed, "missed": 0}
        | {"served": served, "losses": 1, "mean": mean, "worst": {"speed_up": worst, "work": "one row"}}
        for name, failed, served, mean, worst in [("unique", 0, 30, 1, 0.5), ("topk", 1, 10, 16, 0.25)]
    ]
    Run(machine, surveyed).write(tmp_path / "survey-cpu.jsonl")
    report(["--results", str(tmp_path), "--docs", str(tmp_path)])

    pages = ("benchmarks.md", "benchmark-tables.md", "classic-kernels.md")
    text = "".join((tmp_path / name).read_text() for name in pages)
    for expected in (
        "| bytes | 2.00 | CUB 1.00 (**0.500x**)<br>torch 8.00 (4.00x) | 75.0% | ours 1,234 |",
        "**Failed** in keys: the result is wrong",
        "| something new | 1.00 |",
        "Left out of something new: CUB (the result is wrong).",
        "| top 5 | 1.00 |  |\n| top-p | 1.00 |",
        "| top 5 | 3.00 (2.00x) | 5.00 (**0.800x**) |",
        "| work | 2^10 | 2^12 |",
        "| histogram, uint8 | **0.750x** | 3.00x |",
        "numpy 10.0 (2.00x)",
        "| 5% kept | 7.00 | 1.00 |",
        "| GPU | bytes | CUB | **0.500x** |",
        "| GPU | histogram, uint8, at some sizes | torch | **0.750x** |",
        "| GPU | backward | torch | **0.200x** |",
        "| top 50 | 2.00 | 4.00x | **0.500x** SGLang |",
        "We are ahead of the best other peer in 0 of these 1",
        "| GPU | top 50 | SGLang | **0.500x** |",
        "| CPU | our operators | 50 | **1** | 40 | 2.00x | 2 (5.0%) | **0.250x** `topk`: one row |",
        "Not measured in this run.",
    ):
        assert expected in text
    assert text.count("| backward | 5.00 |") == text.partition("## Gradients")[2].count("| backward |") == 1
    images = re.findall(r"\]\((images/.*)\)", text)
    assert len(images) == 4 and "autograd.Function" in text and "adds straight" not in text
    assert all(np.asarray(PIL.Image.open(tmp_path / image)).std() > 0 for image in images)


def test_comparing_lists_what_is_slower_or_broken(tmp_path, capsys):
    def run(before, after):
        for name, times in {"before": before, "after": after}.items():
            results = [made_up("histogram/uint8", work, ms, {}) for work, ms in times.items()]
            results.append({"row": "programs/gcn", "work": "train", "left_out": {"the program": "no PyG"}})
            Run({"hardware": "a test", "software": "none"}, results).write(tmp_path / name)
        with pytest.raises(SystemExit) as stop:
            compare.main([str(tmp_path / "before"), str(tmp_path / "after")])
        return stop.value.code, capsys.readouterr().out

    status, text = run({"a": 1, "b": 1, "c": 1, "d": 1}, {"a": 1.02, "b": 1.04, "c": 2, "new": 9})
    assert status == 1 and re.findall(r"(\S+)  histogram/uint8: (\w+)", text) == [
        ("+100.0%", "c"),
        ("+4.0%", "b"),
    ]
    assert "2 of 3 cases" in text and "Not timed in both runs: 2." in text
    status, text = run({"a": 1, "b": 1}, {"a": 1, "b": None})
    assert status == 1 and re.search("failed  histogram/uint8: b", text)
    assert run({"a": 1}, {"a": 0.5})[0] == 0
    assert run({"a": 1}, {"b": 1})[0] == 2


def test_the_report_says_how_to_make_missing_results(tmp_path, capsys):
    with pytest.raises(SystemExit):
        report(["--results", str(tmp_path), "--docs", str(tmp_path)])
    assert "python -m benchmarks --device cuda --json" in capsys.readouterr().err
    assert not list(tmp_path.iterdir())


def test_a_plain_library_is_built_again_only_if_its_sources_or_flags_change(tmp_path):
    keys = set()
    (tmp_path / "peer.cu").write_text('#include "shared.h"')

    def builds_after(header, *flags):
        (tmp_path / "shared.h").write_text(header)
        keys.add(build.PlainLibrary(tmp_path, "cuda", stem="peer", flags=flags).key())
        return len(keys)

    assert [builds_after("a"), builds_after("a"), builds_after("b"), builds_after("b", "-G")] == [1, 1, 2, 3]
