"""The documentation's Python runs as it is written, and its links lead somewhere."""

import re

import pytest

from docs import make_reference
from tests.processes import ROOT, run_script

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def snippets_of(page):
    return re.findall(r"^```python\n(.*?)^```$", page.read_text(), re.MULTILINE | re.DOTALL)


@pytest.mark.parametrize("page", [page for page in PAGES if snippets_of(page)], ids=lambda page: page.name)
def test_snippets_run_in_order(page):
    script = "\n".join([*snippets_of(page), "print('reached the end')"])
    assert run_script(script, GLOO_SOCKET_IFNAME="lo").endswith("reached the end\n")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files(page):
    targets = re.findall(r"\]\((?!https:|#)([^)#]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_readme_links_to_every_page():
    readme = (ROOT / "README.md").read_text()
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in readme] == []


def test_the_reference_is_current():
    written = make_reference.PAGE.read_text(encoding="utf-8")
    assert written == make_reference.reference(), "run `python -m docs.make_reference`"
