"""The documentation's code runs as it is written, and what it names exists."""

import argparse
import inspect
import re
import runpy
import shlex
import sys

import pytest

import torch_gpuops
from benchmarks.report import __main__ as report
from benchmarks.report import readme
from benchmarks.runs import PUBLISHED, Run
from docs import make_reference
from tests.support.docs import blocks_of
from tests.support.processes import ROOT, finish, start_python
from torch_gpuops._accelerate import FUNCTIONS
from torch_gpuops._dispatch.registry import FAMILIES

README = ROOT / "README.md"
PAGES = [README, *sorted((ROOT / "docs").glob("*.md"))]
# These get a process of their own. For each of the others, that would cost seconds.
WITH_PROCESS_WIDE_STATE = ("README.md", "accelerate.md", "distributed.md")
SOURCES = [path for folder in ("csrc", "torch_gpuops") for path in (ROOT / folder).rglob("*.*")]


GENERATED = {path.name for path in (ROOT / "benchmarks/report").glob("*.md")}
PUBLIC_FUNCTIONS = [name for name in torch_gpuops.__all__ if inspect.isfunction(getattr(torch_gpuops, name))]
OPERATOR_FUNCTIONS = [name for name in PUBLIC_FUNCTIONS if name not in ("accelerate", "load_extension")]


def names_in(text):
    """The words that stand in backticks or in blocks of code."""
    return set(re.findall(r"\w+", " ".join(re.findall(r"`+([^`]+)`+", text))))


def operator_pages():
    """Maps each page in the README's table of operators to the functions that the table lists for it."""
    table = README.read_text().partition("| the operators |")[2].partition("\n\n")[0]
    return {ROOT / page: names_in(cell) for page, cell in re.findall(r"\]\((\S+)\) \|(.*)", table)}


def files_of(page):
    """The sources that a page asks its reader to save."""
    return dict(re.findall(r"^With this in `(\S+)`:\n\n```\w+\n(.*?)^```$", page.read_text(), re.M | re.S))


@pytest.mark.parametrize("page", [page for page in PAGES if blocks_of(page, "python")], ids=lambda p: p.name)
def test_snippets_run_in_order(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, text in files_of(page).items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
    (tmp_path / "page.py").write_text("\n".join(blocks_of(page, "python")))
    if page.name in WITH_PROCESS_WIDE_STATE:
        path = ":".join([str(ROOT), *sys.path])
        finish(start_python("page.py", cwd=tmp_path, PYTHONPATH=path, GLOO_SOCKET_IFNAME="lo"))
    else:
        runpy.run_path("page.py", run_name="__main__")


def test_excerpts_are_in_the_sources():
    code = " ".join(word for path in SOURCES if path.suffix != ".pyc" for word in path.read_text().split())
    excerpts = [
        block
        for page in PAGES
        for block in blocks_of(page, "(?:py|cpp)")
        if block not in files_of(page).values()
    ]
    assert excerpts and [block for block in excerpts if " ".join(block.split()) not in code] == []


def commands(program):
    """The arguments that follow `program` in any page's shell blocks."""
    lines = (line for page in PAGES for block in blocks_of(page, "sh") for line in block.splitlines())
    found = (re.search(rf"(?:^| ){program} ([^#]*)", line) for line in lines)
    return sorted({match[1].strip() for match in found if match})


@pytest.mark.filterwarnings("ignore:.*found in sys.modules")
@pytest.mark.parametrize("command", commands("python -m"))
def test_commands_are_understood(command, monkeypatch):
    class Understood(Exception):
        pass

    def parse_and_stop(parser, arguments=None):
        assert parser.parse_known_args(arguments)[1] == []
        raise Understood

    monkeypatch.setattr(argparse.ArgumentParser, "parse_args", parse_and_stop)
    monkeypatch.setattr(sys, "argv", shlex.split(command))
    with pytest.raises(Understood):
        runpy.run_module(sys.argv[0], run_name="__main__")


def test_make_has_the_targets_that_are_named():
    named = {
        target for page in PAGES for target in re.findall(r"(?:^|`)make ([\w-]+)", page.read_text(), re.M)
    }
    assert named and named <= set(re.search(r"\.PHONY:(.*)", (ROOT / "Makefile").read_text())[1].split())


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files_and_headings(page):
    def leads_somewhere(link):
        name, _, anchor = link.partition("#")
        target = page.parent / name if name else page
        if not (anchor and target.exists()):
            return target.exists()
        headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
        return anchor in (re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings)

    links = re.findall(r"\]\((?!https:)([^)]+)\)", page.read_text())
    assert [link for link in links if not leads_somewhere(link)] == []


def test_the_architecture_names_files_that_exist():
    names = re.findall(r"`([\w/]+\.(?:py|h|cuh|cu|cpp))`", (ROOT / "docs/architecture.md").read_text())
    paths = [*SOURCES, *(ROOT / "tests").rglob("*.py")]
    assert names and [name for name in names if not any(path.match(name) for path in paths)] == []


def test_readme_links_to_every_page():
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in README.read_text()] == []


@pytest.mark.parametrize("page", operator_pages(), ids=lambda page: page.name)
def test_an_operators_page_starts_with_an_example_and_names_its_functions(page):
    """`test_snippets_run_in_order` runs the example."""
    text, functions = page.read_text(), operator_pages()[page] & set(OPERATOR_FUNCTIONS)
    language, example = re.search(r"^```(\w*)\n(.*?)^```$", text.partition("\n## ")[0], re.M | re.S).groups()
    assert language == "python" and any(f"{name}(" in example for name in functions)
    assert functions - names_in(text) == set()


def test_the_readme_leads_to_a_page_for_every_function():
    assert set(OPERATOR_FUNCTIONS) - set().union(*operator_pages().values()) == set()


def test_the_limits_name_every_operator_that_has_a_kernel():
    operators = {one.overload._schema.name.partition("::")[2] for own in FAMILIES.values() for one in own}
    assert operators & set(OPERATOR_FUNCTIONS) - names_in((ROOT / "docs/limits.md").read_text()) == set()


def test_the_page_on_accelerate_names_every_function_that_is_served():
    words = re.findall(
        r"`([^`]+)`", re.sub(r"```.*?```", "", (ROOT / "docs/accelerate.md").read_text(), flags=re.S)
    )
    assert FUNCTIONS.keys() - set(words) == set()


def test_the_architecture_names_every_family():
    assert FAMILIES.keys() - names_in((ROOT / "docs/architecture.md").read_text()) == set()


def test_no_speed_up_is_typed_by_hand():
    """The report writes them all, so that none outlives the run that it came from."""
    written = [
        *(page for page in PAGES if page.name not in GENERATED),
        *(ROOT / "benchmarks/report").glob("*.md"),
    ]
    texts = {
        page.name: re.sub(r"<!-- figures.*<!-- end -->", "", page.read_text(), flags=re.S) for page in written
    }
    found = [(name, figure) for name, text in texts.items() for figure in re.findall(r"[\d.]*\dx\b", text)]
    assert [(name, figure) for name, figure in found if figure != "1x"] == []


def test_the_benchmarks_pages_have_the_published_figures(tmp_path):
    report.main(["--docs", str(tmp_path / "docs")])
    made = list((tmp_path / "docs").glob("*.md"))
    stale = [page.name for page in made if page.read_text() != (ROOT / "docs" / page.name).read_text()]
    assert made and stale == [], "run `python -m benchmarks.report`"


def test_the_readme_has_the_published_figures():
    text, cuda = README.read_text(encoding="utf-8"), Run.read(PUBLISHED / "cuda.jsonl")
    assert text == readme.with_figures(text, cuda), "run `python -m benchmarks.report`"
    assert "an abacus" in readme.with_figures(text, Run(cuda.machine | {"hardware": "abacus"}, cuda.results))


def test_the_reference_is_current():
    written = make_reference.PAGE.read_text(encoding="utf-8")
    assert written == make_reference.reference(), "run `python -m docs.make_reference`"
