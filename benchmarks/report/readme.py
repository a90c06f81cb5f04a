"""The README's figures, which stand between two comments in it."""

import re
from pathlib import Path
from string import Template

from ..runs import Run
from . import jobs, programs, tables

_TEMPLATE = Path(__file__).parent / "readme-figures.md"
_FIGURES = re.compile(
    r"(?<=<!-- figures: made by `python -m benchmarks.report` -->\n).*(?=<!-- end -->)", re.S
)


def with_figures(readme: str, cuda: Run) -> str:
    results = cuda.timed()
    whole_programs = tables.rows(results, "programs")
    figures = Template(_TEMPLATE.read_text(encoding="utf-8")).substitute(
        cuda.machine,
        programs=programs.summary(whole_programs),
        deterministic=programs.deterministic_summary(whole_programs),
        operators=tables.beside_the_best(tables.headline_cases(results)),
        jobs=jobs.summary(tables.rows(results, "jobs")),
    )
    return _FIGURES.sub(lambda _: f"\n{figures}\n", readme)
